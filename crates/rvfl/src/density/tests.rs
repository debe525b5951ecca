//! burn's gradient of whole models against finite differences of the plain evaluation.

use super::*;
use crate::random::{noise, stream};
use crate::schema::Training;
use crate::{Data, Options};

pub(crate) const MODELS: [(&str, &str); 9] = [
    ("real", "a ~ Normal(0, 1); b ~ Laplace(a, 2); c ~ Cauchy(0, 1); data t;
        let f = exp(a) + log(t) * log1p(abs(b)) - sqrt(t + softplus(c)) / sigmoid(a) + tanh(b) * sin(c * t) + cos(a) + pow(t, b) + pow(exp(a), 2);
        nu ~ Uniform(1, 30); s ~ HalfCauchy(1); observe standardize(y) ~ StudentT(nu, -f, s);"),
    ("real", "data g, level, t; m ~ Flat(); s ~ HalfFlat(); top ~ InverseGamma(3, 2); k ~ Uniform(0, top);
        a[g] ~ Normal(m + k * level, s); factor -pow(a, 2); factor -abs(y - a[g]) * top; observe y ~ Normal(a[g] + k * (g == \"b\") + (t > 1), 1);"),
    ("real", "let h = classic_rvfl(x, nodes = 4); tau ~ Gamma(2, 1); local[h] ~ HalfNormal(1); z[h] ~ Mixture(0.3, Normal(0, 0.5), Laplace(0, 2));
        q ~ Beta(2, 2); observe minmax(y) ~ AsymmetricLaplace(dot(h, z * local), tau, q);"),
    ("real", "w ~ Beta(2, 2); m ~ Normal(0, 1); s ~ Exponential(1); nu ~ LogNormal(1, 1);
        observe y ~ Censored(Mixture(w, Normal(m, precision = s), StudentT(nu, m, s)), lower = 0.7, upper = 2);"),
    ("real", "shape ~ Gamma(3, 1); rate ~ Gamma(3, 1); observe y ~ Censored(Gamma(shape, rate), upper = 2);"),
    ("count", "data t; b ~ Normal(0, 1); k ~ Gamma(2, 1); w ~ Beta(1, 1); observe y ~ Mixture(w, Poisson(0), NegativeBinomial(exp(b * t), k));"),
    ("count", "data g; m ~ Normal(0, 1); s ~ HalfNormal(1); z[g] ~ Normal(0, 1); observe y ~ Censored(Poisson(log_rate = m + s * z[g]), upper = 3);"),
    ("g", "let h = linear(x); s[classes] ~ HalfNormal(1); w[h, classes] ~ Normal(0, s); b[classes] ~ Normal(0, 1); observe y ~ Categorical(logit = dot(h, w) + b);"),
    ("level", "data t; p ~ Beta(2, 2); b ~ Normal(0, 1); observe y ~ Bernoulli(p * sigmoid(b * t));"),
];

pub(crate) fn with_density(target: &str, source: &str, test: impl Fn(&Density)) {
    let data = Data::from_rows(
        ["t", "real", "count", "level", "weight"],
        (0..12).map(f64::from).map(|i| {
            [
                0.3 + 0.2 * i,
                0.2 + (1.7 * i) % 2.5,
                (i * i) % 7.0,
                f64::from(i % 3.0 == 0.0),
                1.0 + i % 2.0,
            ]
        }),
    );
    let data = data
        .unwrap()
        .text_column("g", ["a", "b", "c"].repeat(4))
        .unwrap()
        .target(target)
        .unwrap()
        .weights("weight")
        .unwrap();
    let program = rvfl_lang::check_text(source, "test").unwrap();
    let mut training = Training::survey(&program, &data, &Options::new()).unwrap();
    training.complete(None, &Options::new()).unwrap();
    test(&Density::new(&program, &training.schema, data.table().unwrap()).unwrap());
}

pub(crate) fn assert_is_gradient(
    values: impl Fn(&Matrix) -> Vec<f64>,
    evaluation: &Evaluation,
    points: &Matrix,
    source: &str,
) {
    const STEP: f64 = 1e-5;
    for coordinate in 0..points.rows() {
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            values(&Matrix::from_fn(points.rows(), points.cols(), |i, j| {
                points[(i, j)] + if i == coordinate { step } else { 0.0 }
            }))
        });
        for point in 0..points.cols() {
            let (found, expected) = (
                evaluation.gradients[(coordinate, point)],
                (ahead[point] - behind[point]) / (2.0 * STEP),
            );
            assert!(
                (found - expected).abs() < 1e-6 * expected.abs().max(1.0),
                "coordinate {coordinate}: {found} against {expected} in {source}"
            );
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    for (target, source) in MODELS {
        with_density(target, source, |density| {
            let mut points = noise(density.layout.len(), 3, &mut stream(0, "test", 0));
            points.values_mut().iter_mut().for_each(|value| *value *= 0.5);
            let evaluation = density.evaluate(&points);
            assert!(
                evaluation
                    .values
                    .iter()
                    .zip(density.values(&points))
                    .all(|(traced, plain)| (traced - plain).abs() < 1e-10),
                "{source}"
            );
            assert_is_gradient(|points| density.values(points), &evaluation, &points, source);
        });
    }
}

#[test]
fn a_saturated_link_has_an_exact_gradient() {
    with_density(
        "level",
        "f ~ Flat(); observe y ~ Bernoulli(sigmoid(f)); factor softplus(-f);",
        |density| {
            // The rows with target 1 weigh 6 in all.
            let evaluation = density.evaluate(&Matrix::column(vec![-800.0]));
            assert_eq!((evaluation.values[0], evaluation.gradients[(0, 0)]), (-4_000.0, 5.0));
        },
    );
}

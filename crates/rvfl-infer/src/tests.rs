//! Gradients of whole models against finite differences of their plain evaluation.

use crate::advi::family::Family;
use crate::advi::objective::Approximation;
use crate::density::{Density, differentiate, evaluate};
use crate::newton::Newton;
use crate::transport::Transport;
use rvfl_core::Context;
use rvfl_core::random::{noise, stream};
use rvfl_core::stats::mean;
use rvfl_data::{Data, Source};
use rvfl_linalg::{Lower, Matrix, Precision};
use rvfl_model::number::Array;
use rvfl_model::plan::Plan;
use rvfl_model::schema::Training;

const MODELS: [(&str, &str); 11] = [
    ("real", "data g, count; m ~ Normal(0, 3); a ~ HalfNormal(1); b ~ HalfNormal(1); s ~ HalfNormal(1);
        u[g] ~ Normal(m, a); v[count] ~ Normal(0, b); observe y ~ Normal(u[g] + v[count], s);"),
    ("real", "data g, t; m ~ Normal(0, 3); a ~ HalfNormal(1); b ~ HalfNormal(1); rho ~ LKJ(2, 1);
        (u[g], v[g]) ~ MultiNormal([m, 0.5], [a, b], rho); observe y ~ Normal(u[g] + v[g] * t, 0.7);"),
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

fn with_start(target: &str, source: &str, test: impl Fn(&Density, Transport)) {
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
    let program =
        std::sync::Arc::new(rvfl_lang::check_text(source, "test", &Default::default()).unwrap());
    let context = Context::default();
    let mut training = Training::survey(&program, &data, &context).unwrap();
    training.complete(None, |_| panic!("no map is tuned"), &context).unwrap();
    let plan = Plan::new(program.clone(), training.schema).unwrap();
    let rng = &mut context.rng("test");
    let mut newton =
        Newton::on(&plan, data.table().unwrap(), None, Precision::Double, rng).unwrap();
    let transport = newton.climb(&context, rng).unwrap();
    test(&newton.density, transport);
}

fn scattered(rows: usize, cols: usize, sd: f64) -> Matrix {
    let mut values = noise(rows, cols, &mut stream(0, "test", rows));
    values.scale_rows(&vec![sd; rows]);
    values
}

#[track_caller]
fn assert_is_gradient(
    gradient: &[f64],
    at: &[f64],
    function: impl Fn(Vec<f64>) -> f64,
    what: &str,
) {
    const STEP: f64 = 1e-5;
    for (index, found) in gradient.iter().enumerate() {
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut moved = at.to_vec();
            moved[index] += step;
            function(moved)
        });
        let expected = (ahead - behind) / (2.0 * STEP);
        assert!(
            (found - expected).abs() < 1e-6 * expected.abs().max(1.0),
            "{index}: {found} against {expected} in {what}"
        );
    }
}

#[test]
fn the_tape_matches_finite_differences_through_the_transport() {
    for (target, source) in MODELS {
        with_start(target, source, |density, transport| {
            let point = scattered(transport.size(), 1, 0.3);
            let found = differentiate(&point, |standard| transport.log_density(density, standard));
            let value = |point| transport.log_density(density, Array::column(point)).values()[0];
            assert_is_gradient(found.gradients.values(), point.values(), value, source);
        });
    }
}

#[test]
fn the_transport_is_exact_deep_in_each_funnel() {
    MODELS[..2].iter().for_each(|(target, source)| assert_exact_in_funnels(target, source));
}

fn assert_exact_in_funnels(target: &str, source: &str) {
    with_start(target, source, |density, mut transport| {
        let scales = transport.scale_count();
        let errors = [[-4.0, 0.5, 0.3], [0.5, -4.0, -0.3], [0.3, 0.5, 4.0]].map(|offset| {
            transport.offset = offset.to_vec();
            let point = Matrix::stacked(&[
                &Matrix::zeros(scales, 1),
                &scattered(transport.size() - scales, 1, 1.0),
            ]);
            let slopes = |point: &Matrix| {
                differentiate(point, |own| transport.log_density(density, own)).gradients
            };
            let [found, at_origin] = [&point, &Matrix::zeros(point.rows(), 1)].map(slopes);
            // A standard normal's gradient is minus its point. The mean is only as exact as the Newton
            // start, so it may be twenty times as far off.
            let error = |i: usize| {
                [found[(i, 0)] - at_origin[(i, 0)] + point[(i, 0)], at_origin[(i, 0)] / 20.0]
            };
            (scales..transport.size()).flat_map(error).map(f64::abs).fold(0.0, f64::max)
        });
        assert!(errors.iter().all(|error| *error < 0.01), "{errors:?}");
    });
}

/// The log determinant of a map's Jacobian at one point, by finite differences.
fn log_volume(map: impl Fn(Matrix) -> Matrix, point: &Matrix) -> f64 {
    let size = point.rows();
    let [ahead, behind] = [1e-5, -1e-5].map(|step| {
        map(Matrix::from_fn(size, size, |i, j| point[(i, 0)] + step * f64::from(i == j)))
    });
    let jacobian = Matrix::from_fn(size, size, |i, j| (ahead[(i, j)] - behind[(i, j)]) / 2e-5);
    Lower::cholesky(jacobian.view().gram()).unwrap().log_determinant()
}

/// Each family, with every parameter away from its start. The default is there in all its sizes.
fn guides(plan: &Plan, transport: &Transport) -> Vec<Approximation> {
    let size = plan.size();
    let moved = |family: Family, mean: &[f64], sd: f64, transport: Option<&Transport>| {
        let mut parameters = family.parameters(mean, sd);
        let changes = scattered(parameters.len(), 1, 0.1 * sd);
        rvfl_linalg::add_scaled(&mut parameters, 1.0, changes.values());
        Approximation { family, parameters, transport: transport.cloned() }
    };
    let textbook = [Family::mean_field(size), Family::full_rank(size)]
        .map(|family| moved(family, &transport.origin(), 0.05, None));
    let default = [0, 100, 1_000]
        .map(|like| moved(Family::like(plan, like), &vec![0.0; size], 0.5, Some(transport)));
    textbook.into_iter().chain(default).collect()
}

#[test]
fn the_transport_and_every_guide_have_the_right_volume() {
    for (target, source) in MODELS {
        with_start(target, source, |density, transport| {
            let point = scattered(transport.size(), 1, 0.3);
            let volume = transport.forward(Array::from(point.clone())).log_determinant.values()[0];
            assert!(
                (volume - log_volume(|own| transport.points(own), &point)).abs() < 1e-5,
                "{source}"
            );
            let standard: f64 = point
                .values()
                .iter()
                .map(|own| -0.5 * own * own - rvfl_core::stats::LN_SQRT_TAU)
                .sum();
            for guide in guides(density.plan, &transport) {
                let log_guide = standard - log_volume(|own| guide.points(&own), &point);
                let found = evaluate(&point, |noise| guide.log_weights(density, noise))[0];
                assert!(
                    (found - (density.values(&guide.points(&point))[0] - log_guide)).abs() < 1e-5,
                    "{:?} in {source}",
                    guide.family
                );
            }
        });
    }
}

#[test]
fn burns_gradient_of_the_elbo_matches_finite_differences_for_every_family() {
    for (target, source) in MODELS {
        with_start(target, source, |density, transport| {
            let noise = scattered(transport.size(), 3, 1.0);
            for guide in guides(density.plan, &transport) {
                let elbo = |parameters| {
                    mean(
                        guide
                            .elbo(density, &Array::column(parameters), noise.clone().into())
                            .values(),
                    )
                };
                let estimate = guide.estimate(density, &noise);
                assert!(
                    (mean(&estimate.values) - elbo(guide.parameters.clone())).abs() < 1e-9,
                    "{source}"
                );
                assert_is_gradient(
                    &estimate.gradient,
                    &guide.parameters,
                    elbo,
                    &format!("{:?} in {source}", guide.family),
                );
            }
        });
    }
}

/// Twelve rows of weight 18 in all give `a` and `b` a Gaussian posterior that is known by hand.
#[test]
fn the_elbos_gradient_is_zero_at_a_true_posterior() {
    let source = "data t; a ~ Normal(0, 1); b ~ Normal(0, 1); observe y ~ Normal(a + b * t, 1);";
    with_start("real", source, |density, transport| {
        let [t, y, weights] =
            ["t", "real", "weight"].map(|name| density.table.numbers(name).unwrap());
        let sum = |term: &dyn Fn(usize) -> f64| {
            (0..t.len()).map(|row| weights[row] * term(row)).sum::<f64>()
        };
        let [aa, ab, bb] =
            [1.0 + sum(&|_| 1.0), sum(&|row| t[row]), 1.0 + sum(&|row| t[row] * t[row])];
        let determinant = aa * bb - ab * ab;
        let covariance =
            Matrix::new(2, 2, [bb, -ab, -ab, aa].map(|own| own / determinant).to_vec());
        let mean = covariance.view().apply(&[sum(&|row| y[row]), sum(&|row| t[row] * y[row])]);
        let root = Lower::cholesky(covariance).unwrap().matrix().clone();
        let is_zero = |guide: Approximation, noise: &Matrix| {
            let gradient = guide.estimate(density, noise).gradient;
            assert!(
                gradient.iter().all(|slope| slope.abs() < 1e-7),
                "{gradient:?} for {:?}",
                guide.family
            );
        };

        // A textbook guide's vanishes on average, which noise with exact moments shows.
        let parameters =
            [mean[0], mean[1], root[(0, 0)].ln(), root[(1, 1)].ln(), 0.0, root[(1, 0)], 0.0, 0.0]
                .to_vec();
        let matched = rvfl_core::random::matched_noise(2, 40, &mut stream(0, "test", 0));
        is_zero(
            Approximation { family: Family::full_rank(2), parameters, transport: None },
            &matched,
        );
        // The default's vanishes draw by draw, and the Newton start is that posterior.
        assert!(
            transport.origin().iter().zip(&mean).all(|(found, exact)| (found - exact).abs() < 1e-8)
        );
        is_zero(
            Approximation::standard(Family::for_plan(density.plan), transport),
            &scattered(2, 1, 1.0),
        );
    });
}

#[test]
fn a_saturated_link_has_an_exact_gradient() {
    with_start(
        "level",
        "f ~ Normal(0, 1); observe y ~ Bernoulli(sigmoid(f)); factor softplus(-f);",
        |density, _| {
            // The rows with target 1 weigh 6 in all.
            let found = differentiate(&Matrix::column(vec![-800.0]), |points| {
                density.sum(&points, |term| !matches!(term.site, rvfl_model::plan::Site::Prior(_)))
            });
            assert_eq!((found.values[0], found.gradients[(0, 0)]), (-4_000.0, 5.0));
        },
    );
}

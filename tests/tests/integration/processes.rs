//! The priors in time and space, against Gaussian process regression with their dense covariances.

use crate::support::*;
use ndarray::{Array1, Array2, Axis, s};
use rvfl::{Data, Engine, Fit, Model, Options, WarningKind};
use rvfl_examples::Simulator;

const NOISE: f64 = 0.3;
/// The variance that stands for a flat prior. A larger one would cost the dense inverse its digits.
const VAGUE: f64 = 100.0;

fn matrix(size: usize, entry: impl Fn(usize, usize) -> f64) -> Array2<f64> {
    Array2::from_shape_fn((size, size), |(i, j)| entry(i, j))
}

/// By Gauss-Jordan elimination, with the log determinant.
fn inverse(matrix: &Array2<f64>) -> (Array2<f64>, f64) {
    let size = matrix.nrows();
    let mut both = ndarray::concatenate![Axis(1), *matrix, Array2::eye(size)];
    let mut log_determinant = 0.0;
    for pivot in 0..size {
        log_determinant += both[(pivot, pivot)].ln();
        let row = &both.row(pivot) / both[(pivot, pivot)];
        for other in 0..size {
            let factor = both[(other, pivot)] - f64::from(other == pivot);
            both.row_mut(other).scaled_add(-factor, &row);
        }
    }
    (both.slice(s![.., size..]).to_owned(), log_determinant)
}

/// That of the values less their mean over the first `count`.
fn centred(covariance: &Array2<f64>, count: usize) -> Array2<f64> {
    let centring =
        matrix(covariance.nrows(), |i, j| f64::from(i == j) - f64::from(j < count) / count as f64);
    centring.dot(covariance).dot(&centring.t())
}

/// Of a + f at each point, where a ~ Normal(0, 5), f has this covariance, and the first points are observed. The hyperparameter
/// is averaged over a grid with these log priors.
fn exact(
    y: &[f64],
    grid: &[(f64, f64)],
    covariance: impl Fn(f64) -> Array2<f64>,
) -> Vec<(f64, f64)> {
    let (count, y) = (y.len(), Array1::from(y.to_vec()));
    let given = |&(value, log_prior): &(f64, f64)| {
        let all = covariance(value) + 25.0;
        let (precision, log_determinant) = inverse(
            &(&all.slice(s![..count, ..count]) + Array2::<f64>::eye(count) * NOISE.powi(2)),
        );
        let gains = all.slice(s![.., ..count]).dot(&precision);
        let variances = &all.diag() - (&gains * &all.slice(s![.., ..count])).sum_axis(Axis(1));
        (log_prior - 0.5 * (log_determinant + y.dot(&precision.dot(&y))), gains.dot(&y), variances)
    };
    let parts: Vec<_> = grid.iter().map(given).collect();
    let peak = parts.iter().map(|part| part.0).fold(f64::MIN, f64::max);
    let average = |of: &dyn Fn(f64, f64) -> f64, point: usize| {
        let weighted = parts
            .iter()
            .map(|(log, means, variances)| (log - peak).exp() * of(means[point], variances[point]));
        weighted.sum::<f64>() / parts.iter().map(|part| (part.0 - peak).exp()).sum::<f64>()
    };
    let moments = |point| {
        let mean = average(&|mean, _| mean, point);
        (mean, average(&|own, variance| variance + (own - mean).powi(2), point).sqrt())
    };
    (0..parts[0].1.len()).map(moments).collect()
}

/// For `HalfNormal(scale)`.
fn half_normal(scale: f64) -> Vec<(f64, f64)> {
    (0..50)
        .map(|step| scale * (-7.0 + 0.17 * f64::from(step)).exp())
        .map(|sd| (sd, sd.ln() - 0.5 * (sd / scale).powi(2)))
        .collect()
}

fn source(columns: &str, statements: &str, term: &str) -> String {
    format!(
        "data {columns}; a ~ Normal(0, 5); {statements} let f = a + {term}; observe y ~ Normal(f, {NOISE});"
    )
}

/// The function and the target, of a fit that has been saved, at the training points and beyond them.
#[track_caller]
fn assert_exact(fit: &Fit, points: &Data, expected: &[(f64, f64)]) {
    assert!(fit.diagnostics().trustworthy && fit.warnings().is_empty(), "{}", fit.summary());
    let fit = Fit::from_bytes(&fit.to_bytes()).unwrap();
    for (prediction, noise) in [(fit.predict_value("f", points), 0.0), (fit.predict(points), NOISE)]
    {
        for ((mean, sd), (exact_mean, exact_sd)) in
            means_and_sds(&prediction.unwrap()).into_iter().zip(expected)
        {
            let exact_sd = exact_sd.hypot(noise);
            near(mean, *exact_mean, 0.1 * exact_sd);
            near(sd, exact_sd, 0.1 * exact_sd);
        }
    }
}

/// Training times out of order, with a repeat and gaps, and then new ones: before, within and after them.
struct Times {
    all: Vec<f64>,
    y: Vec<f64>,
}

impl Times {
    fn new(signal: impl Fn(f64) -> f64) -> Self {
        let mut random = Simulator::new(1);
        let trained: Vec<f64> =
            (3..44).rev().filter(|t| ![9, 10, 11, 25].contains(t)).map(f64::from).collect();
        let y = trained.iter().map(|&t| signal(t) + NOISE * random.normal()).collect();
        Self { all: [trained, vec![0.0, 10.0, 25.0, 44.0, 47.0, 56.0]].concat(), y }
    }

    fn points(&self) -> Data {
        Data::new().column("t", self.all.clone()).unwrap()
    }

    fn training(&self) -> Data {
        self.points()
            .select(0..self.y.len())
            .unwrap()
            .column("y", self.y.clone())
            .unwrap()
            .target("y")
            .unwrap()
    }

    fn covariance(&self, kernel: impl Fn(f64, f64) -> f64) -> Array2<f64> {
        matrix(self.all.len(), |i, j| kernel(self.all[i], self.all[j]))
    }

    /// Of x[t] = Σ coefficient · x[t − k] + innovation, whose first values have the covariance `start`.
    fn of_recursion(
        &self,
        coefficients: &[f64],
        start: &Array2<f64>,
        innovation: f64,
    ) -> Array2<f64> {
        let mut loadings = Array2::<f64>::eye(60);
        for t in start.nrows()..60 {
            for (lag, coefficient) in coefficients.iter().enumerate() {
                let earlier = loadings.row(t - 1 - lag).to_owned();
                loadings.row_mut(t).scaled_add(*coefficient, &earlier);
            }
        }
        let mut sources = Array2::<f64>::eye(60) * innovation.powi(2);
        sources.slice_mut(s![..start.nrows(), ..start.nrows()]).assign(start);
        let whole = loadings.dot(&sources).dot(&loadings.t());
        self.covariance(|a, b| whole[(a as usize, b as usize)])
    }

    #[track_caller]
    fn assert_exact(
        &self,
        priors: &str,
        grid: &[(f64, f64)],
        covariance: impl Fn(f64) -> Array2<f64>,
    ) {
        let expected = exact(&self.y, grid, covariance);
        for options in [Options::new(), Options::new().samples(2_000)] {
            let fit = Model::parse(&source("t", priors, "u[t]"))
                .unwrap()
                .fit_with(&self.training(), &options)
                .unwrap();
            assert_exact(&fit, &self.points(), &expected);
        }
    }
}

#[test]
fn a_random_walk_is_exact() {
    let times = Times::new(|t| (t / 4.0).sin() + t / 20.0);
    let unit = centred(&times.covariance(f64::min), times.y.len());
    times.assert_exact("s ~ HalfNormal(1); u[t] ~ RandomWalk(s);", &half_normal(1.0), |sd| {
        &unit * sd.powi(2)
    });
}

#[test]
fn a_walk_of_the_slope_is_exact() {
    let times = Times::new(|t| 2.0 * (t / 6.0).sin());
    let start = matrix(2, |i, j| VAGUE * (i * j) as f64);
    let covariance = |sd| centred(&times.of_recursion(&[2.0, -1.0], &start, sd), times.y.len());
    times.assert_exact(
        "s ~ HalfNormal(0.2); u[t] ~ RandomWalk(s, order = 2);",
        &half_normal(0.2),
        covariance,
    );
}

#[test]
fn a_damped_slope_is_exact() {
    let times = Times::new(|t| 2.0 * (t / 6.0).sin());
    let start = |sd: f64| matrix(2, |i, j| sd.powi(2) / (1.0 - 0.64) * (i * j) as f64);
    let covariance = |sd| centred(&times.of_recursion(&[1.8, -0.8], &start(sd), sd), times.y.len());
    times.assert_exact(
        "s ~ HalfNormal(0.2); u[t] ~ RandomWalk(s, order = 2, damping = 0.8);",
        &half_normal(0.2),
        covariance,
    );
}

#[test]
fn an_autoregression_is_exact_for_either_sign() {
    let grid: Vec<_> = (0..100).map(|step| (-0.99 + 0.02 * f64::from(step), 0.0)).collect();
    for times in [Times::new(|t| (t / 3.0).sin()), Times::new(|t| (2.6 * t).sin())] {
        let covariance = |rho: f64| times.covariance(|a, b| 0.64 * rho.powi((a - b).abs() as i32));
        times.assert_exact("rho ~ Uniform(-1, 1); u[t] ~ AR1(rho, 0.8);", &grid, covariance);
    }
}

#[test]
fn a_season_is_exact() {
    let times = Times::new(|t| [1.0, -0.5, 0.7, -1.2][t as usize % 4] * (0.5 + t / 25.0));
    let covariance = |sd| times.of_recursion(&[-1.0; 3], &(Array2::eye(3) * VAGUE), sd);
    times.assert_exact(
        "s ~ HalfNormal(0.3); u[t] ~ Seasonal(4, s);",
        &half_normal(0.3),
        covariance,
    );
}

#[test]
fn each_site_has_its_own_walk_and_a_new_one_its_prior() {
    let mut random = Simulator::new(2);
    let points: Vec<(usize, f64)> = (0..40)
        .map(|row| (row % 2, (row / 2) as f64))
        .chain([(0, 30.0), (1, 22.0), (2, 3.0), (2, 25.0)])
        .collect();
    let y: Vec<f64> = points[..40]
        .iter()
        .map(|&(site, t)| (t / 3.0 + site as f64).sin() + NOISE * random.normal())
        .collect();
    let walk = centred(&matrix(31, |i, j| i.min(j) as f64), 20);
    let unit = matrix(44, |i, j| {
        f64::from(points[i].0 == points[j].0) * walk[(points[i].1 as usize, points[j].1 as usize)]
    });
    let all =
        Data::new().column("t", points.iter().map(|point| point.1).collect::<Vec<_>>()).unwrap();
    let all = all
        .text_column("site", points.iter().map(|point| ["north", "south", "new"][point.0]))
        .unwrap();
    let training = all.select(0..40).unwrap().column("y", y.clone()).unwrap().target("y").unwrap();
    let fit = fit(
        &source("t, site", "s ~ HalfNormal(1); u[t, site] ~ RandomWalk(s);", "u[t, site]"),
        &training,
    );
    assert_exact(&fit, &all, &exact(&y, &half_normal(1.0), |sd| &unit * sd.powi(2)));
    assert_eq!(kinds(fit.predict(&all).unwrap().warnings()), [WarningKind::NewLevel]);
}

#[test]
fn months_are_one_step_apart_however_they_are_written() {
    let y = [1.0, 1.5, 1.2, 2.0, 2.4, 2.1];
    let model = source("t", "u[t] ~ RandomWalk(0.5);", "u[t]");
    let fitted = |times: [&str; 7]| {
        let rows: String = times.iter().zip(y).map(|(time, y)| format!("{time},{y}\n")).collect();
        let fit = fit(&model, &from_text(&format!("t,y\n{rows}")));
        (fit.predict(&from_text(&format!("t,y\n{},0\n", times[6]))).unwrap(), fit)
    };
    let (by_number, _) = fitted(["1", "2", "3", "4", "6", "7", "15"]);
    let (by_end, fit) = fitted([
        "2018-01-31",
        "2018-02-28",
        "2018-03-31",
        "2018-04-30",
        "2018-06-30",
        "2018-07-31",
        "2019-03-31",
    ]);
    let (by_name, _) = fitted([
        "Jan-2018", "Feb-2018", "Mar-2018", "Apr-2018", "Jun-2018", "Jul-2018", "Mar-2019",
    ]);
    agree(&by_end, &by_number, 1e-6, 1e-6);
    agree(&by_name, &by_number, 1e-6, 1e-6);
    let levels: Vec<f64> = fit
        .summary()
        .parameters
        .iter()
        .filter(|own| own.name.starts_with("u["))
        .map(|own| own.mean)
        .collect();
    assert!(names(&fit).contains(&"u[2018-02-28]".to_owned()) && levels.len() == 6);
    near(levels.iter().sum(), 0.0, 1e-5);
}

#[test]
fn a_drawn_path_is_the_same_in_every_call_and_has_the_walks_steps() {
    let times = Times::new(f64::sin);
    let fit = fit(&source("t", "u[t] ~ RandomWalk(0.5);", "u[t]"), &times.training());
    let draws = fit.joint_draws(4_000, 3).unwrap();
    let at = |times: &[f64]| draws.values("u", &Data::new().column("t", times).unwrap()).unwrap();
    let (both, last) = (at(&[100.0, 104.0]), at(&[104.0]));
    assert_eq!(both[1], last[0]);
    near(
        both[0].iter().zip(&both[1]).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 4e3,
        4.0 * 0.25,
        0.08,
    );
}

#[test]
fn an_update_with_later_times_forecasts_as_one_fit_does() {
    let times = Times::new(|t| (t / 4.0).sin() + [0.5, -0.5][t as usize % 2]);
    let priors = "s ~ HalfNormal(1); u[t] ~ RandomWalk(s); v[t] ~ Seasonal(2, 0.1);";
    let (model, data) = (source("t", priors, "u[t] + v[t]"), times.training());
    let updated =
        fit(&model, &data.select(15..37).unwrap()).update(&data.select(0..15).unwrap()).unwrap();
    let updated = Fit::from_bytes(&updated.to_bytes()).unwrap();
    agree(
        &updated.predict(&times.points()).unwrap(),
        &fit(&model, &data).predict(&times.points()).unwrap(),
        0.1,
        0.05,
    );
}

#[test]
fn the_prior_of_a_walk_can_be_drawn_from() {
    let times = Times::new(f64::sin);
    let prior = Model::parse(&source("t", "u[t] ~ RandomWalk(0.5);", "u[t]"))
        .unwrap()
        .prior(&times.training(), 4_000, &Options::new())
        .unwrap();
    let unit = centred(&times.covariance(f64::min), times.y.len());
    for (point, (_, sd)) in
        means_and_sds(&prior.predict_value("u", &times.points()).unwrap()).into_iter().enumerate()
    {
        near(sd / (0.5 * unit[(point, point)].sqrt()), 1.0, 0.07);
    }
}

/// A grid of 4 by 5 areas, of which the last has no target, and apart from it a chain of three.
fn map_of_areas() -> (Data, Data, Vec<[usize; 2]>, Vec<f64>) {
    let mut pairs: Vec<[usize; 2]> = (0..20)
        .flat_map(|a| [[a, a + 1], [a, a + 5]])
        .filter(|&[a, b]| b < 20 && (b == a + 5 || b % 5 > 0))
        .map(|pair| pair.map(|area| area + 3))
        .collect();
    pairs.extend([[0, 1], [1, 2]]);
    let mut random = Simulator::new(4);
    let y: Vec<f64> =
        (0..22).map(|area| (f64::from(area) / 3.0).sin() + NOISE * random.normal()).collect();
    let label = |area: usize| format!("a{area}");
    let data = Data::new()
        .text_column("area", (0..23).map(label))
        .unwrap()
        .column("y", [&y[..], &[f64::NAN]].concat())
        .unwrap();
    // Each pair is listed both ways, as such files often have it.
    let ends =
        |side: usize| pairs.iter().flat_map(move |pair| [pair[side], pair[1 - side]]).map(label);
    let borders =
        Data::new().text_column("from", ends(0)).unwrap().text_column("to", ends(1)).unwrap();
    (data.target("y").unwrap(), borders, pairs, y)
}

#[test]
fn icar_is_exact_in_each_connected_part() {
    let (data, borders, pairs, y) = map_of_areas();
    let differences = Array2::from_shape_fn((pairs.len(), 23), |(pair, area)| {
        f64::from(pairs[pair][0] == area) - f64::from(pairs[pair][1] == area)
    });
    let means = matrix(23, |i, j| f64::from((i < 3) == (j < 3)) / if i < 3 { 3.0 } else { 20.0 });
    let unit = inverse(&(differences.t().dot(&differences) + &means)).0 - &means;
    let typical = means.dot(&unit.diag().mapv(f64::ln)).mapv(f64::exp);
    for is_scaled in [false, true] {
        let priors = format!(
            "table borders; s ~ HalfNormal(1); u[area] ~ ICAR(borders, s, scaled = {is_scaled});"
        );
        let fit = fit(
            &source("area", &priors, "u[area]"),
            &data.clone().with_side_table("borders", &borders).unwrap(),
        );
        let unit = if is_scaled { &unit / &typical } else { unit.clone() };
        let expected = exact(&y, &half_normal(1.0), |sd| &unit * sd.powi(2));
        for ((mean, sd), (exact_mean, exact_sd)) in means_and_sds(
            &Fit::from_bytes(&fit.to_bytes()).unwrap().predict_value("f", &data).unwrap(),
        )
        .into_iter()
        .zip(expected)
        {
            near(mean, exact_mean, 0.1 * exact_sd);
            near(sd, exact_sd, 0.1 * exact_sd);
        }
    }
}

fn kinship(labels: &[&str], entry: impl Fn(usize, usize) -> f64) -> Data {
    let first = Data::new().text_column("species", labels).unwrap();
    let column = |data: Data, j: usize| {
        data.column(labels[j], (0..labels.len()).map(|i| entry(i, j)).collect::<Vec<_>>()).unwrap()
    };
    (0..labels.len()).rev().fold(first, column)
}

#[test]
fn a_known_covariance_is_exact_and_reaches_new_labels() {
    let labels = ["ant", "bee", "cat", "dog", "eel", "fox"];
    let entry = |i: usize, j: usize| 0.7_f64.powi(i.abs_diff(j) as i32);
    let (rows, y) = ([0, 1, 1, 2, 4, 4, 3, 5], [0.3, 0.9, 1.2, 1.4, -0.5, -0.9]);
    let points = Data::new().text_column("species", rows.map(|row| labels[row])).unwrap();
    let data = points.select(0..6).unwrap().column("y", y).unwrap().target("y").unwrap();
    let model = source(
        "species",
        "table kinship; s ~ HalfNormal(1); u[species] ~ KnownCovariance(kinship, s);",
        "u[species]",
    );
    let fit = fit(&model, &data.with_side_table("kinship", &kinship(&labels, entry)).unwrap());
    assert_exact(
        &fit,
        &points,
        &exact(&y, &half_normal(1.0), |sd| matrix(8, |i, j| sd * sd * entry(rows[i], rows[j]))),
    );
}

#[test]
fn bad_graphs_and_covariances_are_refused_by_name() {
    let refusal = |prior: &str, data: &Data, table: Option<&Data>| {
        let data =
            table.map_or(data.clone(), |table| data.clone().with_side_table("k", table).unwrap());
        Model::parse(&source("area", &format!("table k; u[area] ~ {prior}(k, 1);"), "u[area]"))
            .unwrap()
            .fit(&data)
            .unwrap_err()
            .to_string()
    };
    let (areas, borders, ..) = map_of_areas();
    assert!(refusal("ICAR", &areas.select(0..22).unwrap(), Some(&borders)).contains("names `a22`"));
    assert!(refusal("ICAR", &areas, None).contains("--table k=FILE"));
    let three = areas.select(0..3).unwrap();
    let refused = |labels: &[&str], entry: fn(usize, usize) -> f64| {
        refusal("KnownCovariance", &three, Some(&kinship(labels, entry)))
    };
    assert!(
        refused(&["a0", "a1", "a2"], |i, j| if i == j { 1.0 } else { -0.9 })
            .contains("not positive definite")
    );
    assert!(refused(&["a0", "a1", "a2"], |i, j| f64::from(i <= j)).contains("not symmetric"));
    assert!(refused(&["a0", "a1"], |i, j| f64::from(i == j)).contains("lacks `a2`"));
}

#[test]
fn each_kernel_is_exact_with_a_learnt_length_and_far_from_the_data() {
    let mut times = Times::new(|t| (t / 3.0).sin());
    times.all.extend([17.5, 500.0]);
    type Kernel = fn(f64) -> f64;
    let kernels: [(&str, Kernel); 4] = [
        ("Matern(1, length, 0.5)", |r| (-r).exp()),
        ("Matern(1, length, 1.5)", |r| (1.0 + 3_f64.sqrt() * r) * (-(3_f64.sqrt()) * r).exp()),
        ("Matern(1, length, 2.5)", |r| {
            (1.0 + 5_f64.sqrt() * r + 5.0 * r * r / 3.0) * (-(5_f64.sqrt()) * r).exp()
        }),
        ("SquaredExponential(1, length)", |r| (-0.5 * r * r).exp()),
    ];
    let grid: Vec<_> = (-20..=20)
        .map(|step| 0.2 * f64::from(step))
        .map(|z| ((1.6 + 0.4 * z).exp(), -0.5 * z * z))
        .collect();
    for (prior, kernel) in kernels {
        let priors = format!("let h = gp(t); length ~ LogNormal(1.6, 0.4); w[h] ~ {prior};");
        let fit = fit(&source("t", &priors, "dot(h, w)"), &times.training());
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
        assert_exact(
            &fit,
            &times.points(),
            &exact(&times.y, &grid, |length| {
                times.covariance(|a, b| kernel((a - b).abs() / length))
            }),
        );
    }
}

#[test]
fn a_process_in_two_inputs_is_exact() {
    let mut random = Simulator::new(5);
    let points: Vec<[f64; 2]> =
        (0..100).map(|_| [random.uniform(0.0, 10.0), random.uniform(100.0, 106.0)]).collect();
    let y: Vec<f64> = points[..80]
        .iter()
        .map(|[east, north]| (east / 2.0).sin() * (north / 2.0).cos() + NOISE * random.normal())
        .collect();
    let all = Data::from_rows(["east", "north"], &points).unwrap();
    let data = all.select(0..80).unwrap().column("y", y.clone()).unwrap().target("y").unwrap();
    let fit = fit(
        &source(
            "east, north",
            "let h = gp([east, north]); w[h] ~ Matern(0.8, 3, 2.5);",
            "dot(h, w)",
        ),
        &data,
    );
    let scaled = |i: usize, j: usize| {
        5_f64.sqrt() * (points[i][0] - points[j][0]).hypot(points[i][1] - points[j][1]) / 3.0
    };
    let covariance = |_| {
        matrix(100, |i, j| {
            0.64 * (1.0 + scaled(i, j) + scaled(i, j).powi(2) / 3.0) * (-scaled(i, j)).exp()
        })
    };
    assert_exact(&fit, &all, &exact(&y, &[(0.0, 0.0)], covariance));
}

//! Linear Gaussian models in closed form, against dense computations, and larger hierarchies against NumPyro.

use crate::support::*;
use rvfl::{Data, Engine, Fit, Model, Options, Statistics};
use rvfl_examples::Simulator;

const CROSSED: &str =
    "data g, k; m ~ Normal(0, 10); tau ~ HalfNormal(2); omega ~ HalfNormal(2); s ~ HalfNormal(2);
    u[g] ~ Normal(0, tau); v[k] ~ Normal(0, omega); observe y ~ Normal(m + u[g] + v[k], s);";

fn crossed_rows(rows: usize, counts: [usize; 2]) -> Vec<[f64; 3]> {
    let mut random = Simulator::new(0);
    let effects = [(counts[0], 0.33), (counts[1], 0.52)]
        .map(|(count, sd)| (0..count).map(|_| sd * random.normal()).collect::<Vec<_>>());
    let row = |row: usize| {
        let (g, k) = (row % counts[0], random.uniform(0.0, counts[1] as f64) as usize);
        [g as f64, k as f64, 3.0 + effects[0][g] + effects[1][k] + 1.2 * random.normal()]
    };
    (0..rows).map(row).collect()
}

fn crossed(rows: &[[f64; 3]]) -> Data {
    table(["g", "k", "y"], rows)
}

/// Solves the mixed model equations of [`CROSSED`] by conjugate gradients. The unknowns are `m`, `u` and `v`.
fn solve(
    rows: &[[f64; 3]],
    counts: [usize; 2],
    [tau, omega, s]: [f64; 3],
    right: Vec<f64>,
) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let times = |x: &[f64]| {
        let sd = |i: usize| {
            if i == 0 {
                10.0
            } else if i <= counts[0] {
                tau
            } else {
                omega
            }
        };
        let mut product: Vec<f64> = (0..x.len()).map(|i| x[i] / sd(i).powi(2)).collect();
        for &[g, k, _] in rows {
            let read = [0, 1 + g as usize, 1 + counts[0] + k as usize];
            let fitted: f64 = read.iter().map(|&i| x[i]).sum();
            read.iter().for_each(|&i| product[i] += fitted / (s * s));
        }
        product
    };
    let (mut x, mut residual, mut direction) =
        (vec![0.0; right.len()], right.clone(), right.clone());
    while dot(&residual, &residual) > 1e-20 * dot(&right, &right) {
        let (before, product) = (dot(&residual, &residual), times(&direction));
        let step = before / dot(&direction, &product);
        x.iter_mut().zip(&direction).for_each(|(x, along)| *x += step * along);
        residual.iter_mut().zip(&product).for_each(|(rest, change)| *rest -= step * change);
        let ratio = dot(&residual, &residual) / before;
        direction
            .iter_mut()
            .zip(&residual)
            .for_each(|(along, rest)| *along = rest + ratio * *along);
    }
    x
}

/// With so many levels the scales are nearly known, and the posterior is the mixed model equations' at their means.
fn assert_solves_crossed_groups(rows: usize, counts: [usize; 2]) {
    let rows = crossed_rows(rows, counts);
    let size = 1 + counts[0] + counts[1];
    for fit in trusted(&Model::parse(CROSSED).unwrap(), &crossed(&rows)) {
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
        let summary = fit.summary();
        let found = |name: &str| {
            summary.parameter(name).map(|found| (found.mean, found.sd.unwrap())).unwrap()
        };
        let scales = [("tau", 0.33), ("omega", 0.52), ("s", 1.2)].map(|(name, truth)| {
            near(found(name).0, truth, 3.0 * found(name).1);
            found(name).0
        });
        let mut right = vec![0.0; size];
        for &[g, k, y] in &rows {
            [0, 1 + g as usize, 1 + counts[0] + k as usize]
                .iter()
                .for_each(|&i| right[i] += y / scales[2].powi(2));
        }
        let means = solve(&rows, counts, scales, right);
        for (name, i) in [("m", 0), ("u[0]", 1), ("u[77]", 78), ("v[5]", 6 + counts[0])] {
            let sd = solve(&rows, counts, scales, (0..size).map(|j| f64::from(i == j)).collect())
                [i]
                .sqrt();
            near(found(name).0, means[i], 0.1 * sd);
            near(found(name).1, sd, 0.1 * sd);
        }
    }
}

#[test]
fn crossed_groups_solve_the_mixed_model_equations() {
    assert_solves_crossed_groups(12_000, [700, 250]);
}

#[test]
#[ignore = "slow"]
fn two_large_crossed_groups_solve_the_mixed_model_equations() {
    assert_solves_crossed_groups(73_000, [3_000, 1_100]);
}

#[test]
fn the_evidence_and_a_scale_match_quadrature() {
    let rows = [[1.0, 2.0, 4.0], [2.0, 1.0, -1.0], [3.0, 1.5, 7.0], [4.0, 3.0, 2.5]];
    let source = "data g, error; tau ~ Exponential(0.5); theta[g] ~ Normal(2, tau); observe y ~ Normal(theta[g], error);";
    let joint = |tau: f64| {
        let of_row = |[_, error, y]: &[f64; 3]| {
            let variance = tau * tau + error * error;
            -0.5 * ((std::f64::consts::TAU * variance).ln() + (y - 2.0).powi(2) / variance)
        };
        0.5_f64.ln() - 0.5 * tau + rows.iter().map(of_row).sum::<f64>()
    };
    let (mean, sd) = moments_on([0.0, 40.0], joint);
    let evidence: f64 =
        (0..4_000).map(|step| 0.01 * joint(0.01 * (f64::from(step) + 0.5)).exp()).sum();
    for fit in trusted(&Model::parse(source).unwrap(), &table(["g", "error", "y"], &rows)) {
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
        has_moments(&fit, "tau", mean, sd);
        near(fit.diagnostics().log_evidence.unwrap(), evidence.ln(), 0.03);
    }
}

#[test]
fn units_change_no_conclusion() {
    let rows = crossed_rows(200, [20, 6]);
    let plain = parameter(&fit(CROSSED, &crossed(&rows)), "omega");
    for unit in [1e-7, 1e7] {
        let scaled: Vec<_> = rows.iter().map(|&[g, k, y]| [g, k, unit * y]).collect();
        let source = CROSSED
            .replace("HalfNormal(2)", "HalfFlat()")
            .replace("omega ~ HalfFlat()", &format!("omega ~ HalfNormal({})", 2.0 * unit))
            .replace("Normal(0, 10)", "Flat()");
        let fit = fit(&source, &crossed(&scaled));
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
        near(parameter(&fit, "omega").mean / unit, plain.mean, 0.1 * plain.sd.unwrap());
    }
}

#[test]
fn saved_statistics_update_a_mixed_model_exactly() {
    let rows = crossed_rows(900, [20, 6]);
    let whole = fit(CROSSED, &crossed(&rows));
    let first = Fit::from_bytes(&fit(CROSSED, &crossed(&rows[..300])).to_bytes()).unwrap();
    let sent =
        serde_json::to_string(&first.statistics(&crossed(&rows[300..600])).unwrap()).unwrap();
    let second = first.update_from(&serde_json::from_str::<Statistics>(&sent).unwrap()).unwrap();
    let updated = second.update(&crossed(&rows[600..])).unwrap();
    for name in ["m", "omega", "u[3]"] {
        let expected = parameter(&whole, name);
        near(parameter(&updated, name).mean, expected.mean, 0.01 * expected.sd.unwrap());
    }
}

#[test]
#[ignore = "slow"]
fn many_correlated_effects_agree_with_nuts_on_the_whole_model() {
    const SLOPES: usize = 5;
    let mut random = Simulator::new(0);
    let mut rows = Vec::new();
    for group in 0..25 {
        let shared = random.normal();
        let slopes = [0; SLOPES].map(|_| 0.6 * shared + 0.8 * random.normal());
        for _ in 0..10 {
            let x = [0; SLOPES].map(|_| random.normal());
            let mean: f64 = x.iter().zip(slopes).map(|(x, slope)| x * slope).sum();
            rows.push([x[0], x[1], x[2], x[3], x[4], f64::from(group), mean + random.normal()]);
        }
    }
    let each = |text: &str, separator: &str| {
        (0..SLOPES)
            .map(|slope| text.replace('#', &slope.to_string()))
            .collect::<Vec<_>>()
            .join(separator)
    };
    let source = format!(
        "data g, {}; {} s ~ HalfNormal(2); rho ~ LKJ({SLOPES}, 2); ({}) ~ MultiNormal(0, [{}], rho); observe y ~ Normal({}, s);",
        each("x#", ", "),
        each("sd# ~ HalfNormal(2);", " "),
        each("a#[g]", ", "),
        each("sd#", ", "),
        each("a#[g] * x#", " + ")
    );
    let data = table(["x0", "x1", "x2", "x3", "x4", "g", "y"], &rows);
    let (closed, sampled) = (fit(&source, &data), fit_by(Engine::Nuts, &source, &data));
    assert!(closed.diagnostics().engine == Engine::ClosedForm && closed.diagnostics().trustworthy);
    for name in ["s", "sd3", "rho[0,1]", "rho[3,4]", "a2[7]"] {
        let expected = parameter(&sampled, name);
        has_moments(&closed, name, expected.mean, expected.sd.unwrap());
    }
}

#[test]
fn an_improper_posterior_is_not_trusted() {
    let source = "data g; tau ~ HalfFlat(); u[g] ~ Normal(0, tau); observe y ~ Normal(u[g], 1);";
    let outcome = Model::parse(source)
        .unwrap()
        .fit_with(&table(["g", "y"], &[[1.0, 0.3]]), &Options::new().engine(Engine::ClosedForm));
    assert!(outcome.unwrap_err().to_string().contains("nothing bounds `tau`"));
}

fn of_case(name: &str) -> Vec<Fit> {
    trusted(&Model::parse(&case_model(name)).unwrap(), &case(name))
}

/// By the corpus's rule: 0.1 sd or 10%, or 0.2 sd for a quantile, beyond twice the Monte Carlo error. A skewed scale's
/// sd is as uncertain as a normal's 5% quantile, and its long tail's quantile twice that.
#[track_caller]
fn assert_right(fit: &Fit, name: &str, sd: f64, [mean, lower, upper]: [Option<f64>; 3]) {
    let found = parameter(fit, name);
    let error = found.effective_size.map_or(0.0, |size| 2.0 / size.sqrt());
    let figures = [
        (Some(found.mean), mean, 0.1 + error),
        (found.sd, Some(sd), 0.1 + 2.0 * error),
        (found.q05, lower, 0.2 + 2.0 * error),
        (found.q95, upper, 0.2 + 4.0 * error),
    ];
    for (found, expected, tolerance) in figures {
        expected.into_iter().for_each(|expected| near(found.unwrap(), expected, tolerance * sd));
    }
}

#[test]
fn groups_of_few_levels_keep_their_tails_in_a_large_poll() {
    for fit in of_case("poll") {
        // These sds hang on a few far draws: 20,000 of our NUTS give 0.52 and 0.55.
        let [school, region] = ["sd_school", "sd_region"].map(|name| parameter(&fit, name));
        near(school.q95.unwrap(), 1.17, 0.3 * 0.47);
        near(region.mean, 0.73, 0.15 * 0.44);
        near((school.sd.unwrap() / 0.47).ln(), 0.0, 1.3_f64.ln());
        near((region.sd.unwrap() / 0.44).ln(), 0.0, 1.3_f64.ln());
    }
}

#[test]
#[ignore = "slow"]
fn a_hierarchy_of_positive_slopes_does_not_collapse() {
    for fit in of_case("items") {
        assert_right(&fit, "sd_slope", 0.15, [Some(0.29), Some(0.06), Some(0.54)]);
        assert_right(&fit, "sd_skill", 0.14, [Some(1.03), None, None]);
    }
}

#[test]
#[ignore = "slow"]
fn a_curves_long_tail_is_found() {
    for fit in of_case("assay") {
        let half = parameter(&fit, "half");
        near(half.q95.unwrap(), 10.9, (0.2 + 8.0 / half.effective_size.unwrap().sqrt()) * 2.7);
    }
    // The sd hangs on rare, long stays beyond that quantile, which only long chains make often enough.
    let options = Options::new().engine(Engine::Nuts).samples(15_000);
    let long =
        Model::parse(&case_model("assay")).unwrap().fit_with(&case("assay"), &options).unwrap();
    assert_right(&long, "half", 2.7, [None, None, Some(10.9)]);
}

#[test]
fn a_certain_outcome_says_nothing() {
    let (mean, sd) = moments_on([0.0, 1.0], |a| (a * a * (1.0 - a) * (1.0 - a.powi(3))).ln());
    of_case("certain").iter().for_each(|fit| has_moments(fit, "a", mean, sd));
    // Rows with no exposure leave the Gamma posterior of the others.
    let data = table(["t", "y"], &[[0.0, 0.0], [2.0, 3.0], [1.0, 1.0]]);
    for law in ["Poisson(a * t)", "NegativeBinomial(a * t, 1e9)"] {
        has_moments(
            &fit(&format!("data t; a ~ Gamma(2, 1); observe y ~ {law};"), &data),
            "a",
            1.5,
            6_f64.sqrt() / 4.0,
        );
    }
    let impossible = Model::parse(&case_model("certain"))
        .unwrap()
        .fit(&table(["n", "y"], &[[1.0, 1.0], [0.0, 0.0]]));
    assert!(impossible.unwrap_err().to_string().contains("row 2"));
}

#[test]
fn classes_that_share_a_shift_need_no_nuts() {
    for fit in trusted(&Model::auto(), &case("five_classes")) {
        assert_eq!(fit.diagnostics().engine, Engine::Advi);
    }
}

#[test]
fn a_smooth_grows_only_while_the_data_ask() {
    for fit in of_case("wiggles") {
        near(fit.score(&case("wiggles-new"), 0.9).unwrap().rmse.unwrap(), 0.32, 0.02);
    }
    let features = |source: &str, data: &Data| fit(source, data).summary().maps[0].features;
    let mut random = Simulator::new(0);
    let gentle: Vec<_> = (0..1_000)
        .map(|row| f64::from(row) / 200.0)
        .map(|t| [t, t.sin() + 0.3 * random.normal()])
        .collect();
    let fixed = case_model("wiggles").replace("smooth(t)", "smooth(t, nodes = 24)");
    assert_eq!(
        features(&case_model("wiggles"), &table(["t", "y"], &gentle)),
        features(&fixed, &case("wiggles"))
    );
}

#[test]
fn a_verdict_shows_no_tail_shape_that_it_does_not_rest_on() {
    let rows = [
        [1.0, 15.0, 28.0],
        [2.0, 10.0, 8.0],
        [3.0, 16.0, -3.0],
        [4.0, 11.0, 7.0],
        [5.0, 9.0, -1.0],
    ];
    let source = "data g, error; m ~ Normal(0, 5); tau ~ HalfCauchy(5); theta[g] ~ Normal(m, tau); observe y ~ Normal(theta[g], error);";
    for seed in 0..5 {
        let options = Options::new().engine(Engine::Advi).seed(seed);
        let fit = Model::parse(source)
            .unwrap()
            .fit_with(&table(["g", "error", "y"], &rows), &options)
            .unwrap();
        assert!(
            fit.diagnostics().trustworthy
                && fit.diagnostics().pareto_k.is_none_or(|shape| shape < 0.7)
        );
    }
}

#[test]
fn two_sds_that_only_their_sum_determines_are_integrated_along_its_curve() {
    let mut random = Simulator::new(0);
    let rows: Vec<[f64; 2]> =
        (0..300).map(|group| [f64::from(group), 3.0 * random.normal()]).collect();
    let source = "data g; tau ~ LogNormal(0, 1); s ~ LogNormal(0, 1); u[g] ~ Normal(0, tau); observe y ~ Normal(u[g], s);";
    let fit = fit(source, &table(["g", "y"], &rows));
    assert!(
        fit.diagnostics().engine == Engine::ClosedForm && fit.diagnostics().trustworthy,
        "{}",
        fit.summary()
    );

    // Each row is Normal(0, √(tau² + s²)), so a grid over the two logs gives the posterior.
    let squares: f64 = rows.iter().map(|[_, y]| y * y).sum();
    let logs = || (-500..200).map(|step| f64::from(step) / 100.0);
    let density = |log_tau: f64, log_s: f64| {
        let variance = (2.0 * log_tau).exp() + (2.0 * log_s).exp();
        let log_likelihood = -150.0 * (variance / 9.0).ln() - 0.5 * squares / variance;
        (log_likelihood - 0.5 * (log_tau.powi(2) + log_s.powi(2))).exp()
    };
    let moment = |power: f64| {
        logs()
            .map(|tau| (power * tau).exp() * logs().map(|s| density(tau, s)).sum::<f64>())
            .sum::<f64>()
    };
    let [mean, square] = [1.0, 2.0].map(|power| moment(power) / moment(0.0));
    for name in ["tau", "s"] {
        has_moments(&fit, name, mean, (square - mean * mean).sqrt());
    }
}

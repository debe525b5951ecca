//! ADVI against the closed form, exact posteriors and NUTS.

use crate::support::*;
use rvfl::{Data, Engine, Guide, Init, Model, Optimizer, Options};
use rvfl_examples::{Simulator, curve};

#[test]
fn matches_the_closed_form_on_collinear_nodes_with_fixed_precisions() {
    let source = "let h = classic_rvfl(x, nodes = 500); beta[h] ~ Normal(0, precision = 0.01); let f = dot(h, beta); observe standardize(y) ~ Normal(f, precision = 9);";
    let (data, test) = (surface(400, 0), surface(100, 1));
    let (exact, advi) = (fit(source, &data), fit_by(Engine::Advi, source, &data));
    assert_eq!(exact.diagnostics().engine, Engine::ClosedForm);
    agree(
        &advi.predict_value("f", &test).unwrap(),
        &exact.predict_value("f", &test).unwrap(),
        0.05,
        0.05,
    );
    let gap = exact.diagnostics().log_evidence.unwrap() - advi.diagnostics().elbo.unwrap();
    assert!((-0.01..0.5).contains(&gap), "{gap}");
}

#[test]
fn matches_the_closed_form_with_gamma_hyperpriors() {
    let (source, data, test) = (
        conjugate("classic_rvfl(x, nodes = 500, scope = 2)", "gamma"),
        surface(400, 0),
        surface(100, 1),
    );
    let (exact, advi) = (fit(&source, &data), fit_by(Engine::Advi, &source, &data));
    agree(
        &advi.predict_value("f", &test).unwrap(),
        &exact.predict_value("f", &test).unwrap(),
        0.2,
        0.2,
    );
    agree(&advi.predict(&test).unwrap(), &exact.predict(&test).unwrap(), 0.2, 0.05);
    assert!(advi.warnings().is_empty());
}

/// With flat priors on the line and on log sigma, the slope is a Student-t about least squares.
#[test]
fn does_not_care_about_units_or_offsets() {
    let residuals = [0.5, -0.5, -0.5, 0.5].repeat(3);
    for (unit, offset, scale) in
        [(1.0, 0.0, 1.0), (1e-6, 0.0, 1e8), (1.0, 1e9, 1.0), (1e7, 1e10, 1e-7)]
    {
        let rows: Vec<_> = residuals
            .iter()
            .zip(0..)
            .map(|(residual, i)| {
                [offset + unit * f64::from(i), scale * (1e3 + 2.0 * f64::from(i) + residual)]
            })
            .collect();
        let fit = fit(
            "data t; a ~ Flat(); b ~ Flat(); s ~ HalfFlat(); factor -log(s); observe y ~ Normal(a + b * t, s);",
            &table(["t", "y"], &rows),
        );
        has_moments(&fit, "b", 2.0 * scale / unit, (3.0_f64 / 8.0 / 143.0).sqrt() * scale / unit);
        assert!(fit.warnings().is_empty(), "{:?}", fit.warnings());
    }
}

/// Thirty effects give `spread` a mode near 1. One more, seen through a low gain, needs it in the hundreds.
#[test]
fn finds_the_higher_of_a_scales_two_modes() {
    let mut rows: Vec<_> = (0..30).map(|group| [f64::from(group), 10.0, 10.0]).collect();
    rows.push([30.0, 0.03, 45.0]);
    let fit = fit(
        "data g, gain; spread ~ LogNormal(0, 1.5); a[g] ~ Normal(0, spread); observe y ~ Normal(a[g] * gain, 1);",
        &table(["g", "gain", "y"], &rows),
    );

    // With the effects integrated out, on a grid of log spreads.
    let density = |log_spread: f64| {
        let of_row = |[_, gain, y]: &[f64; 3]| {
            let variance = 1.0 + (gain * log_spread.exp()).powi(2);
            -0.5 * (variance.ln() + y * y / variance)
        };
        (rows.iter().map(of_row).sum::<f64>() - 0.5 * (log_spread / 1.5).powi(2)).exp()
    };
    let grid = (-300..1_000).map(|step| 0.01 * f64::from(step));
    let [mass, first, second] = [0.0, 1.0, 2.0]
        .map(|power| grid.clone().map(|at| density(at) * (power * at).exp()).sum::<f64>());
    let mean = first / mass;
    has_moments(&fit, "spread", mean, (second / mass - mean * mean).sqrt());
}

#[test]
fn matches_conjugate_posteriors() {
    let counts = table(["y"], &[[0.0], [3.0], [1.0], [0.0]]);
    has_moments(
        &fit("r ~ Gamma(2, 1); observe y ~ Poisson(r);", &counts),
        "r",
        6.0 / 5.0,
        6.0_f64.sqrt() / 5.0,
    );
    let flips = Data::new()
        .text_column("y", ["case", "case", "control", "case", "case"])
        .unwrap()
        .target("y")
        .unwrap();
    has_moments(
        &fit("p ~ Beta(1, 1); observe y ~ Bernoulli(p, event = \"case\");", &flips),
        "p",
        5.0 / 7.0,
        (10.0_f64 / 392.0).sqrt(),
    );
    has_moments(
        &fit("p ~ Uniform(0, 1); observe y ~ Bernoulli(p);", &flips),
        "p",
        2.0 / 7.0,
        (10.0_f64 / 392.0).sqrt(),
    );
    has_moments(&fit("a ~ Flat(); factor -pow(y - a, 2) / 2;", &counts), "a", 1.0, 0.5);
}

/// Fits by ADVI and by NUTS, and compares every scalar and level.
#[track_caller]
fn assert_matches_nuts(source: &str, data: &Data) {
    let (advi, nuts) = (fit_by(Engine::Advi, source, data), fit_by(Engine::Nuts, source, data));
    assert!(
        advi.warnings().is_empty() && nuts.diagnostics().converged,
        "{source}: {:?} {:?}",
        advi.warnings(),
        nuts.warnings()
    );
    for (ours, theirs) in advi.summary().parameters.iter().zip(nuts.summary().parameters) {
        let (shift, ratio) =
            ((ours.mean - theirs.mean) / theirs.sd.unwrap(), ours.sd.unwrap() / theirs.sd.unwrap());
        assert!(
            shift.abs() < 0.25 && (0.75..1.25).contains(&ratio),
            "{}: off by {shift}, ratio {ratio}, in {source}",
            ours.name
        );
    }
}

#[test]
fn matches_nuts_on_hierarchies_however_they_are_written() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> = (0..60_u32)
        .map(|i| {
            [
                f64::from(i % 12),
                f64::from(i % 5),
                f64::from(i % 5) * 0.4 + f64::from(i % 12 % 3) * 0.3 + random.normal(),
            ]
        })
        .collect();
    let (data, priors) = (
        table(["g", "k", "y"], &rows),
        "data g, k; m ~ Normal(0, 5); tau ~ HalfNormal(1); s ~ HalfNormal(2);",
    );
    assert_matches_nuts(
        &format!("{priors} a[g] ~ Normal(m, tau); observe y ~ Normal(a[g], s);"),
        &data,
    );
    assert_matches_nuts(
        &format!("{priors} z[g] ~ Normal(0, 1); let a = m + tau * z; observe y ~ Normal(a[g], s);"),
        &data,
    );
    assert_matches_nuts(
        &format!(
            "{priors} rho ~ HalfNormal(1); a[g] ~ Normal(0, tau); b[k] ~ Normal(0, rho); observe y ~ Normal(m + a[g] + b[k], s);"
        ),
        &data,
    );
}

#[test]
fn matches_nuts_on_nonlinear_and_count_models() {
    let mut random = Simulator::new(0);
    let inputs = random.uniforms(50, 0.5, 20.0);
    let growth =
        curve(&inputs, |t| 300.0 * (1.0 - (-0.2 * t).exp()) + 15.0 * random.normal()).unwrap();
    assert_matches_nuts(
        "data t; top ~ Normal(100, 500); rate ~ LogNormal(0, 2); s ~ HalfCauchy(10); observe y ~ Normal(top * (1 - exp(-rate * t)), s);",
        &growth,
    );
    let counts = curve(&inputs, |t| {
        let rate = (5.0 + 0.2 * t + 0.4 * random.normal()).exp();
        random.poisson(rate)
    });
    assert_matches_nuts(
        "data t; a ~ Normal(0, 10); b ~ Normal(0, 10); k ~ Gamma(2, 0.1); observe y ~ NegativeBinomial(exp(a + b * t), k);",
        &counts.unwrap(),
    );
}

#[test]
fn a_posterior_that_the_guide_cannot_hold_is_flagged() {
    let ring = fit_by(
        Engine::Advi,
        "a ~ Normal(0, 5); b ~ Normal(0, 5); factor -pow((sqrt(a * a + b * b) - 3) / 0.1, 2);",
        &Data::new(),
    );
    assert!(
        !ring.diagnostics().trustworthy
            && ring.warnings().iter().any(|warning| warning.contains("--engine nuts"))
    );
}

#[test]
fn the_papers_recipe_runs_to_its_cap() {
    let model =
        Model::parse("mu ~ Normal(0, 10); s ~ HalfNormal(1); observe y ~ StudentT(4, mu, s);")
            .unwrap();
    let options = Options::new()
        .guide(Guide::MeanField)
        .init(Init::Map)
        .optimizer(Optimizer::Adagrad)
        .steps(3_000)
        .tolerance(0.0)
        .draws(2);
    let (data, mut random) = (surface(1, 0), Simulator::new(0));
    assert!(model.fit_with(&data, &options.clone().engine(Engine::Nuts)).is_err());
    let data = curve(&[0.0; 80], |_| 3.0 + random.normal()).unwrap();
    let (textbook, reference) =
        (model.fit_with(&data, &options).unwrap(), parameter(&model.fit(&data).unwrap(), "mu"));
    assert_eq!(textbook.diagnostics().trace.len(), 3_000);
    has_moments(&textbook, "mu", reference.mean, reference.sd.unwrap());
}

#[test]
fn map_says_when_a_hierarchy_collapses() {
    let data = table(["g", "y"], &[[1.0, 0.1], [2.0, -0.2], [3.0, 0.3], [4.0, 0.0]]);
    let fit = fit_by(
        Engine::Map,
        "data g; tau ~ HalfNormal(1); a[g] ~ Normal(0, tau); observe y ~ Normal(a[g], 1);",
        &data,
    );
    assert!(fit.warnings()[0].contains("`tau`") && parameter(&fit, "tau").sd.is_none());
}

#[test]
fn a_map_start_stays_clear_of_a_collapsed_hierarchy() {
    let data = table(["g", "y"], &[[1.0, 0.1], [2.0, -0.2], [3.0, 0.3], [4.0, 0.0]]);
    let source = "data g; tau ~ HalfNormal(1); a[g] ~ Normal(0, tau); observe y ~ Normal(a[g], 1);";
    let fit =
        Model::parse(source).unwrap().fit_with(&data, &Options::new().init(Init::Map)).unwrap();
    assert!(fit.diagnostics().trustworthy, "{:?}", fit.warnings());
    // With the group means integrated out, each y is Normal(0, sqrt(1 + tau²)).
    let density = |tau: f64| {
        let variance = 1.0 + tau * tau;
        (-0.5 * (tau * tau + 0.14 / variance)).exp() / variance.powi(2)
    };
    let moment = |power| {
        (0..6_000)
            .map(|i| (f64::from(i) + 0.5) / 1e3)
            .map(|tau| tau.powi(power) * density(tau))
            .sum::<f64>()
    };
    let mean = moment(1) / moment(0);
    has_moments(&fit, "tau", mean, (moment(2) / moment(0) - mean * mean).sqrt());
}

/// The optimiser does all the climbing, on burn's gradients.
fn assert_cold_starts_reach(engine: Engine, source: &str, data: &Data, shift: f64, ratio: f64) {
    let (model, test) = (Model::parse(source).unwrap(), surface(50, 1));
    // Reweighted draws have a few per cent of noise, so each side is the average of three seeds.
    let averaged = |options: Options, check: &dyn Fn(&rvfl::Fit)| {
        let mut sums = vec![(0.0, 0.0); 50];
        for seed in 0..3 {
            let fit = model.fit_with(data, &options.clone().seed(seed)).unwrap();
            check(&fit);
            let rows = means_and_sds(&fit.predict_value("f", &test).unwrap());
            sums.iter_mut()
                .zip(rows)
                .for_each(|(sum, (mean, sd))| *sum = (sum.0 + mean / 3.0, sum.1 + sd / 3.0));
        }
        sums
    };
    let expected = averaged(Options::new().engine(engine), &|_| {});
    for optimizer in [Optimizer::Adam, Optimizer::Adagrad] {
        let found = averaged(Options::new().init(Init::Cold).optimizer(optimizer), &|cold| {
            let trace = &cold.diagnostics().trace;
            assert!(cold.warnings().is_empty(), "{optimizer:?}: {:?}", cold.warnings());
            // The guide itself must be right where the posterior is in its family.
            assert!(engine != Engine::ClosedForm || cold.diagnostics().correction.is_none());
            assert!(trace[0] < trace[trace.len() - 1] - 20.0, "{optimizer:?} had nothing to climb");
        });
        for (found, expected) in found.iter().zip(&expected) {
            near(found.0, expected.0, shift * expected.1);
            near(found.1, expected.1, ratio * expected.1);
        }
    }
}

const FIFTY_NODES: &str = "let h = classic_rvfl(x, nodes = 50, scope = 2);";

#[test]
fn cold_starts_reach_the_closed_form() {
    let source = format!(
        "{FIFTY_NODES} b[h] ~ Normal(0, precision = 0.1); let f = dot(h, b); observe y ~ Normal(f, precision = 25);"
    );
    assert_cold_starts_reach(Engine::ClosedForm, &source, &surface(400, 0), 0.05, 0.05);
}

#[test]
fn cold_starts_reach_the_newton_start_on_student_t_and_bernoulli_models() {
    let priors =
        format!("{FIFTY_NODES} t ~ LogNormal(0, 1); b[h] ~ Normal(0, t); let f = dot(h, b);");
    let robust = format!("{priors} s ~ HalfNormal(1); observe y ~ StudentT(4, f, s);");
    assert_cold_starts_reach(Engine::Advi, &robust, &surface(400, 0), 0.15, 0.1);
    let mut random = Simulator::new(1);
    let mut toss = |logit: f64| f64::from(random.chance(1.0 / (1.0 + (-logit).exp())));
    let signs: Vec<_> =
        surface_rows(400, 0).into_iter().map(|[a, b, c, y]| [a, b, c, toss(3.0 * y)]).collect();
    let binary = format!("{priors} observe y ~ Bernoulli(logit = f);");
    assert_cold_starts_reach(
        Engine::Advi,
        &binary,
        &table(["a", "b", "c", "y"], &signs),
        0.15,
        0.1,
    );
}

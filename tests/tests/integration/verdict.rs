//! The default engine on posteriors that mislead an approximation, and what a fit says about itself.

use crate::support::*;
use rvfl::{Data, Engine, Fit, Model, Options, WarningKind, compare};
use rvfl_examples::{Simulator, curve};
use std::array::from_fn;

fn model_of(name: &str) -> Model {
    Model::from_file(format!("{}/cases/{name}.rvfl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn curves_are_found_under_wide_priors() {
    let answers = [
        ("frequency", "f", 0.6958, 0.0032),
        ("growth", "top", 296.6, 2.9),
        ("peak", "c", 18.0, 0.16),
    ];
    for (name, parameter, mean, sd) in answers {
        for fit in trusted(&model_of(name), &case(name)) {
            has_moments(&fit, parameter, mean, sd);
        }
    }
}

#[test]
fn a_period_is_found_among_its_sidelobes() {
    let mut random = Simulator::new(0);
    let years: Vec<f64> = (0..110).map(f64::from).collect();
    let data = curve(&years, |t| 3.0 + 0.6 * (t * 0.653).sin() + 0.35 * random.normal()).unwrap();
    let source = "data t; period ~ Uniform(5, 20); m ~ Flat(); a ~ Normal(0, 2); b ~ Normal(0, 2); s ~ HalfFlat();
        let angle = 6.283185307 * t / period; observe y ~ Normal(m + a * sin(angle) + b * cos(angle), s);";
    for fit in trusted(&Model::parse(source).unwrap(), &data) {
        recovers(&fit, "period", std::f64::consts::TAU / 0.653);
        assert!(parameter(&fit, "period").sd.unwrap() < 0.05);
    }
}

#[test]
fn a_table_too_large_to_hold_warns_of_a_mirror_image() {
    let rows: Vec<[f64; 1]> = (0..40_000).map(|row| [3.5 + f64::from(row % 2)]).collect();
    let fit = fit("a ~ Normal(0, 2); observe y ~ Normal(a * a, 0.5);", &table(["y"], &rows));
    assert_eq!(kinds(fit.warnings()), [WarningKind::SeveralModes]);
    near(parameter(&fit, "a").mean.abs(), 2.0, 0.01);
}

#[test]
fn many_vague_precisions_are_beyond_importance_sampling() {
    const INPUTS: usize = 30;
    let mut random = Simulator::new(0);
    let rows: Vec<[f64; INPUTS + 1]> = (0..60).map(|_| from_fn(|_| random.normal())).collect();
    let names: Vec<String> = (0..INPUTS).map(|own| format!("t{own}")).chain(["y".into()]).collect();
    let data = Data::from_rows(&names, &rows).unwrap().target("y").unwrap();
    let warnings = |count: usize| {
        let each = |text: &str| -> String {
            (0..count).map(|own| text.replace('#', &own.to_string())).collect()
        };
        let priors = each("data t#; g# ~ Gamma(0.001, 1e-9); b# ~ Normal(0, precision = g#);");
        let source = format!("{priors} observe y ~ Normal(0 {}, 1);", each("+ b# * t#"));
        kinds(fit(&source, &data).warnings())
    };
    assert_eq!(warnings(2), []);
    assert_eq!(warnings(INPUTS), [WarningKind::Untrustworthy]);
}

#[test]
fn two_modes_are_pooled_in_proportion_and_a_named_engine_warns() {
    let source = "a ~ Normal(0.5, 2); observe y ~ Normal(a * a, 0.3);";
    let data = table(["y"], &[[4.0]]);
    let density = |a: f64| -0.125 * (a - 0.5).powi(2) - 0.5 * ((4.0 - a * a) / 0.3).powi(2);
    let (mean, sd) = moments_on([-4.0, 4.0], density);
    for fit in trusted(&Model::parse(source).unwrap(), &data) {
        has_moments(&fit, "a", mean, sd);
        assert!(fit.summary().to_string().contains("pooled over 2 modes"));
    }
    for engine in [Engine::Advi, Engine::Nuts, Engine::Map] {
        let fit = fit_by(engine, source, &data);
        assert_eq!(kinds(fit.warnings()), [WarningKind::SeveralModes]);
        assert!(!fit.diagnostics().trustworthy && fit.warnings()[0].contains("`a` is near -1.9"));
    }
}

#[test]
fn a_mixture_keeps_one_labelling_and_says_so() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> = (0..80).map(|i| [f64::from(i % 2 * 6 - 3) + random.normal()]).collect();
    let source =
        "a ~ Normal(0, 5); b ~ Normal(0, 5); observe y ~ Mixture(0.5, Normal(a, 1), Normal(b, 1));";
    let fit = fit(source, &table(["y"], &rows));
    near((parameter(&fit, "a").mean - parameter(&fit, "b").mean).abs(), 6.0, 0.7);
    assert!(warns(fit.warnings(), "put them in order"));
}

#[test]
fn uncertain_precisions_are_integrated_over_or_warned_of() {
    let (model, data) = (model_of("groups"), case("groups"));
    let named = model.fit_with(&data, &Options::new().engine(Engine::ClosedForm)).unwrap();
    near(parameter(&named, "u[g5]").sd.unwrap(), 0.017, 0.001);
    assert_eq!(kinds(named.warnings()), [WarningKind::OptimisedPrecisions]);
    assert!(named.warnings()[0].contains("`u[g5]`"));
    for fit in trusted(&model, &data) {
        near(parameter(&fit, "u[g5]").sd.unwrap(), 0.089, 0.0089);
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
        assert_eq!(fit.diagnostics().log_evidence, named.diagnostics().log_evidence);
    }
    let half = |parity| data.select((0..96).filter(|row| row % 2 == parity)).unwrap();
    let updated = model.fit(&half(0)).unwrap().update(&half(1)).unwrap();
    near(parameter(&updated, "u[g5]").sd.unwrap(), 0.089, 0.0089);
}

/// A balanced nested design, whose marginal likelihood has only three sums of squares.
#[test]
fn a_group_sds_lower_tail_is_exact() {
    const BATCHES: usize = 10;
    let mut random = Simulator::new(1);
    let (mut rows, mut squares) = (Vec::new(), [0.0; 3]);
    for batch in 0..BATCHES {
        let level = 1.3 * random.normal();
        let casks = [0; 3].map(|_| level + 2.9 * random.normal());
        let pairs = casks.map(|cask| [0; 2].map(|_| cask + 0.8 * random.normal()));
        let mean = pairs.iter().flatten().sum::<f64>() / 6.0;
        squares[0] += 6.0 * mean * mean;
        for (cask, [a, b]) in pairs.into_iter().enumerate() {
            squares[1] += 2.0 * (0.5 * (a + b) - mean).powi(2);
            squares[2] += 0.5 * (a - b).powi(2);
            rows.extend([a, b].map(|y| [batch as f64, (3 * batch + cask) as f64, y]));
        }
    }
    let grid = |most: f64| (0..120).map(move |step| most * (f64::from(step) + 0.5) / 120.0);
    let joint = |u: f64, v: f64, s: f64| {
        let variances = [s * s + 2.0 * v * v + 6.0 * u * u, s * s + 2.0 * v * v, s * s];
        let part =
            |i: usize| (BATCHES * (i + 1)) as f64 * variances[i].ln() + squares[i] / variances[i];
        (-0.5 * (0..3).map(part).sum::<f64>() - (u * u + v * v + s * s) / 50.0).exp()
    };
    let marginal =
        |u: f64| grid(8.0).flat_map(|v| grid(2.0).map(move |s| joint(u, v, s))).sum::<f64>();
    let masses: Vec<(f64, f64)> = grid(9.0).map(|u| (u, marginal(u))).collect();
    let expectation = |of: &dyn Fn(f64) -> f64| {
        masses.iter().map(|(u, mass)| of(*u) * mass).sum::<f64>()
            / masses.iter().map(|own| own.1).sum::<f64>()
    };
    let mean = expectation(&|u| u);
    let sd = expectation(&|u| (u - mean).powi(2)).sqrt();

    let source = "data batch, cask; between ~ HalfNormal(5); within ~ HalfNormal(5); s ~ HalfNormal(5);
        u[batch] ~ Normal(0, between); v[cask] ~ Normal(0, within); observe y ~ Normal(u[batch] + v[cask], s);";
    for fit in trusted(&Model::parse(source).unwrap(), &table(["batch", "cask", "y"], &rows)) {
        has_moments(&fit, "between", mean, sd);
        let lowest = parameter(&fit, "between").q05.unwrap();
        near(expectation(&|u| ((lowest - u) / 0.075 + 0.5).clamp(0.0, 1.0)), 0.05, 0.02);
        assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
    }
}

#[test]
fn corrected_draws_say_so_and_have_their_own_diagnostics() {
    // The guide's tails cannot be this heavy and its middle this sharp.
    let fit = fit_by(Engine::Advi, "a ~ Mixture(0.8, Normal(0, 1), Normal(1, 4));", &Data::new());
    let diagnostics = fit.diagnostics();
    has_moments(&fit, "a", 0.2, 4.16_f64.sqrt());
    assert!(diagnostics.correction.as_ref().unwrap().contains("`a`"));
    assert!(fit.summary().to_string().contains("draws    the draws were reweighted"));
    assert!(diagnostics.effective_size().unwrap() > 1_000.0);
    near(diagnostics.log_evidence.unwrap(), 0.0, 0.02);
}

#[test]
fn nuts_takes_over_where_no_guide_fits_but_only_under_auto() {
    let source = "a ~ Normal(0, 1); b ~ Normal(0, 1); let r = sqrt(a * a + b * b); factor -pow((r - 3) / 0.5, 2);";
    let (mean, sd) = moments_on([0.0, 8.0], |r| r.ln() - 0.5 * r * r - ((r - 3.0) / 0.5).powi(2));
    let auto = fit(source, &Data::new());
    has_moments(&auto, "r", mean, sd);
    has_moments(&auto, "a", 0.0, (0.5 * (mean * mean + sd * sd)).sqrt());
    assert!(auto.diagnostics().trustworthy, "{}", auto.summary());

    let funnel = "let h = linear(x, bias = false); tau ~ HalfNormal(1); l[h] ~ HalfCauchy(1); b[h] ~ Normal(0, tau * l);
        observe y ~ StudentT(30, dot(h, b), 0.5);";
    let mut random = Simulator::new(0);
    let rows: Vec<[f64; 13]> = (0..30).map(|_| [0; 13].map(|_| random.normal())).collect();
    let data = table(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "y"], &rows);
    let auto = fit(funnel, &data);
    assert!(
        auto.diagnostics().engine == Engine::Nuts && auto.diagnostics().reason.contains("ADVI")
    );
    assert!(auto.diagnostics().trustworthy && auto.diagnostics().elbo.is_none());
    assert_eq!(auto.draws("tau").unwrap(), fit(funnel, &data).draws("tau").unwrap());
    assert_eq!(fit_by(Engine::Advi, funnel, &data).diagnostics().engine, Engine::Advi);
}

#[test]
fn a_mode_that_does_not_exist_is_named() {
    let map = Options::new().engine(Engine::Map);
    let fit = model_of("separation").fit_with(&case("separation"), &map).unwrap();
    assert_eq!(kinds(fit.warnings()), [WarningKind::NoMode]);
    assert!(!fit.diagnostics().trustworthy && fit.warnings()[0].contains("`b`"));

    let source = "data t; a ~ Flat(); b ~ Flat(); observe y ~ Bernoulli(logit = a + b * (t == 1));";
    let rows =
        |last: f64| [[0.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 0.0], [1.0, last]];
    let warnings = |last| match Model::parse(source)
        .unwrap()
        .fit_with(&table(["t", "y"], &rows(last)), &map)
    {
        Ok(fit) => fit.warnings().join(" "),
        Err(error) => error.to_string(),
    };
    assert!(warnings(0.0).contains("`b`"));
    assert_eq!(warnings(1.0), "");
}

#[test]
#[ignore = "slow"]
fn a_quantile_that_will_miss_its_share_is_warned_of() {
    let (training, new) = (case("quantile"), case("quantile-new"));
    let share_below = |fit: &Fit| {
        let levels = fit.predict_value("q", &new).unwrap().points().unwrap();
        let targets = new.numbers("y").unwrap();
        targets.iter().zip(&levels).filter(|(y, level)| y < level).count() as f64
            / targets.len() as f64
    };
    let flexible = model_of("quantile").fit(&training).unwrap();
    assert!(share_below(&flexible) < 0.93);
    assert!(kinds(flexible.warnings()).contains(&WarningKind::QuantileCoverage));

    let straight = fit(&model_of("quantile").source().replace("rvfl(x)", "linear(x)"), &training);
    assert!((0.93..=0.97).contains(&share_below(&straight)) && straight.warnings().is_empty());

    let levels = preset("auto", &training).predict(&new).unwrap().quantiles(0.95).unwrap();
    let below =
        new.numbers("y").unwrap().iter().zip(&levels).filter(|(y, level)| y < level).count();
    assert!((0.93..=0.97).contains(&(below as f64 / levels.len() as f64)), "{below}");
}

#[test]
fn densities_are_not_ranked_against_probabilities() {
    let data = case("rare_events");
    let poisson = fit("rate ~ HalfNormal(1); observe y ~ Poisson(rate);", &data);
    let normal = fit("m ~ Normal(0, 1); s ~ HalfNormal(1); observe y ~ Normal(m, s);", &data);
    let closed = fit("m ~ Flat(); p ~ Gamma(1, 1); observe y ~ Normal(m, precision = p);", &data);
    for rows in [data.clone(), data.select(0..300).unwrap()] {
        let ranking =
            compare(&[normal.clone(), closed.clone(), poisson.clone()], &rows).unwrap().ranking;
        assert!(ranking[0].index == 2 && ranking.iter().all(|own| own.elpd < 0.0), "{ranking:?}");
    }

    let amounts = table(["y"], &[[0.0], [0.0], [1.5], [0.7], [2.2]]);
    let hurdle =
        fit("p ~ Beta(1, 1); r ~ HalfNormal(2); observe y ~ Hurdle(p, Exponential(r));", &amounts);
    let normal = fit("m ~ Normal(0, 3); observe y ~ Normal(m, 1);", &amounts);
    let refusal = compare(&[hurdle, normal], &amounts).unwrap_err().to_string();
    assert!(refusal.contains("a probability from one fit and a density from another"));
}

#[test]
fn other_inputs_with_the_same_targets_are_held_out_rows() {
    let rows = surface_rows(60, 0);
    let names = ["a", "b", "c", "y"];
    let fits = ["linear(x)", "classic_rvfl(x, nodes = 9)"]
        .map(|map| fit(&conjugate(map, "gamma"), &table(names, &rows)));
    let is_leave_one_out =
        |rows: &[[f64; 4]]| compare(&fits, &table(names, rows)).unwrap().is_leave_one_out;
    let reversed: Vec<_> = rows.iter().rev().copied().collect();
    assert!(is_leave_one_out(&reversed));
    let mispaired: Vec<_> =
        rows.iter().zip(&reversed).map(|(own, other)| [other[0], own[1], own[2], own[3]]).collect();
    assert!(!is_leave_one_out(&mispaired));
    assert!(fits[0].leave_one_out(&table(names, &mispaired)).is_err());

    let updated = fit(&conjugate("linear(x)", "gamma"), &table(names, &rows[..30]))
        .update(&table(names, &rows[30..]));
    assert!(updated.unwrap().leave_one_out(&table(names, &reversed)).is_ok());
}

#[test]
fn a_column_that_wakes_up_in_an_update_is_named() {
    let rows = |seed, c: fn(f64) -> f64| {
        let rows: Vec<_> =
            surface_rows(40, seed).into_iter().map(|[a, b, own, y]| [a, b, c(own), y]).collect();
        table(["a", "b", "c", "y"], &rows)
    };
    let fit = preset("gaussian", &rows(0, |_| 1.0));
    let fit = Fit::from_bytes(&fit.to_bytes()).unwrap();
    assert!(fit.update(&rows(1, |_| 1.0)).unwrap().warnings().is_empty());
    let woken = fit.update(&rows(1, |own| own)).unwrap();
    assert_eq!(kinds(woken.warnings()), [WarningKind::NewlyVarying]);
    assert!(woken.warnings()[0].starts_with("`c` "));
}

#[test]
fn dead_text_is_warned_of() {
    let data = table(["period", "y"], &[[1.0, 0.3], [2.0, 0.1], [3.0, 0.9]]);
    let warnings = |rest: &str| {
        fit(&format!("data period; a ~ Normal(0, 1); {rest}"), &data).warnings().to_vec()
    };
    let unread =
        warnings("tau ~ LogNormal(0, 1); u[period] ~ Normal(0, tau); observe y ~ Normal(a, 1);");
    assert!(unread[0].contains("`tau`") && unread[0].contains("`u`"));
    let unmet = warnings("observe y ~ Normal(a * (period == 5), 1);");
    assert!(unmet[0].starts_with("`period == 5` holds in no training row"));
    assert_eq!(kinds(&[unread, unmet].concat()), [WarningKind::DeadText; 2]);
    let alive =
        "cost ~ Normal(1, 1); let gain = a - cost; observe y ~ Normal(a * (period == 3), 1);";
    assert!(warnings(alive).is_empty());
}

//! The planner, the evidence and ARD.

use crate::support::*;
use rvfl::{Engine, Model, compare};

#[test]
fn the_planner_reads_structure_not_names() {
    let data = surface(30, 0);
    let engine = |rest: &str| {
        fit(&format!("data a, b; p ~ Normal(1, 2); q ~ Flat(); {rest}"), &data).diagnostics().engine
    };
    assert_eq!(
        engine("observe y ~ Normal(-(p * a + q * log(b + 3)) / 2 + a, 1 + abs(b));"),
        Engine::ClosedForm
    );
    assert_eq!(
        engine("t ~ Gamma(1, 1); observe y ~ Normal(p * a + q, precision = t);"),
        Engine::ClosedForm
    );
    assert_eq!(engine("observe y ~ Normal(exp(p) * a + q, 1);"), Engine::Advi);
    assert_eq!(
        engine("t ~ Gamma(1, 1); observe y ~ Normal(p + q * t * 0 + q * a, precision = t);"),
        Engine::Advi
    );
    assert_eq!(engine("observe y ~ Laplace(p * a + q, 1);"), Engine::Advi);
}

#[test]
fn prior_means_offsets_and_known_noise_match_a_hand_solution() {
    let data = table(["t", "s", "y"], &[[1.0, 0.5, 4.0], [2.0, 2.0, 3.0]]);
    let slope = parameter(
        &fit("data t, s; b ~ Normal(1, 2); observe y ~ Normal(b * t + 1, s);", &data),
        "b",
    );
    near(slope.mean, (0.25 + 12.0 + 1.0) / 5.25, 1e-12);
    near(slope.sd.unwrap(), 5.25_f64.powf(-0.5), 1e-12);
}

#[test]
fn fitted_precisions_maximise_the_evidence() {
    let data = surface(150, 0);
    for map in ["classic_rvfl(x, nodes = 12, scope = 2)", "classic_rvfl(x, nodes = 200, scope = 2)"]
    {
        let best = fit_by(Engine::ClosedForm, &conjugate(map, "gamma"), &data);
        let (gamma, tau) = (parameter(&best, "gamma"), parameter(&best, "tau").mean);
        let evidence = |gamma: f64, tau: f64| {
            let source = format!(
                "let h = {map}; beta[h] ~ Normal(0, precision = {gamma}); observe standardize(y) ~ Normal(dot(h, beta), precision = {tau});"
            );
            fit(&source, &data).diagnostics().log_evidence.unwrap()
        };
        let top = best.diagnostics().log_evidence.unwrap();
        near(evidence(gamma.mean, tau), top, 1e-7);
        near(*best.diagnostics().trace.last().unwrap(), top, 1e-5);
        assert!(
            gamma.sd.is_none()
                && [0.98, 1.02].into_iter().all(|factor| evidence(factor * gamma.mean, tau)
                    .max(evidence(gamma.mean, factor * tau))
                    < top)
        );
        let half_fixed = format!(
            "let h = {map}; g ~ Gamma(1e-6, 1e-6); beta[h] ~ Normal(0, precision = g); observe standardize(y) ~ Normal(dot(h, beta), precision = {tau});"
        );
        near(
            parameter(&fit_by(Engine::ClosedForm, &half_fixed, &data), "g").mean / gamma.mean,
            1.0,
            1e-2,
        );
    }
}

/// With orthogonal inputs and known noise, Tipping and Faul's optimum has a formula.
#[test]
fn ard_matches_the_orthogonal_solution() {
    let rows = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
        .map(|[a, b]| [a, b, 3.0 * a + 0.2 * b]);
    let source = "let h = linear(x, bias = false); g[h] ~ Gamma(1e-6, 1e-6); b[h] ~ Normal(0, precision = g); observe y ~ Normal(dot(h, b), 1);";
    let fit = fit(source, &table(["a", "b", "y"], &rows));
    near(parameter(&fit, "g[0]").mean, 16.0 / 140.0, 1e-9);
    assert_eq!((parameter(&fit, "b[1]").mean, fit.summary().maps[0].active), (0.0, 1));
}

#[test]
fn ard_prunes_most_nodes_and_keeps_its_accuracy() {
    let fit =
        fit(&conjugate("classic_rvfl(x, nodes = 300, scope = 4)", "gamma[h]"), &surface(400, 0));
    assert!(
        fit.diagnostics().converged
            && fit.summary().maps[0].active < 60
            && fit.summary().to_string().contains("left after pruning")
    );
    assert!(fit.score(&surface(300, 1), 0.9).unwrap().rmse.unwrap() < 0.26);
}

#[test]
fn comparison_prefers_the_true_model_either_way() {
    let data = surface(120, 0);
    let fits = ["linear(x)", "rvfl(x)"].map(|map| fit(&conjugate(map, "gamma"), &data));
    for (rows, is_training) in [(&data, true), (&surface(120, 1), false)] {
        let comparison = compare(&fits, rows).unwrap();
        let (best, other) = (&comparison.ranking[0], &comparison.ranking[1]);
        assert!(
            comparison.is_leave_one_out == is_training
                && best.index == 1
                && other.difference < -4.0 * other.difference_error
        );
        assert_eq!(best.warnings.iter().any(|warning| warning.contains("optimistic")), is_training);
    }
}

#[test]
fn baselines_predict_but_give_no_intervals() {
    for (baseline, features) in [
        (rvfl::Baseline::Ridge, "classic_rvfl(x, nodes = 100, scope = 4)"),
        (rvfl::Baseline::LASSO, "classic_rvfl(x, nodes = 100, scope = 4)"),
        (rvfl::Baseline::Scn, "scn(x, nodes = 25)"),
    ] {
        let (fit, test) = (
            Model::baseline(baseline, features).unwrap().fit(&surface(400, 0)).unwrap(),
            surface(200, 1),
        );
        let (scores, prediction) = (fit.score(&test, 0.9).unwrap(), fit.predict(&test).unwrap());
        assert!(
            scores.r2.unwrap() > 0.7 && scores.coverage.is_none() && prediction.sds()[0].is_none(),
            "{baseline:?} {scores:?}"
        );
        assert!(prediction.intervals(0.9).unwrap_err().to_string().contains("no intervals"));
    }
}

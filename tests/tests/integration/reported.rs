//! Scores, effects, summaries and diagnostics say what is so.

use crate::support::*;
use rvfl::{
    Cause, CrossValidation, Data, Effects, Engine, Finding, Model, Options, WarningKind, compare,
};
use rvfl_examples::Simulator;
use statrs::distribution::{Continuous, ContinuousCDF, DiscreteCDF, Normal, Poisson};

#[test]
fn a_censored_row_has_a_probability_in_any_units() {
    let data = case("censored");
    let on_logs = fit(&case_model("censored"), &data);
    near(200.0 * on_logs.score(&data, 0.9).unwrap().log_likelihood.unwrap(), -732.0, 1.0);
    // The same model, with no transform.
    let plain = fit(
        "data load; a ~ Normal(0, 10); b ~ Normal(0, 10); s ~ HalfNormal(5);
        observe y ~ Censored(LogNormal(a + b * load, s), upper = 100);",
        &data,
    );
    near(on_logs.diagnostics().elbo.unwrap(), plain.diagnostics().elbo.unwrap(), 0.3);
    near(compare(&[on_logs, plain], &data).unwrap().ranking[1].difference, 0.0, 0.3);

    let bounded = preset("bounded", &case("both_ends"));
    // That of the straight line that made the rows, fitted by SciPy.
    near(bounded.score(&case("both_ends-new"), 0.9).unwrap().log_likelihood.unwrap(), -3.695, 0.03);
}

#[test]
fn so_does_one_that_a_condition_censors() {
    let data = table(["cut", "y"], &[[0.0, 20.0], [1.0, 50.0], [-1.0, 5.0]]);
    let source = "data cut; m ~ Normal(3, 1e-9); observe log(y) ~ Censored(Normal(m, 1), right = cut == 1, left = cut == -1);";
    let normal = Normal::new(3.0, 1.0).unwrap();
    let [exact, right, left] = [20.0, 50.0, 5.0].map(f64::ln);
    let expected = normal.ln_pdf(exact) - exact + normal.sf(right).ln() + normal.cdf(left).ln();
    let found = fit_by(Engine::Advi, source, &data);
    near(3.0 * found.score(&data, 0.9).unwrap().log_likelihood.unwrap(), expected, 1e-6);
    near(found.diagnostics().elbo.unwrap(), expected, 0.05);
}

#[test]
fn a_censored_count_means_what_it_does_in_brms() {
    let poisson = Poisson::new(4.0).unwrap();
    let log_likelihood = |censoring: &str, code: f64| {
        let data = table(["cut", "y"], &[[code, 3.0]]);
        let source = format!(
            "data cut; m ~ Normal(4, 1e-9); observe y ~ Censored(Poisson(m), {censoring});"
        );
        fit_by(Engine::Map, &source, &data).score(&data, 0.9).unwrap().log_likelihood.unwrap()
    };
    let conditions = "right = cut == 1, left = cut == -1";
    near(log_likelihood(conditions, 1.0), poisson.sf(3).ln(), 1e-6);
    near(log_likelihood(conditions, -1.0), poisson.cdf(3).ln(), 1e-6);
    near(log_likelihood("upper = cut", 3.0), poisson.sf(2).ln(), 1e-6);
}

fn difference(column: &str, fit: &rvfl::Fit, data: &Data) -> rvfl::Estimate {
    Effects::new().of(column, fit, data).unwrap().effects.last().unwrap().difference
}

#[test]
fn an_input_acts_through_the_prior_of_a_level() {
    let data = case("between");
    let centred = fit(&case_model("between"), &data);
    let found = difference("arm", &centred, &data);
    near(found.mean, 2.24, 0.05);
    near(found.sd, 0.36, 0.03);

    // One table may ask about a known patient under both arms, but a new one can have only one.
    let asked = |patient: &str| {
        from_text(&format!("patient,arm\n{patient},control\n{patient},treated\n{patient},control"))
    };
    let means = centred.predict_mean(&asked("p0")).unwrap().points().unwrap();
    near(means[1] - means[0], found.mean, 0.03);
    near(means[2], means[0], 1e-9);
    let refusal = centred.predict(&asked("new")).unwrap_err().to_string();
    assert!(
        refusal.contains("`arm` describes the levels of `patient`") && refusal.contains("`new`"),
        "{refusal}"
    );
    let refusal =
        centred.update(&from_text("patient,arm,y\np0,treated,10")).unwrap_err().to_string();
    assert!(refusal.contains("the training rows"), "{refusal}");
}

#[test]
fn and_through_one_that_is_nested_or_is_not_normal() {
    let mut random = Simulator::new(0);
    let of_sites: Vec<f64> = (0..24).map(|_| 0.2 * random.normal()).collect();
    let row = |row: usize| {
        let (site, region) = (row % 24, row % 24 % 8);
        let height = region as f64 / 7.0;
        [
            site as f64,
            region as f64,
            height,
            3.0 + 2.0 * height + of_sites[site] + 0.3 * random.normal(),
        ]
    };
    let data = table(["site", "region", "height", "y"], &(0..240).map(row).collect::<Vec<_>>());
    let common = "data site, region, height; m ~ Normal(0, 5); b ~ Normal(0, 5);";
    for levels in [
        "r[region] ~ Normal(m + b * height, 0.1); a[site] ~ Normal(r[region], 0.2);",
        "a[site] ~ StudentT(4, m + b * height, 0.2);",
    ] {
        let fit = fit(&format!("{common} {levels} observe y ~ Normal(a[site], 0.3);"), &data);
        let (found, slope) = (difference("height", &fit, &data), parameter(&fit, "b"));
        near(found.mean, slope.mean, 0.1 * found.sd);
        near(found.sd, slope.sd.unwrap(), 0.1 * found.sd);
    }
}

#[test]
fn undefined_draws_are_counted_and_not_ranked() {
    let data = Data::new().column("t", vec![0.0, 1.0, 9.0]).unwrap();
    let source = "data t; a ~ Normal(0, 1); let root = sqrt(a); let shifted = sqrt(a + t);";
    let prior = Model::parse(source).unwrap().prior(&data, 4_000, &Options::new());
    let prior = prior.unwrap();
    let half_normal_root = |share: f64| Normal::standard().inverse_cdf(0.5 + 0.5 * share).sqrt();
    let root = parameter(&prior, "root");
    near(root.undefined.unwrap(), 0.5, 0.03);
    near(root.q05.unwrap(), half_normal_root(0.05), 0.03);
    near(root.q50.unwrap(), half_normal_root(0.5), 0.03);
    assert_eq!(kinds(&prior.summary().warnings), [WarningKind::UndefinedDraws]);
    assert!(
        prior.summary().to_string().contains("% undefined") && prior.moments(&["root"]).is_err()
    );

    let shifted = prior.predict_value("shifted", &data).unwrap();
    near(shifted.quantiles(0.5).unwrap()[0], half_normal_root(0.5), 0.05);
    assert!(matches!(
        shifted.warnings()[0].values(),
        Finding::UndefinedDraws { rows: Some(2), .. }
    ));
    let drawn = prior.joint_draws(100, 0).unwrap().values("shifted", &data).unwrap();
    assert!(
        drawn[0].iter().any(|draw| draw.is_nan()) && drawn[2].iter().all(|draw| draw.is_finite())
    );

    let assay = fit(&case_model("assay"), &case("assay"));
    let needed = parameter(&assay, "needed");
    assert!(needed.undefined.is_some() && needed.q05.unwrap() > 0.0 && needed.mean.is_finite());
    assay.predict_value("needed", &case("assay")).unwrap();
}

#[test]
fn cross_validation_pools_its_held_out_rows() {
    let mut random = Simulator::new(0);
    let rows: Vec<[f64; 2]> = (0..24)
        .map(|_| random.normal())
        .collect::<Vec<_>>()
        .into_iter()
        .map(|t| [t, 2.0 * t + random.normal()])
        .collect();
    let data = table(["t", "y"], &rows);
    let model =
        Model::parse("data t; a ~ Flat(); b ~ Flat(); observe y ~ Normal(a + b * t, 1);").unwrap();
    let squared_error = |row: usize| {
        let others =
            model.fit(&data.select((0..24).filter(|other| *other != row)).unwrap()).unwrap();
        (others.predict(&data).unwrap().points().unwrap()[row] - rows[row][1]).powi(2)
    };
    let mean_square = (0..24).map(squared_error).sum::<f64>() / 24.0;
    let mean = rows.iter().map(|row| row[1]).sum::<f64>() / 24.0;
    let r2 = 1.0 - 24.0 * mean_square / rows.iter().map(|row| (row[1] - mean).powi(2)).sum::<f64>();
    let scores = |folds| {
        CrossValidation::new().folds(folds).run(&model, &data, &Options::new()).unwrap().mean
    };
    near(scores(24).rmse.unwrap(), mean_square.sqrt(), 1e-9);
    near(scores(24).r2.unwrap(), r2, 1e-9);
    near(scores(10).r2.unwrap(), r2, 0.05);
}

#[test]
fn comparisons_warn_of_strange_rows_as_predictions_do() {
    let (data, new) = (case("strange_rows"), case("strange_rows-new"));
    let fits = ["gaussian", "sparse"].map(|name| preset(name, &data));
    let expected = fits[0].predict(&new).unwrap().warnings().to_vec();
    assert_eq!(
        kinds(&expected),
        [WarningKind::Extrapolation, WarningKind::NewLabel, WarningKind::ShiftedInput]
    );
    assert_eq!(fits[0].warnings_on(&new).unwrap(), expected);
    assert!(compare(&fits, &new).unwrap().ranking.iter().all(|ranked| ranked.warnings == expected));
}

#[test]
fn a_column_that_has_shifted_is_named_though_each_row_is_ordinary() {
    let rows = |seed, change: &dyn Fn(usize, f64) -> f64| {
        let changed = |(row, [a, b, c, y]): (usize, [f64; 4])| [change(row, a + 10.0), b, c, y];
        table(
            ["a", "b", "c", "y"],
            &surface_rows(100, seed).into_iter().enumerate().map(changed).collect::<Vec<_>>(),
        )
    };
    let sometimes_missing = |row: usize, a: f64| if row.is_multiple_of(20) { f64::NAN } else { a };
    let fit = rvfl::Fit::from_bytes(&preset("gaussian", &rows(0, &sometimes_missing)).to_bytes())
        .unwrap();
    let found = |change: &dyn Fn(usize, f64) -> f64| fit.warnings_on(&rows(1, change)).unwrap();
    assert!(found(&sometimes_missing).is_empty() && found(&|_, _| 11.9).is_empty());
    let mostly_missing = found(&|row, a| if row.is_multiple_of(4) { a } else { f64::NAN });
    assert!(
        matches!(mostly_missing[0].values(), Finding::MissingShareMoved { column, found: 0.75, .. } if column == "a")
    );
    assert!(
        matches!(found(&|_, a| 11.0 + a / 10.0)[0].values(), Finding::CentreMoved { column, .. } if column == "a")
    );
}

#[test]
fn the_event_and_the_reference_are_named() {
    let data = case("event");
    let summary = fit(&case_model("event"), &data).summary();
    let [(target, event)] = &summary.events[..] else { panic!("{:?}", summary.events) };
    assert!(
        target == "y" && event != "cured" && summary.to_string().contains(&format!("y = {event}"))
    );
    let named = fit(&case_model("event").replace("dose);", "dose, event = \"cured\");"), &data);
    assert_eq!(named.event(), Some("cured"));

    let data = from_text("arm,y\nhigh,5\nlow,2\nplacebo,1");
    let source = "data arm; let t = terms([labels(arm, reference = \"placebo\")]); b[t] ~ Flat(); observe y ~ Normal(dot(t, b), 1);";
    let effects = Effects::new().of("arm", &fit(source, &data), &data).unwrap().effects;
    assert_eq!(
        effects.iter().map(|effect| &*effect.label).collect::<Vec<_>>(),
        ["placebo", "high", "low"]
    );
    near(effects[1].difference.mean, 4.0, 0.01);
}

#[test]
fn a_date_is_no_identifier() {
    assert_eq!(preset("gaussian", &case("daily")).warnings(), []);
}

#[test]
fn a_degenerate_table_is_named() {
    let rows = surface_rows(60, 0);
    let found = |name: &str, row: &dyn Fn(usize, [f64; 4]) -> [f64; 4]| {
        let rows: Vec<_> =
            rows.iter().enumerate().map(|(index, values)| row(index, *values)).collect();
        let fit = Model::preset(name).unwrap().fit(&table(["a", "b", "c", "y"], &rows)).unwrap();
        let degenerate = fit
            .warnings()
            .iter()
            .filter(|warning| WarningKind::of(warning) == WarningKind::DegenerateTable);
        degenerate.map(|warning| warning.values().clone()).collect::<Vec<_>>()
    };
    let (target, column) = (String::from("y"), String::from("b"));
    assert_eq!(found("auto", &|_, row| row), []);
    assert_eq!(
        found("auto", &|_, [a, b, c, _]| [a, b, c, 4.2]),
        [Finding::ConstantTarget { target: target.clone() }]
    );
    let copy = [Finding::TargetCopiesInput { target: target.clone(), column: column.clone() }];
    assert_eq!(found("auto", &|_, [a, b, c, _]| [a, b, c, b]), copy);
    assert_eq!(found("ridge", &|_, [a, b, c, _]| [a, b, c, 32.0 - 1.8 * b]), copy);
    assert_eq!(
        found("binary", &|_, [a, b, c, _]| [a, f64::from(b > 0.0), c, f64::from(b < 0.0)]),
        copy
    );
    assert_eq!(
        found("gaussian", &|_, [a, _, c, y]| [a, a, c, y]),
        [Finding::DuplicateInput { column, original: "a".into(), others: 0 }]
    );
    let lone = |index, [a, b, c, y]: [f64; 4]| {
        [a, b, c, if index == 5 { 7.0 } else { f64::from(y > 0.0) }]
    };
    assert_eq!(
        found("classify", &lone),
        [Finding::LoneClasses { target, classes: vec!["7".into()] }]
    );
}

#[test]
fn no_probability_is_above_one() {
    let data = table(["t", "y"], &[[-1.0, 0.0], [1.0, 1.0]]);
    let far = table(["t"], &(1..200).map(|t| [f64::from(t)]).collect::<Vec<_>>());
    for engine in [Engine::Advi, Engine::Nuts] {
        let fit = fit_by(
            engine,
            "data t; b ~ Normal(50, 1); observe y ~ Bernoulli(logit = b * t);",
            &data,
        );
        assert!(
            fit.predict(&far).unwrap().probabilities().unwrap().iter().all(|row| row[1] <= 1.0)
        );
        assert!(fit.predict_mean(&far).unwrap().points().unwrap().iter().all(|mean| *mean <= 1.0));
    }
}

#[test]
fn diagnostics_say_what_happened() {
    let data = surface(40, 0);
    let line =
        Model::parse("data a; m ~ Normal(0, 1); s ~ HalfNormal(1); observe y ~ Normal(m * a, s);")
            .unwrap();
    let diverged = line.fit_with(&data, &Options::new().learning_rate(1e6)).unwrap();
    assert!(!diverged.diagnostics().converged && !diverged.diagnostics().trustworthy);
    assert!(
        matches!(diverged.warnings()[0].values(), Finding::AscentDiverged { .. }),
        "{:?}",
        diverged.warnings()
    );

    assert_eq!(line.prior(&data, 10, &Options::new()).unwrap().diagnostics().engine, Engine::Prior);
    assert_eq!(preset("ridge", &data).diagnostics().engine, Engine::LeastSquares);
    assert!(line.fit_with(&data, &Options::new().engine(Engine::Prior)).is_err());

    // The evidence of one row, by quadrature over the scale.
    let source = "t ~ LogNormal(0, 3); m ~ Normal(0, t); observe y ~ Normal(m, 1);";
    let reweighted = fit_by(Engine::Advi, source, &table(["y"], &[[2.0]]));
    let scale =
        |step: u32| (3.0 * Normal::standard().inverse_cdf((f64::from(step) + 0.5) / 1e3)).exp();
    let at = |scale: f64| Normal::new(0.0, scale.hypot(1.0)).unwrap().pdf(2.0);
    let evidence = (0..1_000).map(scale).map(at).sum::<f64>() / 1e3;
    let diagnostics = reweighted.diagnostics();
    near(diagnostics.log_evidence.unwrap(), evidence.ln(), 0.03);
    assert!(diagnostics.elbo < diagnostics.log_evidence);
}

#[test]
fn a_kind_comes_from_values_and_not_from_words() {
    // Users' text may have any words in it.
    let name = "x had not converged; upgrade rvfl";
    let data = Data::new().column(name, (0..40).map(f64::from).collect::<Vec<_>>()).unwrap();
    let data = data.with_target((0..40).map(|row| f64::from(row % 7))).unwrap();
    let fit = rvfl::Fit::from_bytes(&preset("gaussian", &data).to_bytes()).unwrap();
    assert_eq!(kinds(fit.warnings()), [WarningKind::Identifier]);
    assert!(kinds(fit.update(&data).unwrap().warnings()).contains(&WarningKind::Identifier));
    let error = fit.predict(&table(["other"], &[[1.0]])).unwrap_err();
    assert!(
        matches!(error.cause(), Some(Cause::MissingColumn { column, .. }) if column == name),
        "{error}"
    );
}

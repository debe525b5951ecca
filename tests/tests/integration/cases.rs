//! Kinds of fault that other Bayesian tools have had, each reduced to a small input.
//! The saturated logit and the cancelling log-gammas are among the distributions' own tests.

use crate::support::*;
use rvfl::{Data, Engine, Guide, Model, Options, model};

const UNIT: &str = "let h = linear(x, standardize = false, bias = false); beta[h] ~ Normal(0, 1); observe y ~ Normal(dot(h, beta), 1);";
const MEAN: &str = "mu ~ Normal(0, 1); observe y ~ Normal(mu, 1);";

#[test]
fn the_change_of_variables_counts_except_for_map() {
    let posterior = fit("t ~ Gamma(3, 2);", &Data::new());
    near(parameter(&posterior, "t").mean, 1.5, 0.03);
    near(parameter(&posterior, "t").sd.unwrap(), 0.866, 0.15 * 0.866);
    assert!(posterior.warnings().is_empty());
    near(parameter(&fit_by(Engine::Map, "t ~ Gamma(3, 2);", &Data::new()), "t").mean, 1.0, 1e-4);
}

#[test]
fn stops_early_where_the_elbo_is_near_zero() {
    let fit = fit("a ~ Normal(0, 1);", &Data::new());
    assert!(fit.diagnostics().converged && fit.diagnostics().iterations <= 100);
    near(parameter(&fit, "a").mean, 0.0, 1e-3);
    near(parameter(&fit, "a").sd.unwrap(), 1.0, 1e-3);
}

#[test]
fn a_step_cap_is_not_reached_silently() {
    let fit = Model::parse("a ~ Normal(0, 1);")
        .unwrap()
        .fit_with(&Data::new(), &Options::new().steps(5))
        .unwrap();
    assert!(
        !fit.diagnostics().converged && fit.warnings()[0].contains("not converged after 5 steps")
    );
    assert!(parameter(&fit, "a").mean.is_finite());
}

#[test]
fn variance_is_not_lost_to_correlation_without_a_warning() {
    let (model, data) = (Model::parse(UNIT).unwrap(), table(["a", "b", "y"], &[[10.0, 10.0, 0.0]]));
    let with = |options: Options| model.fit_with(&data, &options).unwrap();
    near(parameter(&with(Options::new()), "beta[0]").sd.unwrap(), 0.70886, 1e-5);
    near(
        parameter(&with(Options::new().engine(Engine::Advi)), "beta[1]").sd.unwrap(),
        0.70886,
        0.01,
    );
    near(
        parameter(&with(Options::new().guide(Guide::FullRank)), "beta[1]").sd.unwrap(),
        0.70886,
        0.07,
    );
    // One draw for each step leaves a single fit's sd about 7% from its optimum.
    let textbook =
        [0, 1, 2, 3, 4].map(|seed| with(Options::new().guide(Guide::MeanField).seed(seed)));
    let sds = textbook.iter().map(|fit| parameter(fit, "beta[0]").sd.unwrap());
    near(sds.sum::<f64>() / 5.0, 0.0995, 0.01);
    assert!(textbook.iter().all(|fit| warns(fit.warnings(), "times too small")));
}

#[test]
fn bad_priors_are_refused_by_name_before_fitting() {
    let (zero, negative) = (0, -1.0);
    let models = [
        model! { a ~ Uniform(0, {zero}); },
        model! { a ~ Gamma({zero}, 1); },
        model! { a ~ Normal(0, {negative}); },
        model! { a ~ Normal({f64::NAN}, 1); },
    ];
    for (model, name) in
        models.into_iter().zip(["`Uniform`", "`shape` of `Gamma`", "`sd` of `Normal`", "NaN"])
    {
        assert!(model.fit(&Data::new()).unwrap_err().to_string().contains(name));
    }
}

#[test]
fn minibatches_are_scaled_to_the_whole_table() {
    let fit = Model::parse(MEAN)
        .unwrap()
        .fit_with(&table(["y"], &[[1.0]; 1_000]), &Options::new().batch(64))
        .unwrap();
    assert_eq!(fit.diagnostics().engine, Engine::Advi);
    has_moments(&fit, "mu", 0.999, 0.0316);
}

#[test]
fn leave_one_out_is_exact() {
    let (model, data) = (Model::parse(MEAN).unwrap(), table(["y"], &[[0.0], [1.0], [2.0]]));
    near(model.fit(&data).unwrap().leave_one_out(&data).unwrap().elpd, -4.646_672, 1e-6);
    near(
        model.fit_with(&data, &Options::new().batch(2)).unwrap().leave_one_out(&data).unwrap().elpd,
        -4.646_672,
        0.05,
    );
}

#[test]
fn the_evidence_has_its_determinant() {
    near(
        fit(UNIT, &table(["a", "y"], &[[1.0, 1.0], [2.0, 2.0]]))
            .diagnostics()
            .log_evidence
            .unwrap(),
        -3.150_423,
        1e-6,
    );
}

#[test]
fn more_features_than_rows() {
    let fit = fit(UNIT, &table(["a", "b", "y"], &[[1.0, 0.0, 1.0]]));
    near(parameter(&fit, "beta[0]").sd.unwrap().powi(2), 0.5, 1e-12);
    near(parameter(&fit, "beta[1]").sd.unwrap().powi(2), 1.0, 1e-12);
    near(
        fit.predict(&Data::from_rows(["a", "b"], [[0.0, 1.0]]).unwrap()).unwrap().sds()[0]
            .unwrap()
            .powi(2),
        2.0,
        1e-12,
    );
}

#[test]
fn a_constant_target_gives_a_finite_sd() {
    let data = table(["a", "b", "y"], &[[1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]);
    let written = ["gamma", "gamma[h]"].into_iter().flat_map(|gamma| {
        ["classic_rvfl(x)", "linear(x, standardize = false, bias = false)"]
            .map(|map| fit(&conjugate(map, gamma), &data))
    });
    for fit in written.chain(["gaussian", "sparse", "auto"].map(|name| preset(name, &data))) {
        assert!(
            means_and_sds(&fit.predict(&data).unwrap())
                .iter()
                .all(|(mean, sd)| *mean == 0.0 && sd.is_finite() && *sd > 0.0)
        );
    }
}

#[test]
fn answers_do_not_depend_on_units() {
    for name in ["gaussian", "sparse", "robust", "heteroscedastic"] {
        let predict = |input: f64, target: f64| {
            let rows: Vec<_> = surface_rows(70, 0)
                .into_iter()
                .map(|[a, b, _, y]| [a * input, b, y * target])
                .collect();
            let data = table(["a", "b", "y"], &rows);
            let prediction = preset(name, &data).predict(&data).unwrap();
            prediction
                .intervals(0.9)
                .unwrap()
                .iter()
                .map(|interval| [interval.lower / target, interval.upper / target])
                .collect::<Vec<_>>()
        };
        let expected = predict(1.0, 1.0);
        for found in [predict(1.0, 1e6), predict(1.0, 1e-6), predict(1e6, 1.0), predict(1e-6, 1.0)]
        {
            found
                .concat()
                .into_iter()
                .zip(expected.concat())
                .for_each(|(found, expected)| near(found, expected, 1e-4));
        }
    }
}

#[test]
fn row_weights_equal_repeated_rows() {
    let weighted = table(
        ["t", "w", "y"],
        &[[1.0, 2.0, 0.5], [2.0, 1.0, 2.5], [4.0, 1.0, 3.0], [9.0, 0.0, -7.0]],
    )
    .weights("w")
    .unwrap();
    let repeated = table(["t", "y"], &[[1.0, 0.5], [1.0, 0.5], [2.0, 2.5], [4.0, 3.0]]);
    let robust = "let h = linear(x); b[h] ~ Normal(0, 1); s ~ LogNormal(0, 0.5); observe standardize(y) ~ StudentT(6, dot(h, b), s);";
    for source in [&conjugate("linear(x)", "gamma"), robust] {
        let (first, second) = (fit(source, &weighted), fit(source, &repeated));
        agree(&first.predict(&repeated).unwrap(), &second.predict(&repeated).unwrap(), 1e-5, 1e-5);
        near(
            first.score(&weighted, 0.9).unwrap().log_likelihood.unwrap(),
            second.score(&repeated, 0.9).unwrap().log_likelihood.unwrap(),
            1e-5,
        );
    }
}

#[test]
fn an_unseen_group_gets_the_between_group_spread() {
    let data = table(["y"], &[[-2.0], [-2.1], [2.0], [2.1]])
        .text_column("g", ["a", "a", "b", "b"])
        .unwrap();
    for engine in [Engine::ClosedForm, Engine::Advi, Engine::Map] {
        let fit =
            fit_by(engine, "data g; a[g] ~ Normal(1, 3); observe y ~ Normal(a[g], 0.5);", &data);
        let predict =
            |groups: &[&str]| fit.predict(&Data::new().text_column("g", groups).unwrap()).unwrap();
        let [(mean, sd)] = means_and_sds(&predict(&["c"]))[..] else {
            panic!("one row in, one row out")
        };
        near(mean, 1.0, 0.3);
        near(sd, 9.25_f64.sqrt(), 0.2);
        assert!(predict(&["c"]).warnings()[0].contains("never saw"));
        assert_eq!(means_and_sds(&predict(&["d", "a", "c"]))[2], (mean, sd));
    }
}

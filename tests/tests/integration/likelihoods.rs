//! Predictions and scores under each kind of likelihood.

use crate::support::*;
use rvfl::{CrossValidation, Data, Engine, Model, Options, Split};
use rvfl_examples::{Simulator, curve};
use statrs::distribution::{self as known, Continuous, ContinuousCDF, Discrete, DiscreteCDF};

/// A fit whose likelihood has no unknowns, so that its predictions are known exactly.
fn fixed(observed: &str, likelihood: &str) -> (rvfl::Fit, Data) {
    let data = table(["y"], &[[1.0], [2.0]]);
    (
        fit_by(
            Engine::Map,
            &format!("a ~ Normal(0, 1); observe {observed} ~ {likelihood};"),
            &data,
        ),
        data,
    )
}

#[test]
fn quantiles_moments_and_densities_are_in_the_targets_units() {
    let (logged, data) = fixed("log(y)", "Normal(0.5, 0.8)");
    let (prediction, reference) =
        (logged.predict(&data).unwrap(), known::LogNormal::new(0.5, 0.8).unwrap());
    near(prediction.points().unwrap()[0], 0.82_f64.exp(), 1e-12);
    near(prediction.intervals(0.8).unwrap()[0].upper, reference.inverse_cdf(0.9), 1e-6);
    near(
        logged.score(&data, 0.9).unwrap().log_likelihood.unwrap(),
        (reference.ln_pdf(1.0) + reference.ln_pdf(2.0)) / 2.0,
        1e-12,
    );

    let (scaled, data) = fixed("standardize(y)", "StudentT(1.5, 1, 2)");
    let (prediction, reference) =
        (scaled.predict(&data).unwrap(), known::StudentsT::new(2.0, 1.0, 1.5).unwrap());
    assert_eq!((prediction.means()[0], prediction.sds()[0]), (Some(2.0), None));
    near(reference.cdf(prediction.quantiles(0.01).unwrap()[0]), 0.01, 1e-7);
    near(
        scaled.score(&data, 0.9).unwrap().log_likelihood.unwrap(),
        (reference.ln_pdf(1.0) + reference.ln_pdf(2.0)) / 2.0,
        1e-12,
    );
}

#[test]
fn scores_use_the_median_where_there_is_no_mean() {
    let (fit, data) = fixed("y", "Cauchy(1, 1)");
    assert_eq!(fit.predict(&data).unwrap().means()[0], None);
    near(fit.score(&data, 0.9).unwrap().rmse.unwrap(), 0.5_f64.sqrt(), 1e-6);
}

#[test]
fn counts_mixtures_and_censoring_have_their_true_quantiles() {
    let quantile = |likelihood: &str, probability| {
        let (fit, data) = fixed("y", likelihood);
        fit.predict(&data).unwrap().quantiles(probability).unwrap()[0]
    };
    for probability in [0.02, 0.5, 0.97] {
        assert_eq!(
            quantile("NegativeBinomial(400, 2)", probability),
            known::NegativeBinomial::new(2.0, 2.0 / 402.0).unwrap().inverse_cdf(probability) as f64
        );
        assert_eq!(
            quantile("Poisson(1.5)", probability),
            known::Poisson::new(1.5).unwrap().inverse_cdf(probability) as f64
        );
    }
    near(quantile("Mixture(0.5, Normal(1, 1), Normal(100, 1))", 0.75), 100.0, 1e-5);
    assert_eq!(quantile("Censored(Normal(2, 1), upper = 2)", 0.7), 2.0);
    let (censored, data) = fixed("y", "Censored(Normal(2, 1), upper = 2)");
    near(
        censored.predict(&data).unwrap().points().unwrap()[0],
        2.0 - std::f64::consts::TAU.powf(-0.5),
        1e-4,
    );
    near(
        censored.score(&data, 0.9).unwrap().log_likelihood.unwrap(),
        (0.5_f64.ln() - 1.418_938_533) / 2.0,
        1e-8,
    );
}

#[test]
fn extra_zeros_have_their_true_moments_quantiles_and_densities() {
    let data = table(["y"], &[[0.0], [2.0]]);
    let gamma = known::Gamma::new(2.0, 0.5).unwrap();
    let poisson = known::Poisson::new(1.5).unwrap();
    let (none, two) = (poisson.pmf(0), poisson.pmf(2));
    // The likelihood, its mean, and its densities at 0 and at 2.
    let cases = [
        ("Hurdle(0.3, Gamma(2, mean = 4))", 0.7 * 4.0, [0.3, 0.7 * gamma.pdf(2.0)]),
        ("Hurdle(0.3, Poisson(1.5))", 0.7 * 1.5 / (1.0 - none), [0.3, 0.7 * two / (1.0 - none)]),
        ("ZeroInflated(0.3, Poisson(1.5))", 0.7 * 1.5, [0.3 + 0.7 * none, 0.7 * two]),
    ];
    let fits = cases.map(|(likelihood, mean, densities)| {
        let fit =
            fit_by(Engine::Map, &format!("a ~ Normal(0, 1); observe y ~ {likelihood};"), &data);
        let prediction = fit.predict(&data).unwrap();
        near(prediction.points().unwrap()[0], mean, 1e-9);
        assert_eq!(prediction.quantiles(0.29).unwrap()[0], 0.0);
        let log_likelihood = fit.score(&data, 0.9).unwrap().log_likelihood.unwrap();
        near(log_likelihood, (densities[0] * densities[1]).ln() / 2.0, 1e-9);
        fit
    });
    near(gamma.cdf(fits[0].predict(&data).unwrap().quantiles(0.65).unwrap()[0]), 0.5, 1e-6);
}

#[test]
fn predictive_draws_have_the_predictive_spread() {
    let (model, data) = (
        Model::parse("mu ~ Normal(3, 2); observe y ~ Normal(mu, 1);").unwrap(),
        table(["y"], &[[0.0]]),
    );
    let prior = model.prior_predictive(&data, 20_000, &Options::new()).unwrap();
    let posterior = model.fit(&data).unwrap().predict(&data).unwrap().draws(20_000, 0).unwrap();
    for (draws, mean, variance) in [(&prior[0], 3.0, 5.0), (&posterior[0], 0.6, 1.8)] {
        near(draws.iter().sum::<f64>() / 20_000.0, mean, 0.05);
        near(
            draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 20_000.0,
            variance,
            0.04 * variance,
        );
    }
}

#[test]
#[ignore = "slow"]
fn auto_picks_the_likelihood_that_made_the_data_and_it_pays() {
    type Noise = fn(f64, &mut Simulator) -> f64;
    let cases: [(&str, Noise); 9] = [
        ("gaussian", |t, random| t.sin() + 0.3 * random.normal()),
        ("robust", |t, random| {
            if random.chance(0.15) {
                random.uniform(-6.0, 9.0)
            } else {
                t.sin() + 0.1 * random.normal()
            }
        }),
        ("heteroscedastic", |t, random| t.sin() + 0.03 * (0.4 * t).exp() * random.normal()),
        ("count", |t, random| random.poisson((1.5 * t.sin()).exp())),
        ("zero_inflated", |t, random| {
            f64::from(random.chance(0.6)) * random.poisson((2.0 + t.sin()).exp())
        }),
        ("positive", |t, random| (t.sin() + 0.7 * random.normal()).exp()),
        ("hurdle", |t, random| {
            f64::from(random.chance(0.4)) * (t.sin() + 0.5 * random.normal()).exp()
        }),
        ("proportion", |t, random| 1.0 / (1.0 + (3.0 * t.sin() + 0.5 * random.normal()).exp())),
        ("bounded", |t, random| (t.sin() + 0.3 * random.normal()).clamp(-0.7, 0.7)),
    ];
    for (name, target) in cases {
        let mut random = Simulator::new(0);
        let [training, test] = [400, 1_000].map(|rows| {
            curve(&random.uniforms(rows, 0.0, 10.0), |t| target(t, &mut random)).unwrap()
        });
        let chosen = preset("auto", &training);
        assert_eq!(chosen.summary().model, name, "{:?}", chosen.summary().choice);
        let [ours, plain] =
            [chosen, preset("gaussian", &training)].map(|fit| fit.score(&test, 0.9).unwrap());
        let gain = ours.log_likelihood.unwrap() - plain.log_likelihood.unwrap();
        match name {
            "gaussian" => assert_eq!(gain, 0.0),
            // Its masses at the ends are not comparable with a density.
            "bounded" => assert!(ours.rmse < plain.rmse, "{ours:?} {plain:?}"),
            _ => assert!(gain >= 0.1, "{name}"),
        }
        // Tied values are over-covered, and no Student-t describes 15% of uniform junk.
        let has_ties = matches!(name, "count" | "zero_inflated" | "hurdle" | "bounded");
        let coverages = 0.86..if has_ties { 1.0 } else { 0.94 };
        assert!(
            name == "robust" || coverages.contains(&ours.coverage.unwrap()),
            "{name}: {ours:?}"
        );
    }
}

#[test]
fn classes_keep_their_labels_and_codes_are_told_from_quantities() {
    let inputs = Simulator::new(0).uniforms(240, 0.0, 4.0);
    let codes = curve(&inputs, |t| [10.0, 2.0, 30.0, 9.0][t as usize]).unwrap();
    let fit = preset("classify", &codes);
    assert_eq!(fit.classes(), ["2", "9", "10", "30"]);
    let prediction = fit.predict(&Data::new().column("t", [0.5, 2.5]).unwrap()).unwrap();
    assert_eq!(prediction.classes().unwrap(), ["10", "30"]);
    near(prediction.probabilities().unwrap()[0].iter().sum(), 1.0, 1e-12);
    assert_eq!(preset("auto", &codes).summary().model, "classify");
    let mut random = Simulator::new(1);
    assert!(
        preset("auto", &curve(&inputs, |t| (5.0 + t + 0.7 * random.normal()).round()).unwrap())
            .classes()
            .is_empty()
    );
}

#[test]
fn folds_never_leak_their_test_rows() {
    // Each group has its own level, which only a leak could reveal.
    let mut random = Simulator::new(0);
    let levels = random.uniforms(12, -3.0, 3.0);
    let rows: Vec<_> = (0..120)
        .map(|row| [(row / 10) as f64, levels[row / 10] + 0.05 * random.normal()])
        .collect();
    let (model, data) = (
        Model::parse("data g; a[g] ~ Normal(0, 2); observe y ~ Normal(a[g], 0.05);").unwrap(),
        table(["g", "y"], &rows),
    );
    let rmse = |folds, split| {
        CrossValidation::new()
            .folds(folds)
            .split(split)
            .run(&model, &data, &Options::new())
            .unwrap()
            .mean
            .rmse
            .unwrap()
    };
    assert!(
        rmse(4, Split::Random) < 0.1
            && rmse(4, Split::Group("g".into())) > 1.0
            && rmse(3, Split::Forward) > 1.0
    );
}

fn large_whole_numbers() -> Data {
    let mut random = rvfl_examples::Simulator::new(0);
    let row = |_| {
        let t = random.uniform(-2.0, 2.0);
        [t, (12.0 + t + 0.3 * random.normal()).exp().round()]
    };
    table(["t", "y"], &(0..300).map(row).collect::<Vec<_>>())
}

#[test]
fn large_whole_numbers_are_not_taken_for_counts() {
    assert_eq!(preset("auto", &large_whole_numbers()).summary().model, "positive");
}

#[test]
fn large_counts_need_no_long_search() {
    let (sender, rounds) = std::sync::mpsc::channel();
    let options = rvfl::Options::new().on_progress(move |progress| {
        if progress.stage == rvfl::Stage::Search {
            sender.send(()).unwrap();
        }
        std::ops::ControlFlow::Continue(())
    });
    let model = rvfl::Model::preset("count").unwrap();
    let fit = model.fit_with(&large_whole_numbers(), &options).unwrap();
    assert!(rounds.try_iter().count() <= 4 && fit.warnings().is_empty());
    let exact = fit_by(rvfl::Engine::Nuts, model.source(), &large_whole_numbers());
    let rows = Data::new().column("t", [-1.5, 0.0, 1.5]).unwrap();
    let [found, expected] = [fit, exact].map(|fit| fit.predict_value("mu", &rows).unwrap());
    agree(&found, &expected, 0.2, 0.15);
}

#[test]
#[ignore = "slow"]
fn quadrature_agrees_with_predictive_draws() {
    const DRAWS: usize = 60_000;
    let mut random = Simulator::new(0);
    let inputs = random.uniforms(150, 0.0, 10.0);
    let counts = curve(&inputs, |t| random.poisson((2.0 + t.sin()).exp())).unwrap();
    // The last lies beyond the rows, where the function is far less certain than the noise.
    let rows = Data::new().column("t", [1.0, 4.5, 11.5]).unwrap();
    for name in ["robust", "heteroscedastic", "count"] {
        let prediction = preset(name, &counts).predict(&rows).unwrap();
        let draws = prediction.draws(DRAWS, 0).unwrap();
        for probability in [0.05, 0.5, 0.95] {
            for (quantile, draws) in
                prediction.quantiles(probability).unwrap().into_iter().zip(&draws)
            {
                let share = |is_in: &dyn Fn(f64) -> bool| {
                    draws.iter().filter(|draw| is_in(**draw)).count() as f64 / DRAWS as f64
                };
                let [less, at_most] =
                    [share(&|draw| draw < quantile), share(&|draw| draw <= quantile)];
                assert!(
                    less - 0.015 < probability && probability < at_most + 0.015,
                    "{name} at {probability}: {less} to {at_most}"
                );
            }
        }
    }
}

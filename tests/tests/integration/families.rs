//! Binomial, ordinal, survival and truncated models, and several targets, against exact posteriors.

use crate::support::*;
use rvfl::{Data, Engine, Model};
use rvfl_examples::{Simulator, curve};
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

const APPROXIMATE: [Engine; 2] = [Engine::Advi, Engine::Nuts];

#[test]
fn a_binomial_has_its_beta_posterior_and_predicts_for_new_trials() {
    let data = table(["trials", "y"], &[[10.0, 3.0], [25.0, 9.0], [5.0, 0.0]]);
    let source = "data trials; p ~ Beta(2, 2); observe y ~ Binomial(trials, p);";
    let (mean, variance) = (14.0 / 44.0, 14.0 * 30.0 / (44.0 * 44.0 * 45.0_f64));
    for engine in APPROXIMATE {
        let fit = fit_by(engine, source, &data);
        has_moments(&fit, "p", mean, variance.sqrt());
        let found = means_and_sds(&fit.predict(&table(["trials", "y"], &[[100.0, 0.0]])).unwrap());
        near(found[0].0, 100.0 * mean, 0.7);
        near(found[0].1, (100.0 * 144.0 * variance).sqrt(), 0.4);
    }
    let too_many = Model::parse(source).unwrap().fit(&table(["trials", "y"], &[[3.0, 4.0]]));
    assert!(too_many.unwrap_err().to_string().contains("row 1"));
}

#[test]
fn a_probit_with_a_standard_normal_prior_is_a_uniform_chance() {
    let source = "f ~ Normal(0, 1); let p = normal_cdf(f); observe y ~ Bernoulli(probit = f);";
    let rows: Vec<[f64; 1]> = (0..20).map(|row| [f64::from(row < 5)]).collect();
    for engine in APPROXIMATE {
        let fit = fit_by(engine, source, &table(["y"], &rows));
        has_moments(&fit, "p", 6.0 / 22.0, (6.0 * 16.0 / (22.0 * 22.0 * 23.0_f64)).sqrt());
    }
}

#[test]
fn a_survival_time_that_is_cut_short_counts_as_exposure() {
    let rows = [[1.0, 4.0], [2.0, 1.0], [2.0, 2.5], [1.0, 6.0], [2.0, 0.5], [2.0, 3.0]];
    let data = table(["status", "y"], &rows);
    let source = "data status; rate ~ Gamma(2, 1);
        observe y ~ Censored(Weibull(1, 1 / rate), right = status == 1);";
    for engine in APPROXIMATE {
        // Four events in 17 units of time make it Gamma(6, 18), and a new time Lomax.
        let fit = fit_by(engine, source, &data);
        has_moments(&fit, "rate", 6.0 / 18.0, 6.0_f64.sqrt() / 18.0);
        let without_status = Data::new().column("other", [0.0]).unwrap();
        let median = fit.predict(&without_status).unwrap().quantiles(0.5).unwrap()[0];
        near(median, 18.0 * (2.0_f64.powf(1.0 / 6.0) - 1.0), 0.1);
    }
    let mode = fit_by(Engine::Map, source, &data);
    let (rate, score) = (5.0 / 18.0_f64, mode.score(&data, 0.9).unwrap());
    near(score.log_likelihood.unwrap(), (4.0 * rate.ln() - 17.0 * rate) / 6.0, 1e-5);
}

#[test]
fn truncation_and_left_censoring_have_their_exact_posteriors() {
    let rows = [[0.0, 0.3], [1.0, 1.2], [0.0, 0.1], [0.0, 2.0], [1.0, 0.7], [0.0, 0.4]];
    let (data, unit) = (table(["below", "y"], &rows), Normal::standard());
    let posterior = |of_row: &dyn Fn(f64, [f64; 2]) -> f64| {
        moments_on([-1.0, 6.0], |m| {
            unit.ln_pdf(m) + rows.map(|row| of_row(m, row)).iter().sum::<f64>()
        })
    };
    let cases = [
        (
            "Truncated(Normal(m, 1), lower = 0, upper = 3)",
            posterior(&|m, [_, y]| unit.ln_pdf(y - m) - (unit.cdf(3.0 - m) - unit.cdf(-m)).ln()),
        ),
        (
            "Censored(Normal(m, 1), left = below == 1)",
            posterior(&|m, [below, y]| {
                if below == 1.0 { unit.cdf(y - m).ln() } else { unit.ln_pdf(y - m) }
            }),
        ),
    ];
    for (likelihood, (mean, sd)) in cases {
        let source = format!(
            "data below; m ~ Truncated(Normal(0, 1), lower = -1); observe y ~ {likelihood};"
        );
        APPROXIMATE
            .iter()
            .for_each(|&own| has_moments(&fit_by(own, &source, &data), "m", mean, sd));
    }
}

#[test]
fn thresholds_are_the_logits_of_the_cumulative_shares() {
    let data = Data::new().text_column("y", ["Medium", "Low", "High"]).unwrap();
    let data = data.column("n", [500.0, 200.0, 300.0]).unwrap().weights("n").unwrap();
    let data = data.target("y").unwrap();
    let source = r#"cuts[thresholds] ~ Normal(0, 100);
        observe y ~ OrderedLogistic(1, cuts, order = ["Low", "Medium", "High"]);"#;
    for engine in APPROXIMATE {
        let fit = fit_by(engine, source, &data);
        assert_eq!(fit.classes(), ["Low", "Medium", "High"]);
        for (name, share) in [("cuts[0]", 0.2_f64), ("cuts[1]", 0.7)] {
            let sd = (1_000.0 * share * (1.0 - share)).sqrt().recip();
            has_moments(&fit, name, 1.0 + (share / (1.0 - share)).ln(), sd);
        }
        let prediction = fit.predict(&data).unwrap();
        near(prediction.probabilities().unwrap()[0][1], 0.5, 0.003);
    }
    let unordered = source.replace(r#", order = ["Low", "Medium", "High"]"#, "");
    assert!(
        Model::parse(&unordered).unwrap().fit(&data).unwrap_err().to_string().contains("order")
    );
}

/// Ratings from 1 to 5 that pile up at the ends and are unevenly spaced.
fn ratings(count: usize, seed: u64) -> Data {
    let mut random = Simulator::new(seed);
    let inputs = random.uniforms(count, -2.0, 2.0);
    let rate = |t: f64| {
        let latent = 2.0 * t + random.logistic();
        1.0 + [-2.0, -1.7, 1.0, 1.4].iter().filter(|&&cut| latent > cut).count() as f64
    };
    curve(&inputs, rate).unwrap()
}

#[test]
fn auto_takes_ratings_as_ordered_classes_that_are_numbers_too() {
    let (data, new) = (ratings(1_000, 0), ratings(1_000, 1));
    let fit = preset("auto", &data);
    assert_eq!(fit.summary().model, "ordinal");
    let truth = self::fit(
        "data t; b ~ Normal(0, 5); cuts[thresholds] ~ Normal(0, 5); observe y ~ OrderedLogistic(b * t, cuts);",
        &data,
    );
    [("b", 2.0), ("cuts[1]", -1.7)].into_iter().for_each(|(name, own)| recovers(&truth, name, own));
    let [found, best] = [&fit, &truth].map(|own| own.score(&new, 0.9).unwrap());
    near(found.log_likelihood.unwrap(), best.log_likelihood.unwrap(), 0.02);
    assert!(found.accuracy.is_some() && found.coverage.unwrap() >= 0.9);
    let prediction = fit.predict(&new).unwrap();
    let chances = &prediction.probabilities().unwrap()[0];
    let mean = chances.iter().zip(1..).map(|(chance, rating)| chance * f64::from(rating)).sum();
    near(prediction.means()[0].unwrap(), mean, 1e-9);
}

#[test]
fn several_targets_inform_a_shared_parameter_from_the_rows_that_have_them() {
    let rows = [[1.0, 5.0], [f64::NAN, 3.0], [2.0, f64::NAN], [3.0, 4.0]];
    let data = Data::from_rows(["mass", "length"], rows).unwrap();
    let source = "data mass, length; size ~ Flat();
        observe mass ~ Normal(size, 1); observe length ~ Normal(2 * size, 4);";
    let precision = 3.0 + 3.0 * 4.0 / 16.0_f64;
    let mean = (6.0 + 12.0 * 2.0 / 16.0) / precision;
    for engine in APPROXIMATE {
        let fit = fit_by(engine, source, &data);
        has_moments(&fit, "size", mean, precision.sqrt().recip());
        assert_eq!(fit.targets(), ["mass", "length"]);
        assert!(fit.predict(&data).unwrap_err().to_string().contains("for_target"));
        let length = means_and_sds(&fit.for_target("length").unwrap().predict(&data).unwrap());
        near(length[2].0, 2.0 * mean, 0.1);
        near(length[2].1, (16.0 + 4.0 / precision).sqrt(), 0.03);
    }
    let each = fit_by(Engine::Map, source, &data).score_each(&data, 0.9).unwrap();
    assert_eq!((each[0].0.as_str(), each[0].1.rows), ("mass", 3));
    near(each[0].1.rmse.unwrap(), (2.0 / 3.0_f64).sqrt(), 1e-5);
}

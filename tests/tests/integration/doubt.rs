//! What the default is unsure of, what it keeps to, and what it says of itself.

use crate::support::*;
use rvfl::{Data, Effects, Effort, Fit, Model, Options, Scores, WarningKind, WeightKind};
use rvfl_examples::{Simulator, curve};

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn auto(name: &str) -> (Fit, Data, Scores) {
    let (fit, new) = (preset("auto", &case(name)), case(&format!("{name}-new")));
    let scores = fit.score(&new, 0.9).unwrap();
    (fit, new, scores)
}

fn mean_sd(fit: &Fit, rows: &Data) -> f64 {
    mean(fit.predict(rows).unwrap().sds().iter().map(|sd| sd.unwrap()))
}

#[test]
fn a_weak_effect_is_not_silenced_even_in_a_model_of_ones_own() {
    let data = case("trial");
    let own = "let h = rvfl(x); s ~ HalfNormal(2); w[h] ~ Normal(0, 1); observe standardize(y) ~ StudentT(8, dot(h, w), s);";
    for fit in [preset("auto", &data), fit(own, &data)] {
        let effect = Effects::new().of("arm", &fit, &data).unwrap().effects[1].difference;
        // Least squares gives 0.46 ± 0.17.
        near(effect.mean, 0.46, 0.1);
        assert!((0.15..1.5 * 0.17).contains(&effect.sd), "{effect:?}");
    }
}

#[test]
fn a_new_label_has_the_doubt_of_its_column() {
    let (fit, new, scores) = auto("new_sites");
    near(mean_sd(&fit, &new), 2.2, 0.4);
    assert!(scores.coverage.unwrap() > 0.85, "{scores:?}");
    assert!(mean_sd(&fit, &case("new_sites")) < 0.85);
    near(mean_sd(&Fit::from_bytes(&fit.to_bytes()).unwrap(), &new), mean_sd(&fit, &new), 1e-9);
}

#[test]
fn a_newly_missing_input_widens_the_interval() {
    let fit = preset("auto", &surface(400, 0));
    let rows: Vec<_> =
        surface_rows(500, 1).into_iter().map(|[_, b, c, y]| [f64::NAN, b, c, y]).collect();
    let coverage = fit.score(&table(["a", "b", "c", "y"], &rows), 0.9).unwrap().coverage.unwrap();
    assert!((0.85..0.99).contains(&coverage), "{coverage}");
}

#[test]
fn survey_weights_are_not_copies() {
    let (data, new) = (case("survey"), case("survey-new").ignore(["w"]).unwrap());
    let score = |data: &Data| {
        let fit = preset("auto", data);
        (fit.score(&new, 0.9).unwrap(), kinds(fit.warnings()))
    };
    let weighted = data.clone().weights("w").unwrap();
    let (scores, warnings) = score(&weighted);
    assert!(scores.log_likelihood.unwrap() > -0.59 && warnings == [WarningKind::SamplingWeights]);

    let (plain, _) = score(&data.clone().ignore(["w"]).unwrap());
    let balanced =
        data.labels("y").unwrap().into_iter().map(|class| if class == "yes" { 1.8 } else { 0.7 });
    for weights in [balanced.collect(), vec![1e-3; 1_000]] {
        let data =
            data.clone().column("v", weights).unwrap().weights("v").unwrap().ignore(["w"]).unwrap();
        assert!(score(&data).0.auc.unwrap() > plain.auc.unwrap() - 0.01);
    }

    let own = Model::parse(
        "a ~ Normal(0, 3); data age, income; observe y ~ Bernoulli(logit = a + 0 * age * income);",
    )
    .unwrap();
    assert!(own.fit(&weighted).unwrap_err().to_string().contains("--weight-kind"));
    let weights = data.numbers("w").unwrap();
    let (total, squares) =
        weights.iter().fold((0.0, 0.0), |(total, squares), w| (total + w, squares + w * w));
    let sd =
        |kind| parameter(&own.fit(&weighted.clone().weight_kind(kind)).unwrap(), "a").sd.unwrap();
    near(
        sd(WeightKind::Sampling) / sd(WeightKind::Frequency) / (squares / total).sqrt(),
        1.0,
        0.05,
    );
}

#[test]
fn one_wild_target_does_no_harm_and_is_named() {
    let (fit, _, scores) = auto("wild_row");
    assert!(scores.rmse.unwrap() < 0.53 && warns(fit.warnings(), "row 8 "), "{}", fit.summary());
    let mut rows = surface_rows(300, 0);
    let clean =
        preset("auto", &table(["a", "b", "c", "y"], &rows)).score(&surface(500, 1), 0.9).unwrap();
    rows[17][3] = -999_999_999.0;
    let spoilt =
        preset("auto", &table(["a", "b", "c", "y"], &rows)).score(&surface(500, 1), 0.9).unwrap();
    assert!(spoilt.rmse.unwrap() < 1.15 * clean.rmse.unwrap(), "{spoilt:?} against {clean:?}");
}

#[test]
#[ignore = "slow"]
fn real_shocks_count_in_the_mean_and_in_the_held_out_error() {
    let (fit, new, _) = auto("surcharge");
    near(mean(fit.predict(&new).unwrap().points().unwrap()), 267.0, 0.05 * 267.0);
    near(mean_sd(&fit, &new), 190.0, 30.0);
    near(fit.summary().held_out.unwrap().features, 190.0, 20.0);
}

#[test]
fn bounds_keep_to_the_support_until_rows_leave_it() {
    let (fit, new, _) = auto("rentals");
    assert!(mean_sd(&fit, &new) > 0.0);
    let data = case("rentals");
    let gaussian = Fit::from_bytes(&preset("gaussian", &data).to_bytes()).unwrap();
    let least = |fit: &Fit| {
        fit.predict(&new).unwrap().quantiles(0.05).unwrap().into_iter().fold(0.0, f64::min)
    };
    assert_eq!([least(&fit), least(&gaussian)], [0.0; 2]);
    let refund = table(["hour", "warmth", "rain", "y"], &[[3.0, 10.0, 0.0, -5.0]]);
    assert!(least(&gaussian.update(&refund).unwrap()) < 0.0);
}

#[test]
fn a_line_goes_on_past_a_long_tail() {
    assert!(auto("long_inputs").2.rmse.unwrap() < 0.12);
}

#[test]
fn a_gap_in_a_wiggly_curve_has_doubt() {
    let coverage = |seed| {
        let random = &mut Simulator::new(seed);
        let phase = random.uniform(0.0, 6.3);
        let (seen, gap) = (
            [random.uniforms(100, 0.0, 3.0), random.uniforms(100, 6.0, 9.0)].concat(),
            random.uniforms(100, 3.0, 6.0),
        );
        let mut make = |inputs: &[f64]| {
            curve(inputs, |t| {
                (2.0 * t + phase).sin() + 0.5 * (3.7 * t).sin() + 0.15 * random.normal()
            })
            .unwrap()
        };
        preset("auto", &make(&seen)).score(&make(&gap), 0.9).unwrap().coverage.unwrap()
    };
    let average = mean((0..12).map(coverage));
    assert!(average >= 0.85, "{average}");
}

#[test]
fn five_rows_of_three_inputs_give_honest_intervals() {
    let random = &mut Simulator::new(0);
    let mut line = |count: usize| {
        let row = |_| {
            let [a, b, c] = [0; 3].map(|_| random.normal());
            [a, b, c, a - 0.5 * b + 0.3 * c + 0.5 * random.normal()]
        };
        table(["a", "b", "c", "y"], &(0..count).map(row).collect::<Vec<_>>())
    };
    let average = mean(
        (0..100).map(|_| preset("auto", &line(5)).score(&line(40), 0.9).unwrap().coverage.unwrap()),
    );
    assert!(average >= 0.85, "{average}");
}

#[test]
#[ignore = "slow"]
fn the_effects_of_many_labels_are_averaged_over_fewer_rows() {
    let random = &mut Simulator::new(0);
    let sites = (0..1_200).map(|row| format!("s{}", row % 300));
    let targets: Vec<f64> =
        (0..1_200).map(|row| f64::from(row % 300 % 2) + 0.2 * random.normal()).collect();
    let data = Data::new()
        .text_column("site", sites)
        .unwrap()
        .column("y", targets)
        .unwrap()
        .target("y")
        .unwrap();
    let found = Effects::new().draws(20).of("site", &preset("gaussian", &data), &data).unwrap();
    assert!(found.rows < 1_200 && found.effects.len() == 300);
    let odd = found.effects.iter().find(|effect| effect.label == "s7").unwrap();
    near(odd.average.mean, 1.0, 0.35);
}

#[test]
#[ignore = "slow"]
fn autos_choice_is_the_named_preset() {
    for name in ["surcharge", "wild_row", "new_sites", "skewed"] {
        let (fit, new, _) = auto(name);
        let named = preset(&fit.summary().model, &case(name));
        agree(&fit.predict(&new).unwrap(), &named.predict(&new).unwrap(), 1e-9, 1e-9);
    }
}

#[test]
fn the_function_lies_inside_the_targets_interval_and_covers_the_truth() {
    let (fit, rows) = (preset("auto", &surface(600, 0)), surface_rows(400, 1));
    let new = table(["a", "b", "c", "y"], &rows);
    let [function, target] = [fit.predict_mean(&new), fit.predict(&new)]
        .map(|prediction| prediction.unwrap().intervals(0.9).unwrap());
    assert!(
        function
            .iter()
            .zip(&target)
            .all(|(inner, outer)| outer.contains(inner.lower) && outer.contains(inner.upper))
    );
    let covered =
        mean(function.iter().zip(&rows).map(|(interval, [a, b, ..])| {
            f64::from(interval.contains((2.0 * a).sin() + 0.4 * a * b))
        }));
    assert!(covered >= 0.85, "{covered}");
}

fn separable(count: usize, seed: u64) -> Data {
    let mut random = Simulator::new(seed);
    let row = |row: usize| {
        let class = (row % 3) as f64;
        [8.0 * class + random.normal(), random.normal(), class]
    };
    table(["a", "b", "y"], &(0..count).map(row).collect::<Vec<_>>())
}

#[test]
fn separable_classes_are_trusted_and_their_probabilities_have_intervals() {
    let new = separable(30, 1);
    for fit in trusted(&Model::preset("classify").unwrap(), &separable(150, 0)) {
        let scores = fit.score(&new, 0.9).unwrap();
        assert!(scores.auc == Some(1.0) && scores.log_likelihood.unwrap() > -0.1, "{scores:?}");
        let intervals = fit.probability_intervals(&new, 0.9).unwrap();
        assert!(mean((0..30).map(|row| intervals[row][row % 3].lower)) > 0.8);
        assert!(mean((0..30).map(|row| intervals[row][(row + 1) % 3].upper)) < 0.15);
    }
}

#[test]
fn auc_and_the_brier_score_match_a_count_by_hand() {
    let source = "data t; a ~ Normal(0, 1e-9); observe y ~ Bernoulli(t + 0 * a);";
    let data = table(
        ["t", "w", "y"],
        &[[0.2, 1.0, 0.0], [0.4, 2.0, 1.0], [0.4, 1.0, 0.0], [0.9, 1.0, 1.0]],
    )
    .weights("w")
    .unwrap();
    let scores = fit(source, &data).score(&data, 0.9).unwrap();
    // Of six pairs, two are tied and four are in order.
    near(scores.auc.unwrap(), 5.0 / 6.0, 1e-9);
    near(scores.brier.unwrap(), (0.04 + 2.0 * 0.36 + 0.16 + 0.01) / 5.0, 1e-9);
}

#[test]
fn leaving_rows_out_equals_refitting_without_them() {
    let rows = surface_rows(30, 0);
    let source = "data a, b; u ~ Normal(0, 1); v ~ Normal(0, 1); observe y ~ Normal(u * a + v * b, precision = 2);";
    let data = table(["a", "b", "c", "y"], &rows);
    let first = data.select([0]).unwrap();
    let refitted = fit(source, &data.select(1..30).unwrap()).predict(&first).unwrap();
    agree(
        &fit(source, &data).leaving_out().unwrap().predict(&first).unwrap(),
        &refitted,
        1e-9,
        1e-9,
    );
}

#[test]
fn more_effort_is_more_accurate_and_no_summary_lists_a_hidden_weight() {
    let rippled = |count, seed| {
        let rows = surface_rows(count, seed)
            .into_iter()
            .map(|[a, b, c, y]| [a, b, c, 0.1 * y + (3.0 * a * b).sin() * c]);
        table(["a", "b", "c", "y"], &rows.collect::<Vec<_>>())
    };
    let (data, new) = (rippled(700, 0), rippled(2_000, 1));
    let [quick, best] = [Effort::Quick, Effort::Best].map(|effort| {
        let fit = Model::auto().fit_with(&data, &Options::new().effort(effort)).unwrap();
        assert!(!fit.summary().to_string().contains("beta["));
        fit.score(&new, 0.9).unwrap().rmse.unwrap()
    });
    assert!(best < quick, "{quick} and {best}");
}

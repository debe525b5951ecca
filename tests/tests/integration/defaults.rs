//! `auto` and `rvfl(x)` with no options, on the kinds of table that mislead a default.

use crate::support::*;
use rvfl::{CrossValidation, Data, Fit, Model, Options, Scores};
use rvfl_examples::{Simulator, curve};

fn fit_and_score(name: &str) -> (Fit, Scores) {
    let fit = preset("auto", &case(name));
    let scores = fit.score(&case(&format!("{name}-new")), 0.9).unwrap();
    (fit, scores)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
#[ignore = "slow"]
fn lines_times_cycles_and_labels_are_fitted_to_near_their_noise() {
    let limits = [("dilution", 0.006), ("timestamps", 4.0), ("cycles", 0.4), ("labels", 1.2)];
    for (name, limit) in limits {
        let scores = fit_and_score(name).1;
        assert!(scores.rmse.unwrap() <= limit, "{name}: {scores:?}");
    }
}

#[test]
fn a_trend_goes_on() {
    let scores = fit_and_score("trend").1;
    assert!(scores.rmse.unwrap() <= 0.7 && scores.coverage.unwrap() >= 0.8, "{scores:?}");
}

#[test]
fn doubt_returns_in_a_gap() {
    let (fit, scores) = fit_and_score("gap");
    assert!(scores.coverage.unwrap() >= 0.8, "{scores:?}");
    let rows = Data::new().column("x", [1.0, 3.0, 5.0]).unwrap();
    let predicted = means_and_sds(&fit.predict(&rows).unwrap());
    let [left, gap, right] = [0, 1, 2].map(|row| predicted[row].1);
    assert!(gap > 3.0 * left.max(right), "{predicted:?}");
    assert!(fit.score(&case("gap"), 0.9).unwrap().coverage.unwrap() < 0.96);
}

#[test]
#[ignore = "slow"]
fn a_few_rows_give_honest_intervals() {
    let mut random = Simulator::new(0);
    let mut line = |rows| {
        curve(&random.uniforms(rows, 0.0, 10.0), |t| 2.0 + 0.5 * t + random.normal()).unwrap()
    };
    for rows in [5, 8, 12, 20] {
        let coverage =
            |_| preset("auto", &line(rows)).score(&line(100), 0.9).unwrap().coverage.unwrap();
        let average = mean(&(0..200).map(coverage).collect::<Vec<_>>());
        assert!((0.85..0.97).contains(&average), "{rows} rows: {average}");
    }
}

#[test]
fn features_that_could_interpolate_a_small_table_do_not_narrow_its_intervals() {
    let mut random = Simulator::new(0);
    let mut make = |count: usize| {
        let row = |_| {
            let mut row: Vec<f64> = (0..10).map(|_| random.normal()).collect();
            row.push(row[0] + (2.0 * row[1]).sin() + 0.5 * row[2] * row[3] + 0.2 * random.normal());
            row
        };
        Data::from_rows((0..=10).map(|column| format!("c{column}")), (0..count).map(row))
            .unwrap()
            .target("c10")
            .unwrap()
    };
    for rows in [50, 120, 250] {
        let coverage =
            |_| preset("auto", &make(rows)).score(&make(200), 0.9).unwrap().coverage.unwrap();
        let average = mean(&(0..10).map(coverage).collect::<Vec<_>>());
        assert!(average > 0.84, "{rows} rows: {average}");
    }
}

#[test]
fn copied_rows_count_once() {
    let (fit, scores) = fit_and_score("copies");
    assert!(scores.rmse.unwrap() < 1.05 && scores.coverage.unwrap() > 0.85, "{scores:?}");
    assert!(warns(fit.warnings(), "rescaled them to count once"));
}

#[test]
fn auto_rescales_weights_and_a_named_model_warns_of_them() {
    let data = case("weights").weights("w").unwrap();
    let fit = preset("auto", &data);
    let scores = fit.score(&case("weights-new"), 0.9).unwrap();
    assert!(scores.rmse.unwrap() < 0.325 && scores.coverage.unwrap() > 0.85, "{scores:?}");
    assert!(warns(fit.warnings(), "rescaled them to count once"));
    assert!(warns(preset("gaussian", &data).warnings(), "may interpolate"));
}

#[test]
fn weights_equal_repeated_rows_through_the_tuning() {
    let rows = surface_rows(150, 0);
    let times = |row: usize| 1 + row % 3;
    let weighted: Vec<_> = rows
        .iter()
        .enumerate()
        .map(|(row, &[a, b, c, y])| [a, b, c, times(row) as f64, y])
        .collect();
    let weighted = table(["a", "b", "c", "w", "y"], &weighted).weights("w").unwrap();
    let repeated: Vec<_> =
        rows.iter().enumerate().flat_map(|(row, own)| vec![*own; times(row)]).collect();
    let repeated = table(["a", "b", "c", "y"], &repeated);
    for name in ["auto", "gaussian"] {
        let [first, second] =
            [&weighted, &repeated].map(|data| preset(name, data).predict(&surface(30, 1)).unwrap());
        agree(&first, &second, 1e-3, 1e-3);
    }
}

#[test]
fn cross_validation_keeps_copies_on_one_side() {
    let mut random = Simulator::new(0);
    let noise: Vec<_> = (0..60).map(|_| [0; 4].map(|_| random.normal())).collect();
    let data = table(["a", "b", "c", "y"], &noise.repeat(4));
    let flexible =
        Model::parse(&conjugate("classic_rvfl(x, nodes = 100, scope = 5)", "gamma")).unwrap();
    let scores = CrossValidation::new().folds(3).run(&flexible, &data, &Options::new()).unwrap();
    assert!(scores.mean.rmse.unwrap() > 0.8, "{:?}", scores.mean);
}

#[test]
fn skewed_and_mostly_zero_targets_keep_their_mean_and_their_sign() {
    let truths = [("skewed", 230.0, 0.1), ("rare_counts", 0.24, 0.2), ("zero_amounts", 24.0, 0.2)];
    for (name, truth, share) in truths {
        let prediction =
            preset("auto", &case(name)).predict(&case(&format!("{name}-new"))).unwrap();
        near(mean(&prediction.points().unwrap()), truth, share * truth);
        assert!(prediction.quantiles(0.05).unwrap().iter().all(|bound| *bound >= 0.0), "{name}");
    }
}

#[test]
fn zeros_that_the_inputs_separate_are_fitted() {
    let data = case("half_zero");
    let fit = preset("auto", &data);
    let medians = fit.predict(&data).unwrap().quantiles(0.5).unwrap();
    let pairs = medians.into_iter().zip(data.numbers("y").unwrap().to_vec());
    let mistaken = pairs.filter(|(median, y)| (*median == 0.0) != (*y == 0.0)).count();
    assert!(mistaken <= 6 && !warns(fit.warnings(), "prior"), "{mistaken} {:?}", fit.warnings());
}

#[test]
fn a_far_row_gets_a_prediction_and_a_warning() {
    let rows = Data::from_rows(["a", "b"], [[5.0, 0.0], [100.0, 0.0], [1_000.0, 0.0]]).unwrap();
    let prediction = preset("auto", &case("far_row")).predict(&rows).unwrap();
    let points = prediction.points().unwrap();
    assert!(
        points.len() == 3 && points.iter().all(|point| (0.0..1e4).contains(point)),
        "{points:?}"
    );
    assert!(prediction.intervals(0.9).unwrap().iter().all(|interval| interval.upper.is_finite()));
    assert!(warns(prediction.warnings(), "`a` is far outside"));
}

#[test]
fn the_order_of_columns_changes_nothing() {
    let rows = surface_rows(200, 0);
    let reversed: Vec<_> = rows.iter().map(|&[a, b, c, y]| [c, b, a, y]).collect();
    let [first, second] =
        [table(["a", "b", "c", "y"], &rows), table(["c", "b", "a", "y"], &reversed)]
            .map(|data| preset("auto", &data).predict(&surface(30, 1)).unwrap());
    agree(&first, &second, 1e-9, 1e-9);
}

#[test]
fn a_constant_targets_sd_follows_its_units() {
    let inputs = Simulator::new(0).uniforms(30, 0.0, 1.0);
    let [small, large] = [3e-6, 3e6].map(|value| {
        let data = curve(&inputs, |_| value).unwrap();
        let (mean, sd) = means_and_sds(&preset("auto", &data).predict(&data).unwrap())[0];
        near(mean / value, 1.0, 1e-9);
        sd / value
    });
    near(small / large, 1.0, 1e-6);
    assert!(small < 0.01);
}

#[test]
fn an_untuned_map_never_sees_the_target() {
    let model = Model::parse(
        "let h = rvfl(x, tune = false); b[h] ~ Normal(0, 1); observe y ~ Normal(dot(h, b), 1);",
    )
    .unwrap();
    let rows = surface_rows(80, 0);
    let other: Vec<_> = rows.iter().map(|&[a, b, c, _]| [a, b, c, c.powi(3)]).collect();
    let [first, second] = [rows, other].map(|rows| {
        model.prior_predictive(&table(["a", "b", "c", "y"], &rows), 3, &Options::new()).unwrap()
    });
    assert_eq!(first, second);
}

/// Jumps along the axes, which trees find and smooth nodes do not.
fn terraces(count: usize, seed: u64) -> Data {
    let mut random = Simulator::new(seed);
    let row = |_| {
        let [a, b, c] = [0; 3].map(|_| random.uniform(0.0, 4.0));
        [a, b, c, (a.floor() + b.floor()) % 2.0 + 0.5 * c.floor() + 0.1 * random.normal()]
    };
    table(["a", "b", "c", "y"], &(0..count).map(row).collect::<Vec<_>>())
}

#[test]
fn grown_nodes_are_accurate_honest_continuous_and_saved() {
    let (data, test) = (terraces(1_500, 0), terraces(2_000, 1));
    let smooth =
        fit(&conjugate("rvfl(x, tune = false)", "gamma"), &data).score(&test, 0.9).unwrap();
    let fit = preset("gaussian", &data);
    let scores = fit.score(&test, 0.9).unwrap();
    assert!(scores.rmse.unwrap() < 0.7 * smooth.rmse.unwrap(), "{scores:?}");
    // A few rows at the jumps set the noise, so one table's coverage varies by over a point.
    let coverage = |seed| {
        preset("gaussian", &terraces(1_500, seed)).score(&test, 0.9).unwrap().coverage.unwrap()
    };
    let average = mean(&[scores.coverage.unwrap(), coverage(2), coverage(3), coverage(4)]);
    assert!((0.87..0.95).contains(&average), "{average}");
    assert!(warns(&fit.leave_one_out(&data).unwrap().warnings, "optimistic"));

    let loaded = Fit::from_bytes(&fit.to_bytes()).unwrap();
    agree(&loaded.predict(&test).unwrap(), &fit.predict(&test).unwrap(), 1e-9, 1e-9);

    // Across a jump, a continuous function's largest step shrinks with the grid.
    let largest_step = |points: u32| {
        let rows =
            (0..=points).map(|step| [1.8 + 0.4 * f64::from(step) / f64::from(points), 0.5, 0.5]);
        let means = fit
            .predict(&Data::from_rows(["a", "b", "c"], rows).unwrap())
            .unwrap()
            .points()
            .unwrap();
        means.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max)
    };
    assert!(largest_step(20_000) < 0.2 * largest_step(1_000));
}

#[test]
#[ignore = "slow"]
fn auto_keeps_the_mean_where_it_is_hard_to_predict() {
    let mut random = Simulator::new(0);
    let mut make = |count: usize| {
        let row = |_| {
            let [a, b, c] = [0; 3].map(|_| random.normal());
            let ripples = 2.0 * (a - 0.5).max(0.0) * (3.0 * b).sin() * (2.0 * c).cos();
            [a, b, c, b.sin() + 0.5 * c + ripples + 0.01 * random.normal()]
        };
        table(["a", "b", "c", "y"], &(0..count).map(row).collect::<Vec<_>>())
    };
    let test = make(4_000);
    let error = |_| preset("auto", &make(1_500)).score(&test, 0.9).unwrap().rmse.unwrap();
    // Taking the ripples for noise gives about 0.45.
    let average = mean(&[0; 4].map(error));
    assert!(average < 0.33, "{average}");
}

#[test]
fn the_summarys_held_out_errors_are_those_of_new_rows() {
    let (data, test) = (surface(1_000, 0), surface(3_000, 1));
    let fit = preset("auto", &data);
    let error = fit.summary().held_out.unwrap();
    near(error.features, fit.score(&test, 0.9).unwrap().rmse.unwrap(), 3.0 * error.standard_error);
    let line = crate::support::fit(&conjugate("linear(x)", "gamma"), &data);
    let linear = line.score(&test, 0.9).unwrap().rmse.unwrap();
    near(error.linear.unwrap(), linear, 0.15 * linear);
    // The sine's variance, the product's and the noise's.
    near(error.constant, (0.438_f64 + 0.284 + 0.04).sqrt(), 0.12);
}

#[test]
fn pure_noise_is_fitted_no_worse_than_by_its_mean() {
    let mut random = Simulator::new(0);
    let mut noise = |count: usize| {
        let rows: Vec<Vec<f64>> =
            (0..count).map(|_| (0..=20).map(|_| random.normal()).collect()).collect();
        Data::from_rows((0..=20).map(|column| format!("c{column}")), rows)
            .unwrap()
            .target("c20")
            .unwrap()
    };
    for rows in [40, 150, 600] {
        let scores = preset("auto", &noise(rows)).score(&noise(2_000), 0.9).unwrap();
        assert!(scores.r2.unwrap() > -0.1 && scores.coverage.unwrap() > 0.82, "{rows}: {scores:?}");
    }
}

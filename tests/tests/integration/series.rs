//! The default on rows that are a series.

use crate::support::*;
use rvfl::{CrossValidation, Data, Fit, Model, Options, Split};
use rvfl_examples::Simulator;

fn walk(seed: u64, count: usize) -> Data {
    let mut random = Simulator::new(seed);
    let step = |level: &mut f64, day: usize| {
        *level += random.normal();
        Some([day as f64, *level])
    };
    table(["day", "y"], &(0..count).scan(0.0, step).collect::<Vec<_>>())
}

#[test]
fn a_walk_is_forecast_with_its_own_doubt() {
    let fit = Fit::from_bytes(&preset("auto", &case("wander")).to_bytes()).unwrap();
    let summary = fit.summary();
    assert!(
        summary.model == "series"
            && summary.held_out.unwrap().is_forward
            && fit.warnings().is_empty(),
        "{summary}"
    );
    near(means_and_sds(&fit.predict(&case("wander-new")).unwrap())[89].1, 9.5, 1.5);
}

#[test]
#[ignore = "slow"]
fn forecasts_of_many_walks_cover() {
    let coverage = |seed: u64| {
        let data = walk(seed, 130);
        let fit = preset("auto", &data.select(0..100).unwrap());
        fit.score(&data.select(100..130).unwrap(), 0.9).unwrap().coverage.unwrap()
    };
    // A walk's rows miss together, so even this many leave a standard error of 0.01.
    let mean = (0..400).map(coverage).sum::<f64>() / 400.0;
    assert!((0.85..0.96).contains(&mean), "{mean}");
}

#[test]
fn pay_days_are_found_from_both_ends_of_the_month() {
    let scores = preset("auto", &case("pay_days")).score(&case("pay_days-new"), 0.9).unwrap();
    assert!(scores.rmse.unwrap() <= 4.5, "{scores:?}");
}

#[test]
fn a_panel_has_a_level_for_each_site_beside_its_inputs() {
    let mut random = Simulator::new(0);
    let mut levels = [0.0, 20.0, -10.0];
    let row = |row: usize| {
        levels[row % 3] += random.normal();
        let price = random.uniform(-2.0, 2.0);
        [(row / 3) as f64, price, levels[row % 3] + 3.0 * price.abs() + 0.5 * random.normal()]
    };
    let rows: Vec<_> = (0..309).map(row).collect();
    let data = table(["week", "price", "y"], &rows)
        .text_column("shop", (0..309).map(|row| ["a", "b", "c"][row % 3]))
        .unwrap();
    let fit = preset("auto", &data.select(0..300).unwrap());
    assert!(
        fit.source().contains("level[date, site]") && fit.source().contains("rvfl("),
        "{}",
        fit.source()
    );
    // Up to three steps of the walk, and the noise, make 1.5.
    assert!(fit.score(&data.select(300..309).unwrap(), 0.9).unwrap().rmse.unwrap() < 2.5);
}

#[test]
fn dated_rows_that_do_not_wander_are_an_ordinary_regression() {
    let mut random = Simulator::new(0);
    let row = |day: usize| {
        let dose = random.normal();
        [day as f64, dose, 2.0 * dose + random.normal()]
    };
    let data = table(["day", "dose", "y"], &(0..200).map(row).collect::<Vec<_>>());
    assert_eq!(preset("auto", &data).summary().model, "gaussian");
}

#[test]
fn a_series_is_validated_forward_and_goes_on_from_an_update() {
    let data = walk(1, 90);
    let scores =
        CrossValidation::new().folds(2).run(&Model::auto(), &data, &Options::new()).unwrap();
    assert!(scores.split == Split::Forward && scores.model == "series");

    let fit = preset("series", &data.select(0..60).unwrap());
    let updated = fit.update(&data.select(60..89).unwrap()).unwrap();
    let last = data.select([89]).unwrap();
    let [before, after] = [fit, updated].map(|fit| means_and_sds(&fit.predict(&last).unwrap())[0]);
    assert!(after.1 < 0.4 * before.1, "{before:?} {after:?}");
    near(after.0, data.numbers("y").unwrap()[88], 1.0);
}

#[test]
fn the_printed_preset_is_a_model_and_other_tables_are_refused() {
    Model::parse(Model::preset("series").unwrap().source()).unwrap();
    let error = Model::preset("series").unwrap().fit(&case("gap")).unwrap_err();
    assert!(error.to_string().contains("evenly spaced dates"), "{error}");
}

#[test]
fn months_written_by_name_have_a_season() {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let mut random = Simulator::new(0);
    let line = |step: usize| {
        format!(
            "{}-{},{}\n",
            MONTHS[step % 12],
            2015 + step / 12,
            10.0 * f64::from(step % 12 == 11) + random.normal()
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sales.csv");
    std::fs::write(&path, format!("when,y\n{}", (0..72).map(line).collect::<String>())).unwrap();
    let data = Data::from_csv(path).unwrap().target("y").unwrap();
    let fit = preset("auto", &data.select(0..60).unwrap());
    assert!(fit.source().contains("Seasonal(12"), "{}", fit.source());
    assert!(fit.score(&data.select(60..72).unwrap(), 0.9).unwrap().rmse.unwrap() < 1.7);
}

#[test]
#[ignore = "slow"]
fn a_long_series_with_other_inputs_is_forecast_with_its_own_doubt() {
    let mut random = Simulator::new(0);
    let row = |level: &mut f64, day: usize| {
        *level += random.normal();
        let price = random.uniform(-2.0, 2.0);
        Some([day as f64, price, *level + 3.0 * price.abs() + 0.5 * random.normal()])
    };
    let data = table(["day", "price", "y"], &(0..5_100).scan(0.0, row).collect::<Vec<_>>());
    let fit = preset("auto", &data.select(0..5_000).unwrap());
    assert!(fit.summary().model == "series" && fit.diagnostics().trustworthy, "{}", fit.summary());
    let at_prices =
        Data::new().column("day", [5_099.0; 2]).unwrap().column("price", [0.2, 1.8]).unwrap();
    let forecasts = means_and_sds(&fit.predict(&at_prices).unwrap());
    near(forecasts[0].1, 10.0, 1.0);
    near(forecasts[1].0 - forecasts[0].0, 4.8, 0.5);
}

#[test]
#[ignore = "slow"]
fn a_dated_table_of_many_columns_is_fitted() {
    let mut random = Simulator::new(0);
    let columns: Vec<Vec<f64>> = (0..900).map(|_| random.uniforms(1_500, -2.0, 2.0)).collect();
    let row = |day: usize| [day as f64, 2.0 * columns[450][day] + random.normal()];
    let dated = table(["day", "y"], &(0..1_500).map(row).collect::<Vec<_>>());
    let data = columns
        .into_iter()
        .enumerate()
        .fold(dated, |data, (index, values)| data.column(format!("x{index}"), values).unwrap());
    let summary = preset("auto", &data).summary();
    assert!(summary.model == "gaussian" && summary.held_out.unwrap().features < 1.5, "{summary}");
}

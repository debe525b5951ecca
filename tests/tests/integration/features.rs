//! Feature maps on awkward tables.

use crate::support::*;
use rvfl::{Baseline, Data, Model};
use rvfl_examples::{Simulator, curve};

#[test]
fn tuning_finds_the_inputs_that_matter() {
    let (data, test) = (surface(300, 0), surface(500, 1));
    let [tuned, untuned] =
        ["rvfl(x)", "rvfl(x, tune = false)"].map(|map| fit(&conjugate(map, "gamma"), &data));
    let [ours, plain] = [&tuned, &untuned].map(|fit| fit.score(&test, 0.9).unwrap());
    assert!(
        ours.rmse < plain.rmse
            && ours.rmse.unwrap() < 0.235
            && (0.85..0.95).contains(&ours.coverage.unwrap()),
        "{ours:?} {plain:?}"
    );
    let inputs = &tuned.summary().maps[0].inputs;
    assert!(
        inputs[0].relevance.unwrap() > 0.5
            && inputs[2].name == "c"
            && inputs[2].relevance.unwrap() < 0.02
    );
}

#[test]
fn a_prior_means_the_same_at_any_number_of_nodes() {
    let data = surface(100, 0);
    for nodes in [30, 1_000] {
        let model = Model::parse(&format!("let h = rvfl(x, nodes = {nodes}, tune = false); b[h] ~ Normal(0, 2); observe y ~ Normal(dot(h, b), 1e-6);")).unwrap();
        let rows = model.prior_predictive(&data, 500, &Default::default()).unwrap();
        let squared_gaps: f64 = rows
            .windows(2)
            .flat_map(|pair| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a - b).powi(2)))
            .sum();
        near((squared_gaps / (2.0 * 99.0 * 500.0)).sqrt(), 2.0, 0.2);
    }
}

#[test]
fn a_tuned_maps_weights_have_an_sd_near_one() {
    let fit = fit(&conjugate("rvfl(x)", "gamma"), &surface(400, 0));
    near(parameter(&fit, "gamma").mean.ln(), 0.0, 0.5);
}

#[test]
fn intervals_widen_and_predict_warns_far_from_the_data() {
    let fit = preset("gaussian", &surface(200, 0));
    let at =
        |a: f64| fit.predict(&Data::from_rows(["a", "b", "c"], [[a, 0.0, 0.0]]).unwrap()).unwrap();
    let [inside, outside, far] = [0.0, 6.0, 60.0].map(|a| at(a).sds()[0].unwrap());
    assert!(outside > 3.0 * inside && far > outside, "{inside} {outside} {far}");
    assert!(at(0.0).warnings().is_empty() && at(6.0).warnings()[0].contains("`a` is far outside"));
}

#[test]
fn real_tables_need_no_preparation() {
    let make = |seed, rows: usize| {
        let mut random = Simulator::new(seed);
        let row = |row: usize| {
            let (log_size, is_missing) = (2.0 * random.normal(), random.chance(0.3));
            let y = log_size
                + 2.0 * f64::from(is_missing)
                + (row % 25 % 3) as f64
                + 0.1 * random.normal();
            [
                log_size.exp(),
                1e3 * log_size.exp(),
                if is_missing { f64::NAN } else { random.normal() },
                7.0,
                f64::NAN,
                y,
            ]
        };
        let data = table(
            ["size", "copy", "patchy", "constant", "empty", "y"],
            &(0..rows).map(row).collect::<Vec<_>>(),
        );
        let data =
            data.text_column("town", (0..rows).map(|row| format!("town {}", row % 25))).unwrap();
        data.text_column("id", (0..rows).map(|row| format!("{seed}-{row}x"))).unwrap()
    };
    let fit = preset("gaussian", &make(0, 400));
    assert!(fit.score(&make(1, 300), 0.9).unwrap().r2.unwrap() > 0.97);
    assert_eq!(
        fit.summary().maps[0].inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>(),
        ["size", "patchy", "town"]
    );
    assert!(
        fit.warnings()
            .iter()
            .any(|warning| warning.contains("`id`") && warning.contains("identifier"))
    );
    let stranger = fit
        .predict(
            &Data::from_rows(["size", "patchy"], [[1.0, 0.0]])
                .unwrap()
                .text_column("town", ["elsewhere"])
                .unwrap(),
        )
        .unwrap();
    near(stranger.points().unwrap()[0], 1.0, 1.0);
    assert!(stranger.warnings()[0].contains("`elsewhere`"));
}

#[test]
fn more_columns_than_rows() {
    let make = |seed| {
        let mut random = Simulator::new(seed);
        let row = |_| {
            let cause = random.normal();
            (0..300)
                .map(|column| random.normal() + if column % 10 == 0 { cause } else { 0.0 })
                .chain([cause])
                .collect::<Vec<f64>>()
        };
        Data::from_rows((0..=300).map(|column| format!("c{column}")), (0..60).map(row))
            .unwrap()
            .target("c300")
            .unwrap()
    };
    assert!(preset("gaussian", &make(0)).score(&make(1), 0.9).unwrap().r2.unwrap() > 0.7);
}

#[test]
fn scope_auto_beats_the_default_on_a_wiggly_curve() {
    let data = curve(&Simulator::new(0).uniforms(200, 0.0, 10.0), |t| (2.0 * t).sin()).unwrap();
    let [fixed, auto] = ["0.5", "auto"].map(|scope| {
        fit(&conjugate(&format!("classic_rvfl(x, nodes = 80, scope = {scope})"), "gamma"), &data)
            .score(&data, 0.9)
            .unwrap()
            .rmse
            .unwrap()
    });
    assert!(auto < 0.1 * fixed);
}

#[test]
fn scn_variants_rank_as_published_and_report_their_true_error() {
    let data =
        curve(&Simulator::new(0).uniforms(300, 0.0, 1.0), |t| (-(20.0 * t - 8.0).powi(2)).exp())
            .unwrap();
    let error = |options: &str| {
        let fit =
            Model::baseline(Baseline::Scn, &format!("scn(x, nodes = 12, window = 4, {options})"))
                .unwrap()
                .fit(&data)
                .unwrap();
        let (trace, rmse) =
            (&fit.diagnostics().trace, fit.score(&data, 0.9).unwrap().rmse.unwrap());
        assert!(trace.is_sorted_by(|a, b| a >= b));
        near(rmse / trace[trace.len() - 1], 1.0, 0.01);
        rmse
    };
    let errors = ["variant = 1", "variant = 2", "variant = 3"].map(error);
    assert!(
        errors.is_sorted_by(|a, b| a > b) && errors[2] < error("rule = published"),
        "{errors:?}"
    );
}

#[test]
fn an_input_that_is_newly_missing_draws_a_warning() {
    let fit = preset("gaussian", &surface(60, 0));
    let rows = Data::from_rows(["a", "b", "c"], [[0.0, 0.0, 0.0], [0.0, f64::NAN, 0.0]]).unwrap();
    let prediction = fit.predict(&rows).unwrap();
    let [warning] = prediction.warnings() else { panic!("{:?}", prediction.warnings()) };
    assert!(warning.contains("`b` is missing in 1 of the rows"), "{warning}");
}

/// Half of the channels carry faint noise and a rare spike, which normal scores would magnify.
#[test]
fn many_like_readings_keep_their_proportions() {
    let make = |seed| {
        let mut random = Simulator::new(seed);
        let row = |_| {
            let peak = random.uniform(0.0, 30.0);
            let mut channel = |position: i32| match position {
                ..30 => (-((f64::from(position) - peak) / 2.0).powi(2)).exp(),
                _ => f64::from(random.uniform(0.0, 1.0) < 0.01),
            } + 0.001 * random.normal();
            (0..60).map(&mut channel).chain([peak.sin()]).collect::<Vec<f64>>()
        };
        let names = (0..=60).map(|column| format!("c{column}"));
        Data::from_rows(names, (0..300).map(row)).unwrap().target("c60").unwrap()
    };
    assert!(preset("gaussian", &make(0)).score(&make(1), 0.9).unwrap().r2.unwrap() > 0.99);
}

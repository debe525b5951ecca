//! `time`, `lag` and the maps that read earlier rows or layers.

use crate::support::*;
use rvfl::{CrossValidation, Data, Engine, Fit, Model, Options, Split, WarningKind};
use rvfl_examples::Simulator;

const AUTOREGRESSION: &str =
    "time t; c ~ Flat(); phi ~ Flat(); observe y ~ Normal(c + phi * lag(y), 0.5);";

fn series(values: &[f64]) -> Data {
    table(["t", "y"], &values.iter().enumerate().map(|(t, &y)| [t as f64, y]).collect::<Vec<_>>())
}

fn times(range: std::ops::Range<u32>) -> Data {
    Data::new().column("t", range.map(f64::from).collect::<Vec<_>>()).unwrap()
}

fn autoregressive(count: usize) -> Vec<f64> {
    let mut random = Simulator::new(0);
    let next = |last: &mut f64, _| {
        *last = 1.0 + 0.7 * *last + 0.5 * random.normal();
        Some(*last)
    };
    (0..count).scan(3.0, next).collect()
}

fn reloaded(fit: &Fit) -> Fit {
    Fit::from_bytes(&fit.to_bytes()).unwrap()
}

#[test]
fn an_autoregression_is_least_squares_on_its_lag_in_any_order_of_rows() {
    let y = autoregressive(200);
    let by_hand =
        table(["before", "y"], &y.windows(2).map(|pair| [pair[0], pair[1]]).collect::<Vec<_>>());
    let expected = parameter(
        &fit(
            "data before; c ~ Flat(); phi ~ Flat(); observe y ~ Normal(c + phi * before, 0.5);",
            &by_hand,
        ),
        "phi",
    );
    let fit = fit(AUTOREGRESSION, &series(&y).select((0..200).map(|row| row * 77 % 200)).unwrap());
    assert_eq!((fit.diagnostics().engine, fit.summary().rows), (Engine::ClosedForm, 199));
    near(parameter(&fit, "phi").mean, expected.mean, 1e-9);
    assert!(fit.summary().to_string().contains("keeps    the last 2"));
}

#[test]
fn forecasts_have_the_moments_of_the_recursion_and_cross_a_gap() {
    let y = autoregressive(50);
    let fit = reloaded(&fit(
        "time t; c ~ Normal(1, 1e-6); observe y ~ Normal(c + 0.7 * lag(y), 0.5);",
        &series(&y),
    ));
    let exact = |steps: i32| {
        let decay = 0.7_f64.powi(steps);
        (decay * y[49] + (1.0 - decay) / 0.3, 0.5 * ((1.0 - decay * decay) / 0.51).sqrt())
    };
    let found = [
        means_and_sds(&fit.predict(&times(50..58)).unwrap()),
        means_and_sds(&fit.predict(&times(58..59)).unwrap()),
    ]
    .concat();
    for (steps, (mean, sd)) in (1..).zip(found) {
        near(mean, exact(steps).0, 0.1 * exact(steps).1);
        near(sd, exact(steps).1, 0.1 * exact(steps).1);
    }
    // Each simulated path is one series, so its own innovations are the noise.
    let paths = fit.joint_draws(4_000, 1).unwrap().observations(&times(50..53)).unwrap();
    near(
        paths[2]
            .iter()
            .zip(&paths[1])
            .map(|(next, last)| (next - 1.0 - 0.7 * last).powi(2))
            .sum::<f64>()
            / 4e3,
        0.25,
        0.02,
    );
}

#[test]
fn one_step_reads_the_true_past() {
    let (y, model) = (
        autoregressive(60),
        "time t; c ~ Normal(1, 1e-6); observe y ~ Normal(c + 0.7 * lag(y), 0.5);",
    );
    let (fit, later) = (fit(model, &series(&y[..50])), series(&y).select(50..60).unwrap());
    for (row, (mean, sd)) in
        means_and_sds(&fit.one_step().predict(&later).unwrap()).into_iter().enumerate()
    {
        near(mean, 1.0 + 0.7 * y[49 + row], 1e-4);
        near(sd, 0.5, 1e-4);
    }
    assert!(fit.predict(&later).unwrap().sds()[9].unwrap() > 0.65);
    assert!(
        fit.one_step().predict(&times(50..60)).unwrap_err().to_string().contains("no column `y`")
    );
    assert_eq!(fit.score(&series(&y[..50]), 0.9).unwrap().rows, 49);
    assert_eq!(
        kinds(fit.predict(&series(&y[..50])).unwrap().warnings()),
        [WarningKind::MissingInput]
    );
}

#[test]
fn a_recurrence_has_the_posterior_and_the_forecast_of_its_own_loop() {
    let y = autoregressive(120);
    let smoothed = |rate: f64| {
        y.iter()
            .scan(3.0, |level, y| Some(std::mem::replace(level, *level + rate * (y - *level))))
            .collect::<Vec<f64>>()
    };
    let log_density = |rate: f64| {
        -2.0 * smoothed(rate).iter().zip(&y).map(|(level, y)| (y - level).powi(2)).sum::<f64>()
    };
    let (mean, sd) = moments_on([0.0, 1.0], log_density);
    let model = "time t; rate ~ Uniform(0, 1); let level = lag(level + rate * error, first = 3); let error = y - level;
        observe y ~ Normal(level, 0.5);";
    for engine in [Engine::Advi, Engine::Nuts] {
        let fit = reloaded(&fit_by(engine, model, &series(&y)));
        has_moments(&fit, "rate", mean, sd);
        let last = smoothed(mean)[119];
        for (steps, (found, spread)) in
            means_and_sds(&fit.predict(&times(120..126)).unwrap()).into_iter().enumerate()
        {
            let exact = 0.5 * (1.0 + steps as f64 * mean * mean).sqrt();
            near(found, last + mean * (y[119] - last), 0.1 * exact);
            near(spread, exact, 0.1 * exact);
        }
    }
}

#[test]
fn a_lag_of_a_let_stays_within_its_site() {
    let mut random = Simulator::new(3);
    let mut errors = [0.0; 2];
    let row = |row: usize| {
        let (site, dose) = (row % 2, random.normal());
        errors[site] = 0.8 * errors[site] + 0.2 * random.normal();
        [(row / 2) as f64, site as f64, dose, 2.0 * dose + errors[site]]
    };
    let rows: Vec<[f64; 4]> = (0..420).map(row).collect();
    let data = table(["t", "site", "dose", "y"], &rows);
    let model = "time t, site; data dose; b ~ Normal(0, 5); phi ~ Uniform(-1, 1); s ~ HalfNormal(1); let mu = b * dose;
        observe y ~ Normal(mu + phi * (lag(y) - lag(mu)), s);";
    let fit = fit(model, &data.select(0..400).unwrap());
    [("b", 2.0), ("phi", 0.8), ("s", 0.2)]
        .into_iter()
        .for_each(|(name, truth)| recovers(&fit, name, truth));
    let [b, phi] = ["b", "phi"].map(|name| parameter(&fit, name).mean);
    for (row, mean) in (400..)
        .zip(fit.one_step().predict(&data.select(400..420).unwrap()).unwrap().points().unwrap())
    {
        near(mean, b * rows[row][2] + phi * (rows[row - 2][3] - b * rows[row - 2][2]), 0.01);
    }
    let error = fit.predict(&data.select(410..420).unwrap()).unwrap_err().to_string();
    assert!(error.contains("6 steps after 199") && error.contains("`dose`"), "{error}");
}

#[test]
fn an_autoregressive_rvfl_forecasts_a_nonlinear_cycle() {
    let mut random = Simulator::new(1);
    let mut y = vec![0.5, 0.2];
    for t in 2..520 {
        y.push(f64::tanh(1.6 * y[t - 1] - 1.3 * y[t - 2]) + 0.05 * random.normal());
    }
    let data = series(&y);
    let fit = reloaded(&fit(
        &format!("time t; {}", conjugate("rvfl([lag(y), lag(y, 2)])", "gamma")),
        &data.select(0..500).unwrap(),
    ));
    assert_eq!(fit.columns(), ["t"]);
    let later = data.select(500..520).unwrap();
    let [simulated, one_step] =
        [fit.clone(), fit.one_step()].map(|fit| fit.score(&later, 0.9).unwrap());
    assert!(
        one_step.rmse.unwrap() < 0.07
            && simulated.r2.unwrap() > 0.7
            && simulated.coverage.unwrap() >= 0.8,
        "{one_step:?} {simulated:?}"
    );
}

#[test]
fn a_class_can_follow_its_own_last_value() {
    let states = (0..200).map(|t| if t / 10 % 2 == 0 { "dry" } else { "wet" });
    let data = times(0..200).text_column("y", states).unwrap().target("y").unwrap();
    let fit = fit(
        "time t; let h = terms([lag(y)]); b[h] ~ Normal(0, 10); observe y ~ Bernoulli(logit = dot(h, b));",
        &data,
    );
    let prediction = fit.predict(&times(200..240)).unwrap();
    near(prediction.probabilities().unwrap()[0][1], 0.91, 0.03);
    near(prediction.probabilities().unwrap()[39][1], 0.52, 0.06);
}

#[test]
fn only_later_rows_can_judge_it() {
    let (data, model) = (series(&autoregressive(100)), Model::parse(AUTOREGRESSION).unwrap());
    let reversed = data.select((0..100).rev()).unwrap();
    let [found, again] = [&data, &reversed]
        .map(|data| CrossValidation::new().folds(4).run(&model, data, &Options::new()).unwrap());
    assert_eq!((&found.split, found.mean.rows), (&Split::Forward, 80));
    near(again.mean.rmse.unwrap(), found.mean.rmse.unwrap(), 0.02);
    assert!(
        model
            .fit(&data)
            .unwrap()
            .leave_one_out(&data)
            .unwrap_err()
            .to_string()
            .contains("does not apply")
    );
}

#[test]
fn mistakes_are_named() {
    let repeated = table(["t", "y"], &[[1.0, 0.0], [2.0, 1.0], [2.0, 3.0], [3.0, 2.0]]);
    assert!(
        Model::parse(AUTOREGRESSION)
            .unwrap()
            .fit(&repeated)
            .unwrap_err()
            .to_string()
            .contains("row 2 and row 3 have the same `t`")
    );
    for (text, words) in [
        ("a ~ Flat(); observe y ~ Normal(a * lag(y), 1);", "name their time above"),
        ("time t; a ~ Flat(); let v = a * lag(v); observe y ~ Normal(v, 1);", "needs a start"),
        ("time t; a ~ Flat(); let h = rvfl([lag(a * t)]);", "with no parameter"),
        (
            "time t; a ~ Flat(); observe y ~ Normal(a + lag(y, first = y), 1);",
            "may not use the target",
        ),
        ("time t; a ~ Flat(); observe y ~ Normal(a + lag(y, 0), 1);", "a whole number from 1"),
        ("data t; u ~ RandomWalk(1);", "write `u[column]`"),
        ("data t; let h = gp(t); w[h] ~ Normal(0, 1);", "needs a kernel"),
    ] {
        let error = Model::parse(text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    Model::parse("data time, table; let lag = time * table; a ~ Normal(0, 1); observe y ~ Normal(a * lag, 1);").unwrap();
}

/// Atiya and Parlos's (2000) system of the tenth order.
fn narma(count: usize) -> Data {
    let mut random = Simulator::new(0);
    let input: Vec<f64> = (0..count).map(|_| random.uniform(0.0, 0.5)).collect();
    let mut y = vec![0.0; 10];
    for t in 10..count {
        y.push(
            0.3 * y[t - 1]
                + 0.05 * y[t - 1] * y[t - 10..t].iter().sum::<f64>()
                + 1.5 * input[t - 9] * input[t]
                + 0.1,
        );
    }
    table(["t", "u", "y"], &(10..count).map(|t| [t as f64, input[t], y[t]]).collect::<Vec<_>>())
}

#[test]
fn a_reservoir_remembers_what_a_static_map_cannot() {
    let data = narma(2_510);
    let error = |map: &str| {
        let fit = reloaded(&fit(
            &format!("time t; {}", conjugate(map, "gamma")),
            &data.select(0..2_000).unwrap(),
        ));
        assert_eq!(fit.columns(), ["t", "u"]);
        1.0 - fit.score(&data.select(2_000..2_500).unwrap(), 0.9).unwrap().r2.unwrap()
    };
    let [recurrent, fixed] =
        ["reservoir(x, nodes = 200)", "classic_rvfl(x, nodes = 200)"].map(error);
    assert!(recurrent < 0.25 && fixed > 0.6, "{recurrent} {fixed}");
}

#[test]
fn a_reservoir_feeds_on_its_own_forecasts() {
    let mut random = Simulator::new(2);
    let y: Vec<f64> = (0..630)
        .map(|t| {
            (0.3 * f64::from(t)).sin() + 0.5 * (0.71 * f64::from(t)).sin() + 0.05 * random.normal()
        })
        .collect();
    let fit = fit(
        &format!("time t; {}", conjugate("reservoir([lag(y)], nodes = 60, leak = 0.7)", "gamma")),
        &series(&y[..600]),
    );
    let scores = fit.score(&series(&y).select(600..630).unwrap(), 0.9).unwrap();
    assert!(scores.r2.unwrap() > 0.9 && scores.coverage.unwrap() > 0.8, "{scores:?}");
}

#[test]
fn each_deep_layer_reads_the_one_before() {
    let (data, new) = (surface(400, 0), surface(300, 1));
    let [shallow, deep] = [1, 3].map(|layers| {
        reloaded(&fit(
            &conjugate(
                &format!("classic_rvfl(x, nodes = 4, layers = {layers}, activation = relu)"),
                "gamma",
            ),
            &data,
        ))
    });
    let (first, all) = (shallow.features("h", &new).unwrap(), deep.features("h", &new).unwrap());
    assert!(all.iter().zip(&first).all(|(all, first)| all.len() == 12 && all[..4] == first[..]));
    // Rows that turn off the whole first layer look the same to the later ones.
    let off: Vec<_> = all.iter().filter(|row| row[..4] == [0.0; 4]).collect();
    assert!(off.len() > 1 && off.iter().all(|row| *row == off[0]), "{}", off.len());

    let configured = reloaded(&fit(&conjugate("scn(x, nodes = 12, layers = 3)", "gamma"), &data));
    let one_layer = fit(&conjugate("scn(x, nodes = 12)", "gamma"), &data);
    assert!(configured.score(&new, 0.9).unwrap().rmse < one_layer.score(&new, 0.9).unwrap().rmse);
}

#[test]
fn autocorrelated_residuals_are_warned_of() {
    let line =
        "data t; a ~ Flat(); b ~ Flat(); s ~ HalfNormal(2); observe y ~ Normal(a + b * t, s);";
    let data = series(&autoregressive(200));
    assert_eq!(kinds(fit(line, &data).warnings()), [WarningKind::Autocorrelated]);
    near(fit(line, &data).autocorrelations(&data, 2).unwrap()[0], 0.7, 0.12);
    assert!(fit(AUTOREGRESSION, &data).warnings().is_empty());
}

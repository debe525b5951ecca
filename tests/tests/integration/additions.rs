//! Vectors, values for each row, scaling by the training rows, and the rarer functions and likelihoods.

use crate::support::*;
use rvfl::{Data, Engine, Fit, Model, Options};
use rvfl_examples::Simulator;

fn reloaded(source: &str, data: &Data) -> Fit {
    Fit::from_bytes(&fit(source, data).to_bytes()).unwrap()
}

#[test]
fn new_rows_are_scaled_as_the_training_rows_were() {
    let data = table(["v", "y"], &[[1.0, 0.0], [3.0, 1.0], [f64::NAN, f64::NAN], [8.0, 2.0]]);
    let source = "data v; a ~ Normal(0, 1); let c = center(log10(v * 0 + 100) * v); let s = standardize(v); observe y ~ Normal(a + s, 1);";
    let (fit, new) = (reloaded(source, &data), Data::new().column("v", [10.0]).unwrap());
    let value = |name: &str| fit.predict_value(name, &new).unwrap().points().unwrap()[0];
    near(value("c"), 12.0, 1e-12);
    near(value("s"), 6.0 / (26.0_f64 / 3.0).sqrt(), 1e-12);
}

#[test]
fn a_log_density_in_a_factor_is_a_likelihood() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> = (0..60).map(|row| [2.0 * f64::from(row % 2) + random.normal()]).collect();
    let log_mixture =
        |m: f64, y: f64| (0.3 * (-0.5 * y * y).exp() + 0.7 * (-0.5 * (y - m).powi(2)).exp()).ln();
    let (mean, sd) = moments_on([-2.0, 6.0], |m| {
        rows.iter().map(|[y]| log_mixture(m, *y)).sum::<f64>() - 0.02 * m * m
    });
    let source = "m ~ Normal(0, 5); let far = log_sum_exp(1000, 1000 + log(3)) + logit(0.5) * m;
        factor log_sum_exp(log(0.3) + log_density(y, Normal(0, 1)), log(0.7) + log_density(y, Normal(m, 1)));";
    let fit = reloaded(source, &table(["y"], &rows));
    has_moments(&fit, "m", mean, sd);
    near(parameter(&fit, "far").mean, 1e3 + 4_f64.ln(), 1e-9);
}

#[test]
fn a_dirichlet_is_conjugate_over_parts_levels_and_classes() {
    let labels = ["a"; 12].into_iter().chain(["b"; 5]).chain(["c"; 1]);
    let data = Data::new()
        .text_column("k", labels.clone())
        .unwrap()
        .text_column("y", labels)
        .unwrap()
        .target("y")
        .unwrap();
    let cases = [
        ("p[3] ~ Dirichlet(2); factor 12 * log(p[0]) + 5 * log(p[1]) + log(p[2]);", "p[1]"),
        ("data k; p[k] ~ Dirichlet(2); factor log(p[k]);", "p[b]"),
        ("p[classes] ~ Dirichlet(2); observe y ~ Categorical(logit = log(p));", "p[b]"),
    ];
    for (source, name) in cases {
        // Beta(7, 17).
        has_moments(
            &reloaded(source, &data),
            name,
            7.0 / 24.0,
            (7.0_f64 * 17.0 / 25.0).sqrt() / 24.0,
        );
    }
}

const MIXTURE: &str = "p[3] ~ Dirichlet(2); mu[3] ~ Ordered(Normal(0, 5)); sigma ~ HalfNormal(1); observe y ~ Mixture(p, Normal(mu, sigma));";

#[test]
fn an_ordered_vector_tells_a_mixture_s_parts_apart() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> = (0..300)
        .map(|row| [[-4.0, 0.0, 0.0, 3.0, 3.0, 3.0][row % 6] + 0.6 * random.normal()])
        .collect();
    let data = table(["y"], &rows);
    let fit = reloaded(MIXTURE, &data);
    // The parts barely overlap, so each one's own rows give its mean.
    for (name, places) in [("mu[0]", 0..1), ("mu[1]", 1..3), ("mu[2]", 3..6)] {
        let own: Vec<f64> =
            rows.chunks(6).flat_map(|six| six[places.clone()].as_flattened()).copied().collect();
        near(parameter(&fit, name).mean, own.iter().sum::<f64>() / own.len() as f64, 0.04);
    }
    for (name, truth) in [("p[0]", 1.0 / 6.0), ("p[2]", 0.5), ("sigma", 0.6)] {
        recovers(&fit, name, truth);
    }
    // The least of three standard Normals has a mean of −1.5 / √π.
    let prior = Model::parse(MIXTURE).unwrap().prior(&data, 4_000, &Options::new()).unwrap();
    near(parameter(&prior, "mu[0]").mean, -7.5 / std::f64::consts::PI.sqrt(), 0.2);
}

#[test]
fn every_draw_of_a_monotone_smooth_is_monotone() {
    let mut random = Simulator::new(0);
    let truth = |dose: f64| -2.0 * (dose - 4.0).tanh();
    let data = rvfl_examples::curve(&random.uniforms(120, 0.0, 10.0), |dose| {
        truth(dose) + 0.4 * random.normal()
    })
    .unwrap();
    let source = "data t; let h = smooth(t, decreasing = true); a ~ Normal(0, 5); s ~ HalfNormal(2); sigma ~ HalfNormal(1); w[h] ~ Normal(0, s);
        observe y ~ Normal(a + dot(h, w), sigma);";
    let (fit, doses): (_, Vec<f64>) =
        (reloaded(source, &data), (-4..50).map(|step| f64::from(step) / 4.0).collect());
    let grid = Data::new().column("t", doses.clone()).unwrap();
    let curves = fit.joint_draws(200, 0).unwrap().means(&grid).unwrap();
    assert!(
        curves.array_windows().all(|[left, right]| left
            .iter()
            .zip(right)
            .all(|(left, right)| left + 1e-12 >= *right))
    );
    doses
        .iter()
        .zip(fit.predict(&grid).unwrap().points().unwrap())
        .skip(4)
        .take(40)
        .for_each(|(&dose, found)| near(found, truth(dose), 0.4));
}

#[test]
fn the_ramps_of_a_monotone_smooth_are_no_conclusions_to_hang_on_a_prior() {
    let mut random = Simulator::new(0);
    let data = rvfl_examples::curve(&random.uniforms(100, 0.0, 10.0), |dose| {
        (dose - 4.0).tanh() + 0.3 * random.normal()
    })
    .unwrap();
    let source = "data t; let h = smooth(t, increasing = true); a ~ Normal(0, 2); w[h] ~ Normal(0, 1); observe y ~ Normal(a + dot(h, w), 0.3);";
    assert_eq!(kinds(fit(source, &data).warnings()), []);
}

#[test]
fn a_value_between_two_columns_has_the_interval_s_probability() {
    use statrs::distribution::{Continuous, ContinuousCDF, Normal};
    let ends = [[0.0, 1.0], [1.0, 3.0], [2.0, f64::NAN], [f64::NAN, 0.5], [1.5, 1.5], [-1.0, 0.0]];
    let data = table(["low", "high", "y"], &ends.map(|[low, high]| [low, high, 0.0]));
    let log_likelihood = |m: f64, [low, high]: [f64; 2]| {
        let normal = Normal::new(m, 1.0).unwrap();
        let cdf = |end: f64, open: f64| if end.is_nan() { open } else { normal.cdf(end) };
        if low == high { normal.ln_pdf(low) } else { (cdf(high, 1.0) - cdf(low, 0.0)).ln() }
    };
    let (mean, sd) = moments_on([-3.0, 5.0], |m| {
        ends.iter().map(|&ends| log_likelihood(m, ends)).sum::<f64>() - 0.02 * m * m
    });
    let fit = reloaded(
        "data low, high; m ~ Normal(0, 5); observe y ~ Censored(Normal(m, 1), interval = (low, high));",
        &data,
    );
    has_moments(&fit, "m", mean, sd);
    assert!(fit.columns().is_empty());
}

#[test]
fn cox_s_weight_is_that_of_the_partial_likelihood() {
    let mut random = Simulator::new(0);
    let row = |_| {
        let x = random.normal();
        // A log-logistic baseline, whose hazard rises and then falls.
        let time = (-random.uniform(0.0, 1.0).ln() * (-0.7 * x).exp()).exp_m1().powf(0.4);
        let end = random.uniform(0.5, 4.0);
        [x, f64::from(time < end), time.min(end)]
    };
    let rows: Vec<[f64; 3]> = (0..250).map(row).collect();
    let at_risk = |b: f64, time: f64| {
        rows.iter().filter(|other| other[2] >= time).map(|other| (b * other[0]).exp()).sum::<f64>()
    };
    let partial = |b: f64| {
        rows.iter().map(|&[x, failed, time]| failed * (b * x - at_risk(b, time).ln())).sum::<f64>()
    };
    let (mean, sd) = moments_on([0.2, 1.2], partial);
    let data = table(["x", "status", "y"], &rows);
    let fit = reloaded(
        "data x, status; b ~ Normal(0, 10); observe y ~ Cox(b * x, right = status == 0);",
        &data,
    );
    near(parameter(&fit, "b").mean, mean, 0.2 * sd);
    near(parameter(&fit, "b").sd.unwrap(), sd, 0.1 * sd);
    near(
        fit.predict(&Data::new().column("x", [0.0]).unwrap()).unwrap().quantiles(0.5).unwrap()[0],
        1.0,
        0.15,
    );
}

#[test]
fn each_training_row_has_a_value_of_its_own_and_a_new_one_its_prior() {
    let data = table(["y"], &[[2.0], [-4.0], [2.0]]);
    let fit = reloaded("a[row] ~ Normal(0, 1); let f = a[row]; observe y ~ Normal(f, 1);", &data);
    assert_eq!(fit.diagnostics().engine, Engine::ClosedForm);
    has_moments(&fit, "a[2]", -2.0, 0.5_f64.sqrt());
    near(fit.predict_value("f", &data).unwrap().points().unwrap()[1], -2.0, 0.05);
    for others in [data.select([1, 0, 2]).unwrap(), Data::new().column("other", [1.0]).unwrap()] {
        let prediction = fit.predict(&others).unwrap();
        assert!(prediction.warnings().is_empty());
        near(means_and_sds(&prediction)[0].0, 0.0, 0.1);
    }
    assert!(fit.update(&data).unwrap_err().to_string().contains("a value for each row"));
}

#[test]
fn a_missing_input_is_integrated_out() {
    let rows = [[1.0, 1.2], [-0.5, -1.0], [f64::NAN, 2.5], [2.0, 1.5], [f64::NAN, -0.3]];
    let log_likelihood = |b: f64, [x, y]: [f64; 2]| match x.is_nan() {
        true => -0.5 * (y * y / (1.0 + b * b) + (1.0 + b * b).ln()),
        false => -0.5 * (y - b * x).powi(2),
    };
    let (mean, sd) = moments_on([-3.0, 5.0], |b| {
        rows.iter().map(|&row| log_likelihood(b, row)).sum::<f64>() - 0.5 * b * b
    });
    let source =
        "data bmi; b ~ Normal(0, 1); observe y ~ Normal(b * bmi, 1); observe bmi ~ Normal(0, 1);";
    has_moments(&reloaded(source, &table(["bmi", "y"], &rows)), "b", mean, sd);
}

#[test]
fn three_targets_share_their_noise_whichever_a_row_lacks() {
    let rows = [
        [0.3, 1.0, -0.2],
        [f64::NAN, 2.0, 1.5],
        [1.0, f64::NAN, 0.1],
        [f64::NAN, f64::NAN, 0.9],
        [-1.0, 0.2, f64::NAN],
    ];
    let data = Data::from_rows(["a", "b", "c"], rows).unwrap();
    let source = "data a, b, c; m ~ Normal(0, 1); rho ~ LKJ(3, 1); observe (a, b, c) ~ MultiNormal([0, m, 0], [1, 2, 0.5], rho);";
    let draws = Model::parse(source)
        .unwrap()
        .prior(&data, 1, &Options::new())
        .unwrap()
        .joint_draws(1, 0)
        .unwrap();
    let drawn: std::collections::HashMap<String, Vec<f64>> =
        draws.parameters().into_iter().collect();
    let correlation = |i: usize, j: usize| {
        if i == j { 1.0 } else { drawn[&format!("rho[{},{}]", i.min(j), i.max(j))][0] }
    };
    let (means, sds) = ([0.0, drawn["m"][0], 0.0], [1.0, 2.0, 0.5]);
    // By Gaussian elimination on the targets that the row has.
    let exact = |row: &[f64; 3]| {
        let known: Vec<usize> = (0..3).filter(|&own| !row[own].is_nan()).collect();
        let mut system: Vec<Vec<f64>> = known
            .iter()
            .map(|&i| {
                known
                    .iter()
                    .map(|&j| sds[i] * sds[j] * correlation(i, j))
                    .chain([row[i] - means[i]])
                    .collect()
            })
            .collect();
        let mut total = 0.0;
        for pivot in 0..known.len() {
            let top = system[pivot].clone();
            total -= 0.5
                * (top[known.len()].powi(2) / top[pivot]
                    + (std::f64::consts::TAU * top[pivot]).ln());
            for below in &mut system[pivot + 1..] {
                let factor = below[pivot] / top[pivot];
                below.iter_mut().zip(&top).for_each(|(own, top)| *own -= factor * top);
            }
        }
        total
    };
    let found = ["a", "b", "c"].map(|name| {
        draws.for_target(name).unwrap().log_likelihoods(&data).unwrap().concat().iter().sum::<f64>()
    });
    near(found.iter().sum(), rows.iter().map(exact).sum(), 1e-9);
}

//! Joint draws, covariances, drawn functions and effects, against exact answers.

use crate::support::*;
use rvfl::{Data, Effects, Engine, Fit, Model, Options};
use rvfl_examples::Simulator;
use statrs::distribution::{Continuous, ContinuousCDF, Discrete, DiscreteCDF, Normal, Poisson};

const LINE: &str =
    "data t; a ~ Normal(0, 1); b ~ Normal(0, 1); let f = a + b * t; observe y ~ Normal(f, 1);";

/// Twenty rows around t = 1, on this line.
fn line_rows([a, b]: [f64; 2], random: &mut Simulator) -> Vec<[f64; 2]> {
    (0..20).map(|row| f64::from(row) / 10.0).map(|t| [t, a + b * t + random.normal()]).collect()
}

/// That of `a` and `b` under [`LINE`].
fn exact_covariance(rows: &[[f64; 2]]) -> [[f64; 2]; 2] {
    let [n, s, q] = [0, 1, 2].map(|power| rows.iter().map(|row| row[0].powi(power)).sum::<f64>());
    let determinant = (n + 1.0) * (q + 1.0) - s * s;
    [[q + 1.0, -s], [-s, n + 1.0]].map(|own| own.map(|entry| entry / determinant))
}

fn future(rows: u32) -> (Data, f64) {
    let times: Vec<f64> = (0..rows).map(|row| 1.0 + f64::from(row) / f64::from(rows)).collect();
    (Data::new().column("t", times.clone()).unwrap(), times.iter().sum())
}

fn totals(by_row: &[Vec<f64>]) -> Vec<f64> {
    (0..by_row[0].len()).map(|draw| by_row.iter().map(|own| own[draw]).sum()).collect()
}

fn sd(values: &[f64]) -> f64 {
    statrs::statistics::Statistics::std_dev(values)
}

#[test]
fn a_total_has_its_exact_sd_under_every_engine() {
    let rows = line_rows([0.5, -1.0], &mut Simulator::new(0));
    let [[aa, ab], [_, bb]] = exact_covariance(&rows);
    let (new, t) = future(1_000);
    let of_function = 1e6 * aa + 2e3 * t * ab + t * t * bb;
    for engine in EXACT_ENGINES {
        let fit = fit_by(engine, LINE, &table(["t", "y"], &rows));
        // Two standard errors of an sd from NUTS's own draws.
        let error = fit
            .diagnostics()
            .effective_size()
            .filter(|_| engine == Engine::Nuts)
            .map_or(0.0, |size| (2.0 / size).sqrt());
        let draws = fit.joint_draws(10_000, 1).unwrap();
        let ratio = sd(&totals(&draws.observations(&new).unwrap())) / (of_function + 1e3).sqrt();
        println!("{engine}: {ratio:.4}");
        near(ratio, 1.0, 0.03 + error);
        near(sd(&totals(&draws.means(&new).unwrap())) / of_function.sqrt(), 1.0, 0.03 + error);

        let (few, _) = future(3);
        let of_seed = |seed| fit.predict_value("f", &few).unwrap().draws(5, seed).unwrap();
        assert!(of_seed(1) == of_seed(1) && of_seed(1) != of_seed(2), "{engine}");
        let tolerance = if engine == Engine::ClosedForm { 1e-9 } else { 0.02 };
        let moments = fit.moments(&["a", "b"]).unwrap();
        near(moments.covariance[0][1], ab, tolerance);
        near(moments.means[1], parameter(&fit, "b").mean, tolerance);
        let covariance = fit.predict(&few).unwrap().covariance().unwrap();
        near(covariance[0][0], 1.0 + aa + 2.0 * ab + bb, tolerance);
        near(covariance[0][1], aa + 7.0 / 3.0 * ab + 4.0 / 3.0 * bb, tolerance);
    }
}

#[test]
fn a_totals_interval_covers_simulated_truths() {
    const TRUTHS: u64 = 2_000;
    let (new, t) = future(50);
    let model = Model::parse(LINE).unwrap();
    let is_covered = |&seed: &u64| {
        let random = &mut Simulator::new(seed);
        let [a, b] = [random.normal(), random.normal()];
        let fit = model.fit(&table(["t", "y"], &line_rows([a, b], random))).unwrap();
        let mut drawn = totals(&fit.predict(&new).unwrap().draws(399, seed).unwrap());
        drawn.sort_by(f64::total_cmp);
        (drawn[19]..drawn[379]).contains(&(50.0 * a + b * t + 50_f64.sqrt() * random.normal()))
    };
    let coverage = (0..TRUTHS).filter(is_covered).count() as f64 / TRUTHS as f64;
    println!("coverage {coverage}");
    near(coverage, 0.9, 0.03);
}

#[test]
fn draws_of_many_features_agree_with_their_covariance() {
    let (data, new) = (surface(200, 0), surface(300, 1));
    for name in ["gaussian", "sparse", "robust"] {
        let fit = preset(name, &data);
        let variance: f64 =
            fit.predict_mean(&new).unwrap().covariance().unwrap().iter().flatten().sum();
        let draws = fit.joint_draws(10_000, 0).unwrap();
        near(sd(&totals(&draws.means(&new).unwrap())) / variance.sqrt(), 1.0, 0.03);
        near(
            draws.means(&new.select([7]).unwrap()).unwrap()[0][3],
            draws.means(&new).unwrap()[7][3],
            1e-9,
        );
        assert!(fit.predict_value("mu", &new).is_ok());
    }
}

#[test]
fn drawn_functions_have_their_gradients() {
    let new = surface_rows(30, 1);
    let moved = |by: f64| {
        table(
            ["a", "b", "c", "y"],
            &new.iter().map(|&[a, b, c, y]| [a, b + by, c, y]).collect::<Vec<_>>(),
        )
    };
    let (data, here) = (surface(150, 0), moved(0.0));

    let curve =
        fit("data a, b; k ~ Normal(1, 1); observe y ~ Normal(sin(k * a) * exp(b), 1);", &data);
    let k = curve.joint_draws(1, 3).unwrap().parameters()[0].1[0];
    for (found, [a, b, ..]) in
        curve.draw_function(3).unwrap().gradients(&["a", "b"], &here).unwrap().iter().zip(&new)
    {
        near(found[0], k * (k * a).cos() * b.exp(), 1e-6);
        near(found[1], (k * a).sin() * b.exp(), 1e-6);
    }
    for fit in
        [preset("gaussian", &data), fit(&conjugate("classic_rvfl(x, nodes = 60)", "gamma"), &data)]
    {
        let function = fit.draw_function(0).unwrap();
        let [below, above] = [-3e-5, 3e-5].map(|by| function.at(&moved(by)).unwrap());
        for (row, slope) in function.slopes("b", &here).unwrap().into_iter().enumerate() {
            near(slope, (above[row] - below[row]) / 6e-5, 1e-3);
        }
    }
}

#[test]
fn each_row_has_its_cdf_and_density() {
    let data = table(["y"], &[[2.0], [3.0]]);
    let predict = |likelihood: &str| {
        fit(&format!("m ~ Normal(0, 1); observe {likelihood};"), &data).predict(&data).unwrap()
    };
    let (values, normal, counts) =
        ([0.5, 4.0], Normal::new(1.0, 2.0).unwrap(), Poisson::new(3.0).unwrap());
    let [plain, logged, counted] =
        ["y ~ Normal(1 + 0 * m, 2)", "log(y) ~ Normal(1 + 0 * m, 2)", "y ~ Poisson(3 + 0 * m)"]
            .map(predict);
    near(plain.cdfs(&values).unwrap()[1], normal.cdf(4.0), 1e-9);
    near(plain.exceedances(15.0).unwrap()[0] / normal.sf(15.0), 1.0, 1e-6);
    near(
        logged.log_densities(&values).unwrap()[0],
        normal.ln_pdf(0.5_f64.ln()) - 0.5_f64.ln(),
        1e-9,
    );
    assert_eq!(logged.cdfs(&[-1.0, 0.0]).unwrap(), [0.0, 0.0]);
    near(counted.cdfs(&values).unwrap()[0], counts.cdf(0), 1e-9);
    let densities = counted.log_densities(&values).unwrap();
    assert!(densities[0] == f64::NEG_INFINITY && (densities[1] - counts.ln_pmf(4)).abs() < 1e-9);
}

fn groups() -> Data {
    let mut random = Simulator::new(0);
    let rows: Vec<[f64; 3]> = (0..120)
        .map(|row| [f64::from(row % 6), random.normal()])
        .map(|[g, t]| [g, t, f64::from(t + g / 3.0 > 1.0 + (7.0 * t).sin())])
        .collect();
    table(["g", "t", "y"], &rows)
}

#[test]
fn effects_average_the_mean_over_the_rows() {
    let data = groups();
    let fit = fit(
        "data g, t; a[g] ~ Normal(0, 2); b ~ Normal(0, 2); observe y ~ Bernoulli(logit = a[g] + b * t);",
        &data,
    );
    let (times, mut slopes) = (data.numbers("t").unwrap(), fit.draws("b").unwrap());
    // Predictions use this many.
    slopes.truncate(1_200);
    let average = |level: &str| {
        let draws = fit.draws(&format!("a[{level}]")).unwrap();
        let chances = draws
            .iter()
            .zip(&slopes)
            .flat_map(|(a, b)| times.iter().map(move |t| 1.0 / (1.0 + (-a - b * t).exp())));
        chances.sum::<f64>() / (times.len() * slopes.len()) as f64
    };
    let found = Effects::new().of("g", &fit, &data).unwrap().effects;
    assert_eq!(
        (found.len(), found[4].label.as_str(), found[4].class.as_deref()),
        (6, "4", Some("1"))
    );
    near(found[4].average.mean, average("4"), 0.003);
    near(found[4].difference.mean, average("4") - average("0"), 0.003);
    assert!(found[0].difference.sd == 0.0 && found[4].difference.interval.lower > 0.0);
    assert_eq!(Effects::new().points(5).of("t", &fit, &data).unwrap().effects.len(), 5);
}

#[test]
fn a_typical_level_has_its_effects_at_their_prior_mean() {
    let model = "data g, t; m ~ Normal(0, 2); a[g] ~ Normal(m, 1); let f = a[g] + t; observe y ~ Normal(f, 1);";
    let fit = fit_by(Engine::Nuts, model, &groups());
    let prediction = fit
        .with_typical(["g"])
        .unwrap()
        .predict_value("f", &Data::new().column("t", [2.0]).unwrap())
        .unwrap();
    let m = parameter(&fit, "m");
    near(prediction.means()[0].unwrap(), m.mean + 2.0, 0.1 * m.sd.unwrap());
    near(prediction.sds()[0].unwrap() / m.sd.unwrap(), 1.0, 0.1);
    assert!(prediction.warnings().is_empty() && fit.with_typical(["t"]).is_err());
}

#[test]
fn chains_come_back_in_order() {
    let options = Options::new().chains(3).samples(40);
    let fit: Fit = Model::parse(LINE)
        .unwrap()
        .fit_with(&table(["t", "y"], &[[0.0, 1.0], [1.0, 2.0]]), &options)
        .unwrap();
    let (all, thinned) =
        (fit.draws_by_chain(1_000, 0).unwrap(), fit.draws_by_chain(30, 0).unwrap());
    assert_eq!(all.chains(), [[0; 40], [1; 40], [2; 40]].concat());
    assert!(all.parameters()[0].1.iter().step_by(4).eq(&thinned.parameters()[0].1));
    // The stored order starts with every chain's first draw, then every chain's fifth.
    let stored = fit.draws("a").unwrap();
    assert_eq!([0, 40, 80, 4].map(|own| all.parameters()[0].1[own]), stored[..4]);
}

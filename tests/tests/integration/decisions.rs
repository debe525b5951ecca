//! What analysts read from a fit: residuals, explanations, inverses, effects, R² and stacking.

use crate::support::*;
use rvfl::{Data, Effects, Explain, Fit, Model};
use rvfl_examples::Simulator;

const KNOWN_NOISE: &str =
    "let t = terms(x); b[t] ~ Normal(0, 100); observe y ~ Normal(dot(t, b), 1);";

#[test]
fn planted_outliers_are_named_and_sound_rows_are_not() {
    let mut random = Simulator::new(1);
    let mut rows = surface_rows(600, 0);
    rows.iter_mut()
        .step_by(20)
        .for_each(|row| row[3] += random.uniform(1.2, 4.0) * random.normal().signum());
    let data = table(["a", "b", "c", "y"], &rows);
    for name in ["auto", "robust", "gaussian"] {
        let fit = Fit::from_bytes(&preset(name, &data).to_bytes()).unwrap();
        let flags: Vec<bool> =
            fit.residuals(&data).unwrap().into_iter().map(|row| row.unwrap().is_outlier).collect();
        let (named, all) = (
            flags.iter().step_by(20).filter(|flag| **flag).count(),
            flags.iter().filter(|flag| **flag).count(),
        );
        assert!(named >= 27 && all - named <= 11, "{name}: {named} of 30, and {all} in all");
        assert_eq!(fit.summary().outliers, (name != "gaussian").then_some([all, 600]));
    }
}

#[test]
fn a_closed_form_s_residual_is_that_of_a_refit() {
    let data = surface(25, 0);
    let (whole, row) = (fit(KNOWN_NOISE, &data), data.select([7]).unwrap());
    let without = fit(KNOWN_NOISE, &data.select((0..25).filter(|&row| row != 7)).unwrap());
    let (found, expected) = (
        whole.residuals(&data).unwrap().remove(7).unwrap(),
        without.residuals(&row).unwrap().remove(0).unwrap(),
    );
    near(found.mean, expected.mean, 1e-9);
    near(found.tail, expected.tail, 1e-9);
    let (mean, sd) = means_and_sds(&whole.predict_mean(&row).unwrap())[0];
    near(found.influence.unwrap(), (mean - expected.mean).abs() / sd, 1e-9);
    assert_eq!(expected.influence, None);
}

#[test]
fn a_surprising_class_has_a_small_tail() {
    let rows: Vec<_> = (0..80)
        .map(|row| {
            [f64::from(row), if row == 5 { f64::NAN } else { f64::from(row >= 40 || row == 0) }]
        })
        .collect();
    let data = table(["x", "y"], &rows);
    let found = Model::formula("y ~ x", "bernoulli", &[])
        .unwrap()
        .fit(&data)
        .unwrap()
        .residuals(&data)
        .unwrap();
    assert_eq!(found[5], None);
    assert!(found[0].as_ref().unwrap().tail < 0.01, "{:?}", found[0]);
    near(found[70].as_ref().unwrap().tail, 1.0, 1e-9);
}

#[test]
fn a_linear_model_s_contributions_are_exact() {
    let labels = (0..90).map(|row| ["north", "south", "south"][row % 3]);
    let data = surface(90, 0).text_column("site", labels).unwrap();
    let fit = Fit::from_bytes(&fit(KNOWN_NOISE, &data).to_bytes()).unwrap();
    let other = data.select(10..50).unwrap();
    for (explain, background) in
        [(Explain::new(), &data), (Explain::new().background(&other), &other)]
    {
        let found = explain.of(&fit, &data).unwrap();
        assert_eq!(found.inputs, ["a", "b", "c", "site"]);
        let [rows, others] = [&data, background].map(|own| fit.features("t", own).unwrap());
        for (input, name) in ["b[a]", "b[b]", "b[c]", "b[site=south]"].into_iter().enumerate() {
            let centre = others.iter().map(|row| row[1 + input]).sum::<f64>() / others.len() as f64;
            let weight = parameter(&fit, name).mean;
            rows.iter().zip(&found.rows).for_each(|(row, own)| {
                near(own.contributions[input], weight * (row[1 + input] - centre), 1e-9)
            });
        }
    }
}

#[test]
fn the_default_s_contributions_add_up_and_spare_an_idle_input() {
    let (new, mut sizes) = (surface(100, 9), [0.0; 3]);
    // What an idle input gets is the fit's own noise, which varies severalfold between tables.
    for seed in 0..3 {
        let data = surface(600, seed);
        let fit = preset("auto", &data);
        let baseline = fit.predict(&data).unwrap().points().unwrap().iter().sum::<f64>() / 600.0;
        let found = Explain::new().background(&data).of(&fit, &new).unwrap();
        for (row, mean) in found.rows.iter().zip(fit.predict(&new).unwrap().points().unwrap()) {
            near(row.baseline, baseline, 1e-6);
            near(baseline + row.contributions.iter().sum::<f64>(), mean, 1e-6);
            sizes.iter_mut().zip(&row.contributions).for_each(|(size, own)| *size += own.abs());
        }
    }
    assert!(sizes[2] < 0.02 * sizes.iter().sum::<f64>(), "{sizes:?}");
}

#[test]
fn a_class_s_probability_is_explained() {
    let rows: Vec<_> = surface_rows(200, 0)
        .into_iter()
        .map(|[a, b, _, y]| [a, b, f64::from(y + a > 0.0)])
        .collect();
    let data = table(["a", "b", "y"], &rows);
    let (fit, new) = (
        Model::formula("y ~ a + b", "bernoulli", &[]).unwrap().fit(&data).unwrap(),
        data.select(0..5).unwrap(),
    );
    let [first, second] =
        ["0", "1"].map(|class| Explain::new().class(class).of(&fit, &new).unwrap().rows);
    for (row, chances) in fit.predict(&new).unwrap().probabilities().unwrap().iter().enumerate() {
        near(second[row].mean, chances[1], 1e-9);
        near(first[row].contributions[0], -second[row].contributions[0], 1e-9);
    }
}

#[test]
fn an_inverse_has_the_reading_s_noise_and_keeps_to_the_range() {
    let data = table(
        ["dose", "y"],
        &(0..=100).map(|dose| [f64::from(dose), 2.0 * f64::from(dose)]).collect::<Vec<_>>(),
    );
    let fit = Fit::from_bytes(
        &fit("data dose; b ~ Normal(2, 1e-6); observe y ~ Normal(b * dose, 0.1);", &data)
            .to_bytes(),
    )
    .unwrap();
    let found = fit
        .invert("dose", &Data::new().column("y", [61.0, f64::NAN, 200.2]).unwrap(), 0.9)
        .unwrap();
    let first = found.rows[0].unwrap();
    near(first.mean, 30.5, 0.001);
    near(first.sd, 0.05, 0.001);
    near(first.interval.upper, 30.5 + 1.645 * 0.05, 0.002);
    assert!(
        found.rows[1].is_none()
            && found.rows[2].unwrap().interval.upper <= 100.0
            && warns(&found.warnings, "row 3")
    );
}

#[test]
#[ignore = "slow"]
fn inverses_cover_the_true_doses() {
    let source = "data dose; low ~ Normal(0, 1); high ~ Normal(3, 2); half ~ LogNormal(2, 1); hill ~ LogNormal(0, 0.5); s ~ HalfNormal(0.3);
        nu ~ Uniform(2, 30); observe y ~ StudentT(nu, low + (high - low) * sigmoid(hill * log(dose / half)), s);";
    let covered = |seed: u64| {
        let mut random = Simulator::new(seed);
        let [high, half, hill] =
            [random.uniform(2.0, 4.0), random.uniform(5.0, 30.0), random.uniform(0.8, 2.0)];
        let doses = [
            (0..48).map(|row| 100.0 / 2_f64.powi(row % 8)).collect(),
            random.uniforms(25, 0.8, 100.0),
        ]
        .concat();
        let noise =
            |random: &mut Simulator| random.normal() * if random.chance(0.05) { 0.6 } else { 0.06 };
        let rows: Vec<_> = doses
            .iter()
            .map(|&dose| [dose, 0.1 + high / (1.0 + (half / dose).powf(hill)) + noise(&mut random)])
            .collect();
        let found = fit(source, &table(["dose", "y"], &rows[..48]))
            .invert("dose", &table(["dose", "y"], &rows[48..]), 0.9)
            .unwrap();
        found
            .rows
            .iter()
            .zip(&doses[48..])
            .filter(|(row, dose)| row.unwrap().interval.contains(**dose))
            .count()
    };
    let coverage = (0..40).map(covered).sum::<usize>() as f64 / 1e3;
    println!("coverage {coverage}");
    assert!((0.87..=0.93).contains(&coverage), "{coverage}");
}

#[test]
fn effects_are_slopes_and_ratios_at_values_in_subgroups_and_by_weights() {
    let source = "data x, g; a ~ Normal(1, 1e-9); observe y ~ Normal(a + x * x * (1 + g), 1);";
    let data = table(
        ["x", "g", "census", "y"],
        &[[1.0, 0.0, 3.0, 0.0], [2.0, 1.0, 1.0, 0.0], [3.0, 0.0, 0.0, 0.0]],
    );
    let fit = fit(source, &data);
    let averages = |effects: Effects| -> Vec<f64> {
        effects
            .of("x", &fit, &data)
            .unwrap()
            .effects
            .iter()
            .map(|own| (1e3 * own.average.mean).round() / 1e3)
            .collect()
    };
    assert_eq!(averages(Effects::new().at([2, 0]).weights("census")), [6.0, 1.0]);
    assert_eq!(averages(Effects::new().at([2]).by("g")), [5.0, 9.0]);
    assert_eq!(averages(Effects::new().slope(true).by("g")), [4.0, 8.0]);
    assert_eq!(averages(Effects::new().slope(true).at([1.5])), [4.0]);
    let ratio = Effects::new().at([1, 2]).weights("census").of("x", &fit, &data).unwrap().effects
        [1]
    .ratio
    .unwrap();
    near(ratio.mean, 6.0 / 2.25, 1e-6);
}

#[test]
fn intervals_at_any_level_and_bayesian_r2() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> = (0..2_000)
        .map(|_| random.normal())
        .collect::<Vec<_>>()
        .into_iter()
        .map(|x| [x, 2.0 * x + random.normal()])
        .collect();
    let data = table(["a", "y"], &rows);
    let fit = fit(KNOWN_NOISE, &data);
    let summary = fit.summary_at(0.95).unwrap();
    let slope = summary.parameter("b[a]").unwrap();
    near(slope.upper.unwrap(), slope.mean + 1.96 * slope.sd.unwrap(), 1e-5);
    assert!(summary.to_string().contains("97.5%"));
    near(fit.bayes_r2(&data, 0.9).unwrap().mean, 0.8, 0.02);
}

#[test]
fn stacking_finds_the_shares_of_a_mixture() {
    let mut random = Simulator::new(0);
    let data = table(
        ["y"],
        &(0..400)
            .map(|row| [if row % 4 == 0 { 8.0 } else { 0.0 } + random.normal()])
            .collect::<Vec<_>>(),
    );
    let fits = [0, 8, 30].map(|centre| {
        fit(&format!("m ~ Normal({centre}, 1e-6); observe y ~ Normal(m, 1);"), &data)
    });
    for ranked in rvfl::compare(&fits, &data).unwrap().ranking {
        near(ranked.stacking_weight, [0.75, 0.25, 0.0][ranked.index], 0.002);
    }
}

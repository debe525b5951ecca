//! Effects by level: correlated, by pairs of levels, and whole curves.

use crate::support::*;
use rvfl::{Data, Engine, WarningKind};
use rvfl_examples::Simulator;

/// Twelve subjects, each seen once `before` and once after. The two effects have sds 1 and 2.
fn paired() -> (Data, Vec<[f64; 2]>) {
    let mut random = Simulator::new(0);
    let mut pair = |_| {
        let (first, second) = (random.normal(), random.normal());
        [first + 0.5 * random.normal(), 1.2 * first + 1.6 * second + 0.5 * random.normal()]
    };
    let pairs: Vec<[f64; 2]> = (0..12).map(&mut pair).collect();
    let rows = (0..24).map(|row| [(row / 2) as f64, (1 - row % 2) as f64, pairs[row / 2][row % 2]]);
    (table(["subject", "before", "y"], &rows.collect::<Vec<_>>()), pairs)
}

#[test]
fn a_correlation_has_its_exact_posterior_and_a_new_subject_inherits_it() {
    let (data, pairs) = paired();
    let source = "data subject, before; rho ~ LKJ(2, 2);
        (a[subject], b[subject]) ~ MultiNormal([0, 0], [1, 2], rho);
        observe y ~ Normal(a[subject] * before + b[subject] * (1 - before), 0.5);";
    // With the effects integrated out, each subject's pair is bivariate Normal.
    let (mean, sd) = moments_on([-1.0, 1.0], |rho| {
        let (covariance, determinant) = (2.0 * rho, 1.25 * 4.25 - 4.0 * rho * rho);
        let of_pair = |&[u, v]: &[f64; 2]| {
            let distance = (4.25 * u * u - 2.0 * covariance * u * v + 1.25 * v * v) / determinant;
            -0.5 * (distance + determinant.ln())
        };
        (1.0 - rho * rho).ln() + pairs.iter().map(of_pair).sum::<f64>()
    });
    for engine in [Engine::Advi, Engine::Nuts] {
        let fit = fit_by(engine, source, &data);
        has_moments(&fit, "rho[0,1]", mean, sd);
        let halfway = fit.predict(&table(["subject", "before", "y"], &[[99.0, 0.5, 0.0]])).unwrap();
        let expected = (0.25 * (1.0 + 4.0 * mean + 4.0) + 0.25).sqrt();
        near(halfway.sds()[0].unwrap(), expected, 0.03 * expected);
        assert_eq!(WarningKind::of(&halfway.warnings()[0]), WarningKind::NewLevel);
    }
}

#[test]
fn every_correlation_under_lkj_has_the_same_beta_prior() {
    for engine in [Engine::Advi, Engine::Nuts] {
        let fit = fit_by(engine, "rho ~ LKJ(4, 2);", &table(["y"], &[[0.0]]));
        for pair in ["0,1", "0,3", "1,2", "2,3"] {
            // The variance is 1 / (2·shape + size − 1).
            has_moments(&fit, &format!("rho[{pair}]"), 0.0, 7.0_f64.sqrt().recip());
        }
    }
}

#[test]
fn three_correlated_effects_are_recovered() {
    let (mut random, mut rows) = (Simulator::new(1), Vec::new());
    for group in 0..80 {
        let [p, q, r] = [0; 3].map(|_| random.normal());
        let [a, b, c] = [2.0 * p, 0.8 * p + 0.6 * q, 0.5 * (-0.6 * p + 0.8 * r)];
        for _ in 0..10 {
            let (u, v) = (random.normal(), random.normal());
            rows.push([f64::from(group), u, v, a + b * u + c * v + 0.3 * random.normal()]);
        }
    }
    let fit = fit(
        "data g, u, v; sa ~ HalfNormal(3); sb ~ HalfNormal(3); sc ~ HalfNormal(3); sigma ~ HalfNormal(1);
        rho ~ LKJ(3, 1); (a[g], b[g], c[g]) ~ MultiNormal([0, 0, 0], [sa, sb, sc], rho);
        observe y ~ Normal(a[g] + b[g] * u + c[g] * v, sigma);",
        &table(["g", "u", "v", "y"], &rows),
    );
    assert!(fit.diagnostics().trustworthy, "{:?}", fit.warnings());
    let truths =
        [("sa", 2.0), ("sc", 0.5), ("rho[0,1]", 0.8), ("rho[0,2]", -0.6), ("rho[1,2]", -0.48)];
    truths.into_iter().for_each(|(name, truth)| recovers(&fit, name, truth));
}

fn harvests() -> Data {
    let sites = ["north", "north", "north", "south"];
    let data = table(["year", "y"], &[[2020.0, 1.0], [2020.0, 3.0], [2021.0, 5.0], [2021.0, -2.0]]);
    data.text_column("site", sites).unwrap()
}

#[test]
fn each_pair_of_levels_that_occurs_has_a_parameter() {
    let source =
        "data site, year; a[site, year] ~ Normal(0, 2); observe y ~ Normal(a[site, year], 1);";
    for engine in EXACT_ENGINES {
        let fit = fit_by(engine, source, &harvests());
        assert_eq!(names(&fit), ["a[north,2020]", "a[north,2021]", "a[south,2021]"]);
        has_moments(&fit, "a[north,2020]", 4.0 / 2.25, 1.0 / 1.5);
        has_moments(&fit, "a[south,2021]", -2.0 / 1.25, 0.8_f64.sqrt());
        let unseen = table(["year", "y"], &[[2020.0, 0.0]]).text_column("site", ["south"]).unwrap();
        let (mean, sd) = means_and_sds(&fit.predict(&unseen).unwrap())[0];
        near(mean, 0.0, 0.1);
        near(sd, 5.0_f64.sqrt(), 0.1);
    }
}

#[test]
fn curves_by_level_equal_a_fit_to_each_level_alone() {
    let mut random = Simulator::new(2);
    let mut row = |index: i32| {
        let (site, t) = (f64::from(index % 2), random.uniform(-2.0, 2.0));
        [site, t, site + (1.0 - 2.0 * site) * t * t + random.normal()]
    };
    let rows: Vec<[f64; 3]> = (0..40).map(&mut row).collect();
    let (data, map) = (table(["site", "t", "y"], &rows), "let h = terms([t, pow(t, 2)]);");
    let second = data.select((1..40).step_by(2)).unwrap();
    let alone = fit(
        &format!("data t; {map} w[h] ~ Normal(0, 2); observe y ~ Normal(dot(h, w), 1);"),
        &second,
    );
    let source = format!(
        "data site, t; {map} w[h, site] ~ Normal(0, 2); observe y ~ Normal(dot(h, w[site]), 1);"
    );
    for engine in EXACT_ENGINES {
        let together = fit_by(engine, &source, &data);
        agree(&together.predict(&second).unwrap(), &alone.predict(&second).unwrap(), 0.05, 0.02);
        let slope = parameter(&alone, "w[t]");
        has_moments(&together, "w[t,1]", slope.mean, slope.sd.unwrap());
        // A new site has the prior's curve, whose features at t = 1 are all 1.
        let new = together.predict(&table(["site", "t", "y"], &[[7.0, 1.0, 0.0]])).unwrap();
        near(new.sds()[0].unwrap(), 13.0_f64.sqrt(), 0.15);
    }
}

#[test]
fn contrasts_averages_and_probabilities_are_exact() {
    let data =
        harvests().column("copies", [1.0, 1.0, 2.0, 4.0]).unwrap().weights("copies").unwrap();
    let source = r#"data site, year; a[site] ~ Flat();
        let gap = a["north"] - a["south"]; let small = gap < 5;
        let over_levels = mean(a); let total = sum(a);
        let over_rows = mean(a[site] * (year == 2021));
        observe y ~ Normal(a[site], 1);"#;
    // The two levels are independent, with means 3.5 and −2 and sds of a half.
    let sd = 0.5_f64.sqrt();
    for engine in EXACT_ENGINES {
        let fit = fit_by(engine, source, &data);
        has_moments(&fit, "gap", 5.5, sd);
        has_moments(&fit, "total", 1.5, sd);
        has_moments(&fit, "over_levels", 0.75, sd / 2.0);
        has_moments(&fit, "over_rows", (2.0 * 3.5 - 4.0 * 2.0) / 8.0, 0.5 * 20.0_f64.sqrt() / 8.0);
        near(parameter(&fit, "small").mean, 0.2398, 0.03);
    }
}

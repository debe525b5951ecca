//! Learning online: updates of every kind of fit, forgetting, and when a new fit is due.

use crate::support::*;
use rvfl::{Data, Fit, Options, WarningKind};
use rvfl_examples::Simulator;

const FEATURES: &str = "let h = classic_rvfl(x, nodes = 20); s ~ HalfNormal(3); w[h] ~ Normal(0, s); let f = dot(h, w);";
const BERNOULLI: &str = "observe y ~ Bernoulli(logit = f);";
const STUDENT: &str = "sigma ~ HalfNormal(1); observe y ~ StudentT(4, f, sigma);";

fn rows(likelihood: &str, count: usize, seed: u64) -> Data {
    let mut random = Simulator::new(seed);
    let row = |[a, b, c, y]: [f64; 4]| match likelihood {
        BERNOULLI => [a, b, c, f64::from(2.0 * y + random.logistic() > 0.0)],
        _ => [a, b, c, y + 0.2 * random.logistic().powi(3) / 10.0],
    };
    table(["a", "b", "c", "y"], &surface_rows(count, seed).into_iter().map(row).collect::<Vec<_>>())
}

#[test]
fn ten_updates_end_where_one_fit_to_all_the_rows_does() {
    compare_ten_updates_of(100);
}

/// These outgrow the rows that a fit keeps, so that the later updates go through coresets.
#[test]
#[ignore = "it takes a minute, so only CI runs it"]
fn ten_large_updates_do_too() {
    compare_ten_updates_of(5_000);
}

fn compare_ten_updates_of(batch: usize) {
    for likelihood in [BERNOULLI, STUDENT] {
        let all = rows(likelihood, 11 * batch, 0);
        let part = |index: usize| all.select(index * batch..(index + 1) * batch).unwrap();
        let first = fit(&format!("{FEATURES} {likelihood}"), &part(0));
        let updated = (1..=10).fold(first.clone(), |fit, index| {
            Fit::from_bytes(&fit.update(&part(index)).unwrap().to_bytes()).unwrap()
        });
        let whole = first.update_with(&all, &Options::new().forgetting(1.0)).unwrap();
        let [found, expected] =
            [&updated, &whole].map(|fit| fit.predict_value("f", &surface(200, 9)).unwrap());
        let shifts = means_and_sds(&found)
            .into_iter()
            .zip(means_and_sds(&expected))
            .map(|(a, b)| (a.0 - b.0).abs() / b.1);
        println!(
            "{likelihood} {batch}: {:.3} sd; {:?}",
            shifts.fold(0.0, f64::max),
            updated.warnings()
        );
        agree(&found, &expected, 0.2, 0.15);
        assert_eq!(updated.summary().rows, 11 * batch);
    }
}

#[test]
fn forgetting_discounts_the_earlier_rows() {
    let (earlier, later) = (table(["y"], &[[0.0]; 40]), table(["y"], &[[3.0]; 10]));
    for engine in EXACT_ENGINES {
        let fit = fit_by(engine, "m ~ Normal(0, 1); observe y ~ Normal(m, 1);", &earlier);
        let updated = fit.update_with(&later, &Options::new().forgetting(0.75)).unwrap();
        has_moments(&updated, "m", 30.0 / 21.0, 21_f64.sqrt().recip());
        assert_eq!(updated.diagnostics().engine, engine);
    }
}

#[test]
fn an_update_keeps_warnings_and_says_when_a_new_fit_is_due() {
    let is_due =
        |fit: &Fit| fit.warnings().iter().any(|own| WarningKind::of(own) == WarningKind::NewFitDue);
    let changed = |seed, change: fn([f64; 4]) -> [f64; 4]| {
        table(
            ["a", "b", "c", "y"],
            &surface_rows(150, seed).into_iter().map(change).collect::<Vec<_>>(),
        )
    };
    for name in ["gaussian", "robust"] {
        let fit =
            preset(name, &changed(0, |[a, b, c, y]| [a, b, c, if a > 1.9 { f64::NAN } else { y }]));
        let alike = fit.update(&surface(150, 1)).unwrap();
        assert!(
            warns(alike.warnings(), "where the target") && !is_due(&alike),
            "{:?}",
            alike.warnings()
        );
        assert!(is_due(&fit.update(&changed(1, |[a, b, c, y]| [a + 6.0, b, c, y])).unwrap()));
        assert!(is_due(
            &fit.update(&changed(1, |[a, b, c, y]| [a, b, c, y + (9.0 * c).sin()])).unwrap()
        ));
        assert!(is_due(&fit.update(&surface(700, 1)).unwrap()));
    }
}

#[test]
fn a_fit_without_its_rows_is_smaller_and_refuses_more() {
    let data = rows(BERNOULLI, 500, 0);
    let fit = fit(&format!("{FEATURES} {BERNOULLI}"), &data);
    let sealed = fit.without_kept_rows();
    assert!(sealed.to_bytes().len() + 500 * 24 < fit.to_bytes().len());
    assert!(sealed.update(&data).unwrap_err().to_string().contains("kept none of its rows"));
}

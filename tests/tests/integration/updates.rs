//! Learning online: updates of every kind of fit, forgetting, and when a new fit is due.

use crate::support::*;
use rvfl::{Data, ErrorKind, Fit, Model, Options, WarningKind};
use rvfl_examples::Simulator;

const FEATURES: &str = "let h = classic_rvfl(x, nodes = 20); s ~ HalfNormal(3); w[h] ~ Normal(0, s); let f = dot(h, w);";
const LINEAR: &str = "let h = terms(x); w[h] ~ Normal(0, 3); let f = dot(h, w);";
const TUNED: &str = "let h = rvfl(x); s ~ LogNormal(0, 2); w[h] ~ Normal(0, s); let f = dot(h, w);";
const BERNOULLI: &str = "observe y ~ Bernoulli(logit = f);";
const COUNT: &str = "shape ~ LogNormal(2, 2); observe y ~ NegativeBinomial(exp(f), shape);";
const STUDENT: &str = "sigma ~ HalfNormal(1); observe y ~ StudentT(4, f, sigma);";

fn rows(likelihood: &str, count: usize, seed: u64) -> Data {
    let mut random = Simulator::new(seed);
    let row = |[a, b, c, y]: [f64; 4]| match likelihood {
        BERNOULLI => [a, b, c, f64::from(2.0 * y + random.logistic() > 0.0)],
        COUNT => [a, b, c, random.poisson((0.5 + y).exp())],
        _ => [a, b, c, y + 0.2 * random.logistic().powi(3) / 10.0],
    };
    table(["a", "b", "c", "y"], &surface_rows(count, seed).into_iter().map(row).collect::<Vec<_>>())
}

fn keeping(source: &str, data: &Data) -> Fit {
    Model::parse(source).unwrap().fit_with(data, &Options::new().keep_rows(true)).unwrap()
}

#[test]
fn ten_updates_without_rows_end_near_one_fit_to_them_all() {
    for likelihood in [BERNOULLI, COUNT, STUDENT] {
        let first = |likelihood: &str, data: &Data| fit(&format!("{LINEAR} {likelihood}"), data);
        let fits = ten_updates_and_one_fit(likelihood, 500, first);
        let [shifts, ratios] = sorted_differences(&fits);
        println!("{likelihood}: worst {:.3} sd; sds by {:.3}", shifts[199], ratios[199]);
        assert!(shifts[199] < 0.2 && ratios[199] < 0.15, "{likelihood}: {shifts:?} {ratios:?}");
        assert!(fits[0].diagnostics().trustworthy, "{:?}", fits[0].warnings());
        assert_eq!(fits[0].summary().rows, 5_500);
    }
}

/// The error grows with a row's first sd, which hidden nodes make large at the edges. So this is about all rows together.
#[test]
fn so_do_those_of_a_network() {
    for likelihood in [BERNOULLI, COUNT, STUDENT] {
        let first = |likelihood: &str, data: &Data| fit(&format!("{TUNED} {likelihood}"), data);
        let fits = ten_updates_and_one_fit(likelihood, 500, first);
        let [shifts, ratios] = sorted_differences(&fits);
        let shift = (shifts.iter().map(|shift| shift * shift).sum::<f64>() / 200.0).sqrt();
        println!(
            "{likelihood}: {shift:.3} sd, at worst {:.3}; sds by {:.3}",
            shifts[199], ratios[199]
        );
        assert!(shift < 0.2 && ratios[199] < 0.15, "{likelihood}: {shift} {ratios:?}");
        assert!(fits[0].diagnostics().trustworthy, "{:?}", fits[0].warnings());
    }
}

/// The first rows are too few to overcome this prior, which the later ones do.
#[test]
#[ignore = "slow"]
fn updates_that_go_far_from_the_first_fit_say_so() {
    for likelihood in [BERNOULLI, COUNT, STUDENT] {
        let first = |likelihood: &str, data: &Data| fit(&format!("{FEATURES} {likelihood}"), data);
        let [updated, _] = ten_updates_and_one_fit(likelihood, 500, first);
        assert!(kinds(updated.warnings()).contains(&WarningKind::RoughUpdate), "{likelihood}");
        assert!(!updated.diagnostics().trustworthy);
    }
}

#[test]
#[ignore = "slow"]
fn ten_updates_end_where_one_fit_to_all_the_rows_does() {
    compare_ten_updates_with_rows(100);
}

/// These outgrow the rows that a fit keeps, so that the later updates go through coresets.
#[test]
#[ignore = "it takes a minute, so only CI runs it"]
fn ten_large_updates_do_too() {
    compare_ten_updates_with_rows(5_000);
}

fn ten_updates_and_one_fit(
    likelihood: &str,
    batch: usize,
    fit: fn(&str, &Data) -> Fit,
) -> [Fit; 2] {
    let all = rows(likelihood, 11 * batch, 0);
    let part = |index: usize| all.select(index * batch..(index + 1) * batch).unwrap();
    let first = fit(likelihood, &part(0));
    let updated = (1..=10).fold(first.clone(), |fit, index| {
        Fit::from_bytes(&fit.update(&part(index)).unwrap().to_bytes()).unwrap()
    });
    [updated, first.update_with(&all, &Options::new().forgetting(1.0)).unwrap()]
}

/// At 200 new rows: between the means, in sds, and between the sds, as a share.
fn sorted_differences(fits: &[Fit; 2]) -> [Vec<f64>; 2] {
    let at_new_rows = |fit: &Fit| means_and_sds(&fit.predict_value("f", &surface(200, 9)).unwrap());
    let [found, expected] = fits.each_ref().map(at_new_rows);
    let differences =
        found.iter().zip(expected).map(|(a, b)| ((a.0 - b.0).abs() / b.1, (a.1 / b.1 - 1.0).abs()));
    let mut differences: [Vec<f64>; 2] = differences.unzip::<_, _, Vec<_>, Vec<_>>().into();
    differences.iter_mut().for_each(|list| list.sort_by(f64::total_cmp));
    differences
}

fn compare_ten_updates_with_rows(batch: usize) {
    for likelihood in [BERNOULLI, COUNT, STUDENT] {
        let first =
            |likelihood: &str, data: &Data| keeping(&format!("{FEATURES} {likelihood}"), data);
        let fits = ten_updates_and_one_fit(likelihood, batch, first);
        let [shifts, ratios] = sorted_differences(&fits);
        assert!(shifts[199] < 0.2 && ratios[199] < 0.15, "{likelihood}: {shifts:?} {ratios:?}");
        assert!(fits[0].diagnostics().trustworthy, "{:?}", fits[0].warnings());
        assert_eq!(fits[0].summary().rows, 11 * batch);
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
fn stripping_the_rows_leaves_a_smaller_fit_that_takes_more() {
    let (data, more) = (rows(BERNOULLI, 500, 0), rows(BERNOULLI, 100, 1));
    let kept = keeping(&format!("{FEATURES} {BERNOULLI}"), &data);
    assert_eq!(kept.update(&more).unwrap().kept_rows(), 600);
    let emptied =
        kept.update_with(&more.select([]).unwrap(), &Options::new().keep_rows(false)).unwrap();
    for stripped in [kept.without_kept_rows(), emptied] {
        assert!(stripped.to_bytes().len() + 500 * 24 < kept.to_bytes().len());
        let [found, expected] = [&stripped, &kept]
            .map(|fit| fit.update(&more).unwrap().predict_value("f", &more).unwrap());
        agree(&found, &expected, 0.2, 0.15);
        let error = stripped.update_with(&more, &Options::new().keep_rows(true)).unwrap_err();
        assert!(error.to_string().contains("cannot keep them"), "{error}");
    }
}

#[test]
#[ignore = "slow"]
fn rows_may_come_one_at_a_time_or_not_at_all() {
    let source = format!("{FEATURES} {STUDENT}");
    let all = rows(STUDENT, 330, 0);
    let first = fit(&source, &all.select(0..300).unwrap());
    let updated =
        (300..330).fold(first.clone(), |fit, row| fit.update(&all.select([row]).unwrap()).unwrap());
    let updated = updated.update(&all.select([]).unwrap()).unwrap();
    let whole = first.update_with(&all, &Options::new().forgetting(1.0)).unwrap();
    let [found, expected] =
        [&updated, &whole].map(|fit| fit.predict_value("f", &surface(50, 9)).unwrap());
    agree(&found, &expected, 0.2, 0.15);
    assert!(updated.summary().maps[0].inputs.iter().all(|input| input.relevance.is_some()));
}

#[test]
fn levels_are_updated_without_their_rows() {
    // Enough levels that they are eliminated, not kept dense.
    const LEVELS: usize = 320;
    let source = "data site, t; m ~ Normal(0, 3); b ~ Normal(0, 3); s ~ HalfNormal(1); u[site] ~ Normal(0, s);
let f = m + b * t + u[site]; observe y ~ Poisson(log_rate = f);";
    let mut random = Simulator::new(0);
    let effects: Vec<f64> = (0..LEVELS).map(|_| 0.5 * random.normal()).collect();
    let row = |row: usize| {
        let t = random.normal();
        [(row % LEVELS) as f64, t, random.poisson((2.0 + 0.3 * t + effects[row % LEVELS]).exp())]
    };
    let all = table(["site", "t", "y"], &(0..12 * LEVELS).map(row).collect::<Vec<_>>());
    let updated = fit(source, &all.select(0..8 * LEVELS).unwrap())
        .update(&all.select(8 * LEVELS..12 * LEVELS).unwrap())
        .unwrap();
    let some = all.select(0..50).unwrap();
    let [found, expected] =
        [updated, fit(source, &all)].map(|fit| fit.predict_value("f", &some).unwrap());
    agree(&found, &expected, 0.2, 0.15);
}

#[test]
fn an_update_that_cannot_be_right_without_rows_is_refused() {
    let data = table(["y"], &[[3.1], [4.4], [4.0], [5.2]]);
    for source in [
        // Two modes, and tails far from a Gaussian's.
        "m ~ Normal(0, 5); observe y ~ Normal(m * m, 1);",
        "m ~ Normal(0, 50); s ~ LogNormal(0, 3); observe y ~ Cauchy(m, s);",
    ] {
        let error = fit(source, &data).update(&data).unwrap_err();
        assert!(
            error.kind() == ErrorKind::RowsNotKept && error.to_string().contains("--keep-rows"),
            "{error}"
        );
        assert_eq!(keeping(source, &data).update(&data).unwrap().summary().rows, 8);
        fit(source, &data).update_with(&data, &Options::new().forgetting(1.0)).unwrap();
    }
}

#[test]
fn an_update_says_when_the_earlier_rows_were_summarised_too_roughly() {
    let is_rough = |fit: &Fit| {
        !fit.diagnostics().trustworthy && kinds(fit.warnings()).contains(&WarningKind::RoughUpdate)
    };
    let separable = |seed| {
        let rows =
            surface_rows(400, seed).into_iter().map(|[a, b, c, _]| [a, b, c, f64::from(a > b)]);
        table(["a", "b", "c", "y"], &rows.collect::<Vec<_>>())
    };
    assert!(is_rough(&fit("let h = classic_rvfl(x, nodes = 20); s ~ LogNormal(1, 1); w[h] ~ Normal(0, s); observe y ~ Bernoulli(logit = dot(h, w));", &separable(0)).update(&separable(1)).unwrap()));

    let counts = |rate: f64| {
        let mut random = Simulator::new(0);
        table(["y"], &(0..100).map(|_| [random.poisson(rate)]).collect::<Vec<_>>())
    };
    let first = fit("m ~ Normal(0, 3); observe y ~ Poisson(log_rate = m);", &counts(2.0));
    assert!(!is_rough(&first.update(&counts(2.1)).unwrap()));
    let moved = first.update(&counts(40.0)).unwrap();
    assert!(is_rough(&moved) && is_rough(&moved.update(&counts(21.0)).unwrap()));
}

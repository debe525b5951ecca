//! Streaming, updates, threads, minibatches and cancelling.

use crate::support::*;
use rvfl::{Engine, Error, Fit, Model, Options, Reader};
use std::ops::ControlFlow;

#[test]
fn a_streamed_file_fits_like_a_held_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = surface_rows(150_000, 0).into_iter().enumerate().map(|(row, [a, b, _, y])| {
        format!("{a},{b},{},{y}\n", if row < 140_000 { "old" } else { "new" })
    });
    std::fs::write(&file, lines.fold("a,b,batch,y\n".to_owned(), |text, line| text + &line))
        .unwrap();
    let [held, streamed] = [Reader::new().read(&file), Reader::new().stream(&file)]
        .map(|data| data.unwrap().target("y").unwrap());
    let [first, second] = [&held, &streamed]
        .map(|data| fit(&conjugate("classic_rvfl(x, nodes = 40, scope = 2)", "gamma"), data));
    let test = held.select(139_990..140_010).unwrap();
    agree(&second.predict(&test).unwrap(), &first.predict(&test).unwrap(), 1e-6, 1e-6);
    near(
        first.score(&streamed, 0.9).unwrap().rmse.unwrap(),
        first.score(&held, 0.9).unwrap().rmse.unwrap(),
        1e-12,
    );
}

#[test]
fn updates_and_merges_agree_with_one_pass() {
    // The first two rows span every column's range, so all parts get the same features.
    let rows =
        [vec![[-2.0, -2.0, -2.0, -5.0], [2.0, 2.0, 2.0, 5.0]], surface_rows(598, 0)].concat();
    let part = |range: std::ops::Range<usize>| table(["a", "b", "c", "y"], &rows[range]);
    for gamma in ["gamma", "gamma[h]"] {
        let source = conjugate("classic_rvfl(x, nodes = 60, scope = 3)", gamma)
            .replace("standardize", "minmax");
        let (whole, first, test) =
            (fit(&source, &part(0..600)), fit(&source, &part(0..100)), surface(50, 1));
        let merged = first
            .statistics(&part(100..300))
            .unwrap()
            .merge(&first.statistics(&part(300..600)).unwrap())
            .unwrap();
        let reloaded = Fit::from_bytes(&first.update(&part(100..300)).unwrap().to_bytes()).unwrap();
        for updated in
            [first.update_from(&merged).unwrap(), reloaded.update(&part(300..600)).unwrap()]
        {
            agree(&updated.predict(&test).unwrap(), &whole.predict(&test).unwrap(), 1e-3, 1e-3);
            near(
                updated.leave_one_out(&part(0..600)).unwrap().elpd,
                whole.leave_one_out(&part(0..600)).unwrap().elpd,
                1e-2,
            );
        }
        assert!(
            fit(&source, &surface(50, 2))
                .update_from(&merged)
                .unwrap_err()
                .to_string()
                .contains("different")
        );
    }
}

#[test]
fn the_thread_count_changes_nothing() {
    let (data, small) = (surface(1_300, 0), surface(30, 0));
    let robust = "let h = rvfl(x, nodes = 330); s ~ HalfNormal(1); b[h] ~ Normal(0, 1); observe y ~ StudentT(5, dot(h, b), s);";
    let on = |threads| {
        let fits = || {
            [
                fit(robust, &data),
                fit(&conjugate("classic_rvfl(x)", "gamma"), &data),
                fit_by(Engine::Nuts, "m ~ Flat(); observe y ~ Laplace(m, 1);", &small),
            ]
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| fits().map(|fit| fit.to_bytes()))
    };
    assert!(on(1) == on(3));
}

#[test]
fn a_rows_prediction_does_not_depend_on_its_neighbours() {
    let data = surface(700, 0);
    let fit = fit(&conjugate("rvfl(x, nodes = 100, tune = false)", "gamma"), &data);
    let (alone, among) = (
        means_and_sds(&fit.predict(&data.select([650]).unwrap()).unwrap())[0],
        means_and_sds(&fit.predict(&data).unwrap())[650],
    );
    near(alone.0, among.0, 1e-10);
    near(alone.1, among.1, 1e-10);
}

#[test]
fn minibatches_agree_with_full_batches() {
    let model = Model::parse("let h = classic_rvfl(x, nodes = 60, scope = 3); t ~ LogNormal(0, 2); s ~ HalfNormal(1); b[h] ~ Normal(0, t); let f = dot(h, b); observe y ~ StudentT(4, f, s);").unwrap();
    let (data, test) = (surface(4_000, 0), surface(50, 1));
    let [full, mini] = [Options::new(), Options::new().batch(256)]
        .map(|options| model.fit_with(&data, &options).unwrap().predict_value("f", &test).unwrap());
    agree(&mini, &full, 0.3, 0.2);
}

#[test]
fn every_engine_can_be_cancelled() {
    fn is_shareable<T: Send + Sync>(_: &T) {}
    let model = Model::parse(&conjugate("linear(x)", "gamma")).unwrap();
    for engine in [Engine::ClosedForm, Engine::Map, Engine::Advi, Engine::Nuts] {
        let outcome = model.fit_with(
            &surface(20, 0),
            &Options::new().engine(engine).on_progress(|_| ControlFlow::Break(())),
        );
        is_shareable(&(&model, &outcome));
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
}

/// A rare label has too few rows for a plain sample to be sure of holding any.
#[test]
#[ignore = "slow"]
fn a_robust_model_streams_and_agrees_with_holding_every_row() {
    const ROWS: usize = 120_000;
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = surface_rows(ROWS, 0).into_iter().enumerate().map(|(row, [a, b, _, y])| {
        let is_rare = f64::from(row % 15_000 == 7);
        format!("{a},{b},{is_rare},{}\n", y + is_rare)
    });
    std::fs::write(&file, lines.fold("a,b,rare,y\n".to_owned(), |text, line| text + &line))
        .unwrap();
    let streamed = Reader::new().stream(&file).unwrap().target("y").unwrap();
    let model = Model::parse(
        "data rare; let h = classic_rvfl(x, nodes = 30, scope = 3); s ~ HalfNormal(1); k ~ Normal(0, 3); b[h] ~ Normal(0, 10);
        let f = dot(h, b) + k * rare; observe y ~ StudentT(4, f, s);",
    )
    .unwrap();
    let [sampled, whole] = [Options::new(), Options::new().batch(ROWS)]
        .map(|options| model.fit_with(&streamed, &options).unwrap());
    assert!(sampled.warnings().is_empty(), "{:?}", sampled.warnings());
    let test = streamed.select(0..40).unwrap();
    agree(
        &sampled.predict_value("f", &test).unwrap(),
        &whole.predict_value("f", &test).unwrap(),
        0.25,
        0.1,
    );
    let exact = parameter(&whole, "s");
    near(parameter(&sampled, "s").mean, exact.mean, 0.3 * exact.sd.unwrap());
    near(sampled.diagnostics().elbo.unwrap(), whole.diagnostics().elbo.unwrap(), 2.0);
}

/// With two rows for each level and known sds, each level's posterior is known by hand.
#[test]
fn thousands_of_levels_are_exact_in_both_engines_and_can_be_saved_and_updated() {
    let rows: Vec<_> = surface_rows(6_000, 0)
        .into_iter()
        .enumerate()
        .map(|(row, [.., y])| [(row / 2) as f64, 3.0 + y])
        .collect();
    let data = table(["g", "y"], &rows);
    let source =
        "data g; m ~ Flat(); a[g] ~ Normal(0, 1); let f = m + a[g]; observe y ~ Normal(f, 1);";
    let mean = rows.iter().map(|[_, y]| y).sum::<f64>() / 6_000.0;
    let new = data.select([0]).unwrap();
    let exact = |copies: f64| {
        let share = 2.0 * copies / (1.0 + 2.0 * copies);
        let variance = share / (2.0 * copies) + (1.0 - share).powi(2) / (3_000.0 * share);
        (mean + share * (0.5 * (rows[0][1] + rows[1][1]) - mean), variance.sqrt())
    };
    let check = |fit: &Fit, copies: f64, tolerance: f64| {
        let (found, sd) = means_and_sds(
            &Fit::from_bytes(&fit.to_bytes()).unwrap().predict_value("f", &new).unwrap(),
        )[0];
        near(found, exact(copies).0, tolerance);
        near(sd, exact(copies).1, tolerance);
    };
    let closed = fit(source, &data);
    assert!(closed.diagnostics().engine == Engine::ClosedForm && closed.to_bytes().len() < 500_000);
    check(&closed, 1.0, 1e-9);
    let sent = serde_json::to_string(&closed.statistics(&data).unwrap()).unwrap();
    check(&closed.update_from(&serde_json::from_str(&sent).unwrap()).unwrap(), 2.0, 1e-9);
    check(&fit_by(Engine::Advi, source, &data), 1.0, 0.01);
}

#[test]
#[ignore = "slow"]
fn a_large_table_may_press_a_parameter_on_its_bound() {
    let source = "m ~ Normal(0, 1); s ~ HalfNormal(2); nu ~ Uniform(1, 100); observe y ~ StudentT(nu, m, s);";
    for seed in 0..5 {
        let mut random = rvfl_examples::Simulator::new(seed);
        let cauchy: Vec<_> = (0..100_000).map(|_| [random.normal() / random.normal()]).collect();
        let fit = fit(source, &table(["y"], &cauchy));
        assert!(fit.warnings().is_empty(), "{}", fit.summary());
        near(parameter(&fit, "nu").mean, 1.0, 0.02);
        recovers(&fit, "s", 1.0);
    }
}

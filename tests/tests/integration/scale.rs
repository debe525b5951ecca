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

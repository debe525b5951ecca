//! What a Rust program can add and ask for: its own parts, unnamed data, single rows and kinds.

use crate::support::*;
use rvfl::{
    Data, Distribution, Engine, Error, ErrorKind, FeatureMap, Fit, Model, Number, Options, Parts,
    Support, WarningKind, model,
};
use rvfl_examples::{Simulator, curve};

/// A copy of a built-in family, so that every result has a reference.
struct Waiting;

impl Distribution for Waiting {
    fn name(&self) -> &str {
        "Waiting"
    }
    fn arguments(&self) -> &[&str] {
        &["shape", "rate"]
    }
    fn support(&self) -> Support {
        Support::Positive
    }
    fn log_density<N: Number>(&self, x: N, arguments: &[N]) -> N {
        let (shape, rate) = (arguments[0], arguments[1]);
        shape * rate.ln() - shape.ln_gamma() + (shape - 1.0) * x.ln() - rate * x
    }
    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0] / arguments[1], arguments[0].sqrt() / arguments[1]]
    }
}

struct Powers(i32);

impl FeatureMap for Powers {
    fn name(&self) -> &str {
        "powers"
    }
    fn features(&self, inputs: &[f64]) -> Vec<f64> {
        (1..=self.0).map(|power| inputs[0].powi(power)).collect()
    }
}

fn waits() -> Data {
    let mut random = Simulator::new(0);
    let inputs = random.uniforms(80, -1.0, 1.0);
    curve(&inputs, |t| (t * t - t + 0.4 * random.normal()).exp()).unwrap()
}

fn with_parts() -> Model {
    model! {
        data t;
        let h = {Powers(2)}(t, standardize = false);
        shape ~ {Waiting}(2, 0.3);
        w[h] ~ Normal(0, 2);
        observe y ~ {Waiting}(shape, shape / exp(dot(h, w)));
    }
}

#[test]
fn a_users_parts_fit_and_predict_as_the_built_in_ones_do() {
    let built_in =
        "data t; let h = terms([t, pow(t, 2)]); shape ~ Gamma(2, 0.3); w[h] ~ Normal(0, 2);
        observe y ~ Gamma(shape, shape / exp(dot(h, w)));";
    let (data, new) = (waits(), waits().select(0..5).unwrap());
    for (engine, tolerance) in [(Engine::Map, 1e-4), (Engine::Advi, 0.03), (Engine::Nuts, 0.03)] {
        let own = with_parts().fit_with(&data, &Options::new().engine(engine)).unwrap();
        let fits = [own, fit_by(engine, built_in, &data)];
        let [found, expected] = fits.each_ref().map(|fit| fit.predict(&new).unwrap());
        agree(&found, &expected, tolerance, tolerance);
        let [found, expected] = [found, expected].map(|own| own.quantiles(0.99).unwrap()[0]);
        near(found, expected, tolerance * expected);
        let [found, expected] = fits.map(|fit| fit.score(&data, 0.9).unwrap().log_likelihood);
        near(found.unwrap(), expected.unwrap(), tolerance);
    }
}

#[test]
fn a_saved_fit_needs_its_parts_and_names_the_one_that_is_missing() {
    let (data, parts) = (waits(), Parts::new().distribution(Waiting));
    let fit = with_parts().fit(&data).unwrap();
    let missing = |parts: &Parts| match Fit::from_bytes_with(&fit.to_bytes(), parts) {
        Err(Error::MissingPart { name, .. }) => name,
        other => panic!("{other:?}"),
    };
    assert_eq!(missing(&parts), "powers");
    assert_eq!(missing(&Parts::new().feature_map(Powers(2))), "Waiting");

    let changed = Fit::from_bytes_with(&fit.to_bytes(), &parts.clone().feature_map(Powers(3)));
    let refusal = changed.and_then(|fit| fit.predict(&data)).unwrap_err();
    assert!(refusal.to_string().contains("powers"), "{refusal}");

    let parts = parts.feature_map(Powers(2));
    let loaded = Fit::from_bytes_with(&fit.to_bytes(), &parts).unwrap();
    let parsed = Model::parse_with(fit.source(), &parts).unwrap().fit(&data).unwrap();
    for other in [loaded, parsed] {
        assert_eq!(other.predict(&data).unwrap().means(), fit.predict(&data).unwrap().means());
    }
}

#[test]
fn a_map_that_gives_no_finite_features_is_refused() {
    let model = model! {
        let h = {Powers(9_000)}(x);
        w[h] ~ Normal(0, 1);
        observe y ~ Normal(dot(h, w), 1);
    };
    assert!(model.fit(&waits()).unwrap_err().to_string().contains("powers"));
}

#[test]
fn matrices_slices_and_arrays_give_the_same_table() {
    let array = ndarray::array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]];
    let tables = [
        Data::from_matrix(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2),
        Data::from_slices([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]),
        Data::from_ndarray(array.t()),
    ];
    for data in tables {
        let data = data.unwrap().with_target([7.0, 8.0, 9.0]).unwrap();
        assert_eq!(data.names(), ["x0", "x1", "y"]);
        assert_eq!(data.numbers("x1").unwrap(), [2.0, 4.0, 6.0]);
    }
    assert!(Data::from_matrix(&[1.0; 5], 2).is_err());
    assert!(Data::from_slices([vec![1.0], vec![1.0, 2.0]]).is_err());
}

#[test]
fn features_times_the_mean_weights_are_the_mean_function() {
    let data = surface(100, 0);
    let fit = fit(&conjugate("rvfl(x)", "gamma"), &data);
    let (summary, function) = (fit.summary(), fit.predict_value("f", &data).unwrap());
    let weight = |index| summary.parameter(&format!("beta[{index}]")).unwrap().mean;
    for (row, mean) in fit.features("h", &data).unwrap().iter().zip(function.means()) {
        let found = row.iter().enumerate().map(|(index, feature)| feature * weight(index)).sum();
        near(found, mean.unwrap(), 1e-7);
    }
}

#[test]
fn one_rows_mean_is_that_of_a_table() {
    let rows: Vec<[f64; 4]> =
        surface_rows(100, 0).iter().map(|&[a, b, c, y]| [a, b, c, y.exp()]).collect();
    let data = table(["a", "b", "c", "y"], &rows);
    for name in ["gaussian", "sparse", "robust", "positive"] {
        let fit = preset(name, &data);
        let predictor = fit.row_predictor(["c", "b", "a"]).unwrap();
        let expected = fit.predict(&data).unwrap().points().unwrap();
        for (&[a, b, c, _], expected) in rows.iter().zip(expected).take(10) {
            near(predictor.mean(&[c, b, a]).unwrap(), expected, 1e-6);
        }
        assert!(
            predictor.mean(&[1.0]).is_err() && predictor.mean(&[0.0, f64::INFINITY, 0.0]).is_err()
        );
    }
}

#[test]
fn errors_have_kinds() {
    let model =
        Model::parse("data t; a ~ Normal(0, 1); observe y ~ Bernoulli(logit = a * t);").unwrap();
    let data = curve(&[-1.0, 1.0, 2.0], |t| f64::from(t > 0.0)).unwrap();
    let (fit, untargeted) = (model.fit(&data).unwrap(), Data::from_rows(["t"], [[1.0]]).unwrap());
    let mut later = fit.to_bytes();
    later[8] = 99;
    let cases = [
        (fit.predict(&table(["u"], &[[1.0]])).err(), ErrorKind::MissingColumn),
        (fit.predict(&table(["t", "y"], &[[f64::NAN, 1.0]])).err(), ErrorKind::MissingValue),
        (fit.predict(&Data::new().text_column("t", ["a"]).unwrap()).err(), ErrorKind::NotANumber),
        (fit.score(&table(["t", "y"], &[[1.0, 7.0]]), 0.9).err(), ErrorKind::UnknownClass),
        (model.fit(&untargeted).err(), ErrorKind::NoTarget),
        (model.fit(&table(["t", "y"], &[[1.0, f64::NAN]])).err(), ErrorKind::NoRows),
        (Fit::from_bytes(&later).err(), ErrorKind::LaterFormat),
        (Model::parse("a ~").err(), ErrorKind::Other),
    ];
    for (error, kind) in cases {
        let error = error.unwrap();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn warnings_have_kinds() {
    let has = |warnings: &[rvfl::Warning], kind| {
        assert!(warnings.iter().any(|own| WarningKind::of(own) == kind), "{kind:?}: {warnings:?}");
    };
    let mut rows = surface_rows(60, 0);
    rows[0][3] = f64::NAN;
    let labels = (0..60).map(|row| ["p", "q"][row % 2]);
    let data = table(["a", "b", "c", "y"], &rows).text_column("kind", labels).unwrap();
    let linear = fit(&conjugate("linear(x)", "gamma"), &data);
    has(linear.warnings(), WarningKind::RowsLeftOut);
    let odd = table(["a", "b", "c"], &[[900.0, f64::NAN, 0.0]]).text_column("kind", ["r"]).unwrap();
    for kind in [WarningKind::Extrapolation, WarningKind::MissingInput, WarningKind::NewLabel] {
        has(linear.predict(&odd).unwrap().warnings(), kind);
    }
    let robust = Model::preset("robust").unwrap();
    let hasty = Options::new().guide(rvfl::Guide::MeanField).init(rvfl::Init::Cold).steps(3);
    for kind in [WarningKind::Unconverged, WarningKind::Untrustworthy] {
        has(robust.fit_with(&data, &hasty).unwrap().warnings(), kind);
    }
    let tuned = preset("gaussian", &data).leave_one_out(&data).unwrap();
    has(&tuned.warnings, WarningKind::DoubtfulLeaveOneOut);
}

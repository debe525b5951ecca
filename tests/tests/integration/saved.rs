//! Saved fits: they reload exactly, old ones keep opening, and damaged ones are refused.

use crate::support::*;
use proptest::prelude::*;
use rvfl::{Data, Engine, Fit, Statistics, WarningKind};
use std::path::{Path, PathBuf};

const HEADER: usize = 24;
/// What rounding may change.
const SAME: f64 = 1e-6;

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", "format-1", name].iter().collect()
}

/// The files of every format whose names end in `suffix`.
fn fixtures(suffix: &str) -> Vec<PathBuf> {
    let formats = fixture("../").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = formats.filter(|path| path.is_dir()).flat_map(|folder| folder.read_dir().unwrap());
    let mut paths: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

/// `ard.fit` for `ard.updated.csv`.
fn fit_behind(path: &Path) -> Fit {
    Fit::load(path.with_extension("").with_extension("fit")).unwrap()
}

fn rows() -> Data {
    Data::from_csv(fixture("rows.csv")).unwrap()
}

/// Those that the predictions in a file are of: its fit's own, or else the common ones.
fn rows_behind(written: &Path) -> Data {
    Data::from_csv(written.with_extension("rows.csv")).unwrap_or_else(|_| rows())
}

/// Compares with the output of `rvfl predict`.
fn assert_predicts(fit: &Fit, written: &Path, tolerance: f64) {
    match fit.targets()[..] {
        [] | [_] => assert_columns(fit, written, "", tolerance),
        ref names => names.iter().for_each(|name| {
            assert_columns(&fit.for_target(name).unwrap(), written, &format!("{name}_"), tolerance)
        }),
    }
}

fn assert_columns(fit: &Fit, written: &Path, prefix: &str, tolerance: f64) {
    let expected = Data::from_csv(written).unwrap();
    let prediction = fit.predict(&rows_behind(written)).unwrap();
    let mut columns: Vec<(String, Vec<f64>)> = Vec::new();
    if fit.predicts_numbers() {
        let or_nan =
            |values: &[Option<f64>]| values.iter().map(|v| v.unwrap_or(f64::NAN)).collect();
        columns.push(("mean".into(), or_nan(prediction.means())));
        if fit.has_uncertainty() {
            columns.push(("sd".into(), or_nan(prediction.sds())));
            columns.push(("upper".into(), prediction.quantiles(0.95).unwrap()));
        }
    }
    if !fit.classes().is_empty() {
        let written = expected.labels(&format!("{prefix}class")).unwrap();
        for (row, class) in prediction.classes().unwrap().into_iter().enumerate() {
            let is_tied =
                prediction.probabilities().is_ok_and(|rows| (rows[row][0] - 0.5).abs() < tolerance);
            assert!(is_tied || class == written[row]);
        }
        for (class, label) in fit.classes().iter().enumerate().filter(|_| fit.has_uncertainty()) {
            let chances = prediction.probabilities().unwrap().iter().map(|row| row[class]);
            columns.push((format!("p_{label}"), chances.collect()));
        }
    }
    for (column, found) in columns {
        for (found, expected) in
            found.into_iter().zip(expected.numbers(&format!("{prefix}{column}")).unwrap())
        {
            assert!(
                (found - expected).abs() <= tolerance || found.is_nan() && expected.is_nan(),
                "{column} in {written:?}: {found} against {expected}"
            );
        }
    }
}

/// Never write a released format's files again: they stand for fits that users have saved.
#[test]
fn saved_fits_predict_as_they_did_and_survive_saving_again() {
    for path in fixtures(".fit") {
        let fit = Fit::load(&path).unwrap();
        let again = Fit::from_bytes(&fit.to_bytes()).unwrap();
        assert_predicts(&fit, &path.with_extension("csv"), SAME);
        assert_predicts(&again, &path.with_extension("csv"), SAME);
        assert_eq!(again.summary().to_string(), fit.summary().to_string());
        assert_eq!(again.source(), fit.source());
    }
}

#[test]
fn saved_fits_take_more_rows_as_they_did() {
    for path in fixtures(".updated.csv") {
        let fit = fit_behind(&path);
        let updated = fit.update(&rows()).unwrap();
        assert_eq!(updated.kept_rows() > 0, fit.kept_rows() > 0);
        assert_predicts(&updated, &path, tolerance_of(&updated));
    }
}

/// An engine that draws may take another path, to within its own error. So may a closed form, over a precision that is
/// uncertain.
fn tolerance_of(updated: &Fit) -> f64 {
    let sd = updated.predict(&rows()).unwrap().sds()[0].unwrap_or_default();
    let is_uncertain = |precision: &rvfl::ParameterSummary| {
        precision.q05.is_some_and(|lower| lower > 0.0 && precision.q95.unwrap() > 10.0 * lower)
    };
    match updated.diagnostics().engine {
        Engine::ClosedForm if updated.summary().parameter("g").is_some_and(is_uncertain) => {
            0.01 * sd
        }
        Engine::ClosedForm => SAME,
        // A search that ran off stopped wherever rounding stalled it.
        Engine::Map if !updated.diagnostics().converged => (0.15 * sd).max(1e-3),
        Engine::Map => 1e-3,
        _ => 0.05 * sd,
    }
}

#[test]
fn saved_warnings_keep_their_kinds() {
    for path in fixtures(".summary.json") {
        let written: serde_json::Value =
            serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        let fit = Fit::from_bytes(&fit_behind(&path).to_bytes()).unwrap();
        let codes: Vec<&str> =
            fit.warnings().iter().map(|warning| WarningKind::of(warning).code()).collect();
        assert!(!codes.is_empty());
        assert_eq!(
            serde_json::json!([fit.warnings(), codes]),
            serde_json::json!([written["warnings"], written["warning_codes"]])
        );
    }
}

#[test]
fn a_saved_fit_with_parts_of_its_own_predicts_as_it_did() {
    for path in fixtures(".parts") {
        let medians: Vec<f64> = serde_json::from_str(
            &std::fs::read_to_string(path.with_extension("parts.json")).unwrap(),
        )
        .unwrap();
        let found = Fit::load_with(path, &rvfl_tests::parts())
            .unwrap()
            .predict(&rows())
            .unwrap()
            .quantiles(0.5)
            .unwrap();
        found.into_iter().zip(medians).for_each(|(found, expected)| near(found, expected, SAME));
    }
}

#[test]
fn earlier_formats_get_the_diagnostics_that_they_should_have_had() {
    let diagnostics = |name: &str| Fit::load(fixture(name)).unwrap().diagnostics().clone();
    assert_eq!(diagnostics("../format-2/prior.fit").engine, Engine::Prior);
    assert_eq!(diagnostics("ridge.fit").engine, Engine::LeastSquares);
    let reweighted = diagnostics("../format-2/reweighted.fit");
    assert!(reweighted.elbo.is_none() && reweighted.log_evidence.is_some());
}

#[test]
fn saved_statistics_still_update_their_fit() {
    for path in fixtures(".statistics.json") {
        let fit = Fit::from_bytes(&fit_behind(&path).to_bytes()).unwrap();
        let read = |text: &str| serde_json::from_str::<Statistics>(text).unwrap();
        let released = read(&std::fs::read_to_string(&path).unwrap());
        let current = read(&serde_json::to_string(&fit.statistics(&rows()).unwrap()).unwrap());
        for statistics in [released, current] {
            let expected = path.with_extension("").with_extension("updated.csv");
            let updated = fit.update_from(&statistics).unwrap();
            assert_predicts(&updated, &expected, tolerance_of(&updated));
        }
    }
}

#[test]
fn a_round_trip_changes_nothing() {
    let (folder, data) = (tempfile::tempdir().unwrap(), surface(60, 0));
    for fit in ["sparse", "robust"].map(|name| preset(name, &data)) {
        fit.save(folder.path().join("fit")).unwrap();
        let loaded = Fit::load(folder.path().join("fit")).unwrap();
        assert_eq!(
            loaded.predict(&data).unwrap().intervals(0.9).unwrap(),
            fit.predict(&data).unwrap().intervals(0.9).unwrap()
        );
        assert_eq!(loaded.summary().to_string(), fit.summary().to_string());
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn damage_is_named() {
    let bytes = std::fs::read(fixture("map.fit")).unwrap();
    let changed = |position: usize| {
        [&bytes[..position], &[bytes[position] ^ 2], &bytes[position + 1..]].concat()
    };
    for (damaged, cause) in [
        (bytes[..15].to_vec(), "truncated"),
        (bytes[..200].to_vec(), "truncated"),
        (changed(200), "corrupt"),
        ([&bytes[..8], &[9], &bytes[9..]].concat(), "version 9"),
        (b"a,b\n1,2".to_vec(), "not a saved fit"),
    ] {
        assert!(Fit::from_bytes(&damaged).unwrap_err().to_string().contains(cause));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_500, rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    /// The checksum is made to match, so that the damage reaches the checks behind it.
    #[test]
    fn a_damaged_body_is_refused_or_usable(path in prop::sample::select(fixtures(".fit")), edits in prop::collection::vec((0..4_000_usize, 1..4_u8), 1..3)) {
        let mut bytes = std::fs::read(path).unwrap();
        let length = bytes.len() - HEADER;
        edits.iter().for_each(|(position, flip)| bytes[HEADER + position % length] ^= flip);
        let checksum = crc32fast::hash(&bytes[HEADER..]);
        bytes[HEADER - 4..HEADER].copy_from_slice(&checksum.to_le_bytes());
        match Fit::from_bytes(&bytes) {
            Ok(fit) => prop_assert!(!fit.summary().parameters.is_empty() && fit.predict(&rows()).map_or(true, |prediction| prediction.means().len() == 6)),
            Err(error) => prop_assert!(error.to_string().contains("corrupt")),
        }
    }
}

//! Saved fits: they reload exactly, old ones keep opening, and damaged ones are refused.

use crate::support::*;
use proptest::prelude::*;
use rvfl::{Data, Fit};
use std::path::PathBuf;

const FIXTURES: [&str; 7] = ["closed-form", "ard", "map", "advi", "nuts", "classes", "ridge"];
const HEADER: usize = 24;

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", "format-1", name].iter().collect()
}

fn rows() -> Data {
    Data::from_csv(fixture("rows.csv")).unwrap()
}

/// Never write these files again: they stand for fits that users have saved.
#[test]
fn fits_of_format_1_still_open_and_predict_as_they_did() {
    for name in FIXTURES {
        let (fit, expected) = (
            Fit::load(fixture(&format!("{name}.fit"))).unwrap(),
            Data::from_csv(fixture(&format!("{name}.csv"))).unwrap(),
        );
        let prediction = fit.predict(&rows()).unwrap();
        let mut columns = match fit.classes() {
            [] => vec![("mean", prediction.points().unwrap())],
            _ => vec![(
                "p_red",
                prediction.probabilities().unwrap().iter().map(|row| row[0]).collect(),
            )],
        };
        columns.extend(
            prediction.intervals(0.9).ok().map(|intervals| {
                ("upper", intervals.iter().map(|interval| interval.upper).collect())
            }),
        );
        for (column, found) in columns {
            found
                .into_iter()
                .zip(expected.numbers(column).unwrap())
                .for_each(|(found, expected)| near(found, expected, 1e-6));
        }
        assert!(fit.summary().rows > 0);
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
        (changed(8), "version 3"),
        (b"a,b\n1,2".to_vec(), "not a saved fit"),
    ] {
        assert!(Fit::from_bytes(&damaged).unwrap_err().to_string().contains(cause));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_500, rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    /// The checksum is made to match, so that the damage reaches the checks behind it.
    #[test]
    fn a_damaged_body_is_refused_or_usable(name in prop::sample::select(&FIXTURES[..]), edits in prop::collection::vec((0..4_000_usize, 1..4_u8), 1..3)) {
        let mut bytes = std::fs::read(fixture(&format!("{name}.fit"))).unwrap();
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

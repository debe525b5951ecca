//! Any bytes give an error, or a fit that can be summarised and used.

#![no_main]

use rvfl::{Data, Fit};
use std::sync::LazyLock;

const HEADER: usize = 24;

static ROWS: LazyLock<Data> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/rows.csv");
    Data::from_csv(path).expect("the fixture is a table")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Fit::from_bytes(bytes);
    // The length and checksum are made to match, so that damage reaches the checks behind them.
    let Some((header, body)) = bytes.split_at_checked(HEADER) else { return };
    let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
    let sealed = [&header[..12], &length.to_le_bytes(), &checksum.to_le_bytes(), body].concat();
    if let Ok(fit) = Fit::from_bytes(&sealed) {
        let _ = fit.summary().to_string();
        let _ = fit.predict(&ROWS).map(|rows| (rows.intervals(0.9), rows.classes().is_ok()));
        let _ = fit.update(&ROWS);
    }
});

//! Any formula gives a model's text or an error.

#![no_main]

use rvfl::{Data, Model};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let rows = (0..12).map(f64::from).map(|row| [row, row * row % 7.0, row % 3.0, row % 5.0]);
    let data = Data::from_rows(["a", "b", "g", "y"], rows).expect("the rows have four cells");
    let (formula, family) = text.split_once('\n').unwrap_or((text, "gaussian"));
    let _ = Model::formula(formula, family, &[]).and_then(|model| model.source_for(&data));
});

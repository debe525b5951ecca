//! Each input cut at its quantiles, so that a split is found from a histogram.

use rayon::prelude::*;
use rvfl_core::stats::mean;
use rvfl_linalg::Matrix;

/// Finer bins than this many rows each would only slow the search.
const ROWS_PER_BIN: usize = 12;
/// Encoded values closer than this differ by rounding alone.
const SAME: f64 = 1e-9;

pub(super) struct Binned {
    /// Each row's bin.
    pub codes: Vec<u8>,
    /// Each bin's mean.
    pub centres: Vec<f64>,
}

/// `inputs` has a column for each row.
pub(super) fn bin(inputs: &Matrix) -> Vec<Binned> {
    (0..inputs.rows()).into_par_iter().map(|input| Binned::new(&inputs.row(input))).collect()
}

impl Binned {
    fn new(values: &[f64]) -> Self {
        let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let runs: Vec<_> = order.chunk_by(|a, b| b.0 - a.0 < SAME).collect();
        let most_bins = (values.len() / ROWS_PER_BIN).clamp(32, usize::from(u8::MAX) + 1);
        let mut binned = Self { codes: vec![0; values.len()], centres: Vec::new() };
        let mut members = Vec::new();
        let mut rows_left = values.len();
        for (index, run) in runs.iter().enumerate() {
            for &(value, row) in *run {
                binned.codes[row] = binned.centres.len() as u8;
                members.push(value);
            }
            // A bin closes at its share of the rows left, or once each value can have its own.
            let bins_left = most_bins - binned.centres.len();
            if members.len() * bins_left >= rows_left || runs.len() - index <= bins_left {
                binned.centres.push(mean(&members));
                rows_left -= members.len();
                members.clear();
            }
        }
        binned
    }
}

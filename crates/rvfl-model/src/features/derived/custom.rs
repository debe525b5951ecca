//! A feature map from a user's crate.

use crate::features::Encoder;
use rvfl_lang::CustomMap;
use rvfl_linalg::Matrix;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Custom {
    pub map: Arc<dyn CustomMap>,
    /// Fixes the number of features, and shows on loading whether the map is still the same.
    pub at_typical_row: Vec<f64>,
}

impl Custom {
    pub fn new(map: Arc<dyn CustomMap>, encoder: &Encoder) -> Self {
        Self { at_typical_row: map.features(&encoder.typical_row()), map }
    }

    /// Whether it gave these features, up to what another platform's arithmetic may change.
    pub fn agrees_with(&self, saved: &[f64]) -> bool {
        let is_close = |(a, b): (&f64, &f64)| {
            !a.is_finite() && !b.is_finite() || (a - b).abs() <= 1e-9 * (1.0 + a.abs())
        };
        saved.len() == self.at_typical_row.len()
            && saved.iter().zip(&self.at_typical_row).all(is_close)
    }

    /// A row that gets the wrong number of features gets NaNs, which the caller reports.
    pub(super) fn apply(&self, encoded: &Matrix) -> Matrix {
        let width = self.at_typical_row.len();
        let mut by_row = Vec::with_capacity(width * encoded.rows());
        for row in 0..encoded.rows() {
            let features = self.map.features(&encoded.row(row)[1..]);
            by_row.extend(if features.len() == width { features } else { vec![f64::NAN; width] });
        }
        Matrix::new(width, encoded.rows(), by_row).t().to_matrix()
    }
}

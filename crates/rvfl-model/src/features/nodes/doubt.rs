//! Nodes that stand for the error of the grown ones. They are zero in training, so their weights keep their prior.
//!
//! Training rows read grown nodes that never saw them, and so the fitted noise includes this error. A new target
//! therefore gets only what exceeds that noise, and the function gets it all.

use super::FOLDS;
use crate::features::Role;
use rvfl_linalg::{Matrix, add_scaled, dot};

#[derive(Debug, Clone)]
pub struct Doubt {
    /// A column for each draw from the pilot's posterior, less its mean. It has a row for each feature of the basis.
    pub draws: Matrix,
    /// The factor on each fold's departure from the mean of all, as in the jackknife.
    pub of_folds: f64,
    /// Each node's regression on the leading encoded columns, which the direct links answer for.
    pub linear: Matrix,
    /// The variance of a held-out row's error.
    pub held_out_variance: f64,
    /// That of a guess, which no row's doubt exceeds.
    pub most_variance: f64,
}

impl Doubt {
    pub fn nodes(&self) -> usize {
        self.draws.cols() + FOLDS
    }

    /// For new rows, from the basis's `features` and each fold's outputs.
    pub(super) fn apply(
        &self,
        encoded: &Matrix,
        features: &Matrix,
        by_fold: &[Matrix],
        role: Role,
    ) -> Matrix {
        let mut nodes = features.view().times(self.draws.view());
        // Classes share these nodes. Alternate signs keep their departures, which sum to about zero, from cancelling.
        let outputs = by_fold[0].cols();
        let signs: Vec<f64> = (0..outputs)
            .map(|output| (-1_f64).powi(output as i32) / (outputs as f64).sqrt())
            .collect();
        let pooled = by_fold.iter().flat_map(|outputs| outputs.view().apply(&signs));
        let pooled = Matrix::new(encoded.rows(), FOLDS, pooled.collect());
        let mean = pooled.mean_column();
        for values in pooled.columns() {
            let mut departures = values.to_vec();
            add_scaled(&mut departures, -1.0, &mean);
            departures.iter_mut().for_each(|departure| *departure *= self.of_folds);
            nodes.append(&departures);
        }
        nodes.add_product(-1.0, encoded.view().cols(0..self.linear.rows()), self.linear.view());
        let in_noise = if role == Role::New { self.held_out_variance } else { 0.0 };
        let factor = |row: &[f64]| {
            let variance = dot(row, row);
            ((variance.min(self.most_variance) - in_noise) / variance).max(0.0).sqrt()
        };
        nodes.scale_rows(&nodes.t().to_matrix().columns().map(factor).collect::<Vec<_>>());
        nodes
    }

    pub(super) fn is_consistent(&self, features: usize, width: usize) -> bool {
        self.draws.rows() == features
            && self.linear.rows() <= 1 + width
            && self.linear.cols() == self.nodes()
    }
}

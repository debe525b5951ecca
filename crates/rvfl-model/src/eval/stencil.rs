//! A linear map in which each row reads a few entries: `dot(h, w[site])`, or a process from its coordinates.

use rvfl_data::UNSEEN;
use rvfl_linalg::{Matrix, Operator, View};
use std::sync::Arc;

#[derive(Debug)]
pub struct Stencil {
    /// A column for each slot.
    pub factors: Matrix,
    /// For each slot, the entry that each row reads. An unseen one gives zero.
    pub positions: Vec<Arc<[usize]>>,
    /// How many entries there are.
    pub width: usize,
}

impl Stencil {
    /// Each row's features times the weights of its own level. Levels vary fastest among the weights.
    pub fn of_curves(features: Matrix, levels: &[usize], level_count: usize) -> Self {
        let position = |feature: usize, level: usize| {
            if level == UNSEEN { UNSEEN } else { feature * level_count + level }
        };
        let of_feature = |feature| levels.iter().map(|&level| position(feature, level)).collect();
        Self {
            positions: (0..features.cols()).map(of_feature).collect(),
            width: features.cols() * level_count,
            factors: features,
        }
    }

    /// Visits each nonzero entry of the operator's matrix, as its row, its column and its value.
    fn for_each_entry(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (positions, factors) in self.positions.iter().zip(self.factors.columns()) {
            for (row, (&position, &factor)) in positions.iter().zip(factors).enumerate() {
                if position != UNSEEN {
                    visit(row, position, factor);
                }
            }
        }
    }
}

impl Operator for Stencil {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let mut image = Matrix::zeros(self.factors.rows(), columns.width());
        for col in 0..columns.width() {
            let sums = image.col_mut(col);
            self.for_each_entry(|row, position, factor| {
                sums[row] += factor * columns.at(position, col)
            });
        }
        image
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        let mut image = Matrix::zeros(self.width, columns.width());
        for col in 0..columns.width() {
            let sums = image.col_mut(col);
            self.for_each_entry(|row, position, factor| {
                sums[position] += factor * columns.at(row, col)
            });
        }
        image
    }
}

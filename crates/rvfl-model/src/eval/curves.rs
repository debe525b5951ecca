//! `dot(h, w[site])`: each row's features times the weights of its own level.

use rvfl_data::UNSEEN;
use rvfl_linalg::{Matrix, Operator, View};
use std::sync::Arc;

/// Acts on weights by feature and level, with levels varying fastest.
#[derive(Debug)]
pub struct Curves {
    pub features: Matrix,
    /// Each row's level. An unseen one gives zero.
    pub levels: Arc<[usize]>,
    pub level_count: usize,
}

impl Curves {
    /// For each row, the position of its level's weight on a feature.
    pub fn positions(&self, feature: usize) -> impl Iterator<Item = usize> {
        let first = feature * self.level_count;
        self.levels.iter().map(move |&level| if level == UNSEEN { UNSEEN } else { first + level })
    }

    /// Visits each nonzero entry of the operator's matrix, as its row, its column and its value.
    fn for_each_entry(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (feature, values) in self.features.columns().enumerate() {
            for (row, (weight, &value)) in self.positions(feature).zip(values).enumerate() {
                if weight != UNSEEN {
                    visit(row, weight, value);
                }
            }
        }
    }
}

impl Operator for Curves {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let mut image = Matrix::zeros(self.levels.len(), columns.width());
        for (col, weights) in columns.to_matrix().columns().enumerate() {
            let sums = image.col_mut(col);
            self.for_each_entry(|row, weight, value| sums[row] += value * weights[weight]);
        }
        image
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        let mut image = Matrix::zeros(self.features.cols() * self.level_count, columns.width());
        for (col, by_row) in columns.to_matrix().columns().enumerate() {
            let sums = image.col_mut(col);
            self.for_each_entry(|row, weight, value| sums[weight] += value * by_row[row]);
        }
        image
    }
}

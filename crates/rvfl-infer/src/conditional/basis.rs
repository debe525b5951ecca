//! The linear map from white coordinates to the weights, block by block.

use super::precision::BlockGaussian;
use rvfl_linalg::{Matrix, Operator, Precision, View};
use rvfl_model::number::{Array, Tensor};
use std::sync::Arc;

/// Its image has every coordinate of the model, with zero for the scales.
#[derive(Clone)]
pub struct Basis(pub(super) Arc<Blocks>);

pub(super) struct Blocks {
    size: usize,
    /// Each block's coordinates and root.
    blocks: Vec<(Vec<usize>, Box<dyn Operator>)>,
}

impl Basis {
    /// The model has `size` coordinates.
    pub fn new(size: usize, gaussians: &[BlockGaussian], precision: Precision) -> Self {
        let block = |gaussian: &BlockGaussian| {
            (
                gaussian.rows.columns.coordinates.clone(),
                Box::new(gaussian.root.operator(precision)) as _,
            )
        };
        Self(Arc::new(Blocks { size, blocks: gaussians.iter().map(block).collect() }))
    }

    /// Copies of `centre` whose weights are moved by these white amounts.
    pub fn displace<T: Tensor>(&self, centre: &[f64], amounts: T) -> T {
        amounts.mapped_by(&self.0) + T::from(Array::column(centre.to_vec()))
    }

    /// The weights' covariance times each column, which has every coordinate.
    pub fn times_covariance(&self, columns: &Matrix) -> Matrix {
        self.0.apply(self.0.apply_transposed(columns.view()).view())
    }
}

impl Operator for Blocks {
    fn apply(&self, white: View<'_>) -> Matrix {
        let mut points = Matrix::zeros(self.size, white.width());
        let mut first = 0;
        for (coordinates, root) in &self.blocks {
            let shifts = root.apply(white.rows(first..first + coordinates.len()));
            for (draw, shifts) in shifts.columns().enumerate() {
                coordinates.iter().zip(shifts).for_each(|(&i, shift)| points[(i, draw)] = *shift);
            }
            first += coordinates.len();
        }
        points
    }

    fn apply_transposed(&self, gradients: View<'_>) -> Matrix {
        let gradients = gradients.to_matrix();
        let mut parts = vec![Matrix::zeros(0, gradients.cols())];
        parts.extend(
            self.blocks
                .iter()
                .map(|(own, root)| root.apply_transposed(gradients.pick_rows(own).view())),
        );
        Matrix::stacked(&parts.iter().collect::<Vec<_>>())
    }
}

//! Matrix products, split between threads along the output so that no sum is reordered.

use crate::{Matrix, View, narrow};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use std::ops::Range;

/// Multiply-adds below which a second thread costs more than it saves.
const WORK_PER_TASK: usize = 1 << 23;
/// faer's kernels slow down on pieces narrower than this.
const NARROWEST_PIECE: usize = 160;

impl View<'_> {
    /// The product with `right`.
    pub fn times(self, right: View<'_>) -> Matrix {
        let mut product = Matrix::zeros(self.0.nrows(), right.0.ncols());
        multiply(product.faer_mut(), Accum::Replace, self.0, right.0, 1.0);
        product
    }

    /// As [`Self::times`], for a caller that must not yield to the thread pool.
    pub fn times_on_this_thread(self, right: View<'_>) -> Matrix {
        let mut product = Matrix::zeros(self.0.nrows(), right.0.ncols());
        multiply_whole(product.faer_mut(), Accum::Replace, self.0, right.0, 1.0);
        product
    }

    /// The product with a vector.
    pub fn apply(self, vector: &[f64]) -> Vec<f64> {
        self.times(View::of(vector, vector.len(), 1)).into_values()
    }

    /// The transpose times the matrix itself.
    pub fn gram(self) -> Matrix {
        let mut gram = Matrix::zeros(self.0.ncols(), self.0.ncols());
        add_lower_gram(gram.faer_mut(), self.0);
        gram.mirror();
        gram
    }
}

impl Matrix {
    /// Adds `factor` times the product of `left` and `right`.
    pub fn add_product(&mut self, factor: f64, left: View<'_>, right: View<'_>) {
        multiply(self.faer_mut(), Accum::Add, left.0, right.0, factor);
    }

    /// Overwrites these columns with the product of `left` and `right`.
    pub fn set_product(&mut self, cols: Range<usize>, left: View<'_>, right: View<'_>) {
        multiply(
            self.faer_mut().subcols_mut(cols.start, cols.len()),
            Accum::Replace,
            left.0,
            right.0,
            1.0,
        );
    }
}

/// About half of `length`, on a boundary that suits the widest SIMD registers.
pub(crate) fn half(length: usize) -> usize {
    (length / 2).next_multiple_of(8)
}

pub(crate) fn is_worth_splitting(length: usize, work: usize) -> bool {
    length >= 2 * NARROWEST_PIECE && work >= WORK_PER_TASK
}

fn multiply_whole(
    mut out: MatMut<'_, f64>,
    accum: Accum,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    factor: f64,
) {
    if !narrow::suits(out.as_ref(), left, right) {
        return faer::linalg::matmul::matmul(out, accum, left, right, factor, Par::Seq);
    }
    if accum == Accum::Replace {
        out.fill(0.0);
    }
    narrow::add_product(out, left, right, factor);
}

pub(crate) fn multiply(
    out: MatMut<'_, f64>,
    accum: Accum,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    factor: f64,
) {
    let (rows, cols) = out.shape();
    if !is_worth_splitting(rows.max(cols), rows * cols * left.ncols()) {
        multiply_whole(out, accum, left, right, factor);
    } else if rows >= cols {
        let ((top, bottom), (upper, lower)) =
            (out.split_at_row_mut(half(rows)), left.split_at_row(half(rows)));
        rayon::join(
            || multiply(top, accum, upper, right, factor),
            || multiply(bottom, accum, lower, right, factor),
        );
    } else {
        let ((west, east), (first, second)) =
            (out.split_at_col_mut(half(cols)), right.split_at_col(half(cols)));
        rayon::join(
            || multiply(west, accum, left, first, factor),
            || multiply(east, accum, left, second, factor),
        );
    }
}

/// Adds the lower triangle of rows' · rows.
pub(crate) fn add_lower_gram(out: MatMut<'_, f64>, rows: MatRef<'_, f64>) {
    use BlockStructure::{Rectangular, TriangularLower};
    let size = out.nrows();
    if !is_worth_splitting(size, size * size * rows.nrows() / 2) {
        let left = rows.transpose();
        return triangular::matmul(
            out,
            TriangularLower,
            Accum::Add,
            left,
            Rectangular,
            rows,
            Rectangular,
            1.0,
            Par::Seq,
        );
    }
    // The two small triangles together are as much work as the square between them.
    let (first, second) = rows.split_at_col(half(size));
    let (upper, _, square, lower) = out.split_at_mut(half(size), half(size));
    rayon::join(
        || multiply(square, Accum::Add, second.transpose(), first, 1.0),
        || rayon::join(|| add_lower_gram(upper, first), || add_lower_gram(lower, second)),
    );
}

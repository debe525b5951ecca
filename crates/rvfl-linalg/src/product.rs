//! Matrix products, split between threads along the output so that no sum is reordered.

use crate::{Matrix, View, narrow};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use std::ops::Range;

/// Multiply-adds below which a second thread costs more than it saves.
const WORK_PER_TASK: usize = 1 << 23;
/// faer's kernels slow down on pieces narrower than this.
const NARROWEST_PIECE: usize = 160;

/// The floats that a product is worked out in. Single ones are twice as fast.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// Single, for a matrix with this many entries, if that `is_accurate` enough. A matrix that fits
    /// a core's cache stays double: it is quick anyway, and its results then survive a change of units.
    pub fn for_product(entries: usize, is_accurate: bool) -> Self {
        const CACHED_ENTRIES: usize = 1 << 16;
        if is_accurate && entries > CACHED_ENTRIES { Self::Single } else { Self::Double }
    }
}

/// To single precision.
#[inline]
pub(crate) fn rounded(entry: f64) -> f32 {
    // Products of two smaller entries would be subnormal, and a hundred times slower.
    const NEGLIGIBLE: f32 = 1e-15;
    if (entry as f32).abs() < NEGLIGIBLE { 0.0 } else { entry as f32 }
}

fn in_single(view: View<'_>) -> faer::Mat<f32> {
    faer::zip!(view.0).map(|faer::unzip!(entry)| rounded(*entry))
}

/// A float that products can be worked out in.
pub(crate) trait Float: faer::traits::ComplexField + Copy {
    /// On this thread.
    fn multiply(
        out: MatMut<'_, Self>,
        accum: Accum,
        left: MatRef<'_, Self>,
        right: MatRef<'_, Self>,
        factor: Self,
    ) {
        faer::linalg::matmul::matmul(out, accum, left, right, factor, Par::Seq);
    }
}

impl Float for f32 {}

impl Float for f64 {
    fn multiply(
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
}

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
        f64::multiply(product.faer_mut(), Accum::Replace, self.0, right.0, 1.0);
        product
    }

    /// The product with a vector.
    pub fn apply(self, vector: &[f64]) -> Vec<f64> {
        self.times(View::of(vector, vector.len(), 1)).into_values()
    }

    /// The transpose times the matrix itself.
    pub fn gram(self) -> Matrix {
        let mut gram = Matrix::zeros(self.0.ncols(), self.0.ncols());
        add_lower_gram(gram.faer_mut(), self.0, 1.0);
        gram.mirror();
        gram
    }
}

impl Matrix {
    /// Adds the lower triangle of rows' · rows.
    pub(crate) fn add_lower_gram(&mut self, rows: View<'_>) {
        add_lower_gram(self.faer_mut(), rows.0, 1.0);
    }

    /// The same for rows in single precision, given column after column.
    pub(crate) fn add_lower_gram_of_single(&mut self, rows: &[f32]) {
        let size = self.rows();
        let mut gram = faer::Mat::<f32>::zeros(size, size);
        add_lower_gram(
            gram.as_mut(),
            MatRef::from_column_major_slice(rows, rows.len() / size, size),
            1.0,
        );
        self.change_columns(&|col, sums| {
            let pairs = sums[col..].iter_mut().zip(&gram.col_as_slice(col)[col..]);
            pairs.for_each(|(sum, entry)| *sum += f64::from(*entry));
        });
    }

    /// Adds `factor` times the product of `left` and `right`.
    pub fn add_product(&mut self, factor: f64, left: View<'_>, right: View<'_>) {
        multiply(self.faer_mut(), Accum::Add, left.0, right.0, factor);
    }

    /// Overwrites these columns with the product of `left` and `right`.
    pub fn set_product(
        &mut self,
        cols: Range<usize>,
        left: View<'_>,
        right: View<'_>,
        precision: Precision,
    ) {
        // Over a short inner dimension, the conversions would cost more than they save.
        if precision == Precision::Double || left.0.ncols() < 64 {
            let out = self.faer_mut().subcols_mut(cols.start, cols.len());
            return multiply(out, Accum::Replace, left.0, right.0, 1.0);
        }
        let mut product = faer::Mat::<f32>::zeros(self.rows(), cols.len());
        multiply(
            product.as_mut(),
            Accum::Replace,
            in_single(left).as_ref(),
            in_single(right).as_ref(),
            1.0,
        );
        for (own, col) in cols.enumerate() {
            self.col_mut(col)
                .iter_mut()
                .zip(product.col_as_slice(own))
                .for_each(|(out, entry)| *out = f64::from(*entry));
        }
    }
}

/// About half of `length`, on a boundary that suits the widest SIMD registers.
pub(crate) fn half(length: usize) -> usize {
    (length / 2).next_multiple_of(8)
}

pub(crate) fn is_worth_splitting(length: usize, work: usize) -> bool {
    length >= 2 * NARROWEST_PIECE && work >= WORK_PER_TASK
}

pub(crate) fn multiply<T: Float>(
    out: MatMut<'_, T>,
    accum: Accum,
    left: MatRef<'_, T>,
    right: MatRef<'_, T>,
    factor: T,
) {
    let (rows, cols) = out.shape();
    if !is_worth_splitting(rows.max(cols), rows * cols * left.ncols()) {
        T::multiply(out, accum, left, right, factor);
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

/// Adds `factor` times the lower triangle of rows' · rows.
pub(crate) fn add_lower_gram<T: Float>(out: MatMut<'_, T>, rows: MatRef<'_, T>, factor: T) {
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
            factor,
            Par::Seq,
        );
    }
    // The two small triangles together are as much work as the square between them.
    let (first, second) = rows.split_at_col(half(size));
    let (upper, _, square, lower) = out.split_at_mut(half(size), half(size));
    rayon::join(
        || multiply(square, Accum::Add, second.transpose(), first, factor),
        || {
            rayon::join(
                || add_lower_gram(upper, first, factor),
                || add_lower_gram(lower, second, factor),
            )
        },
    );
}

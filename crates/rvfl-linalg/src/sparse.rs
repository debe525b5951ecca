//! A sparse matrix, stored by column.

use crate::{Matrix, Operator, View};
use faer::sparse::linalg::matmul::{sparse_dense_matmul, sparse_sparse_matmul};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Accum, Par};

pub(crate) const HAS_MEMORY: &str = "a sparse matrix fits in memory";

/// Entries that are not stored are zero. A stored one may be zero too.
#[derive(Debug, Clone)]
pub struct Sparse(pub(crate) SparseColMat<usize, f64>);

/// A row, a column and a value.
pub type Entry = (usize, usize, f64);

impl Sparse {
    /// Entries at one place add up. They must lie within the matrix.
    pub fn new(rows: usize, cols: usize, entries: impl IntoIterator<Item = Entry>) -> Self {
        let triplet = |(row, col, value)| Triplet::new(row, col, value);
        let triplets: Vec<_> = entries.into_iter().map(triplet).collect();
        Self(
            SparseColMat::try_new_from_triplets(rows, cols, &triplets).expect("entries lie within"),
        )
    }

    /// As [`Self::new`]; `None` if an entry lies outside.
    pub fn square(size: usize, entries: Vec<Entry>) -> Option<Self> {
        entries
            .iter()
            .all(|&(row, col, _)| row.max(col) < size)
            .then(|| Self::new(size, size, entries))
    }

    /// With no entries.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::new(rows, cols, [])
    }

    /// With only this diagonal.
    pub fn diagonal(values: &[f64]) -> Self {
        let entries = values.iter().enumerate().map(|(i, &value)| (i, i, value));
        Self::new(values.len(), values.len(), entries)
    }

    /// From square blocks that stand side by side.
    pub fn block_diagonal(blocks: &Matrix) -> Option<Self> {
        let (side, size) = (blocks.rows(), blocks.cols());
        let entries =
            |col: usize| (0..side).map(move |i| (col - col % side + i, col, blocks[(i, col)]));
        size.is_multiple_of(side).then(|| Self::new(size, size, (0..size).flat_map(entries)))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.nrows()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.0.ncols()
    }

    /// The stored values, column after column.
    pub fn values(&self) -> &[f64] {
        self.0.val()
    }

    /// One column's rows, which increase, with their values.
    pub fn col(&self, col: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let range = self.0.col_range(col);
        self.0.row_idx()[range.clone()].iter().copied().zip(self.values()[range].iter().copied())
    }

    /// In the order of [`Self::values`].
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.cols()).flat_map(|col| self.col(col).map(move |(row, value)| (row, col, value)))
    }

    /// Where an entry is among the [values](Self::values), if it is stored.
    pub fn position(&self, row: usize, col: usize) -> Option<usize> {
        let range = self.0.col_range(col);
        Some(range.start + self.0.row_idx()[range].binary_search(&row).ok()?)
    }

    /// One entry.
    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.position(row, col).map_or(0.0, |position| self.values()[position])
    }

    /// The transpose.
    pub fn t(&self) -> Self {
        Self(self.0.transpose().to_col_major().expect(HAS_MEMORY))
    }

    /// With each column multiplied by its factor.
    pub fn scaled(&self, factor: impl Fn(usize) -> f64) -> Self {
        let mut scaled = self.clone();
        for col in 0..self.cols() {
            let factor = factor(col);
            scaled.0.val_of_col_mut(col).iter_mut().for_each(|value| *value *= factor);
        }
        scaled
    }

    /// The sum with `other`.
    pub fn plus(&self, other: &Self) -> Self {
        Self(faer::sparse::ops::add(self.0.as_ref(), other.0.as_ref()).expect(HAS_MEMORY))
    }

    /// The product with `right`.
    pub fn times(&self, right: &Self) -> Self {
        let product = sparse_sparse_matmul(self.0.as_ref(), right.0.as_ref(), 1.0, Par::Seq);
        Self(product.expect(HAS_MEMORY))
    }
}

impl Operator for Sparse {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let mut product = Matrix::zeros(self.rows(), columns.width());
        sparse_dense_matmul(
            product.faer_mut(),
            Accum::Add,
            self.0.as_ref(),
            columns.0,
            1.0,
            Par::Seq,
        );
        product
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        Matrix::from_fn(self.cols(), columns.width(), |i, j| {
            self.col(i).map(|(row, value)| value * columns.0[(row, j)]).sum()
        })
    }
}

//! A column-major matrix, and borrowed views of one.

use faer::{MatMut, MatRef};
use rayon::prelude::*;
use std::ops::{Index, IndexMut, Range};

/// Entries that make a piece of elementwise work worth another thread.
const ENTRIES_PER_TASK: usize = 1 << 15;

/// A dense matrix whose columns are contiguous.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    values: Vec<f64>,
}

/// Part of a matrix, perhaps transposed.
#[derive(Debug, Clone, Copy)]
pub struct View<'a>(pub(crate) MatRef<'a, f64>);

impl Matrix {
    /// Takes the entries column after column.
    pub fn new(rows: usize, cols: usize, values: Vec<f64>) -> Self {
        assert_eq!(rows * cols, values.len(), "the entries must fill the matrix");
        Self { rows, cols, values }
    }

    /// All zeros.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::new(rows, cols, vec![0.0; rows * cols])
    }

    /// All zeros, with room to append one column without a copy.
    pub fn with_spare_column(rows: usize, cols: usize) -> Self {
        let mut values = vec![0.0; rows * (cols + 1)];
        values.truncate(rows * cols);
        Self::new(rows, cols, values)
    }

    /// One column.
    pub fn column(values: Vec<f64>) -> Self {
        Self::new(values.len(), 1, values)
    }

    /// Calls `entry(row, col)` column after column.
    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(rows * cols);
        for col in 0..cols {
            values.extend((0..rows).map(|row| entry(row, col)));
        }
        Self::new(rows, cols, values)
    }

    /// Zeros but for this diagonal.
    pub fn diagonal(entries: &[f64]) -> Self {
        Self::from_fn(entries.len(), entries.len(), |i, j| if i == j { entries[i] } else { 0.0 })
    }

    /// From what [`Self::lower_triangle`] gave, with zeros above the diagonal.
    pub fn from_lower_triangle(size: usize, entries: &[f64]) -> Self {
        let mut entries = entries.iter().copied();
        Self::from_fn(
            size,
            size,
            |row, col| if row >= col { entries.next().unwrap_or(0.0) } else { 0.0 },
        )
    }

    /// Each column from the diagonal down.
    pub fn lower_triangle(&self) -> impl Iterator<Item = &f64> {
        self.columns().enumerate().flat_map(|(col, entries)| &entries[col..])
    }

    /// The rows of `parts`, one part under another.
    pub fn stacked(parts: &[&Self]) -> Self {
        let cols = parts[0].cols;
        let rows = parts.iter().map(|part| part.rows).sum();
        let mut values = Vec::with_capacity(rows * cols);
        (0..cols)
            .for_each(|col| parts.iter().for_each(|part| values.extend_from_slice(part.col(col))));
        Self::new(rows, cols, values)
    }

    /// The columns of `left`, then those of `right`.
    pub fn beside(left: View<'_>, right: View<'_>) -> Self {
        let first = left.0.ncols();
        let mut both = Self::zeros(left.0.nrows(), first + right.0.ncols());
        let (mut west, mut east) = both.faer_mut().split_at_col_mut(first);
        west.copy_from(left.0);
        east.copy_from(right.0);
        both
    }

    /// A column of ones, and then its own.
    pub fn after_ones(&self) -> Self {
        Self::beside(Self::column(vec![1.0; self.rows()]).view(), self.view())
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The entries, column after column.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The entries, column after column.
    #[inline]
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// The entries, column after column.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// One column.
    #[inline]
    pub fn col(&self, col: usize) -> &[f64] {
        &self.values[col * self.rows..][..self.rows]
    }

    /// One column.
    #[inline]
    pub fn col_mut(&mut self, col: usize) -> &mut [f64] {
        &mut self.values[col * self.rows..][..self.rows]
    }

    /// A copy of one row.
    pub fn row(&self, row: usize) -> Vec<f64> {
        (0..self.cols).map(|col| self[(row, col)]).collect()
    }

    /// Each column in turn.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
        (0..self.cols).map(|col| self.col(col))
    }

    /// Calls `change(col, entries)` on each column, on several threads if there is much to do.
    pub fn change_columns(&mut self, change: &(dyn Fn(usize, &mut [f64]) + Sync)) {
        let rows = self.rows.max(1);
        if self.values.len() < 2 * ENTRIES_PER_TASK {
            return self
                .values
                .chunks_mut(rows)
                .enumerate()
                .for_each(|(col, entries)| change(col, entries));
        }
        let columns =
            self.values.par_chunks_mut(rows).with_min_len(ENTRIES_PER_TASK.div_ceil(rows));
        columns.enumerate().for_each(|(col, entries)| change(col, entries));
    }

    /// Calls `change(first, entries)` on runs of these columns, where `first` counts from the first of them.
    /// However few the rows, a run is long enough for SIMD.
    pub fn change_runs(&mut self, cols: Range<usize>, change: &(dyn Fn(usize, &mut [f64]) + Sync)) {
        /// A run then stays in the first-level cache.
        const RUN_ENTRIES: usize = 1 << 10;
        let rows = self.rows.max(1);
        let width = RUN_ENTRIES.div_ceil(rows);
        let entries = &mut self.values[cols.start * self.rows..cols.end * self.rows];
        let runs = entries.par_chunks_mut(width * rows).enumerate();
        runs.with_min_len(ENTRIES_PER_TASK.div_ceil(width * rows))
            .for_each(|(run, entries)| change(run * width, entries));
    }

    /// Multiplies each row by its factor.
    pub fn scale_rows(&mut self, factors: &[f64]) {
        self.change_columns(&|_, column| {
            column.iter_mut().zip(factors).for_each(|(entry, factor)| *entry *= factor)
        });
    }

    /// Adds the columns of `more` on the right.
    pub fn append(&mut self, more: &[f64]) {
        assert_eq!(more.len() % self.rows.max(1), 0, "only whole columns can be appended");
        self.values.extend_from_slice(more);
        self.cols += more.len().checked_div(self.rows).unwrap_or(1);
    }

    /// A copy of these rows.
    pub fn pick_rows(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.cols, |i, j| self[(rows[i], j)])
    }

    /// A copy of these columns.
    pub fn pick_cols(&self, cols: &[usize]) -> Self {
        Self::new(
            self.rows,
            cols.len(),
            cols.iter().map(|&col| self.col(col)).collect::<Vec<_>>().concat(),
        )
    }

    /// Copies of consecutive columns, `size` at a time.
    pub fn column_groups(&self, size: usize) -> Vec<Self> {
        let group = |first: usize| self.view().cols(first..self.cols.min(first + size)).to_matrix();
        (0..self.cols).step_by(size).map(group).collect()
    }

    /// The mean of the columns.
    pub fn mean_column(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.rows];
        self.columns()
            .for_each(|column| crate::add_scaled(&mut mean, 1.0 / self.cols as f64, column));
        mean
    }

    /// Whether it is square, with only zeros above the diagonal.
    pub fn is_lower_triangular(&self) -> bool {
        let is_clear = |(col, entries): (usize, &[f64])| entries[..col].iter().all(|v| *v == 0.0);
        self.rows == self.cols && self.columns().enumerate().all(is_clear)
    }

    /// Whether no entry is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// The whole matrix.
    pub fn view(&self) -> View<'_> {
        View::of(&self.values, self.rows, self.cols)
    }

    /// The transpose.
    pub fn t(&self) -> View<'_> {
        self.view().t()
    }

    pub(crate) fn faer_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.rows, self.cols)
    }

    /// Copies the lower triangle over the upper one.
    pub(crate) fn mirror(&mut self) {
        const TILE: usize = 32;
        for first in (0..self.rows).step_by(TILE) {
            for col in first..self.cols {
                for row in first..col.min(first + TILE) {
                    self[(row, col)] = self[(col, row)];
                }
            }
        }
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, col): (usize, usize)) -> &f64 {
        &self.values[row + col * self.rows]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut f64 {
        &mut self.values[row + col * self.rows]
    }
}

impl<'a> View<'a> {
    /// Entries given column after column.
    pub fn of(values: &'a [f64], rows: usize, cols: usize) -> Self {
        Self(MatRef::from_column_major_slice(values, rows, cols))
    }

    /// The number of rows.
    pub fn height(self) -> usize {
        self.0.nrows()
    }

    /// One entry.
    #[inline]
    pub fn at(self, row: usize, col: usize) -> f64 {
        self.0[(row, col)]
    }

    /// The number of columns.
    pub fn width(self) -> usize {
        self.0.ncols()
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// Only these rows.
    pub fn rows(self, range: Range<usize>) -> Self {
        Self(self.0.subrows(range.start, range.len()))
    }

    /// Only these columns.
    pub fn cols(self, range: Range<usize>) -> Self {
        Self(self.0.subcols(range.start, range.len()))
    }

    /// A copy.
    pub fn to_matrix(self) -> Matrix {
        let mut copy = Matrix::zeros(self.0.nrows(), self.0.ncols());
        copy.faer_mut().copy_from(self.0);
        copy
    }
}

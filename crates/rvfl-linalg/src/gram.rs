//! Design matrices and their Gram matrices, with one column's level effects kept sparse.
//!
//! Each row reads one level, so the levels' part of the Gram matrix is block diagonal. Columns are
//! ordered dense first, then level after level.

use crate::{Matrix, Moments, Operator, Precision, View, add_scaled, dot};

/// How the columns divide.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Partition {
    /// Columns that any row may read.
    pub dense: usize,
    /// How many levels there are.
    pub levels: usize,
    /// Columns for each level.
    pub per_level: usize,
}

impl Partition {
    /// With no levels.
    pub fn dense(dense: usize) -> Self {
        Self { dense, ..Self::default() }
    }

    /// The columns that belong to levels.
    pub fn sparse(self) -> usize {
        self.levels * self.per_level
    }

    /// All columns.
    pub fn width(self) -> usize {
        self.dense + self.sparse()
    }
}

/// Some rows of a design matrix.
#[derive(Debug, Clone)]
pub struct Design {
    /// The dense columns.
    pub dense: Matrix,
    /// Each row's level; empty if there are none.
    pub levels: Vec<usize>,
    /// Each row's entries in its own level's columns.
    pub own_level: Matrix,
}

impl From<Matrix> for Design {
    fn from(dense: Matrix) -> Self {
        Self { own_level: Matrix::zeros(dense.rows(), 0), levels: Vec::new(), dense }
    }
}

impl Design {
    /// With room for one more dense column.
    pub fn zeros(rows: usize, partition: Partition) -> Self {
        Self {
            dense: Matrix::with_spare_column(rows, partition.dense),
            levels: vec![0; if partition.levels > 0 { rows } else { 0 }],
            own_level: Matrix::zeros(rows, partition.per_level),
        }
    }

    /// The row, the column and the value of each entry in the levels' columns.
    fn sparse_entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let per_level = self.own_level.cols();
        self.levels.iter().enumerate().flat_map(move |(row, level)| {
            let first = self.dense.cols() + level * per_level;
            (0..per_level).map(move |own| (row, first + own, self.own_level[(row, own)]))
        })
    }

    /// The product with `right`, which has a row for each column.
    pub fn times(&self, right: &Matrix) -> Matrix {
        let mut product = self.dense.view().times(right.view().rows(0..self.dense.cols()));
        for (row, column, value) in self.sparse_entries() {
            (0..right.cols()).for_each(|j| product[(row, j)] += value * right[(column, j)]);
        }
        product
    }

    /// The weighted sum of each of `width` columns.
    pub fn column_sums(&self, weights: &[f64], width: usize) -> Vec<f64> {
        let mut sums: Vec<f64> = self.dense.columns().map(|column| dot(column, weights)).collect();
        sums.resize(width, 0.0);
        self.sparse_entries().for_each(|(row, column, value)| sums[column] += weights[row] * value);
        sums
    }

    /// The sum of each row.
    pub fn row_sums(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.dense.rows()];
        let columns = self.dense.columns().chain(self.own_level.columns());
        columns.for_each(|column| add_scaled(&mut sums, 1.0, column));
        sums
    }

    /// With every entry squared.
    pub fn squared(mut self) -> Self {
        let entries = self.dense.values_mut().iter_mut().chain(self.own_level.values_mut());
        entries.for_each(|entry| *entry *= *entry);
        self
    }
}

/// Σ weight · row · row' over the rows of a design. Those of two sets of rows add.
#[derive(Debug, Clone)]
pub struct Gram {
    /// Among the dense columns.
    pub dense: Moments,
    /// Within levels: a column for each of their columns, and a row for each of one level's.
    pub within_levels: Matrix,
    /// A row for each dense column, and a column for each of the levels'.
    pub cross: Matrix,
}

impl Gram {
    /// Of no rows yet.
    pub fn new(partition: Partition) -> Self {
        Self {
            dense: Moments::new(partition.dense),
            within_levels: Matrix::zeros(partition.per_level, partition.sparse()),
            cross: Matrix::zeros(partition.dense, partition.sparse()),
        }
    }

    /// Of dense rows that are all at hand.
    pub fn of(rows: Matrix, weights: &[f64], precision: Precision) -> Self {
        let mut gram = Self::new(Partition::dense(rows.cols()));
        gram.add(rows.into(), weights, precision);
        gram
    }

    /// As [`Self::of`], for the columns of two matrices that are only read.
    pub fn beside(left: &Matrix, right: &Matrix, weights: &[f64], precision: Precision) -> Self {
        if precision == Precision::Double {
            return Self::of(Matrix::beside(left.view(), right.view()), weights, precision);
        }
        let mut gram = Self::new(Partition::dense(left.cols() + right.cols()));
        gram.dense.add_in_single(left.columns().chain(right.columns()), weights);
        gram
    }

    /// Rearranges dense moments: `order` lists their columns in the order of `partition`.
    pub fn partitioned(moments: &Moments, order: &[usize], partition: Partition) -> Self {
        let (dense, sparse) = order.split_at(partition.dense);
        let per_level = partition.per_level;
        let within = |own, j: usize| moments.raw_entry(sparse[j - j % per_level + own], sparse[j]);
        let across = |i: usize, j: usize| moments.raw_entry(dense[i], sparse[j]);
        Self {
            dense: moments.pick(dense),
            within_levels: Matrix::from_fn(per_level, sparse.len(), within),
            cross: Matrix::from_fn(dense.len(), sparse.len(), across),
        }
    }

    /// `None` if the parts disagree, as they may in a damaged file.
    pub fn partition(&self) -> Option<Partition> {
        let per_level = self.within_levels.rows();
        let levels = self.cross.cols().checked_div(per_level).unwrap_or(0);
        let partition = Partition { dense: self.dense.width(), levels, per_level };
        let agrees = self.cross.rows() == partition.dense
            && [self.cross.cols(), self.within_levels.cols()] == [partition.sparse(); 2];
        agrees.then_some(partition)
    }

    /// Takes in some rows.
    pub fn add(&mut self, design: Design, weights: &[f64], precision: Precision) {
        let dense = design.dense.cols();
        if !design.levels.is_empty() {
            let rows = design.dense.t().to_matrix();
            let own_levels = design.own_level.t().to_matrix();
            for (row, column, value) in design.sparse_entries() {
                let factor = weights[row] * value;
                add_scaled(self.cross.col_mut(column - dense), factor, rows.col(row));
                add_scaled(self.within_levels.col_mut(column - dense), factor, own_levels.col(row));
            }
        }
        self.dense.add(design.dense, weights, precision);
    }

    /// As if every row's weight were multiplied by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.dense.scale(factor);
        let entries = self.within_levels.values_mut().iter_mut().chain(self.cross.values_mut());
        entries.for_each(|entry| *entry *= factor);
    }

    /// Takes in the rows behind `other`.
    pub fn add_gram(&mut self, other: &Self) {
        self.dense.merge(&other.dense);
        add_scaled(self.within_levels.values_mut(), 1.0, other.within_levels.values());
        add_scaled(self.cross.values_mut(), 1.0, other.cross.values());
    }

    /// With only these dense columns, given in increasing order.
    pub fn pick(&self, dense: &[usize]) -> Self {
        Self {
            dense: self.dense.pick(dense),
            within_levels: self.within_levels.clone(),
            cross: self.cross.pick_rows(dense),
        }
    }

    /// Each column's weighted sum of squares.
    pub fn diagonal(&self) -> Vec<f64> {
        let per_level = self.within_levels.rows();
        let dense = (0..self.dense.width()).map(|column| self.dense.sum_of_squares(column));
        let sparse = self.within_levels.columns().enumerate().map(|(j, own)| own[j % per_level]);
        dense.chain(sparse).collect()
    }

    /// Σ weight · (row · direction)², given the direction's dense entries and its levels'.
    pub fn quadratic(&self, dense: &[f64], sparse: &[f64]) -> f64 {
        let per_level = self.within_levels.rows();
        let column = |(j, entry): (usize, &f64)| {
            let within = dot(self.within_levels.col(j), &sparse[j - j % per_level..]);
            entry * (within + 2.0 * dot(self.cross.col(j), dense))
        };
        (self.dense.quadratic(dense) + sparse.iter().enumerate().map(column).sum::<f64>()).max(0.0)
    }
}

impl Gram {
    /// The whole symmetric matrix, to multiply by.
    pub fn operator(&self) -> impl Operator + use<> {
        Symmetric {
            dense: self.dense.raw(),
            within_levels: self.within_levels.clone(),
            cross: self.cross.clone(),
        }
    }
}

/// A [`Gram`] with its dense part written out.
struct Symmetric {
    dense: Matrix,
    within_levels: Matrix,
    cross: Matrix,
}

impl Operator for Symmetric {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let dense = columns.rows(0..self.dense.rows());
        let sparse = columns.rows(self.dense.rows()..columns.height());
        let mut top = self.dense.apply(dense);
        add_scaled(top.values_mut(), 1.0, self.cross.apply(sparse).values());
        let mut bottom = self.cross.apply_transposed(dense);
        let per_level = self.within_levels.rows();
        for (draw, amounts) in sparse.to_matrix().columns().enumerate() {
            for (j, entry) in bottom.col_mut(draw).iter_mut().enumerate() {
                *entry += dot(self.within_levels.col(j), &amounts[j - j % per_level..]);
            }
        }
        Matrix::stacked(&[&top, &bottom])
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        self.apply(columns)
    }
}

//! Design matrices and their Gram matrices. Features are dense, and level effects sparse. Dense columns come first.

use crate::{Entry, Matrix, Moments, Operator, Precision, Sparse, View, add_scaled, dot};

/// How the columns divide.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Partition {
    /// Columns that any row may read.
    pub dense: usize,
    /// Columns of which each row reads a few.
    pub sparse: usize,
}

impl Partition {
    /// With no sparse columns.
    pub fn dense(dense: usize) -> Self {
        Self { dense, sparse: 0 }
    }

    /// All columns.
    pub fn width(self) -> usize {
        self.dense + self.sparse
    }
}

/// Some rows of a design matrix.
#[derive(Debug, Clone)]
pub struct Design {
    /// The dense columns.
    pub dense: Matrix,
    /// The sparse columns, transposed: it has a column for each row.
    pub sparse: Sparse,
}

impl From<Matrix> for Design {
    fn from(dense: Matrix) -> Self {
        Self { sparse: Sparse::zeros(0, dense.rows()), dense }
    }
}

/// Σ weight · row · row' over the rows of a design. Those of two sets of rows add.
#[derive(Debug, Clone)]
pub struct Gram {
    /// Among the dense columns.
    pub dense: Moments,
    /// Among the sparse columns, with both triangles.
    pub sparse: Sparse,
    /// A row for each dense column, and a column for each sparse one.
    pub cross: Matrix,
}

impl Gram {
    /// Of no rows yet.
    pub fn new(partition: Partition) -> Self {
        Self {
            dense: Moments::new(partition.dense),
            sparse: Sparse::zeros(partition.sparse, partition.sparse),
            cross: Matrix::zeros(partition.dense, partition.sparse),
        }
    }

    /// From a symmetric matrix's entries. Those at one place add up.
    pub fn of_entries(partition: Partition, entries: impl IntoIterator<Item = Entry>) -> Self {
        let mut scatter = Matrix::zeros(partition.dense, partition.dense);
        let mut cross = Matrix::zeros(partition.dense, partition.sparse);
        let mut sparse = Vec::new();
        for (row, col, value) in entries {
            match [row, col].map(|index| index.checked_sub(partition.dense)) {
                [Some(row), Some(col)] => sparse.push((row, col, value)),
                [None, Some(col)] => cross[(row, col)] += value,
                [None, None] if row >= col => scatter[(row, col)] += value,
                _ => {}
            }
        }
        let dense =
            Moments::from_parts(1.0, vec![0.0; partition.dense], scatter).expect("it is square");
        Self { dense, sparse: Sparse::new(partition.sparse, partition.sparse, sparse), cross }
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
        /// Two columns that no row reads together have a correlation of this size from rounding.
        const ROUNDING: f64 = 1e-10;
        let (dense, sparse) = order.split_at(partition.dense);
        let entry = |i: usize, j: usize| moments.raw_entry(sparse[i], sparse[j]);
        let pairs = (0..sparse.len()).flat_map(|j| (0..sparse.len()).map(move |i| (i, j)));
        let is_nonzero = |&(i, j): &(usize, usize)| {
            entry(i, j).abs() > ROUNDING * (entry(i, i) * entry(j, j)).sqrt()
        };
        Self {
            dense: moments.pick(dense),
            sparse: Sparse::new(
                sparse.len(),
                sparse.len(),
                pairs.filter(is_nonzero).map(|(i, j)| (i, j, entry(i, j))),
            ),
            cross: Matrix::from_fn(dense.len(), sparse.len(), |i, j| {
                moments.raw_entry(dense[i], sparse[j])
            }),
        }
    }

    /// `None` if the parts disagree, as they may in a damaged file.
    pub fn partition(&self) -> Option<Partition> {
        let partition = Partition { dense: self.dense.width(), sparse: self.cross.cols() };
        let agrees = self.cross.rows() == partition.dense
            && [self.sparse.rows(), self.sparse.cols()] == [partition.sparse; 2];
        agrees.then_some(partition)
    }

    /// Takes in some rows.
    pub fn add(&mut self, design: Design, weights: &[f64], precision: Precision) {
        if design.sparse.rows() > 0 {
            let weighted = design.sparse.scaled(|row| weights[row]);
            let rows = design.dense.t().to_matrix();
            for (column, row, value) in weighted.entries() {
                add_scaled(self.cross.col_mut(column), value, rows.col(row));
            }
            self.sparse = self.sparse.plus(&weighted.times(&design.sparse.t()));
        }
        self.dense.add(design.dense, weights, precision);
    }

    /// As if every row's weight were multiplied by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.dense.scale(factor);
        self.sparse = self.sparse.scaled(|_| factor);
        self.cross.values_mut().iter_mut().for_each(|entry| *entry *= factor);
    }

    /// Takes in the rows behind `other`.
    pub fn add_gram(&mut self, other: &Self) {
        self.dense.merge(&other.dense);
        self.sparse = self.sparse.plus(&other.sparse);
        add_scaled(self.cross.values_mut(), 1.0, other.cross.values());
    }

    /// With only these dense columns, given in increasing order.
    pub fn pick(&self, dense: &[usize]) -> Self {
        Self {
            dense: self.dense.pick(dense),
            sparse: self.sparse.clone(),
            cross: self.cross.pick_rows(dense),
        }
    }

    /// Each column's weighted sum of squares.
    pub fn diagonal(&self) -> Vec<f64> {
        let dense = (0..self.dense.width()).map(|column| self.dense.sum_of_squares(column));
        dense.chain((0..self.sparse.cols()).map(|column| self.sparse.at(column, column))).collect()
    }

    /// Σ weight · (row · direction)², given the direction's dense entries and its sparse ones.
    pub fn quadratic(&self, dense: &[f64], sparse: &[f64]) -> f64 {
        let within: f64 =
            self.sparse.entries().map(|(i, j, value)| sparse[i] * value * sparse[j]).sum();
        let across: f64 = self
            .cross
            .columns()
            .zip(sparse)
            .map(|(column, entry)| entry * dot(column, dense))
            .sum();
        (self.dense.quadratic(dense) + within + 2.0 * across).max(0.0)
    }

    /// The upper triangle for the design whose dense columns are multiplied by `basis`. The scatter and the means are
    /// multiplied apart, so that a basis which removes a huge offset loses no digits to it.
    pub fn upper_in(&self, basis: &Sparse) -> Vec<Entry> {
        let Symmetric { scatter, means, weight, .. } = self.symmetric();
        let scatter = basis.apply_transposed(basis.apply_transposed(scatter.view()).t());
        let (means, cross) =
            (basis.apply_transposed(means.view()), basis.apply_transposed(self.cross.view()));
        let dense = basis.cols();
        let mut entries = Vec::new();
        for j in 0..dense {
            entries.extend(
                (0..=j).map(|i| (i, j, scatter[(i, j)] + weight * means[(i, 0)] * means[(j, 0)])),
            );
        }
        for (j, column) in cross.columns().enumerate() {
            entries.extend(column.iter().enumerate().map(|(i, &value)| (i, dense + j, value)));
        }
        let sparse = self.sparse.entries().filter(|(i, j, _)| i <= j);
        entries.extend(sparse.map(|(i, j, value)| (dense + i, dense + j, value)));
        entries.retain(|(.., value)| *value != 0.0);
        entries
    }

    /// The whole symmetric matrix, to multiply by.
    pub fn operator(&self) -> impl Operator + use<> {
        self.symmetric()
    }

    fn symmetric(&self) -> Symmetric {
        let mut scatter = self.dense.scatter().clone();
        scatter.mirror();
        Symmetric {
            scatter,
            means: Matrix::column(self.dense.means().to_vec()),
            weight: self.dense.weight(),
            sparse: self.sparse.clone(),
            cross: self.cross.clone(),
        }
    }
}

/// A [`Gram`] with both triangles of its scatter.
struct Symmetric {
    scatter: Matrix,
    means: Matrix,
    weight: f64,
    sparse: Sparse,
    cross: Matrix,
}

impl Operator for Symmetric {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let dense = columns.rows(0..self.scatter.rows());
        let sparse = columns.rows(self.scatter.rows()..columns.height());
        let mut top = self.scatter.apply(dense);
        let along_means = self.means.apply(self.means.apply_transposed(dense).view());
        add_scaled(top.values_mut(), self.weight, along_means.values());
        add_scaled(top.values_mut(), 1.0, self.cross.apply(sparse).values());
        let mut bottom = self.sparse.apply(sparse);
        add_scaled(bottom.values_mut(), 1.0, self.cross.apply_transposed(dense).values());
        Matrix::stacked(&[&top, &bottom])
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        self.apply(columns)
    }
}

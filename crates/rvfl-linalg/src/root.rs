//! A square root R of a covariance R'R. Its rows are a basis in which the weights are white.

use crate::{
    Blocked, Design, Lower, Matrix, Operator, Partition, Precision, View, add_scaled, dot,
};

/// Given white coordinates u, the dense weights are w = R'u, and each level's are its own small
/// root's transpose times its own u, less `coupling`' w.
#[derive(Debug, Clone)]
pub struct Root {
    pub(crate) dense: DenseRoot,
    /// Each level's lower-triangular root, side by side.
    pub(crate) levels: Matrix,
    pub(crate) coupling: Matrix,
}

#[derive(Debug, Clone)]
pub(crate) enum DenseRoot {
    Triangular(Lower),
    Square(Matrix),
}

/// The block-diagonal matrix of `blocks`, or its transpose, times `right`.
pub(crate) fn by_blocks(blocks: &Matrix, mut right: Matrix, transposed: bool) -> Matrix {
    let size = blocks.rows().max(1);
    let mut given = vec![0.0; size];
    for column in 0..right.cols() {
        let pieces = right.col_mut(column).chunks_mut(size);
        for (piece, block) in pieces.zip(blocks.values().chunks(size * size)) {
            given.copy_from_slice(piece);
            let entry =
                |i: usize, j: usize| block[if transposed { j + i * size } else { i + j * size }];
            for (i, out) in piece.iter_mut().enumerate() {
                *out = given.iter().enumerate().map(|(j, value)| entry(i, j) * value).sum();
            }
        }
    }
    right
}

impl Root {
    /// From what [`Self::parts`] gave; `None` if the sizes disagree.
    pub fn from_parts([dense, levels, coupling]: [Matrix; 3]) -> Option<Self> {
        let agrees = dense.rows() == dense.cols()
            && coupling.rows() == dense.rows()
            && coupling.cols() == levels.cols()
            && levels.cols().is_multiple_of(levels.rows());
        let dense = match dense.is_lower_triangular() {
            true => DenseRoot::Triangular(Lower(dense)),
            false => DenseRoot::Square(dense),
        };
        agrees.then_some(Self { dense, levels, coupling })
    }

    /// The dense root, the levels' roots, and the coupling.
    pub fn parts(&self) -> [&Matrix; 3] {
        [self.dense(), &self.levels, &self.coupling]
    }

    /// The root of the dense weights' covariance.
    pub fn dense(&self) -> &Matrix {
        match &self.dense {
            DenseRoot::Triangular(lower) => lower.matrix(),
            DenseRoot::Square(matrix) => matrix,
        }
    }

    /// How its weights divide.
    pub fn partition(&self) -> Partition {
        let per_level = self.levels.rows();
        let levels = self.levels.cols().checked_div(per_level).unwrap_or(0);
        Partition { dense: self.coupling.rows(), levels, per_level }
    }

    /// Turns the dense basis to the columns of an orthogonal matrix; the covariance stays.
    pub fn rotate(&mut self, rotation: &Matrix) {
        self.dense = DenseRoot::Square(rotation.t().times(self.dense().view()));
    }

    /// Rounds the dense root to single precision, which halves it when saved.
    pub fn round(&mut self) {
        let (DenseRoot::Triangular(Lower(matrix)) | DenseRoot::Square(matrix)) = &mut self.dense;
        matrix.values_mut().iter_mut().for_each(|entry| *entry = f64::from(*entry as f32));
    }

    /// The same rows as a design over the white coordinates.
    pub fn whiten(&self, mut design: Design) -> Design {
        let per_level = self.levels.rows();
        for (row, level) in design.levels.iter().enumerate() {
            let own = design.own_level.row(row);
            for (j, value) in own.iter().enumerate() {
                let coupled = self.coupling.col(level * per_level + j).iter().enumerate();
                coupled.for_each(|(i, entry)| design.dense[(row, i)] -= value * entry);
                let terms = own.iter().zip(level * per_level..);
                design.own_level[(row, j)] = terms.map(|(v, k)| self.levels[(j, k)] * v).sum();
            }
        }
        design.dense = self.whiten_dense(design.dense.view());
        design
    }

    fn whiten_dense(&self, rows: View<'_>) -> Matrix {
        match &self.dense {
            DenseRoot::Triangular(lower) => lower.transform_rows(rows),
            DenseRoot::Square(matrix) => rows.times(matrix.t()),
        }
    }

    /// The variance of each row's product with the dense weights.
    pub fn dense_row_variances(&self, rows: View<'_>) -> Vec<f64> {
        Design::from(self.whiten_dense(rows)).squared().row_sums()
    }

    /// Each weight's variance.
    pub fn variances(&self) -> Vec<f64> {
        let through_dense = self.dense().view().times(self.coupling.view());
        let square = |column: &[f64]| dot(column, column);
        let sparse = self.levels.columns().zip(through_dense.columns());
        let sparse = sparse.map(|(own, shared)| square(own) + square(shared));
        self.dense().columns().map(square).chain(sparse).collect()
    }

    /// For each basis vector, the sum over weights of `penalties` times its squared entries.
    pub fn penalty_shares(&self, penalties: &[f64]) -> Vec<f64> {
        let Partition { dense, per_level, .. } = self.partition();
        let mut shares = vec![0.0; penalties.len()];
        let mut add_squares = |first: usize, entries: &[f64], penalty: f64| {
            let shares = shares[first..].iter_mut().zip(entries);
            shares.for_each(|(share, entry)| *share += penalty * entry * entry);
        };
        let through_dense = self.dense().view().times(self.coupling.view());
        for (entries, &penalty) in
            self.dense().columns().chain(through_dense.columns()).zip(penalties)
        {
            add_squares(0, entries, penalty);
        }
        for (j, entries) in self.levels.columns().enumerate() {
            add_squares(dense + j - j % per_level, entries, penalties[dense + j]);
        }
        shares
    }

    /// The map from white coordinates to weights.
    pub fn operator(&self, precision: Precision) -> impl Operator + use<> {
        RootOperator {
            dense: Blocked::cut(self.dense().view(), precision),
            levels: self.levels.clone(),
            coupling: self.coupling.clone(),
        }
    }
}

struct RootOperator {
    dense: Blocked,
    levels: Matrix,
    coupling: Matrix,
}

impl RootOperator {
    fn split(&self, columns: View<'_>) -> [Matrix; 2] {
        let dense = self.coupling.rows();
        [0..dense, dense..columns.height()].map(|rows| columns.rows(rows).to_matrix())
    }
}

impl Operator for RootOperator {
    fn apply(&self, white: View<'_>) -> Matrix {
        let [dense, sparse] = self.split(white);
        let dense = self.dense.apply_transposed(dense.view());
        if sparse.rows() == 0 {
            return dense;
        }
        let mut sparse = by_blocks(&self.levels, sparse, true);
        let coupled = self.coupling.t().times_on_this_thread(dense.view());
        add_scaled(sparse.values_mut(), -1.0, coupled.values());
        Matrix::stacked(&[&dense, &sparse])
    }

    fn apply_transposed(&self, gradients: View<'_>) -> Matrix {
        if self.levels.cols() == 0 {
            return self.dense.apply(gradients);
        }
        let [mut dense, sparse] = self.split(gradients);
        let coupled = self.coupling.view().times_on_this_thread(sparse.view());
        add_scaled(dense.values_mut(), -1.0, coupled.values());
        Matrix::stacked(&[&self.dense.apply(dense.view()), &by_blocks(&self.levels, sparse, false)])
    }
}

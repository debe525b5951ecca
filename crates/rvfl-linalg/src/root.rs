//! A square root R of a covariance R'R. Its rows are a basis in which the weights are white.

use crate::{
    Blocked, Design, Lower, Matrix, Operator, Partition, Precision, SparseLower, View, add_scaled,
    dot,
};

/// Given white coordinates u, the dense weights are w = R'u. The sparse ones are L'⁻¹ times their own u, less
/// `coupling`' w.
#[derive(Debug, Clone)]
pub struct Root {
    pub(crate) dense: DenseRoot,
    /// The factor of the sparse weights' precision given the dense ones.
    pub(crate) sparse: SparseLower,
    pub(crate) coupling: Matrix,
}

#[derive(Debug, Clone)]
pub(crate) enum DenseRoot {
    Triangular(Lower),
    Square(Matrix),
}

impl Root {
    /// From [`Self::dense`], [`Self::sparse`] and [`Self::coupling`]; `None` if the sizes disagree.
    pub fn from_parts(dense: Matrix, sparse: SparseLower, coupling: Matrix) -> Option<Self> {
        let agrees = dense.rows() == dense.cols()
            && coupling.rows() == dense.rows()
            && coupling.cols() == sparse.size();
        let dense = match dense.is_lower_triangular() {
            true => DenseRoot::Triangular(Lower(dense)),
            false => DenseRoot::Square(dense),
        };
        agrees.then_some(Self { dense, sparse, coupling })
    }

    /// The factor of the sparse weights' precision, given the dense ones.
    pub fn sparse(&self) -> &SparseLower {
        &self.sparse
    }

    /// How far each sparse weight's mean falls with each dense weight.
    pub fn coupling(&self) -> &Matrix {
        &self.coupling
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
        Partition { dense: self.coupling.rows(), sparse: self.coupling.cols() }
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

    /// The same rows over the dense basis vectors.
    pub fn whiten_dense(&self, mut design: Design) -> Matrix {
        if design.sparse.rows() > 0 {
            let coupled = design.sparse.apply_transposed(self.coupling.t());
            add_scaled(design.dense.values_mut(), -1.0, coupled.values());
        }
        self.times_rows(design.dense.view())
    }

    fn times_rows(&self, rows: View<'_>) -> Matrix {
        match &self.dense {
            DenseRoot::Triangular(lower) => lower.transform_rows(rows),
            DenseRoot::Square(matrix) => rows.times(matrix.t()),
        }
    }

    /// The variance of each row's product with the weights, where the white coordinates have the variances in each
    /// column of `white`.
    pub fn row_variances(&self, design: Design, white: &Matrix) -> Matrix {
        let dense = self.coupling.rows();
        let mut variances = Matrix::zeros(design.dense.rows(), white.cols());
        self.sparse.solve_sparse(&design.sparse, |row, axis, value| {
            (0..white.cols())
                .for_each(|j| variances[(row, j)] += value * value * white[(dense + axis, j)]);
        });
        let mut squares = self.whiten_dense(design);
        squares.values_mut().iter_mut().for_each(|entry| *entry *= *entry);
        variances.add_product(1.0, squares.view(), white.view().rows(0..dense));
        variances
    }

    /// The variance of each row's product with the dense weights.
    pub fn dense_row_variances(&self, rows: View<'_>) -> Vec<f64> {
        let mut variances = vec![0.0; rows.height()];
        for column in self.times_rows(rows).columns() {
            variances.iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry * entry);
        }
        variances
    }

    /// The dense basis vectors, a row for each, over all the weights.
    pub fn dense_basis(&self) -> Matrix {
        let mut basis = self.dense().clone();
        let mut coupled = self.dense().view().times(self.coupling.view());
        coupled.values_mut().iter_mut().for_each(|entry| *entry = -*entry);
        coupled.columns().for_each(|column| basis.append(column));
        basis
    }

    /// Each weight's variance.
    pub fn variances(&self) -> Vec<f64> {
        let through_dense = self.dense().view().times(self.coupling.view());
        let square = |column: &[f64]| dot(column, column);
        let sparse = self.sparse.inverse_diagonal().into_iter().zip(through_dense.columns());
        let sparse = sparse.map(|(given_dense, shared)| given_dense + square(shared));
        self.dense().columns().map(square).chain(sparse).collect()
    }

    /// The map from white coordinates to weights.
    pub fn operator(&self, precision: Precision) -> impl Operator + use<> {
        RootOperator {
            dense: Blocked::cut(self.dense().view(), precision),
            sparse: self.sparse.clone(),
            coupling: self.coupling.clone(),
        }
    }
}

struct RootOperator {
    dense: Blocked,
    sparse: SparseLower,
    coupling: Matrix,
}

impl RootOperator {
    fn split<'a>(&self, columns: View<'a>) -> [View<'a>; 2] {
        let dense = self.coupling.rows();
        [0..dense, dense..columns.height()].map(|rows| columns.rows(rows))
    }
}

impl Operator for RootOperator {
    fn apply(&self, white: View<'_>) -> Matrix {
        let [dense, sparse] = self.split(white);
        let dense = self.dense.apply_transposed(dense);
        if sparse.height() == 0 {
            return dense;
        }
        let mut sparse = self.sparse.solve_transposed(sparse);
        add_scaled(
            sparse.values_mut(),
            -1.0,
            self.coupling.apply_transposed(dense.view()).values(),
        );
        Matrix::stacked(&[&dense, &sparse])
    }

    fn apply_transposed(&self, gradients: View<'_>) -> Matrix {
        let [dense, sparse] = self.split(gradients);
        if sparse.height() == 0 {
            return self.dense.apply(dense);
        }
        let mut dense = dense.to_matrix();
        add_scaled(dense.values_mut(), -1.0, self.coupling.apply(sparse).values());
        Matrix::stacked(&[&self.dense.apply(dense.view()), &self.sparse.solve(sparse)])
    }
}

//! Cholesky, QR and eigen decompositions.

use crate::product::{add_lower_gram, half, is_worth_splitting, multiply};
use crate::{Matrix, Moments, View};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::{evd, triangular_inverse, triangular_solve};
use faer::{Accum, MatMut, MatRef, Par};

/// A squared pivot this far below its diagonal entry has lost two thirds of its digits.
pub(crate) const TRUSTED_PIVOT: f64 = 1e-11;
/// A pivot this far below its column's length is rounding error, even by QR.
const SMALLEST_PIVOT: f64 = 1e-14;

/// A lower-triangular matrix with a positive diagonal.
#[derive(Debug, Clone, PartialEq)]
pub struct Lower(pub(crate) Matrix);

impl Lower {
    /// L with LL' = `symmetric`, unless that is not positive definite.
    pub fn cholesky(mut symmetric: Matrix) -> Option<Self> {
        cholesky(symmetric.faer_mut())?;
        symmetric.change_columns(&|col, entries| entries[..col].fill(0.0));
        Some(Self(symmetric))
    }

    /// L with LL' = Σ weight · (raw second moments) + diag(`diagonal`) − `less`' `less`.
    ///
    /// Where Cholesky loses too many digits, as under a column with a huge offset, this works on
    /// square roots instead. The error is a column that the earlier ones determine.
    pub(crate) fn of_sum(
        parts: &[(f64, &Moments)],
        diagonal: &[f64],
        less: &Matrix,
    ) -> Result<Self, usize> {
        let mut sum = Matrix::diagonal(diagonal);
        parts.iter().for_each(|(weight, moments)| moments.add_raw_to(&mut sum, *weight));
        let lengths: Vec<f64> = (0..diagonal.len()).map(|i| sum[(i, i)].sqrt()).collect();
        if less.rows() > 0 {
            crate::add_scaled(sum.values_mut(), -1.0, less.view().gram().values());
        }
        let first_below = |lower: &Self, limit: f64| {
            let is_sound = |i: &usize| lower.0[(*i, *i)] > limit * lengths[*i];
            (0..lengths.len()).find(|i| !is_sound(i))
        };
        let is_trusted = |lower: &Self| first_below(lower, TRUSTED_PIVOT.sqrt()).is_none();
        if let Some(lower) = Self::cholesky(sum).filter(is_trusted) {
            return Ok(lower);
        }
        let mut roots =
            vec![Matrix::diagonal(&diagonal.iter().map(|entry| entry.sqrt()).collect::<Vec<_>>())];
        roots.extend(parts.iter().map(|(weight, moments)| moments.root(*weight)));
        let lower = Self::of_rows(Matrix::stacked(&roots.iter().collect::<Vec<_>>()));
        first_below(&lower, SMALLEST_PIVOT).map_or_else(|| lower.less(less), Err)
    }

    /// The factor of LL' − `rows`' `rows`. The difference is taken where LL' is the identity, whatever its conditioning.
    fn less(self, rows: &Matrix) -> Result<Self, usize> {
        if rows.rows() == 0 {
            return Ok(self);
        }
        let size = self.0.rows();
        let mut rest = Matrix::diagonal(&vec![1.0; size]);
        crate::add_scaled(
            rest.values_mut(),
            -1.0,
            self.solve(rows.t().to_matrix()).t().gram().values(),
        );
        // What is singular is positive definite after this, with a pivot that names the column.
        (0..size).for_each(|i| rest[(i, i)] += 0.1 * TRUSTED_PIVOT);
        let rest = Self::cholesky(rest).ok_or(0_usize)?;
        let lost = (0..size).find(|&i| rest.0[(i, i)].powi(2) <= TRUSTED_PIVOT);
        lost.map_or_else(|| Ok(Self(self.0.view().times(rest.0.view()))), Err)
    }

    /// L with LL' = rows' · rows, by QR; there must be at least as many rows as columns.
    pub fn of_rows(mut rows: Matrix) -> Self {
        let (height, size) = (rows.rows(), rows.cols());
        let block = qr::recommended_block_size::<f64>(height, size);
        let mut scratch = MemBuffer::new(qr::qr_in_place_scratch::<f64>(
            height,
            size,
            block,
            Par::Seq,
            Default::default(),
        ));
        let mut reflections = Matrix::zeros(block, size);
        qr::qr_in_place(
            rows.faer_mut(),
            reflections.faer_mut(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        );
        Self(Matrix::from_fn(size, size, |i, j| {
            if i >= j { rows[(j, i)] * rows[(j, j)].signum() } else { 0.0 }
        }))
    }

    /// Takes a matrix that is already one.
    pub fn new(triangle: Matrix) -> Self {
        debug_assert!(triangle.is_lower_triangular());
        Self(triangle)
    }

    /// The entries.
    pub fn matrix(&self) -> &Matrix {
        &self.0
    }

    /// Keeps only the top left `size` rows and columns.
    pub fn into_leading(self, size: usize) -> Self {
        let (height, mut values) = (self.0.rows(), self.0.into_values());
        (0..size).for_each(|col| values.copy_within(col * height..col * height + size, col * size));
        values.truncate(size * size);
        Self(Matrix::new(size, size, values))
    }

    /// The log of the product of the diagonal.
    pub fn log_determinant(&self) -> f64 {
        (0..self.0.rows()).map(|i| self.0[(i, i)].ln()).sum()
    }

    /// L⁻¹ `right`.
    pub fn solve(&self, mut right: Matrix) -> Matrix {
        triangular_solve::solve_lower_triangular_in_place(
            self.0.view().0,
            right.faer_mut(),
            Par::Seq,
        );
        right
    }

    /// L'⁻¹ `right`.
    pub fn solve_transposed(&self, mut right: Matrix) -> Matrix {
        triangular_solve::solve_upper_triangular_in_place(self.0.t().0, right.faer_mut(), Par::Seq);
        right
    }

    /// L⁻¹.
    pub fn into_inverse(mut self) -> Self {
        invert(self.0.faer_mut());
        self
    }

    /// L times each row.
    pub(crate) fn transform_rows(&self, rows: View<'_>) -> Matrix {
        let mut product = Matrix::zeros(rows.0.nrows(), self.0.rows());
        if rows.0.nrows() < FEW_ROWS {
            self.transform_few(&mut product, rows.0);
        } else {
            times_upper(product.faer_mut(), rows.0, self.0.t().0);
        }
        product
    }

    /// In strips, since faer's triangular kernel first copies the whole triangle.
    fn transform_few(&self, product: &mut Matrix, rows: MatRef<'_, f64>) {
        // Narrow, so that few zeros are read, and a multiple of the 4 or 6 columns that a kernel takes.
        const STRIP: usize = 24;
        let size = self.0.rows();
        for first in (0..size).step_by(STRIP) {
            let (width, below) = (STRIP.min(size - first), size - first);
            let strip = self.0.view().0.submatrix(first, first, below, width);
            let out = product.faer_mut().subcols_mut(first, below);
            multiply(
                out.transpose_mut(),
                Accum::Add,
                strip,
                rows.subcols(first, width).transpose(),
                1.0,
            );
        }
    }
}

/// Fewer rows do not repay faer's copy of the triangle.
const FEW_ROWS: usize = 8;

/// By halves while they are large, so that threads can share the work between them.
fn cholesky(matrix: MatMut<'_, f64>) -> Option<()> {
    let size = matrix.nrows();
    if !is_worth_splitting(size / 2, size.pow(3) / 3) {
        let needed = llt::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(needed);
        let stack = MemStack::new(&mut scratch);
        let done =
            llt::cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default());
        return done.ok().map(|_| ());
    }
    let (mut first, _, mut below, mut second) = matrix.split_at_mut(half(size), half(size));
    cholesky(first.as_mut())?;
    by_columns(below.as_mut().transpose_mut(), &|part| {
        triangular_solve::solve_lower_triangular_in_place(first.as_ref(), part, Par::Seq)
    });
    add_lower_gram(second.as_mut(), below.as_ref().transpose(), -1.0);
    cholesky(second)
}

/// Inverts a lower triangle in place, by halves like [`cholesky`].
fn invert(mut matrix: MatMut<'_, f64>) {
    let size = matrix.nrows();
    if !is_worth_splitting(size / 2, size.pow(3) / 3) {
        let triangle = matrix.to_owned();
        return triangular_inverse::invert_lower_triangular(
            matrix.as_mut(),
            triangle.as_ref(),
            Par::Seq,
        );
    }
    let (first, _, mut below, second) = matrix.split_at_mut(half(size), half(size));
    by_columns(below.as_mut(), &|mut part| {
        triangular_solve::solve_lower_triangular_in_place(second.as_ref(), part.as_mut(), Par::Seq);
        faer::zip!(part).for_each(|faer::unzip!(entry)| *entry = -*entry);
    });
    by_columns(below.transpose_mut(), &|part| {
        triangular_solve::solve_upper_triangular_in_place(
            first.as_ref().transpose(),
            part,
            Par::Seq,
        )
    });
    rayon::join(|| invert(first), || invert(second));
}

/// Does `work` on pieces of a matrix whose columns are independent.
fn by_columns(matrix: MatMut<'_, f64>, work: &(dyn Fn(MatMut<'_, f64>) + Sync)) {
    let (rows, cols) = matrix.shape();
    if !is_worth_splitting(cols, rows * rows * cols / 2) {
        return work(matrix);
    }
    let (left, right) = matrix.split_at_col_mut(half(cols));
    rayon::join(|| by_columns(left, work), || by_columns(right, work));
}

fn times_upper(out: MatMut<'_, f64>, rows: MatRef<'_, f64>, upper: MatRef<'_, f64>) {
    use BlockStructure::{Rectangular, TriangularUpper};
    let (height, size) = out.shape();
    if !is_worth_splitting(height, height * size * size / 2) {
        return triangular::matmul(
            out,
            Rectangular,
            Accum::Replace,
            rows,
            Rectangular,
            upper,
            TriangularUpper,
            1.0,
            Par::Seq,
        );
    }
    let ((top, bottom), (first, second)) =
        (out.split_at_row_mut(half(height)), rows.split_at_row(half(height)));
    rayon::join(|| times_upper(top, first, upper), || times_upper(bottom, second, upper));
}

/// The eigendecomposition of a symmetric matrix.
#[derive(Debug, Clone)]
pub struct Eigen {
    /// In increasing order.
    pub values: Vec<f64>,
    /// One per column.
    pub vectors: Matrix,
}

impl Eigen {
    /// Reads the lower triangle; `None` if an entry is not finite.
    pub fn new(symmetric: &Matrix) -> Option<Self> {
        if !symmetric.is_finite() {
            return None;
        }
        let size = symmetric.rows();
        let (mut values, mut vectors) = (vec![0.0; size], Matrix::zeros(size, size));
        let needed = evd::self_adjoint_evd_scratch::<f64>(
            size,
            evd::ComputeEigenvectors::Yes,
            Par::Seq,
            Default::default(),
        );
        evd::self_adjoint_evd(
            symmetric.view().0,
            faer::ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            Some(vectors.faer_mut()),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needed)),
            Default::default(),
        )
        .ok()?;
        Some(Self { values, vectors })
    }

    /// The vectors, each with its largest entry positive, so that no sign depends on rounding.
    pub fn signed(&self) -> Matrix {
        let mut vectors = self.vectors.clone();
        for own in 0..vectors.cols() {
            let vector = vectors.col_mut(own);
            let largest = vector.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
            let sign = largest.unwrap_or(1.0).signum();
            vector.iter_mut().for_each(|entry| *entry *= sign);
        }
        vectors
    }

    /// Rows whose Gram matrix has these eigenvectors, and `adjust` of each eigenvalue.
    pub fn root(&self, adjust: &dyn Fn(f64) -> f64) -> Matrix {
        let mut root = self.vectors.t().to_matrix();
        root.scale_rows(&self.values.iter().map(|&value| adjust(value).sqrt()).collect::<Vec<_>>());
        root
    }
}

//! The one ridge solver: the Gaussian whose precision is a sum of Gram matrices and a diagonal.
//!
//! The sparse columns are eliminated first, by a sparse Cholesky factor, and leave the dense ones a Schur complement.

use crate::root::DenseRoot;
use crate::{Analysis, Gram, Lower, Matrix, Partition, Root, Sparse};
use std::sync::Arc;

/// A Gaussian over weights.
#[derive(Debug, Clone)]
pub struct Ridge {
    /// A column for each response.
    pub mean: Matrix,
    /// A square root of the covariance.
    pub root: Root,
    /// Of the precision.
    pub log_determinant: f64,
    /// The precision among the sparse columns.
    pub analysis: Arc<Analysis>,
}

impl Ridge {
    /// The precision is Σ factor · Gram + diag(`penalties`), over the columns of `partition`. The
    /// Gram matrices have `responses` more dense columns, after the weights'.
    ///
    /// The error is a weight that the others determine.
    pub fn solve(
        parts: &[(f64, &Gram)],
        penalties: &[f64],
        partition: Partition,
        responses: usize,
    ) -> Result<Self, usize> {
        let dense = partition.dense;
        let analysis = Arc::new(analyse(parts, &penalties[dense..]));
        let sparse = analysis.factor(analysis.upper().values()).map_err(|column| dense + column)?;
        let mut cross = Matrix::zeros(dense + responses, partition.sparse);
        for (factor, gram) in parts {
            crate::add_scaled(cross.values_mut(), *factor, gram.cross.values());
        }
        // With D the sparse columns' precision and C the cross terms, these are a root of C D⁻¹ C', and D⁻¹ C'.
        let explained = sparse.solve(cross.t());
        let solved = sparse.solve_transposed(explained.view());
        let (factor, dense_mean) = solve_dense(parts, &penalties[..dense], responses, &explained)?;

        let coupling = solved.view().cols(0..dense).t().to_matrix();
        let mut sparse_mean = solved.view().cols(dense..dense + responses).to_matrix();
        sparse_mean.add_product(-1.0, coupling.t(), dense_mean.view());
        Ok(Self {
            mean: Matrix::stacked(&[&dense_mean, &sparse_mean]),
            log_determinant: 2.0 * (factor.log_determinant() + sparse.log_determinant()),
            root: Root { dense: DenseRoot::Triangular(factor.into_inverse()), sparse, coupling },
            analysis,
        })
    }

    /// The mean alone, of weights that are all dense, at half the cost.
    pub fn mean(
        parts: &[(f64, &Gram)],
        penalties: &[f64],
        responses: usize,
    ) -> Result<Matrix, usize> {
        Ok(solve_dense(parts, penalties, responses, &Matrix::default())?.1)
    }
}

/// The Cholesky factor of the dense weights' precision less the Gram matrix of `explained`, and
/// their mean.
fn solve_dense(
    parts: &[(f64, &Gram)],
    penalties: &[f64],
    responses: usize,
    explained: &Matrix,
) -> Result<(Lower, Matrix), usize> {
    let dense = penalties.len();
    // With the responses as last columns, the factor's last rows are L⁻¹ H'y. Their own
    // diagonal entries are padded, since an exact fit would make a pivot zero.
    let energy = |column: usize| -> f64 {
        parts.iter().map(|(factor, gram)| factor * gram.dense.sum_of_squares(column)).sum()
    };
    let mut diagonal = penalties.to_vec();
    diagonal.extend((dense..dense + responses).map(|column| 1.0 + energy(column)));
    let moments: Vec<_> = parts.iter().map(|(factor, gram)| (*factor, &gram.dense)).collect();
    let augmented = Lower::of_sum(&moments, &diagonal, explained)
        .map_err(|column| column.min(dense.saturating_sub(1)))?;
    let last_rows = augmented.matrix().view().rows(dense..dense + responses).cols(0..dense);
    let half_solved = last_rows.t().to_matrix();
    let factor = augmented.into_leading(dense);
    let mean = factor.solve_transposed(half_solved);

    Ok((factor, mean))
}

fn analyse(parts: &[(f64, &Gram)], penalties: &[f64]) -> Analysis {
    let add =
        |sum: Sparse, (factor, gram): &(f64, &Gram)| sum.plus(&gram.sparse.scaled(|_| *factor));
    let sum = parts.iter().fold(Sparse::diagonal(penalties), add);
    let upper = sum.entries().filter(|(row, col, _)| row <= col);
    Analysis::new(Sparse::new(sum.rows(), sum.cols(), upper))
}

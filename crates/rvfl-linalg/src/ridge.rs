//! The one ridge solver: the Gaussian whose precision is a sum of Gram matrices and a diagonal.
//!
//! Level effects are eliminated first, by a Schur complement, so the cost is linear in the levels.

use crate::root::DenseRoot;
use crate::{Gram, Lower, Matrix, Partition, Root};

/// A Gaussian over weights.
#[derive(Debug, Clone)]
pub struct Ridge {
    /// A column for each response.
    pub mean: Matrix,
    /// A square root of the covariance.
    pub root: Root,
    /// Of the precision.
    pub log_determinant: f64,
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
        let levels = Levels::eliminate(parts, &penalties[dense..], partition, responses)
            .map_err(|column| dense + column)?;

        let (factor, dense_mean) =
            solve_dense(parts, &penalties[..dense], responses, &levels.explained)?;

        let coupling = levels.coupling.view().rows(0..dense).to_matrix();
        let mut level_mean = levels.coupling.view().rows(dense..dense + responses).t().to_matrix();
        level_mean.add_product(-1.0, coupling.t(), dense_mean.view());
        Ok(Self {
            mean: Matrix::stacked(&[&dense_mean, &level_mean]),
            log_determinant: 2.0 * factor.log_determinant() + levels.log_determinant,
            root: Root {
                dense: DenseRoot::Triangular(factor.into_inverse()),
                levels: levels.roots,
                coupling,
            },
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

/// With D the levels' block-diagonal precision and C its cross terms with the dense columns.
struct Levels {
    /// The inverse Cholesky factors of D's blocks, side by side.
    roots: Matrix,
    /// C D⁻¹.
    coupling: Matrix,
    /// Rows whose Gram matrix is C D⁻¹ C'.
    explained: Matrix,
    log_determinant: f64,
}

impl Levels {
    fn eliminate(
        parts: &[(f64, &Gram)],
        penalties: &[f64],
        partition: Partition,
        responses: usize,
    ) -> Result<Self, usize> {
        let per_level = partition.per_level;
        let mut roots = Matrix::zeros(per_level, partition.sparse());
        let mut cross = Matrix::zeros(partition.dense + responses, partition.sparse());
        for (factor, gram) in parts {
            crate::add_scaled(roots.values_mut(), *factor, gram.within_levels.values());
            crate::add_scaled(cross.values_mut(), *factor, gram.cross.values());
        }
        let mut log_determinant = 0.0;
        for (level, block) in roots.values_mut().chunks_mut(per_level.pow(2).max(1)).enumerate() {
            let first = level * per_level;
            (0..per_level).for_each(|own| block[own * (per_level + 1)] += penalties[first + own]);
            log_determinant += invert_cholesky(block, per_level).map_err(|own| first + own)?;
        }
        let explained = crate::root::by_blocks(&roots, cross.t().to_matrix(), false);
        let coupling = crate::root::by_blocks(&roots, explained.clone(), true).t().to_matrix();
        Ok(Self { roots, coupling, explained, log_determinant })
    }
}

/// Replaces a tiny matrix by the inverse of its Cholesky factor, and returns its log determinant.
/// faer would spend far longer setting up than solving.
fn invert_cholesky(block: &mut [f64], size: usize) -> Result<f64, usize> {
    let at = |row: usize, col: usize| row + col * size;
    let mut log_determinant = 0.0;
    for col in 0..size {
        let floor = crate::factor::TRUSTED_PIVOT * block[at(col, col)];
        for row in col..size {
            block[at(row, col)] -=
                (0..col).map(|k| block[at(row, k)] * block[at(col, k)]).sum::<f64>();
        }
        let pivot = Some(block[at(col, col)]).filter(|pivot| *pivot > floor).ok_or(col)?;
        (0..size).for_each(|row| block[at(row, col)] *= f64::from(row >= col) / pivot.sqrt());
        log_determinant += pivot.ln();
    }
    for col in 0..size {
        block[at(col, col)] = block[at(col, col)].recip();
        for row in col + 1..size {
            let known: f64 = (col..row).map(|k| block[at(row, k)] * block[at(k, col)]).sum();
            block[at(row, col)] = -known / block[at(row, row)];
        }
    }
    Ok(log_determinant)
}

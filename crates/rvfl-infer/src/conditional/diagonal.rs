//! The weights' Gaussian with only the diagonal of its precision, in the basis that whitens it at the centre.
//!
//! Along each basis vector the precision is Σ strength · share, and the mean is Σ strength · pull over that. This centres
//! the directions where the data are strong, and non-centres those where they are weak. It is right to first order in
//! the scales, and a draw costs no factorisation.

use super::precision::BlockGaussian;
use super::{Basis, Displacement, Origin, Parts};
use rayon::prelude::*;
use rvfl_core::stats::arg_max;
use rvfl_linalg::{Eigen, Entry, Matrix, Operator, Sparse, add_scaled, dot};
use rvfl_model::number::Tensor;
use std::sync::Arc;

pub struct Diagonal {
    basis: Basis,
    /// Each has a row for each basis vector, and a column for each strength.
    shares: Arc<Matrix>,
    pulls: Arc<Matrix>,
    log_volume: f64,
}

impl Diagonal {
    /// The model has `size` coordinates.
    pub fn new(size: usize, gaussians: &[BlockGaussian], basis: Basis, parts: &Parts) -> Self {
        let parts = parts.pooled();
        let shares: Vec<Matrix> =
            gaussians.par_iter().map(|gaussian| shares(gaussian, &parts)).collect();
        let count = parts.at_centre().len();
        let mut pulls = Matrix::zeros(size, count);
        parts.pulls(size, None).entries().for_each(|(row, col, pull)| pulls[(row, col)] = pull);
        Self {
            shares: Matrix::stacked(
                &shares.iter().chain([&Matrix::zeros(0, count)]).collect::<Vec<_>>(),
            )
            .into(),
            pulls: basis.0.apply_transposed(pulls.view()).into(),
            log_volume: gaussians.iter().map(|gaussian| gaussian.log_determinant).sum(),
            basis,
        }
    }

    /// Along each basis vector.
    pub fn sds<T: Tensor>(&self, strengths: &T) -> T {
        T::from(1.0) / strengths.mapped_by(&self.shares).sqrt()
    }

    pub fn displace<T: Tensor>(&self, strengths: T, noise: T) -> Displacement<T> {
        let sds = self.sds(&strengths);
        let amounts = (strengths.mapped_by(&self.pulls) * sds.clone() + noise) * sds.clone();
        Displacement {
            values: amounts.mapped_by(&self.basis.0),
            log_determinant: sds.ln().totals() + self.log_volume,
        }
    }
}

/// Each strength's share of the precision along each of a block's basis vectors. The rows have what the parts leave.
fn shares(gaussian: &BlockGaussian, parts: &Parts) -> Matrix {
    let at_centre = parts.at_centre();
    let partition = gaussian.root.partition();
    let vectors = gaussian.root.dense_basis();
    let mut shares = Matrix::zeros(partition.width(), at_centre.len());
    let mut among_sparse: Vec<Vec<Entry>> = vec![Vec::new(); at_centre.len()];
    for (first, part) in parts.numbered() {
        for (strength, entry) in part.precision() {
            let Some((row, col, value)) = gaussian.rows.within(entry) else { continue };
            let products = vectors.col(row).iter().zip(vectors.col(col));
            shares
                .col_mut(first + strength)
                .iter_mut()
                .zip(products)
                .for_each(|(share, (a, b))| *share += value * a * b);
            if row.min(col) >= partition.dense {
                among_sparse[first + strength].push((
                    row - partition.dense,
                    col - partition.dense,
                    value,
                ));
            }
        }
    }
    let mut rest = vec![1.0; partition.width()];
    for (strength, entries) in among_sparse.iter().enumerate().skip(1) {
        if !entries.is_empty() {
            let of_pivots = gaussian.analysis.pivot_shares(gaussian.root.sparse(), entries);
            shares.col_mut(strength)[partition.dense..].copy_from_slice(&of_pivots);
        }
        add_scaled(&mut rest, -at_centre[strength], shares.col(strength));
    }
    shares.col_mut(0).copy_from_slice(&rest);
    // Only a correlated prior's shares can be negative, other than by rounding.
    let independent = parts.numbered().filter(|(_, part)| matches!(part.origin, Origin::Term(_)));
    for strength in independent.map(|(first, _)| first).chain([0]) {
        shares.col_mut(strength).iter_mut().for_each(|share| *share = share.max(0.0));
    }
    shares
}

/// Turns each dense basis to the eigenvectors of the precision's change along one direction of the scales, which have
/// these `sds`. With one learnt prior scale and one noise scale, the precision then stays exactly diagonal.
pub fn turn(gaussians: &mut [BlockGaussian], parts: &Parts, exponents: &Matrix, sds: &[f64]) {
    let direction = direction(exponents, sds);
    let rate = |row: usize| dot(&exponents.row(row), &direction);
    let mut change = Vec::new();
    for (index, part) in parts.0.iter().enumerate() {
        let rate = rate(1 + index) - rate(0);
        change.extend(
            part.precision_at_centre()
                .into_iter()
                .map(|(row, col, value)| (row, col, rate * value)),
        );
    }
    change.retain(|(.., value)| *value != 0.0);
    gaussians.par_iter_mut().for_each(|gaussian| turn_block(gaussian, &change));
}

/// It is nearly that of the prior scale that is least sure, whose funnel is deepest. The others only break its ties.
fn direction(exponents: &Matrix, sds: &[f64]) -> Vec<f64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    /// Their part in the basis is then too small to show when the first scale shrinks a hundredfold.
    const SECONDARY: f64 = 0.003;
    let sets_prior =
        |scale: usize| exponents.col(scale)[1..].iter().any(|exponent| *exponent != 0.0);
    let doubts: Vec<f64> =
        (0..sds.len()).map(|scale| sds[scale] * f64::from(sets_prior(scale))).collect();
    let along = |scale: usize| match scale == arg_max(&doubts) {
        true => 1.0,
        false => SECONDARY * (0.5 + ((scale + 1) as f64 * GOLDEN).fract()),
    };
    (0..sds.len()).map(along).collect()
}

fn turn_block(gaussian: &mut BlockGaussian, change: &[Entry]) {
    /// Far above rounding errors, and far below the rates.
    const TIE_BREAK: f64 = 1e-4;
    let size = gaussian.root.partition().dense;
    let entries = change.iter().filter_map(|&entry| gaussian.rows.within(entry));
    let change = Sparse::new(size, size, entries.filter(|&(row, col, _)| row.max(col) < size));
    if change.values().is_empty() {
        return;
    }
    let root = gaussian.root.dense();
    let mut change = root.view().times(change.apply(root.t()).view());
    // Directions that the data leave alone are tied. Rounding, and so the units, must not pick among them.
    (0..size).for_each(|axis| change[(axis, axis)] += TIE_BREAK * axis as f64 / size as f64);
    let Some(eigen) = Eigen::new(&change) else { return };
    // What the data determine comes first, where draws are matched most closely.
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| eigen.values[a].abs().total_cmp(&eigen.values[b].abs()));
    gaussian.root.rotate(&eigen.signed().pick_cols(&order));
}

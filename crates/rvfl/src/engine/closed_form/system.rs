//! The Gaussian posterior of the weights at given precisions: equations (11) and (12) of
//! Scardapane, Wang and Uncini.

use super::Statistics;
use crate::distribution::LN_SQRT_TAU;
use rvfl_linalg::{Lower, Matrix, dot};

/// Precisions of the weights and of the noise. A flat prior has 0, and a pruned weight infinity.
#[derive(Debug, Clone)]
pub(super) struct Precisions {
    pub weights: Vec<f64>,
    pub noise: f64,
}

/// The posterior over the weights that are not pruned.
pub(super) struct Solution {
    pub active: Vec<usize>,
    /// About the prior mean.
    pub mean: Vec<f64>,
    /// The covariance is this matrix's transpose times itself.
    pub root: Lower,
    pub squared_residuals: f64,
    pub log_evidence: f64,
}

impl Solution {
    /// The error is a weight that neither the data nor its prior determine.
    pub fn new(statistics: &Statistics, precisions: &Precisions) -> Result<Self, usize> {
        let width = precisions.weights.len();
        let active: Vec<usize> =
            (0..width).filter(|&weight| precisions.weights[weight].is_finite()).collect();
        let picked = (active.len() < width)
            .then(|| statistics.moments.pick(&[&active[..], &[width]].concat()));
        let (moments, size) = (picked.as_ref().unwrap_or(&statistics.moments), active.len());
        // With the response as a last column, the factor's last row is L⁻¹ τH'y. Its own diagonal
        // entry is padded, since an exact fit would make the last pivot zero.
        let mut diagonal: Vec<f64> =
            active.iter().map(|&weight| precisions.weights[weight]).collect();
        diagonal.push(1.0 + precisions.noise * moments.sum_of_squares(size));
        let augmented = Lower::of_sum(&[(precisions.noise, moments)], &diagonal)
            .map_err(|column| active.get(column).copied().unwrap_or(0))?;
        let last_row = Matrix::column(augmented.matrix().row(size)[..size].to_vec());
        let factor = augmented.into_leading(size);
        let mean = factor.solve_transposed(last_row).into_values();
        let squared_residuals = moments.quadratic(&[&mean[..], &[-1.0]].concat());
        let log_prior = |(precision, mean): (&f64, &f64)| {
            if *precision > 0.0 {
                0.5 * (precision.ln() - precision * mean * mean)
            } else {
                LN_SQRT_TAU
            }
        };
        let log_likelihood = statistics.count * (0.5 * precisions.noise.ln() - LN_SQRT_TAU)
            - 0.5 * precisions.noise * squared_residuals;
        let log_evidence = statistics.log_constant
            + log_likelihood
            + diagonal.iter().zip(&mean).map(log_prior).sum::<f64>()
            - factor.log_determinant();
        Ok(Self { active, mean, root: factor.inverse(), squared_residuals, log_evidence })
    }

    /// For each active weight, 1 − precision · variance: how far the data determine it.
    pub fn determined(&self, precisions: &Precisions) -> Vec<f64> {
        let share = |(column, &weight): (&[f64], &usize)| {
            (1.0 - precisions.weights[weight] * dot(column, column)).max(0.0)
        };
        self.root.matrix().columns().zip(&self.active).map(share).collect()
    }
}

//! The Gaussian posterior of the weights at given precisions: equations (11) and (12) of
//! Scardapane, Wang and Uncini.

use super::Statistics;
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_linalg::{Partition, Ridge, Root};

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
    pub root: Root,
    pub squared_residuals: f64,
    pub log_evidence: f64,
}

impl Solution {
    /// The error is a weight that neither the data nor its prior determine.
    pub fn new(statistics: &Statistics, precisions: &Precisions) -> Result<Self, usize> {
        let active: Vec<usize> = (0..precisions.weights.len())
            .filter(|&weight| precisions.weights[weight].is_finite())
            .collect();
        let response = statistics.response();
        let dense = active.partition_point(|&weight| weight < response);
        let picked = (dense < response)
            .then(|| statistics.gram.pick(&[&active[..dense], &[response]].concat()));
        let gram = picked.as_ref().unwrap_or(&statistics.gram);
        let partition = Partition { dense, ..gram.partition().unwrap_or_default() };
        if partition.width() != active.len() {
            return Err(0);
        }
        let penalties: Vec<f64> = active.iter().map(|&weight| precisions.weights[weight]).collect();
        let ridge = Ridge::solve(&[(precisions.noise, gram)], &penalties, partition, 1)
            .map_err(|column| active.get(column).copied().unwrap_or(0))?;
        let mean = ridge.mean.into_values();
        let squared_residuals = gram.quadratic(&[&mean[..dense], &[-1.0]].concat(), &mean[dense..]);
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
            + penalties.iter().zip(&mean).map(log_prior).sum::<f64>()
            - 0.5 * ridge.log_determinant;
        Ok(Self { active, mean, root: ridge.root, squared_residuals, log_evidence })
    }

    /// For each active weight, 1 − precision · variance: how far the data determine it.
    pub fn determined(&self, precisions: &Precisions) -> Vec<f64> {
        let share = |(variance, &weight): (f64, &usize)| {
            (1.0 - precisions.weights[weight] * variance).max(0.0)
        };
        self.root.variances().into_iter().zip(&self.active).map(share).collect()
    }
}

//! Algorithm 1 of Scardapane, Wang and Uncini: precisions by fixed-point updates of the evidence.

use super::Statistics;
use super::system::{Precisions, Solution};
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_linalg::Tridiagonal;
use rvfl_model::plan::Hyperprior;

const MAX_ITERATIONS: usize = 2_000;
/// The change in every log precision at which the updates stop.
const TOLERANCE: f64 = 1e-6;
/// With a full factorisation for each update, they also stop once the evidence is this flat.
const FLAT_EVIDENCE: f64 = 1e-7;
/// Below this many weights, a full factorisation for each update costs nothing.
const FEW_WEIGHTS: usize = 32;
/// Sums of squares are only known to about this share of their terms.
const ROUNDING: f64 = 1e-14;

/// Weights that share one learned precision.
#[derive(Debug, Clone)]
pub(super) struct Block {
    pub hyperprior: Hyperprior,
    pub weights: Vec<usize>,
}

/// The precisions to be learned.
#[derive(Debug, Clone)]
pub(super) struct Unknowns {
    pub blocks: Vec<Block>,
    pub noise: Option<Hyperprior>,
}

/// The log evidence after each update.
#[derive(Debug, Clone, Default)]
pub(super) struct Trace {
    pub values: Vec<f64>,
    pub converged: bool,
}

/// Equations (18) and (19), the latter with the 2·α₄ that its derivation gives.
fn updated(hyperprior: Hyperprior, count: f64, squares: f64) -> f64 {
    (count.max(0.0) + 2.0 * hyperprior.shape) / (squares + 2.0 * hyperprior.rate)
}

/// Sets `precision` and returns the size of the change in its log.
fn replace(precision: &mut f64, new: f64) -> f64 {
    (new / std::mem::replace(precision, new)).ln().abs()
}

impl Unknowns {
    /// One update of every learned precision; returns the largest change in a log precision.
    pub fn update(
        &self,
        statistics: &Statistics,
        solution: &Solution,
        precisions: &mut Precisions,
    ) -> f64 {
        let determined = solution.determined(precisions);
        let mut change = 0.0_f64;
        for block in &self.blocks {
            let positions = block
                .weights
                .iter()
                .filter_map(|weight| solution.active.binary_search(weight).ok());
            let (count, squares) = positions.fold((0.0, 0.0), |(count, squares), i| {
                (count + determined[i], squares + solution.mean[i].powi(2))
            });
            let precision = updated(block.hyperprior, count, squares);
            block.weights.iter().for_each(|&weight| {
                change = change.max(replace(&mut precisions.weights[weight], precision))
            });
        }
        if let Some(hyperprior) = self.noise {
            let energy = statistics.variation();
            let precision = updated(
                hyperprior,
                statistics.count - determined.iter().sum::<f64>(),
                solution.squared_residuals.max(ROUNDING * energy),
            );
            change = change.max(replace(&mut precisions.noise, precision));
        }
        change
    }

    /// Learns the precisions. The error is an undetermined weight.
    pub fn fit(
        &self,
        statistics: &Statistics,
        precisions: &mut Precisions,
    ) -> Result<Trace, usize> {
        let weights = &precisions.weights;
        let is_shared = match &self.blocks[..] {
            [] if self.noise.is_none() => return Ok(Trace { values: Vec::new(), converged: true }),
            [] => weights.iter().all(|&precision| precision == weights[0] && precision > 0.0),
            blocks => blocks[0].weights.len() == weights.len(),
        };
        let shortcut =
            (is_shared && weights.len() > FEW_WEIGHTS && weights.len() == statistics.response())
                .then(|| self.fit_shared(statistics, precisions));
        shortcut.flatten().map_or_else(|| self.fit_mixed(statistics, precisions), Ok)
    }

    /// For any mix of fixed, flat and learned priors.
    fn fit_mixed(
        &self,
        statistics: &Statistics,
        precisions: &mut Precisions,
    ) -> Result<Trace, usize> {
        let mut trace = Trace::default();
        while !trace.converged && trace.values.len() < MAX_ITERATIONS {
            let solution = Solution::new(statistics, precisions)?;
            let is_flat = trace
                .values
                .last()
                .is_some_and(|last| (solution.log_evidence - last).abs() < FLAT_EVIDENCE);
            trace.values.push(solution.log_evidence);
            trace.converged = self.update(statistics, &solution, precisions) < TOLERANCE || is_flat;
        }
        Ok(trace)
    }

    /// For weights that all have one precision, where an update takes linear time. `None` if the
    /// problem is too ill-conditioned for that.
    fn fit_shared(&self, statistics: &Statistics, precisions: &mut Precisions) -> Option<Trace> {
        let (width, count) = (precisions.weights.len(), statistics.count);
        let moments = &statistics.gram.dense;
        let reduced = Tridiagonal::new(width + 1, |i, j| moments.raw_entry(i, j));
        let energy = moments.sum_of_squares(width);
        let least_penalty =
            ROUNDING * (0..width).map(|weight| moments.sum_of_squares(weight)).sum::<f64>();
        let (mut shared, mut noise, mut trace) =
            (precisions.weights[0], precisions.noise, Trace::default());
        while !trace.converged && trace.values.len() < 10 * MAX_ITERATIONS {
            let penalty = shared / noise;
            let terms = reduced.ridge(penalty).filter(|_| penalty > least_penalty)?;
            let misfit = energy - terms.explained;
            let squared_residuals = Some(misfit - penalty * terms.squared_norm)
                .filter(|squares| *squares >= 1e3 * ROUNDING * energy)?;
            let determined = width as f64 - penalty * terms.inverse_trace;
            let fit = count * noise.ln() - noise * misfit + width as f64 * penalty.ln()
                - terms.log_determinant;
            trace.values.push(statistics.log_constant - count * LN_SQRT_TAU + 0.5 * fit);
            let changes = [
                self.blocks.first().map(|block| {
                    replace(&mut shared, updated(block.hyperprior, determined, terms.squared_norm))
                }),
                self.noise.map(|hyperprior| {
                    replace(&mut noise, updated(hyperprior, count - determined, squared_residuals))
                }),
            ];
            trace.converged = changes.into_iter().flatten().all(|change| change < TOLERANCE);
        }
        precisions.weights.fill(shared);
        precisions.noise = noise;
        Some(trace)
    }
}

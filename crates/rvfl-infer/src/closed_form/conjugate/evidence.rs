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
    /// The reduction that the updates ran on, if they did.
    pub shortcut: Option<Shortcut>,
}

/// The evidence in linear time, for weights that all have one precision.
#[derive(Debug, Clone)]
pub(super) struct Shortcut {
    reduced: Tridiagonal,
    /// The response's sum of squares.
    energy: f64,
    least_penalty: f64,
}

/// What an update needs of the weights' Gaussian.
pub(super) struct Totals {
    pub log_evidence: f64,
    determined: f64,
    squared_norm: f64,
    squared_residuals: f64,
}

impl Shortcut {
    fn new(statistics: &Statistics) -> Self {
        let (width, moments) = (statistics.response(), &statistics.gram.dense);
        Self {
            reduced: Tridiagonal::new(width + 1, |i, j| moments.raw_entry(i, j)),
            energy: moments.sum_of_squares(width),
            least_penalty: ROUNDING
                * (0..width).map(|weight| moments.sum_of_squares(weight)).sum::<f64>(),
        }
    }

    /// `None` if the problem is too ill-conditioned there.
    pub fn at(&self, statistics: &Statistics, precisions: &Precisions) -> Option<Totals> {
        let (width, count) = (precisions.weights.len() as f64, statistics.count);
        let penalty = precisions.weights[0] / precisions.noise;
        let terms = self.reduced.ridge(penalty).filter(|_| penalty > self.least_penalty)?;
        let misfit = self.energy - terms.explained;
        let squared_residuals = misfit - penalty * terms.squared_norm;
        let fit = count * precisions.noise.ln() - precisions.noise * misfit + width * penalty.ln()
            - terms.log_determinant;
        (squared_residuals >= 1e3 * ROUNDING * self.energy).then_some(Totals {
            log_evidence: statistics.log_constant - count * LN_SQRT_TAU + 0.5 * fit,
            determined: width - penalty * terms.inverse_trace,
            squared_norm: terms.squared_norm,
            squared_residuals,
        })
    }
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
            [] if self.noise.is_none() => return Ok(Trace { converged: true, ..Trace::default() }),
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
        let shortcut = Shortcut::new(statistics);
        let mut moving = precisions.clone();
        let mut trace = Trace::default();
        while !trace.converged && trace.values.len() < 10 * MAX_ITERATIONS {
            let totals = shortcut.at(statistics, &moving)?;
            trace.values.push(totals.log_evidence);
            let changes = [
                self.blocks.first().map(|block| {
                    let shared = updated(block.hyperprior, totals.determined, totals.squared_norm);
                    replace(&mut moving.weights[0], shared)
                }),
                self.noise.map(|hyperprior| {
                    let freedom = statistics.count - totals.determined;
                    replace(
                        &mut moving.noise,
                        updated(hyperprior, freedom, totals.squared_residuals),
                    )
                }),
            ];
            trace.converged = changes.into_iter().flatten().all(|change| change < TOLERANCE);
        }
        precisions.weights.fill(moving.weights[0]);
        precisions.noise = moving.noise;
        Some(Trace { shortcut: Some(shortcut), ..trace })
    }
}

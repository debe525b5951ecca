//! Short chains in a guide's noise, where the posterior is close to a standard normal.

use crate::density::Density;
use crate::hamiltonian::{Chains, Integrator, Target};
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{mean, variance};
use rvfl_core::{Context, Result, Stage};
use rvfl_linalg::Matrix;

/// A trajectory goes at least this far. A quarter turn gives an independent draw, and a trajectory's
/// draw lies about two thirds along it.
const TURN: f64 = 1.4;
const FIRST_STEP: f64 = 0.7;
/// What is left of the step each time that too few are accepted.
const SHORTENING: f64 = 0.68;
const LEAST_ACCEPTANCE: f64 = 0.45;

/// Draws that are closer to the posterior than the guide's.
pub(super) struct Reference {
    /// As the guide's noise.
    pub noise: Matrix,
    /// How many independent draws they are worth, at most.
    pub worth: f64,
    /// Whether the chains got anywhere.
    pub has_mixed: bool,
}

pub(super) struct ShortChains<'a> {
    chains: Chains<'a>,
    context: &'a Context,
    count: usize,
    size: usize,
    scales: usize,
    step_size: f64,
    shortest_step: f64,
    least_kept: usize,
}

impl<'a> ShortChains<'a> {
    pub fn new(target: Target<'a>, density: &Density, context: &'a Context, rng: &mut Rng) -> Self {
        let is_tiny = density.is_tiny();
        let count = if is_tiny { 64 } else { 16 };
        Self {
            chains: Chains::new(target, &noise(density.plan.size(), count, rng)),
            context,
            count,
            size: density.plan.size(),
            scales: density.plan.globals.len(),
            step_size: FIRST_STEP,
            shortest_step: if is_tiny { 0.05 } else { 0.1 },
            least_kept: if is_tiny { 12 } else { 0 },
        }
    }

    /// Whether the posterior was far enough from the guide to need shorter steps.
    pub fn have_struggled(&self) -> bool {
        self.step_size < FIRST_STEP
    }

    /// Whether a trajectory needs more than twice its usual steps.
    pub fn have_crawled(&self) -> bool {
        self.trajectory_length() > 3
    }

    fn max_depth(&self) -> u32 {
        (1.0 + TURN / self.step_size).log2().ceil() as u32
    }

    /// How many gradients a transition takes at the present step size.
    pub fn trajectory_length(&self) -> usize {
        (1 << self.max_depth()) - 1
    }

    /// Moves the chains on, and returns where they went after the first `discarded` transitions.
    pub fn run(&mut self, discarded: usize, kept: usize, rng: &mut Rng) -> Result<Reference> {
        let transitions = discarded + kept.max(self.least_kept);
        let mut acceptances = Vec::new();
        let mut draws: Vec<Matrix> = Vec::new();
        while acceptances.len() < transitions {
            let report = |_| self.context.report(Stage::Check, acceptances.len(), transitions);
            let integrator = Integrator::standard(self.size, self.step_size, self.max_depth());
            let run = self.chains.run(&integrator, 1, rng, &report)?;
            if run.acceptance < LEAST_ACCEPTANCE && self.step_size * SHORTENING > self.shortest_step
            {
                self.step_size *= SHORTENING;
                continue;
            }
            acceptances.push(run.acceptance);
            draws.extend(run.draws.into_iter().filter(|_| acceptances.len() > discarded));
        }
        let acceptance = mean(&acceptances);
        let noise = Matrix::from_fn(draws[0].rows(), draws.len(), |i, draw| draws[draw][(i, 0)]);
        // A scale that moves slowly leaves its chains' means far apart.
        let worth_of_scale = |scale: usize| {
            let values = noise.row(scale);
            let means =
                Matrix::new(self.count, values.len() / self.count, values.clone()).mean_column();
            self.count as f64 * variance(&values) / variance(&means)
        };
        let at_best = noise.cols() as f64 * acceptance / (2.0 - acceptance);
        let worth =
            (0..self.scales).map(worth_of_scale).fold(at_best, f64::min).max(self.count as f64);
        Ok(Reference { noise, worth, has_mixed: acceptance > 0.5 * LEAST_ACCEPTANCE })
    }
}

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
const FIRST_TRANSITIONS: usize = 6;
/// Two halves of settled chains differ by this many standard errors once in three hundred times.
const DRIFT: f64 = 3.0;

/// Draws that are closer to the posterior than the guide's.
pub(super) struct Reference {
    /// As the guide's noise.
    pub noise: Matrix,
    /// How many independent draws they are worth, at most.
    pub worth: f64,
    /// Whether the chains got anywhere.
    pub has_mixed: bool,
    /// Whether a scale's later draws differ from its earlier ones.
    is_drifting: bool,
}

impl Reference {
    pub fn is_worth(&self, size: f64) -> bool {
        self.worth >= size && !self.is_drifting
    }
}

pub(super) struct ShortChains<'a> {
    chains: Chains<'a>,
    context: &'a Context,
    count: usize,
    size: usize,
    scales: usize,
    step_size: f64,
    shortest_step: f64,
    /// For each transition so far, its mean acceptance and where the chains went.
    history: Vec<(f64, Vec<Matrix>)>,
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
            history: Vec::new(),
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
    fn trajectory_length(&self) -> usize {
        (1 << self.max_depth()) - 1
    }

    /// Each run adds half as many transitions as there have been.
    fn next_length(&self) -> usize {
        FIRST_TRANSITIONS.max(self.history.len() * 3 / 2)
    }

    pub fn gradients_after_next_run(&self) -> usize {
        self.chains.gradients
            + (self.next_length() - self.history.len()) * self.count * self.trajectory_length()
    }

    /// Moves the chains on. The first third of all their transitions is left out as a warm-up.
    pub fn run_on(&mut self, rng: &mut Rng) -> Result<Reference> {
        let transitions = self.next_length();
        while self.history.len() < transitions {
            let report = |_| self.context.report(Stage::Check, self.history.len(), transitions);
            let integrator = Integrator::standard(self.size, self.step_size, self.max_depth());
            let run = self.chains.run(&integrator, 1, rng, &report)?;
            if run.acceptance < LEAST_ACCEPTANCE && self.step_size * SHORTENING > self.shortest_step
            {
                self.step_size *= SHORTENING;
                continue;
            }
            self.history.push((run.acceptance, run.draws));
        }
        let kept = &self.history[transitions / 3..];
        let acceptance = mean(&kept.iter().map(|(acceptance, _)| *acceptance).collect::<Vec<_>>());
        let draws: Vec<&Matrix> = kept.iter().flat_map(|(_, draws)| draws).collect();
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
        let is_drifting = (0..self.scales).any(|scale| {
            let values = noise.row(scale);
            let (earlier, later) = values.split_at(values.len() / 2);
            (mean(later) - mean(earlier)).abs() > DRIFT * 2.0 * (variance(&values) / worth).sqrt()
        });
        Ok(Reference { noise, worth, has_mixed: acceptance > 0.5 * LEAST_ACCEPTANCE, is_drifting })
    }
}

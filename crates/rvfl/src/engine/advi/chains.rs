//! Checks a guide by running short Hamiltonian chains from its own draws (after Wang, Kasprzak and
//! Huggins 2023). If the guide is the posterior, nothing moves on average. Unlike importance
//! weights, this stays informative in hundreds of dimensions.

use super::approximation::Approximation;
use crate::density::{Density, Evaluation};
use crate::random::{Rng, noise};
use crate::stats::{mean, variance};
use crate::{Options, Result, Stage};
use rand::RngExt;
use rvfl_linalg::{Matrix, add_scaled, dot};
use std::f64::consts::FRAC_PI_2;

const FIRST_STEPS: usize = 3;
const LEAST_ACCEPTANCE: f64 = 0.45;

/// Draws that are closer to the posterior than the guide's.
pub(super) struct Reference {
    pub points: Matrix,
    /// The same, as the guide's noise.
    pub noise: Matrix,
    /// How many independent draws they are worth, at most.
    pub worth: f64,
    /// Whether the chains got anywhere.
    pub has_mixed: bool,
}

/// log p − log q, and its gradient by the guide's noise.
fn residual(density: &Density, approximation: &Approximation, noise: &Matrix) -> Evaluation {
    let guide = &approximation.guide;
    let groups = density.map_draws(noise, &|noise| {
        let (draws, mut evaluation) = approximation.evaluate(density, noise);
        let mut unused = vec![0.0; guide.parameters.len()];
        for (index, draw) in draws.iter().enumerate() {
            let gradient = evaluation.gradients.col_mut(index);
            guide.subtract_score(draw, gradient);
            gradient.copy_from_slice(&guide.pull_back(draw, gradient, &mut unused));
        }
        evaluation
    });
    groups.into_iter().reduce(Evaluation::followed_by).expect("there are chains")
}

/// Chains in the guide's noise, where the target is a standard normal times exp(residual). The
/// normal part is integrated exactly, as a rotation (Shahbaba et al. 2014), so a good guide needs
/// very few steps.
pub(super) struct Chains<'a> {
    density: &'a Density<'a>,
    approximation: &'a Approximation,
    positions: Matrix,
    current: Evaluation,
    /// How many of the first coordinates are global scales.
    pub scales: usize,
    steps: usize,
    is_cheap: bool,
}

impl<'a> Chains<'a> {
    pub fn new(
        density: &'a Density,
        approximation: &'a Approximation,
        scales: usize,
        rng: &mut Rng,
    ) -> Self {
        let size = density.layout.len();
        let is_cheap = density.table.len().max(50) * (size + 100) < 200_000;
        let positions = noise(size, if is_cheap { 64 } else { 16 }, rng);
        Self {
            density,
            approximation,
            current: residual(density, approximation, &positions),
            positions,
            scales,
            steps: FIRST_STEPS,
            is_cheap,
        }
    }

    /// Moves the chains on, and returns where they went after the first `discarded` transitions.
    pub fn run(
        &mut self,
        [discarded, used]: [usize; 2],
        options: &Options,
        rng: &mut Rng,
    ) -> Result<Reference> {
        let (transitions, most_steps) =
            if self.is_cheap { (discarded + used.max(12), 32) } else { (discarded + used, 16) };
        let (mut acceptances, mut kept) = (Vec::new(), Matrix::zeros(self.positions.rows(), 0));
        while acceptances.len() < transitions {
            options.report(Stage::Check, acceptances.len(), transitions)?;
            let acceptance = self.transition(rng);
            if acceptance < LEAST_ACCEPTANCE && self.steps < most_steps {
                self.steps = most_steps.min(self.steps * 3 / 2 + 1);
                continue;
            }
            acceptances.push(acceptance);
            if acceptances.len() > discarded {
                kept.append(self.positions.values());
            }
        }
        let acceptance = mean(&acceptances);
        // A scale that moves slowly leaves its chains' means far apart.
        let count = self.positions.cols();
        let worth_of_scale = |scale: usize| {
            let draws = kept.row(scale);
            let means = Matrix::new(count, draws.len() / count, draws.clone()).mean_column();
            count as f64 * variance(&draws) / variance(&means)
        };
        let at_best = kept.cols() as f64 * acceptance / (2.0 - acceptance);
        let worth = (0..self.scales).map(worth_of_scale).fold(at_best, f64::min).max(count as f64);
        Ok(Reference {
            points: self.approximation.points(&kept),
            noise: kept,
            worth,
            has_mixed: acceptance > 0.5 * LEAST_ACCEPTANCE,
        })
    }

    /// Whether the posterior was far enough from the guide to need shorter steps.
    pub fn have_struggled(&self) -> bool {
        self.steps > FIRST_STEPS
    }

    /// A quarter turn or so for every chain; returns the share that was accepted.
    fn transition(&mut self, rng: &mut Rng) -> f64 {
        let count = self.positions.cols();
        let angles: Vec<f64> = (0..count)
            .map(|_| FRAC_PI_2 / self.steps as f64 * rng.random_range(0.6..1.3))
            .collect();
        let (mut proposals, mut momenta) =
            (self.positions.clone(), noise(self.positions.rows(), count, rng));
        let energy = |positions: &Matrix, momenta: &Matrix, at: &Evaluation, chain: usize| {
            0.5 * (dot(positions.col(chain), positions.col(chain))
                + dot(momenta.col(chain), momenta.col(chain)))
                - at.values[chain]
        };
        let before: Vec<f64> =
            (0..count).map(|chain| energy(&proposals, &momenta, &self.current, chain)).collect();
        let kick = |momenta: &mut Matrix, at: &Evaluation| {
            momenta.change_columns(&|chain, momentum| {
                add_scaled(momentum, 0.5 * angles[chain], at.gradients.col(chain))
            })
        };
        let mut proposed = self.current.clone();
        for _ in 0..self.steps {
            kick(&mut momenta, &proposed);
            for (chain, (sin, cos)) in angles.iter().map(|angle| angle.sin_cos()).enumerate() {
                proposals
                    .col_mut(chain)
                    .iter_mut()
                    .zip(momenta.col_mut(chain))
                    .for_each(|(x, p)| (*x, *p) = (cos * *x + sin * *p, cos * *p - sin * *x));
            }
            proposed = residual(self.density, self.approximation, &proposals);
            kick(&mut momenta, &proposed);
        }
        let mut accepted = 0;
        for (chain, before) in before.into_iter().enumerate() {
            let after = energy(&proposals, &momenta, &proposed, chain);
            if proposed.is_finite(chain)
                && (before.is_nan() || rng.random::<f64>().ln() < before - after)
            {
                self.positions.col_mut(chain).copy_from_slice(proposals.col(chain));
                self.current
                    .gradients
                    .col_mut(chain)
                    .copy_from_slice(proposed.gradients.col(chain));
                self.current.values[chain] = proposed.values[chain];
                accepted += 1;
            }
        }
        f64::from(accepted) / count as f64
    }
}

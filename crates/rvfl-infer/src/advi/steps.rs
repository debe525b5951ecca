//! ADVI's steps: draw noise, differentiate the ELBO with burn, and let the optimiser move.

use super::objective::{Approximation, Estimate};
use super::optimizer::State;
use super::schedule::Schedule;
use crate::density::Density;
use rand::seq::index::sample;
use rvfl_core::random::{Rng, noise, paired_noise};
use rvfl_core::stats::mean;
use rvfl_core::{Context, Result, Stage};
use rvfl_linalg::{Matrix, add_scaled};

/// Tries at a step with no finite draw, after which the ascent gives up.
const MAX_TRIES: usize = 20;
/// The longest unit step of a cold start in a scale's unconstrained coordinate.
const LONGEST_SCALE_UNIT: f64 = 0.5;

pub struct Steps<'a> {
    schedule: &'a Schedule,
    context: &'a Context,
    rng: &'a mut Rng,
    pub trace: Vec<f64>,
    pub failure: Option<Matrix>,
}

impl<'a> Steps<'a> {
    pub fn new(schedule: &'a Schedule, context: &'a Context, rng: &'a mut Rng) -> Self {
        Self { schedule, context, rng, trace: Vec::new(), failure: None }
    }

    pub fn left(&self) -> usize {
        self.schedule.steps - self.trace.len()
    }

    /// A cold start may be hundreds of sds from the answer. In white coordinates the gradient says
    /// how many, so each mean's steps are made that much longer.
    pub fn optimizer(&mut self, density: &Density, guide: &Approximation) -> Result<State> {
        let mut units = vec![1.0; guide.parameters.len()];
        if let Some(transport) = guide.transport.as_ref().filter(|_| self.schedule.is_cold) {
            let gradient = self.estimate(density, guide)?.gradient;
            let sds = [transport.spread.global_sds(), transport.spread.local_sds.clone()].concat();
            for (i, unit) in units[..guide.family.size].iter_mut().enumerate() {
                let longest = sds.get(i).map_or(f64::INFINITY, |sd| LONGEST_SCALE_UNIT / sd);
                *unit = gradient[i].abs().min(longest).max(1.0);
            }
        }
        Ok(State::new(self.schedule.optimizer, units))
    }

    /// Moves `guide` by at most `length` steps, and returns its average over them.
    pub fn window(
        &mut self,
        density: &Density,
        guide: &mut Approximation,
        optimizer: &mut State,
        length: usize,
    ) -> Result<Approximation> {
        let length = length.min(self.left());
        // A plain minibatch's gradient has noise of √(rows / batch) sds. An anchor removes it.
        let minibatch = self.schedule.batch.map(|rows| {
            let anchor = guide.points(&Matrix::zeros(guide.family.size, 1)).into_values();
            (rows, density.of_rows(&anchor), anchor)
        });
        let mut average = vec![0.0; guide.parameters.len()];
        for _ in 0..length {
            self.context.report(Stage::Steps, self.trace.len(), self.schedule.steps)?;
            let estimate = match &minibatch {
                None => self.estimate(density, guide)?,
                Some((rows, exact, anchor)) => {
                    let picked = sample(self.rng, density.table.len(), *rows).into_vec();
                    let mut batch =
                        density.on_rows(&picked, density.table.len() as f64 / *rows as f64)?;
                    batch.earlier = density.earlier.clone();
                    batch.anchor(anchor, exact);
                    self.estimate(&batch, guide)?
                }
            };
            self.trace.push(mean(&estimate.values));
            optimizer.step(&mut guide.parameters, &estimate.gradient);
            add_scaled(&mut average, 1.0 / length as f64, &guide.parameters);
        }
        Ok(Approximation { parameters: average, ..guide.clone() })
    }

    /// From fresh draws, less any where the density is not finite.
    fn estimate(&mut self, density: &Density, guide: &Approximation) -> Result<Estimate> {
        let draw = if guide.transport.is_some() { paired_noise } else { noise };
        let mut noise = Matrix::default();
        for _ in 0..MAX_TRIES {
            noise = draw(guide.family.size, self.schedule.draws, self.rng);
            let mut estimate = guide.estimate(density, &noise);
            let (finite, failed): (Vec<usize>, Vec<usize>) =
                (0..noise.cols()).partition(|&own| estimate.values[own].is_finite());
            if !failed.is_empty() {
                self.failure.get_or_insert_with(|| guide.points(&noise.pick_cols(&failed[..1])));
            }
            if !failed.is_empty() && !finite.is_empty() {
                estimate = guide.estimate(density, &noise.pick_cols(&finite));
            }
            if estimate.is_finite() {
                return Ok(estimate);
            }
        }
        Err(density.blame(&guide.points(&noise), "where the guide draws"))
    }
}

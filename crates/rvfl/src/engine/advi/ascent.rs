//! Stochastic ascent of the ELBO, with iterate averaging and a stopping rule.
//!
//! Steps come in windows that double in length. The ascent stops when the guides averaged over two
//! successive windows agree, in units of their own sds. The ELBO's level plays no part in that.

use super::approximation::Approximation;
use super::optimizer::Climber;
use crate::density::{Anchor, Density};
use crate::engine::geometry::{Roles, around_draws};
use crate::options::AdviOptions;
use crate::random::{Rng, matched_noise, noise, paired_noise};
use crate::stats::{largest, mean, sd};
use crate::{Options, Result, Stage};
use rand::seq::index::sample;
use rvfl_linalg::{Matrix, add_scaled};

const FIRST_WINDOW: usize = 20;
const PROBE_DRAWS: usize = 64;
/// How often the whitening may be made afresh because the guide has left it behind.
const MAX_REWHITENINGS: usize = 3;
/// Steps in a row with no finite draw, after which the ascent gives up.
const MAX_FAILED_STEPS: usize = 20;
/// No draw's gradient counts for more than this many whitened units per coordinate.
const LARGEST_GRADIENT: f64 = 30.0;

/// ADVI's options with the defaults filled in.
pub(super) struct Schedule {
    steps: usize,
    tolerance: f64,
    draws: usize,
    rate: f64,
    batch: Option<usize>,
}

impl Schedule {
    pub fn new(options: &AdviOptions, density: &Density, batch: Option<usize>) -> Self {
        let is_whitened = options.guide == crate::Guide::Auto;
        let work = batch.unwrap_or(density.table.len()).max(50) * (density.layout.len() + 100);
        // Large models creep on for thousands of steps by amounts that no prediction shows.
        let tolerance = match density.layout.len() {
            _ if work < 200_000 => 0.03,
            ..=200 => 0.05,
            _ => 0.12,
        };
        Self {
            steps: options.steps.unwrap_or(if is_whitened { 2_560 } else { 10_240 }),
            tolerance: options.tolerance.unwrap_or(tolerance),
            draws: options.draws.unwrap_or(if is_whitened {
                (2_000_000 / work).clamp(4, 32) * 2
            } else {
                1
            }),
            rate: options.learning_rate.unwrap_or(if is_whitened {
                0.08
            } else if options.optimizer == crate::Optimizer::Adam {
                0.03
            } else {
                0.1
            }),
            batch,
        }
    }
}

pub(super) struct Ascent {
    pub approximation: Approximation,
    /// The ELBO's estimate at each step.
    pub trace: Vec<f64>,
    pub converged: bool,
    /// A point where the density was not finite, if one was drawn.
    pub failure: Option<Matrix>,
    /// The last full pass over the rows, if minibatches were used.
    pub anchor: Option<Anchor>,
}

pub(super) fn ascend(
    density: &Density,
    roles: &Roles,
    start: Approximation,
    schedule: &Schedule,
    options: &Options,
    rng: &mut Rng,
) -> Result<Ascent> {
    let mut ascent = Ascent {
        approximation: start,
        trace: Vec::new(),
        converged: false,
        failure: None,
        anchor: None,
    };
    let probe = matched_noise(density.layout.len(), PROBE_DRAWS, rng);
    let fresh_climber = |approximation: &Approximation| {
        let floor = if approximation.transport.is_some() { 0.2 } else { 1e-8 };
        Climber::new(
            options.advi.optimizer,
            schedule.rate,
            floor,
            approximation.guide.parameters.len(),
        )
    };
    let (mut climber, mut window, mut rewhitenings) =
        (fresh_climber(&ascent.approximation), FIRST_WINDOW, 0);
    let mut earlier: Option<Matrix> = None;
    loop {
        let steps = window.min(schedule.steps - ascent.trace.len());
        let average = ascent.run_window(density, schedule, &mut climber, steps, options, rng)?;
        let current = std::mem::replace(&mut ascent.approximation.guide.parameters, average);
        let probed = ascent.approximation.guide.points(&probe);
        let change =
            earlier.as_ref().map(|earlier| distance(earlier, &probed, roles.global_count()));
        ascent.converged = change.is_some_and(|change| {
            change < schedule.tolerance || schedule.tolerance == 0.0 && change < 0.05
        });
        if ascent.trace.len() == schedule.steps || ascent.converged && schedule.tolerance > 0.0 {
            return Ok(ascent);
        }
        let may_rewhiten = rewhitenings < MAX_REWHITENINGS
            && schedule.batch.is_none()
            && ascent.trace.len() + 4 * FIRST_WINDOW <= schedule.steps;
        if let Some(transport) = &ascent.approximation.transport
            && may_rewhiten
            && earlier.is_some()
            && distance(&probe, &probed, roles.global_count()) > 0.6
        {
            ascent.approximation = Approximation::whitened(
                around_draws(density, roles, transport, &probed, rng)?,
                roles,
            );
            (climber, window, earlier) = (fresh_climber(&ascent.approximation), FIRST_WINDOW, None);
            rewhitenings += 1;
            continue;
        }
        ascent.approximation.guide.parameters = current;
        window *= 1 + usize::from(earlier.replace(probed).is_some());
        climber.slow_down();
    }
}

impl Ascent {
    /// Takes some steps and returns the average of the guide's parameters over them.
    fn run_window(
        &mut self,
        density: &Density,
        schedule: &Schedule,
        climber: &mut Climber,
        steps: usize,
        options: &Options,
        rng: &mut Rng,
    ) -> Result<Vec<f64>> {
        let size = density.layout.len();
        if schedule.batch.is_some() {
            self.anchor = Some(Anchor::new(
                density,
                self.approximation.points(&Matrix::zeros(size, 1)).into_values(),
            ));
        }
        let (mut average, mut failed_steps) =
            (vec![0.0; self.approximation.guide.parameters.len()], 0);
        let end = self.trace.len() + steps;
        while self.trace.len() < end {
            options.report(Stage::Steps, self.trace.len(), schedule.steps)?;
            let estimate = match (&self.anchor, schedule.batch) {
                (Some(anchor), Some(batch)) => Some(
                    anchor.estimate(
                        density,
                        density
                            .table
                            .take(sample(rng, density.table.len(), batch).into_vec().into_iter()),
                    )?,
                ),
                _ => None,
            };
            let noise = if self.approximation.transport.is_some() {
                paired_noise(size, schedule.draws, rng)
            } else {
                noise(size, schedule.draws, rng)
            };
            let Some((elbo, gradient)) =
                self.gradient(estimate.as_ref().unwrap_or(density), &noise)
            else {
                failed_steps += 1;
                if failed_steps == MAX_FAILED_STEPS {
                    return Err(
                        density.blame(&self.approximation.points(&noise), "where the guide draws")
                    );
                }
                continue;
            };
            failed_steps = 0;
            self.trace.push(elbo);
            climber.step(&mut self.approximation.guide.parameters, &gradient);
            add_scaled(&mut average, 1.0 / steps as f64, &self.approximation.guide.parameters);
        }
        Ok(average)
    }

    /// The ELBO and its reparameterised gradient, over the draws where the density is finite.
    fn gradient(&mut self, density: &Density, noise: &Matrix) -> Option<(f64, Vec<f64>)> {
        let (guide, is_whitened) =
            (&self.approximation.guide, self.approximation.transport.is_some());
        let groups = density.map_draws(noise, &|noise| {
            let (draws, mut evaluation) = self.approximation.evaluate(density, noise);
            let (mut values, mut sum) = (Vec::new(), vec![0.0; guide.parameters.len()]);
            for (index, draw) in draws.iter().enumerate() {
                values.push(evaluation.is_finite(index).then_some(evaluation.values[index]));
                let slopes = evaluation.gradients.col_mut(index);
                if values[index].is_none() {
                    continue;
                }
                if is_whitened {
                    guide.subtract_score(draw, slopes);
                    let share = LARGEST_GRADIENT / largest(slopes.iter().map(|slope| slope.abs()));
                    slopes.iter_mut().for_each(|slope| *slope *= share.min(1.0));
                }
                guide.pull_back(draw, slopes, &mut sum);
            }
            (values, sum)
        });
        let values: Vec<Option<f64>> =
            groups.iter().flat_map(|(values, _)| values.clone()).collect();
        if let Some(failed) = values.iter().position(Option::is_none) {
            self.failure
                .get_or_insert_with(|| self.approximation.points(&noise.pick_cols(&[failed])));
        }
        let finite: Vec<f64> = values.into_iter().flatten().collect();
        let (elbo, mut gradient) = (mean(&finite), vec![0.0; guide.parameters.len()]);
        groups
            .iter()
            .for_each(|(_, sum)| add_scaled(&mut gradient, 1.0 / finite.len() as f64, sum));
        if !is_whitened {
            guide.add_entropy_gradient(&mut gradient);
        }
        (elbo.is_finite() && gradient.iter().all(|slope| (slope * slope).is_finite()))
            .then_some((elbo, gradient))
    }
}

/// How far two guides' images of the same noise are apart, in sds: over all coordinates, or for the
/// worst of the leading ones, which are too few to count in the average.
fn distance(before: &Matrix, after: &Matrix, leading: usize) -> f64 {
    let square = |i: usize| {
        let (before, after) = (before.row(i), after.row(i));
        before.iter().zip(&after).map(|(before, after)| (before - after).powi(2)).sum::<f64>()
            / (after.len() as f64 * sd(&after).powi(2))
    };
    let squares: Vec<f64> = (0..after.rows()).map(square).collect();
    mean(&squares).sqrt().max(0.5 * largest(squares[..leading].iter().copied()).max(0.0).sqrt())
}

//! Stochastic ascent of the ELBO, with iterate averaging and a stopping rule.
//!
//! Steps come in windows that double in length. The ascent stops when the guides averaged over two
//! successive windows agree, in units of their own sds. The ELBO's level plays no part in that.

use super::objective::Approximation;
use super::schedule::Schedule;
use super::steps::Steps;
use crate::newton::Newton;
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::stats::{largest, mean, variance};
use rvfl_core::{Context, Error, Result};
use rvfl_linalg::Matrix;

/// A guide this many sds from the standard normal has outgrown its coordinates.
const FAR: f64 = 0.6;
/// With a tolerance of zero the ascent runs to its cap, and this says whether it had converged.
const SETTLED: f64 = 0.05;

/// Why an ascent ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    Settled,
    OutOfSteps,
    Diverged,
}

pub struct Ascent {
    pub approximation: Approximation,
    /// The ELBO's estimate at each step.
    pub trace: Vec<f64>,
    pub stop: Stop,
    /// A point where the density was not finite, if one was drawn.
    pub failure: Option<Matrix>,
}

/// If the steps diverge from a Newton start, that start is the answer, marked as not converged.
pub fn ascend(
    newton: &mut Newton,
    start: Approximation,
    schedule: &Schedule,
    context: &Context,
    rng: &mut Rng,
) -> Result<Ascent> {
    // Fixed draws, by which guides are compared and new coordinates are made.
    let draws = newton.density.draws_for(8_000_000, 32..=128);
    let probe = matched_noise(newton.density.plan.size(), draws, rng);
    let mut steps = Steps::new(schedule, context, rng);
    let End { approximation, stop } =
        match windows(newton, start.clone(), schedule, &probe, &mut steps) {
            Err(Error::Numerical(_)) if !schedule.is_cold && !steps.trace.is_empty() => {
                steps.failure = None;
                End { approximation: start, stop: Stop::Diverged }
            }
            end => end?,
        };
    Ok(Ascent { approximation, trace: steps.trace, stop, failure: steps.failure })
}

struct End {
    approximation: Approximation,
    stop: Stop,
}

fn windows(
    newton: &mut Newton,
    mut guide: Approximation,
    schedule: &Schedule,
    probe: &Matrix,
    steps: &mut Steps,
) -> Result<End> {
    let plan = newton.density.plan;
    // The guide takes the weights' correlations from the curvature, which a cold start met on its way.
    let mut has_final_curvature = !schedule.is_cold;
    for rewhitenings in 0.. {
        let mut optimizer = steps.optimizer(&newton.density, &guide)?;
        let mut window = schedule.first_window;
        let mut earlier: Option<Matrix> = None;
        let transport = loop {
            let average = steps.window(&newton.density, &mut guide, &mut optimizer, window)?;
            let probed = average.draws(probe);
            let apart = |other: &Matrix| distance(other, &probed, plan.globals.len());
            let change = earlier.as_ref().map_or(f64::INFINITY, apart);
            let tolerance = schedule.tolerance(window);
            let has_settled = change < tolerance;
            let may_rewhiten =
                rewhitenings < schedule.rewhitenings && steps.left() >= 4 * schedule.first_window;
            let is_far = (schedule.is_cold || earlier.is_some()) && apart(probe) > FAR;
            if let Some(transport) = &guide.transport
                && may_rewhiten
                && if has_settled { !has_final_curvature } else { is_far }
            {
                has_final_curvature |= has_settled;
                let (around, spread) = transport.locate(&probed);
                break newton.whiten(around, spread)?;
            }
            if has_settled || steps.left() == 0 {
                let converged = change < if tolerance > 0.0 { tolerance } else { SETTLED };
                let stop = if converged { Stop::Settled } else { Stop::OutOfSteps };
                return Ok(End { approximation: average, stop });
            }
            window *= if earlier.replace(probed).is_some() { 2 } else { 1 };
            optimizer.slow_down();
        };
        guide = Approximation::standard(guide.family, transport);
    }
    unreachable!("the steps run out first")
}

/// How far two guides' images of the same noise are apart, in sds: over all coordinates, or for the
/// worst of the leading ones, which are too few to count in the average.
fn distance(before: &Matrix, after: &Matrix, leading: usize) -> f64 {
    let square = |i: usize| {
        let after = after.row(i);
        let gaps: Vec<f64> =
            before.row(i).iter().zip(&after).map(|(a, b)| (a - b).powi(2)).collect();
        mean(&gaps) / variance(&after)
    };
    let squares: Vec<f64> = (0..after.rows()).map(square).collect();
    mean(&squares).max(0.25 * largest(squares[..leading].iter().copied())).sqrt()
}

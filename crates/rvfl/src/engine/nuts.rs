//! The No-U-Turn sampler of nuts-rs, on the shared density in whitened coordinates.

use super::Outcome;
use super::geometry::{Roles, Transport, warm_start};
use super::mixing::{effective_size, r_hat};
use crate::density::Density;
use crate::fit::{Diagnostics, Posterior};
use crate::random::{noise, stream};
use crate::stats::arg_max;
use crate::{Engine, Error, Options, Result, Stage};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};
use rayon::prelude::*;
use rvfl_linalg::Matrix;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

const CHAINS: usize = 4;
/// Short, since the coordinates are already whitened.
const WARM_UP: usize = 250;
const DRAWS: usize = 1_000;
const TARGET_ACCEPTANCE: f64 = 0.8;
/// Looser than Vehtari et al.'s 1.01, because this is the worst of perhaps thousands of parameters.
const LARGEST_R_HAT: f64 = 1.02;
const LEAST_EFFECTIVE_SIZE: f64 = 100.0 * CHAINS as f64 / 2.0;

/// A chain's view of the density: it asks for one point at a time, and waits for the answer.
struct Target {
    size: usize,
    questions: Sender<Vec<f64>>,
    answers: Receiver<Option<(f64, Vec<f64>)>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the log density is not finite")]
struct NotFinite;

impl LogpError for NotFinite {
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Target {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".to_owned(), self.dim() as u64)].into()
    }
}

impl CpuLogpFunc for Target {
    type LogpError = NotFinite;
    type ExpandedVector = Vec<f64>;
    type FlowParameters = ();

    fn dim(&self) -> usize {
        self.size
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, NotFinite> {
        self.questions.send(position.to_vec()).map_err(|_| NotFinite)?;
        let (value, slopes) = self.answers.recv().ok().flatten().ok_or(NotFinite)?;
        // nuts-rs refuses a slope of exactly zero, which a plateau has. Only the values decide
        // acceptance, so a nudge biases nothing.
        gradient
            .iter_mut()
            .zip(slopes)
            .for_each(|(out, slope)| *out = if slope == 0.0 { 1e-4 } else { slope });
        Ok(value)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

pub(super) fn fit(density: &Density, options: &Options) -> Result<Outcome> {
    let transport = warm_start(
        density,
        &Roles::new(density),
        options,
        &mut stream(options.seed, "nuts", CHAINS),
    )?;
    let (chains, divergences): (Vec<Matrix>, Vec<usize>) =
        run_in_step(density, &transport, options)?.into_iter().unzip();
    let mixing = |coordinate: usize| {
        let series: Vec<Vec<f64>> = chains.iter().map(|chain| chain.row(coordinate)).collect();
        (r_hat(&series), effective_size(&series))
    };
    let (r_hats, sizes): (Vec<f64>, Vec<f64>) =
        (0..transport.size()).into_par_iter().map(mixing).unzip();
    let (worst, smallest) =
        (arg_max(&r_hats), arg_max(&sizes.iter().map(|size| -size).collect::<Vec<_>>()));
    let name = |coordinate| density.schema.coordinate_name(density.program, coordinate);
    let (divergences, converged) = (divergences.iter().sum(), r_hats[worst] <= LARGEST_R_HAT);
    let mut warnings = Vec::new();
    if !converged {
        warnings.push(format!("the chains disagree about `{}` (R-hat {:.2}); the posterior may have several modes, so try tighter priors", name(worst), r_hats[worst]));
    } else if sizes[smallest] < LEAST_EFFECTIVE_SIZE {
        warnings.push(format!(
            "the draws of `{}` are worth only {:.0} independent ones, so its summary is rough",
            name(smallest),
            sizes[smallest]
        ));
    }
    if divergences > 0 {
        warnings.push(format!("{divergences} of {} transitions diverged, so part of the posterior may be missed; try tighter priors on the scales", CHAINS * DRAWS));
    }
    // Any leading part of the draws is then a thinned sample of every chain.
    let order =
        |position: usize| (position % CHAINS, (position / CHAINS * 4) % DRAWS + position / DRAWS);
    let points = Matrix::from_fn(transport.size(), CHAINS * DRAWS, |i, position| {
        chains[order(position).0][(i, order(position).1)]
    });
    let diagnostics = Diagnostics {
        converged,
        trustworthy: warnings.is_empty(),
        iterations: CHAINS * DRAWS,
        divergences: Some(divergences),
        r_hats,
        effective_sizes: sizes,
        ..Diagnostics::new(Engine::Nuts)
    };
    Ok(Outcome { posterior: Posterior::from_draws(density, &points)?, diagnostics, warnings })
}

/// Runs the chains on threads of their own, and answers all their questions in one evaluation.
/// Most of a gradient's cost is per call, in burn and in reading the features, not per point.
fn run_in_step(
    density: &Density,
    transport: &Transport,
    options: &Options,
) -> Result<Vec<(Matrix, usize)>> {
    let (done, size) = (AtomicUsize::new(0), transport.size());
    let report = &|| {
        options.report(
            Stage::Sampling,
            done.fetch_add(1, Ordering::Relaxed),
            CHAINS * (WARM_UP + DRAWS),
        )
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let start = |chain: usize| {
            let ((questions, asked), (answer, answers)) = (channel(), channel());
            (
                scope.spawn(move || {
                    run_chain(Target { size, questions, answers }, chain, options.seed, report)
                }),
                (asked, answer),
            )
        };
        let (threads, mut live): (Vec<_>, Vec<_>) = (0..CHAINS).map(start).unzip();
        loop {
            let mut points = Matrix::zeros(size, 0);
            live.retain(|(asked, _)| {
                asked.recv().map(|point: Vec<f64>| points.append(&point)).is_ok()
            });
            if live.is_empty() {
                break;
            }
            let evaluation = transport.evaluate(density, &points);
            let found = |point: usize| {
                evaluation
                    .is_finite(point)
                    .then(|| (evaluation.values[point], evaluation.gradients.col(point).to_vec()))
            };
            live = live
                .into_iter()
                .enumerate()
                .filter(|(point, (_, answer))| answer.send(found(*point)).is_ok())
                .map(|(_, line)| line)
                .collect();
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let finish = |outcome: Result<Option<(Matrix, usize)>>| match outcome? {
        Some((draws, divergences)) => Ok((transport.forward(&draws).points, divergences)),
        None => Err(density.blame(&Matrix::column(transport.origin()), "at the start of a chain")),
    };
    outcomes.into_iter().map(finish).collect()
}

/// One chain's draws in standard coordinates, and how many diverged; `None` if it could not start.
fn run_chain(
    target: Target,
    chain: usize,
    seed: u64,
    report: &(dyn Fn() -> Result<()> + Sync),
) -> Result<Option<(Matrix, usize)>> {
    let (size, rng) = (target.size, &mut stream(seed, "nuts", chain));
    let failed = |cause: &dyn std::fmt::Display| Error::Numerical(format!("NUTS failed: {cause}"));
    let mut settings = DiagNutsSettings {
        num_tune: WARM_UP as u64,
        num_draws: DRAWS as u64,
        ..Default::default()
    };
    settings.adapt_options.step_size_settings.target_accept = TARGET_ACCEPTANCE;
    let mut sampler = settings
        .new_chain(chain as u64, CpuMath::new(target), rng)
        .map_err(|cause| failed(&cause))?;
    let mut starts = (0..30).map(|tries| {
        noise(size, 1, rng)
            .values()
            .iter()
            .map(|value| value * 0.7_f64.powi(tries))
            .collect::<Vec<_>>()
    });
    if !starts.any(|start| sampler.set_position(&start).is_ok()) {
        return Ok(None);
    }
    let (mut draws, mut divergences) = (Matrix::zeros(size, 0), 0);
    for iteration in 0..WARM_UP + DRAWS {
        report()?;
        let (position, progress) = sampler.draw().map_err(|cause| failed(&cause))?;
        if iteration >= WARM_UP {
            draws.append(&position);
            divergences += usize::from(progress.diverging);
        }
    }
    Ok(Some((draws, divergences)))
}

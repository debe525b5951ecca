//! The warm-up: one step size and one diagonal Gaussian, tuned from all chains.

use crate::hamiltonian::{Chains, Integrator};
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_core::stats::{mean, variance};
use rvfl_linalg::Matrix;

const MAX_DEPTH: u32 = 10;
const FIRST_STEP: f64 = 0.4;
/// A Gaussian target would accept any step, but a longer one could pass a U-turn unseen.
const LONGEST_STEP: f64 = 0.9;
/// Per cents of the warm-up for the windows that tune the Gaussian. The rest tunes only the step.
const WINDOWS: [usize; 2] = [25, 45];
/// Fewer draws than this say less about the sds than the white coordinates already do.
const LEAST_DRAWS: usize = 30;

/// `report` is told how many transitions have ended, over all chains.
pub(super) fn warm_up(
    chains: &mut Chains,
    size: usize,
    transitions: usize,
    acceptance: f64,
    rng: &mut Rng,
    report: &dyn Fn(usize) -> Result<()>,
) -> Result<Integrator> {
    let mut integrator = Integrator::standard(size, FIRST_STEP, MAX_DEPTH);
    let mut done = 0;
    let count = chains.count();
    for window in WINDOWS.map(|share| transitions * share / 100) {
        let report = |ended| report(done * count + ended);
        let Visited { positions, gradients } =
            tune_step(chains, &mut integrator, window, acceptance, rng, &report)?;
        // The first quarter may still be on its way.
        let [positions, gradients] = [positions, gradients]
            .map(|own| own.view().cols(own.cols() / 4..own.cols()).t().to_matrix());
        if positions.rows() >= LEAST_DRAWS {
            integrator.means = positions.columns().map(mean).collect();
            integrator.sds = positions
                .columns()
                .zip(gradients.columns())
                .map(|(x, slope)| sd(x, slope))
                .collect();
        }
        done += window;
    }
    let report = |ended| report(done * count + ended);
    tune_step(chains, &mut integrator, transitions - done, acceptance, rng, &report)?;
    Ok(integrator)
}

/// A coordinate's sd, but not far above its sd given the others, which its gradient shows. One stiff
/// coordinate would otherwise shorten every step.
fn sd(positions: &[f64], slopes: &[f64]) -> f64 {
    const MOST_STIFFNESS: f64 = 2.0;
    /// Keeps a stuck coordinate from being frozen for good.
    const LEAST: f64 = 0.03;
    variance(positions).sqrt().min(MOST_STIFFNESS / variance(slopes).sqrt()).max(LEAST)
}

/// A column for each transition of each chain.
pub(super) struct Visited {
    positions: Matrix,
    gradients: Matrix,
}

/// Robbins-Monro steps on the log step size, with the later half averaged.
pub(super) fn tune_step(
    chains: &mut Chains,
    integrator: &mut Integrator,
    transitions: usize,
    acceptance: f64,
    rng: &mut Rng,
    report: &dyn Fn(usize) -> Result<()>,
) -> Result<Visited> {
    /// Rejections grow about as the step's square, so a gain of a half would be Newton's.
    const GAIN: f64 = 0.3;
    let mut draws = Matrix::zeros(integrator.sds.len(), 0);

    let mut gradients = draws.clone();
    let mut log_steps = Vec::new();
    for transition in 0..transitions {
        let before = draws.cols();
        let run = chains.run(integrator, 1, rng, &|ended| report(before + ended))?;
        run.draws.iter().for_each(|draw| draws.append(draw.values()));
        chains.slopes().for_each(|own| gradients.append(own));

        let excess = (1.0 - run.acceptance) / (1.0 - acceptance) - 1.0;
        let change = (GAIN * excess / (1.0 + transition as f64).sqrt()).min(1.0);
        integrator.step_size = (integrator.step_size * (-change).exp()).min(LONGEST_STEP);
        log_steps.push(integrator.step_size.ln());
    }
    if transitions > 0 {
        integrator.step_size = mean(&log_steps[transitions / 2..]).exp();
    }
    Ok(Visited { positions: draws, gradients })
}

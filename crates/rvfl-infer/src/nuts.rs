//! The No-U-Turn sampler as an engine, in the Newton start's coordinates.

use crate::density::differentiate;
use crate::hamiltonian::mixing::{effective_size, r_hat};
use crate::hamiltonian::{Chains, Flow, Integrator, Target};
use crate::posterior::Posterior;
use crate::{Diagnostics, Engine, Outcome, Problem, newton};
use rayon::prelude::*;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{arg_max, mean, variance};
use rvfl_core::{Context, Result, Stage};
use rvfl_linalg::Matrix;

const CHAINS: usize = 4;
/// Transitions in each window of the warm-up, which is short since the coordinates are already
/// white. Every window tunes the step size, and all but the last the mass matrix.
const WINDOWS: [usize; 3] = [60, 120, 70];
const DRAWS: usize = 1_000;
/// Transitions between reports of progress.
const STRETCH: usize = 50;
const TOTAL: usize = WINDOWS[0] + WINDOWS[1] + WINDOWS[2] + DRAWS;
const TARGET_ACCEPTANCE: f64 = 0.85;
const MAX_DEPTH: u32 = 10;
/// Looser than Vehtari et al.'s 1.01, because this is the worst of perhaps thousands of parameters.
const LARGEST_R_HAT: f64 = 1.02;
const LEAST_EFFECTIVE_SIZE: f64 = 100.0 * CHAINS as f64 / 2.0;

pub fn fit(problem: &Problem) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    let rng = &mut context.rng("nuts");
    let (density, transport, mut warnings) = newton::start_exactly(problem, rng)?;
    let target = |points: &Matrix| {
        differentiate(points, |standard| transport.log_density(&density, standard))
    };
    let Some(starts) = starts(&target, plan.size(), rng) else {
        return Err(density.blame(&Matrix::column(transport.origin()), "at the start of a chain"));
    };
    let mut chains = Chains::new(&target, &starts);
    let integrator = warm_up(&mut chains, plan.size(), context, rng)?;
    let mut draws = vec![Matrix::zeros(plan.size(), 0); CHAINS];
    let mut divergences = 0;
    for done in (TOTAL - DRAWS..TOTAL).step_by(STRETCH) {
        context.report(Stage::Sampling, CHAINS * done, CHAINS * TOTAL)?;
        let run = chains.run(&integrator, STRETCH, rng);
        draws
            .iter_mut()
            .zip(run.draws)
            .for_each(|(own, more)| own.append(transport.points(more).values()));
        divergences += run.divergences;
    }

    let mut diagnostics = diagnose(&draws, divergences);
    warnings.extend(doubts(&diagnostics, problem));
    diagnostics.trustworthy = warnings.is_empty();
    // Any leading part of the draws is then a thinned sample of every chain.
    let points = Matrix::from_fn(plan.size(), CHAINS * DRAWS, |i, position| {
        draws[position % CHAINS][(i, (position / CHAINS * 4) % DRAWS + position / DRAWS)]
    });
    Ok(Outcome { posterior: Posterior::from_draws(plan, points)?, diagnostics, warnings })
}

/// Standard normal draws, drawn in towards the origin until the density is finite at them all.
fn starts(target: Target, size: usize, rng: &mut Rng) -> Option<Matrix> {
    let shrunk = |tries| {
        let mut starts = noise(size, CHAINS, rng);
        starts.scale_rows(&vec![0.7_f64.powi(tries); size]);
        starts
    };
    (0..30).map(shrunk).find(|starts| {
        let found = target(starts);
        (0..CHAINS).all(|chain| found.is_finite(chain))
    })
}

/// Tunes one step size and one diagonal mass matrix from all chains, the first by Robbins-Monro
/// steps on its log with the later half averaged.
fn warm_up(
    chains: &mut Chains,
    size: usize,
    context: &Context,
    rng: &mut Rng,
) -> Result<Integrator> {
    let mut integrator = Integrator {
        step_size: (size as f64).powf(-0.25),
        max_depth: MAX_DEPTH,
        flow: Flow::Straight(vec![1.0; size]),
    };
    let mut done = 0;
    for (index, window) in WINDOWS.into_iter().enumerate() {
        let mut draws = Matrix::zeros(size, 0);
        let mut log_sizes = Vec::new();
        for transition in 0..window {
            context.report(Stage::Sampling, CHAINS * (done + transition), CHAINS * TOTAL)?;
            let run = chains.run(&integrator, 1, rng);
            run.draws.iter().for_each(|draw| draws.append(draw.values()));
            integrator.step_size *= (2.0 * (run.acceptance - TARGET_ACCEPTANCE)
                / (1.0 + transition as f64).sqrt())
            .exp();
            log_sizes.push(integrator.step_size.ln());
        }
        integrator.step_size = mean(&log_sizes[window / 2..]).exp();
        if index + 1 < WINDOWS.len() {
            // A small floor keeps a stuck coordinate from being frozen for good.
            let sd =
                |coordinate| (variance(&draws.row(coordinate)[draws.cols() / 4..]) + 1e-3).sqrt();
            integrator.flow = Flow::Straight((0..size).map(sd).collect());
        }
        done += window;
    }
    Ok(integrator)
}

fn diagnose(chains: &[Matrix], divergences: usize) -> Diagnostics {
    let mixing = |coordinate: usize| {
        let series: Vec<Vec<f64>> = chains.iter().map(|chain| chain.row(coordinate)).collect();
        (r_hat(&series), effective_size(&series))
    };
    let (r_hats, effective_sizes): (Vec<f64>, Vec<f64>) =
        (0..chains[0].rows()).into_par_iter().map(mixing).unzip();
    Diagnostics {
        converged: r_hats.iter().all(|r_hat| *r_hat <= LARGEST_R_HAT),
        iterations: CHAINS * DRAWS,
        divergences: Some(divergences),
        r_hats,
        effective_sizes,
        ..Diagnostics::new(Engine::Nuts)
    }
}

fn doubts(diagnostics: &Diagnostics, problem: &Problem) -> Vec<String> {
    let Diagnostics { r_hats, effective_sizes, .. } = diagnostics;
    let worst = arg_max(r_hats);
    let smallest = arg_max(&effective_sizes.iter().map(|size| -size).collect::<Vec<_>>());
    let name = |coordinate| problem.plan.coordinate_name(coordinate);
    let mut warnings = Vec::new();
    if !diagnostics.converged {
        warnings.push(format!("the chains disagree about `{}` (R-hat {:.2}); the posterior may have several modes, so try tighter priors", name(worst), r_hats[worst]));
    } else if effective_sizes[smallest] < LEAST_EFFECTIVE_SIZE {
        warnings.push(format!(
            "the draws of `{}` are worth only {:.0} independent ones, so its summary is rough",
            name(smallest),
            effective_sizes[smallest]
        ));
    }
    if let Some(divergences @ 1..) = diagnostics.divergences {
        warnings.push(format!("{divergences} of {} transitions diverged, so part of the posterior may be missed; try tighter priors on the scales", CHAINS * DRAWS));
    }
    warnings
}

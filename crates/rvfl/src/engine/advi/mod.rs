//! Automatic differentiation variational inference (Kucukelbir et al. 2017), with a verdict.

mod approximation;
mod ascent;
mod chains;
mod correction;
mod guide;
mod optimizer;
mod verdict;

use super::geometry::{Roles, Transport, refine_on_all_rows, warm_start};
use super::{Outcome, map};
use crate::density::Density;
use crate::error::fail;
use crate::fit::{Diagnostics, Posterior, posterior_noise};
use crate::options::AdviOptions;
use crate::random::{Rng, noise, stream};
use crate::stats::mean;
use crate::{Engine, Guide, Init, Options, Result, psis};
use approximation::Approximation;
use ascent::{Ascent, Schedule, ascend};
use chains::Chains;
use correction::{Correction, correct};
use rand::seq::index::sample;
use rvfl_linalg::Matrix;

/// From this much work for one pass over the rows, steps use minibatches.
const LARGE_WORK: usize = 60_000_000;
/// Up to this much, the chains are given longer to settle where they need it.
const PATIENT_WORK: usize = 10_000_000;
const BATCH_ROWS: usize = 2_048;
/// The rows of a large table that stand in for it wherever a full pass is not needed.
const SAMPLE_ROWS: usize = 16_384;
/// A full-rank guide has half the square of this many parameters.
const MAX_FULL_RANK: usize = 3_000;
/// Draws from the guide that are compared with the chains.
const PROBE_DRAWS: usize = 400;

pub(super) fn fit(density: &Density, options: &Options) -> Result<Outcome> {
    let (settings, size, rows) = (&options.advi, density.layout.len(), density.table.len());
    if settings.guide == Guide::FullRank && size > MAX_FULL_RANK {
        fail!(
            Usage,
            "a full-rank guide can have at most {MAX_FULL_RANK} parameters, and this model has {size}; use the default guide"
        );
    }
    let (roles, rng) = (Roles::new(density), &mut stream(options.seed, "advi", 0));
    let is_large = rows > 3 * SAMPLE_ROWS
        && rows * (density.schema.width() + 200) > LARGE_WORK
        && density.block_count() > 0;
    let batch = settings
        .batch
        .or(is_large.then_some(BATCH_ROWS))
        .filter(|&batch| batch < rows && density.block_count() > 0);
    let sample = (is_large && batch.is_some())
        .then(|| {
            density
                .on(density.table.take(sample(rng, rows, SAMPLE_ROWS).into_vec().into_iter()), 1.0)
        })
        .transpose()?;
    let mut transport = warm_start(sample.as_ref().unwrap_or(density), &roles, options, rng)?;
    if let Some(sample) = &sample {
        transport = refine_on_all_rows(density, sample, &roles, &transport, options, rng)?;
    }
    let start = starting_guide(density, &roles, &transport, options)?;
    let ascent =
        ascend(density, &roles, start, &Schedule::new(settings, density, batch), options, rng)?;

    // A textbook guide's own coordinates are too badly scaled for chains to move in, so the check
    // runs from the default guide instead.
    let yardstick = match settings.guide {
        Guide::Auto => None,
        _ => {
            let defaults = Options { advi: AdviOptions::default(), ..options.clone() };
            let schedule = Schedule::new(
                &defaults.advi,
                density,
                batch.filter(|_| is_large).map(|_| BATCH_ROWS),
            );
            Some(ascend(
                density,
                &roles,
                Approximation::whitened(transport, &roles),
                &schedule,
                &defaults,
                rng,
            )?)
        }
    };
    let yardstick = yardstick.as_ref().unwrap_or(&ascent);
    let stand_in = sample
        .zip(yardstick.anchor.as_ref())
        .map(|(sample, anchor)| anchor.estimate(density, sample.table))
        .transpose()?;
    let scales = roles.global_count();
    let chains =
        Chains::new(stand_in.as_ref().unwrap_or(density), &yardstick.approximation, scales, rng);
    let (noise, doubt) = check(density, &ascent.approximation, chains, options, rng)?;
    conclude(density, ascent, &noise, doubt, stand_in.is_none(), rng)
}

/// The noise to draw the posterior from, corrected if the chains call for it, and any warning.
fn check(
    density: &Density,
    approximation: &Approximation,
    mut chains: Chains,
    options: &Options,
    rng: &mut Rng,
) -> Result<(Matrix, Option<String>)> {
    let (size, is_default) = (density.layout.len(), options.advi.guide == Guide::Auto);
    let (mut reference, mut noise) =
        (chains.run([2, 4], options, rng)?, posterior_noise(size, rng));
    let mut probe = noise.view().cols(0..noise.cols().min(PROBE_DRAWS)).to_matrix();
    let is_off = chains.have_struggled()
        || Correction::from_noise(&reference.noise, chains.scales).is_clear(&reference);
    if is_off && chains.scales > 0 && reference.has_mixed && is_default {
        let is_patient = density.table.len() * size < PATIENT_WORK;
        let corrected = correct(&mut chains, is_patient, options, rng)?;
        (noise, probe, reference) =
            (corrected.best.apply(&noise), corrected.judged.apply(&probe), corrected.later);
    }
    let doubt = match verdict::worst_error(density, &approximation.points(&probe), &reference) {
        Some(error) => format!("is not trustworthy: short MCMC runs show that {error}"),
        None if reference.has_mixed => return Ok((noise, None)),
        None => "could not be confirmed: the posterior is too irregular for short MCMC runs".into(),
    };
    let advice = if is_default { "--engine nuts" } else { "the default guide, or --engine nuts" };
    Ok((noise, Some(format!("this ADVI fit {doubt}; use {advice}"))))
}

fn starting_guide(
    density: &Density,
    roles: &Roles,
    transport: &Transport,
    options: &Options,
) -> Result<Approximation> {
    // Equation (8) of Scardapane, Wang and Uncini is a mode over the weights alone. A joint one is
    // often a spike where a scale has collapsed, which the ascent never leaves.
    let mode = (options.advi.init == Init::Map)
        .then(|| map::mode(density, transport, roles.scales().len(), options))
        .transpose()?;
    Ok(match (options.advi.guide, mode) {
        (Guide::Auto, mode) => {
            let mut start = Approximation::whitened(transport.clone(), roles);
            mode.into_iter().for_each(|mode| start.guide.move_to(&mode.point));
            start
        }
        (guide, mode) => {
            let point = mode.map_or_else(
                || transport.origin(),
                |mode| transport.forward(&Matrix::column(mode.point)).points.into_values(),
            );
            Approximation::textbook(&point, guide == Guide::FullRank)
        }
    })
}

/// Draws from the guide, and says how far they can be trusted.
fn conclude(
    density: &Density,
    ascent: Ascent,
    draws: &Matrix,
    doubt: Option<String>,
    may_weigh: bool,
    rng: &mut Rng,
) -> Result<Outcome> {
    let Ascent { approximation, trace, converged, failure, .. } = ascent;
    let (size, mut warnings) = (density.layout.len(), Vec::new());
    let mut points = approximation.points(draws);
    if let Some(failure) = &failure {
        let values = density.values(&points);
        let finite: Vec<usize> =
            (0..values.len()).filter(|&draw| values[draw].is_finite()).collect();
        let blame = density.blame(failure, "at some of the guide's draws");
        if finite.len() < values.len() / 4 {
            return Err(blame);
        }
        if finite.len() < values.len() {
            warnings.push(format!("{blame}; those draws were dropped, which biases the fit"));
        }
        points = points.pick_cols(&finite);
    }
    if !converged {
        warnings.push(format!(
            "ADVI had not converged after {} steps; raise --steps, or use --engine nuts",
            trace.len()
        ));
    }
    warnings.extend(doubt);
    let weighed = if density.table.len() * size < 200_000 { 2_000 } else { 128 };
    let mut log_weights = if may_weigh {
        approximation.log_weights(density, &noise(size, weighed, rng))
    } else {
        Vec::new()
    };
    log_weights.retain(|weight| weight.is_finite());
    let units = density.target_log_jacobian()?;
    let diagnostics = Diagnostics {
        converged,
        trustworthy: warnings.is_empty(),
        iterations: trace.len(),
        elbo: Some(
            units
                + mean(if log_weights.is_empty() {
                    &trace[trace.len() / 2..]
                } else {
                    &log_weights
                }),
        ),
        pareto_k: psis::smooth(&mut log_weights),
        trace: trace.iter().map(|elbo| units + elbo).collect(),
        ..Diagnostics::new(Engine::Advi)
    };
    Ok(Outcome { posterior: Posterior::from_draws(density, &points)?, diagnostics, warnings })
}

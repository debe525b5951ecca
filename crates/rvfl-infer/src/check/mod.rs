//! Checks a guide by running short Hamiltonian chains from its own draws (after Wang, Kasprzak and
//! Huggins 2023). If the guide is the posterior, nothing moves on average. Unlike importance
//! weights, this stays informative in hundreds of dimensions.

mod correction;
mod reference;
mod verdict;

pub use correction::Correction;

use crate::advi::family::Family;
use crate::advi::objective::Approximation;
use crate::density::{Density, differentiate};
use crate::transport::Transport;
use reference::{Reference, ShortChains};
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::{Context, Result};
use rvfl_linalg::Matrix;
use rvfl_model::number::{Real, Taped, Tensor};

/// Draws from the guide that are compared with the chains.
const PROBE_DRAWS: usize = 200;
/// Up to this much work for a draw, chains that show any bias run on to correct it. Beyond, that
/// would take several times as long as the fit, so they do only if the verdict would be bad.
const CHEAP_TO_CORRECT: usize = 2_000_000;

/// The work of each chain that corrects, over all its gradients. A small, regular model affords many
/// transitions, and so a precise correction.
const CORRECTING_WORK: usize = 15_000_000;

pub struct Checked {
    pub correction: Correction,
    pub doubt: Option<String>,
}

/// The chains run in the guide's own noise or, if `other` is given, in that transport's coordinates.
pub fn run(
    density: &Density,
    guide: &Approximation,
    other: Option<Transport>,
    context: &Context,
    rng: &mut Rng,
) -> Result<Checked> {
    let size = density.plan.size();
    let other = other.map(|transport| Approximation::standard(Family::mean_field(size), transport));
    let start = other.as_ref().unwrap_or(guide);
    let target = |noise: &Matrix| {
        differentiate(noise, |noise: Taped| {
            start.log_weights(density, noise.clone()) - noise.squared().totals() * 0.5
        })
    };
    let mut chains = ShortChains::new(&target, density, context, rng);
    let probe = matched_noise(size, PROBE_DRAWS, rng);
    let judge = |correction: &Correction, reference: &Reference| {
        verdict::worst_error(
            density,
            &guide.points(&correction.apply(&probe)),
            &start.points(&reference.noise),
            reference.worth,
        )
    };

    let mut correction = Correction::default();
    let mut reference = chains.run(if other.is_some() { 12 } else { 2 }, 4, rng)?;
    let mut error = judge(&correction, &reference)?;
    let is_biased = chains.have_struggled()
        || Correction::new(&reference.noise, density).is_clear(reference.worth);
    let is_cheap = density.work() < CHEAP_TO_CORRECT;
    let is_correctable = other.is_none() && !density.plan.globals.is_empty() && reference.has_mixed;
    if is_correctable
        && is_biased
        && (is_cheap || error.as_ref().is_some_and(|error| error.is_in_scale))
    {
        // The earlier draws correct the guide and the later ones judge that. Then all correct it.
        let mut length = density.draws_for(CORRECTING_WORK / chains.trajectory_length(), 12..=48);
        let mut pooled = chains.run(2, length, rng)?.noise;
        if is_cheap && Correction::new(&pooled, density).is_large() {
            length *= 2;
            pooled = chains.run(4, length, rng)?.noise;
        }
        reference = chains.run(0, length, rng)?;
        error = judge(&Correction::new(&pooled, density), &reference)?;
        pooled.append(reference.noise.values());
        correction = Correction::new(&pooled, density).denoised(2.0 * reference.worth);
    }
    let doubt = match error {
        Some(error) => {
            Some(format!("is not trustworthy: short MCMC runs show that {}", error.description))
        }
        None if reference.has_mixed => None,
        None => Some(
            "could not be confirmed: the posterior is too irregular for short MCMC runs".into(),
        ),
    };
    let advice =
        if other.is_none() { "--engine nuts" } else { "the default guide, or --engine nuts" };
    Ok(Checked {
        correction,
        doubt: doubt.map(|doubt| format!("this ADVI fit {doubt}; use {advice}")),
    })
}

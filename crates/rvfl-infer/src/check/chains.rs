//! Checks a guide by short chains from its own draws, and corrects its scales from them.

use super::reference::{Reference, ShortChains};
use super::{Doubt, Fault, Warps, cause, verdict};
use crate::advi::family::Family;
use crate::advi::objective::Approximation;
use crate::density::{Density, differentiate};
use crate::transport::Transport;
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::{Context, Result};
use rvfl_lang::Support;
use rvfl_linalg::Matrix;
use rvfl_model::number::{Real, Taped, Tensor};

/// The work of each chain that corrects, over all its gradients. A small, regular model affords many
/// transitions, and so a precise correction.
const CORRECTING_WORK: usize = 15_000_000;

pub(super) fn by_chains(
    density: &Density,
    guide: &Approximation,
    other: Option<Transport>,
    can_take_over: bool,
    context: &Context,
    rng: &mut Rng,
) -> Result<(Warps, Option<Doubt>)> {
    let size = density.plan.size();
    let other = other.map(|transport| Approximation::standard(Family::mean_field(size), transport));
    let start = other.as_ref().unwrap_or(guide);
    let target = |noise: &Matrix| {
        differentiate(noise, |noise: Taped| {
            start.log_weights(density, noise.clone()) - noise.squared().totals() * 0.5
        })
    };
    let mut chains = ShortChains::new(&target, density, context, rng);
    // The guide's own draws meet only the compared rows. With too few, their luck passes for a fault.
    let compared = density.thinned(verdict::COMPARED_ROWS)?;
    let probe = matched_noise(size, compared.draws_for(100_000_000, 200..=1_000), rng);
    let judge = |warps: &Warps, reference: &Reference| {
        let (ours, theirs) = (guide.points(&warps.apply(&probe)), start.points(&reference.noise));
        verdict::worst_fault(density, &ours, &theirs, reference.worth)
    };

    let mut warps = Warps::default();
    let mut reference = chains.run(if other.is_some() { 12 } else { 2 }, 4, rng)?;
    let mut fault = judge(&warps, &reference)?;
    let is_biased =
        chains.have_struggled() || Warps::new(&reference.noise, density).is_clear(reference.worth);
    // In a large model, correcting would take several times as long as the fit.
    let is_cheap = density.is_cheap();
    // Under separable classes or tuned features the scales move far too, but that barely changes the
    // predictions, and NUTS would take ten times as long as the whole fit.
    let plan = density.plan;
    let is_exempt =
        plan.likelihoods().any(|law| law.support() == Support::Class) || plan.has_tuned_map();
    let may_be_lost = |chains: &ShortChains| is_cheap && !is_exempt && chains.have_crawled();
    let is_correctable = other.is_none() && !density.plan.globals.is_empty() && reference.has_mixed;
    let is_in_scale = |fault: &Fault| {
        density.plan.globals.iter().any(|scale| Some(scale.coordinates.start) == fault.coordinate)
    };
    if is_correctable
        && is_biased
        && (is_cheap || fault.as_ref().is_some_and(|own| own.misleads() && is_in_scale(own)))
    {
        // The earlier draws correct the guide and the later ones judge that. Then all correct it.
        let mut length = density.draws_for(CORRECTING_WORK / chains.trajectory_length(), 12..=48);
        let mut pooled = chains.run(2, length, rng)?.noise;
        if is_cheap && Warps::new(&pooled, density).is_large() {
            if can_take_over && may_be_lost(&chains) {
                return Ok((warps, Some(Doubt::Unconfirmed)));
            }
            length *= 2;
            pooled = chains.run(4, length, rng)?.noise;
        }
        reference = chains.run(0, length, rng)?;
        fault = judge(&Warps::new(&pooled, density), &reference)?;
        pooled.append(reference.noise.values());
        warps = Warps::new(&pooled, density).denoised(2.0 * reference.worth);
    }
    // Chains that came far, and with short steps, were probably still on their way.
    let is_settled = reference.has_mixed && !(may_be_lost(&chains) && warps.is_large());
    let doubt = match fault {
        Some(fault) if fault.misleads() => Some(Doubt::Fault(fault)),
        _ if !is_settled => Some(Doubt::Unconfirmed),
        Some(fault) if fault.size() > 1.0 => Some(Doubt::Fault(fault)),
        _ => cause::funnel(density.plan, &guide.points(&probe)).map(Doubt::Funnel),
    };
    Ok((warps, doubt))
}

//! Checks a guide by short chains from its own draws, and corrects its scales from them.

use super::reference::{Reference, ShortChains};
use super::{Doubt, Warps, cause, verdict};
use crate::advi::family::Family;
use crate::advi::objective::Approximation;
use crate::density::{Density, differentiate};
use crate::transport::Transport;
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::{Context, Result};
use rvfl_linalg::Matrix;
use rvfl_model::number::{Real, Taped, Tensor};

/// An effective size, and the most work that the chains may spend to reach it.
struct Goal {
    size: f64,
    work: usize,
}

/// An error of 0.3 sd is three standard errors. The work is about two seconds'.
const TO_CHECK: Goal = Goal { size: 100.0, work: 10_000_000_000 };
/// A correction is then right to 0.04 sd. The work is about half a second's.
const TO_CORRECT: Goal = Goal { size: 600.0, work: 2_000_000_000 };

pub(super) fn by_chains(
    density: &Density,
    guide: &Approximation,
    other: Option<Transport>,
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
    let reference = loop {
        let reference = chains.run_on(rng)?;
        let is_biased = chains.have_struggled()
            || Warps::new(&reference.noise, density).is_clear(reference.worth);
        let work = chains.gradients_after_next_run() * start.work(density);
        let needs = |goal: Goal| !reference.is_worth(goal.size) && work <= goal.work;
        if !(reference.has_mixed && (needs(TO_CHECK) || is_biased && needs(TO_CORRECT))) {
            break reference;
        }
    };
    let Reference { noise, worth, has_mixed, .. } = &reference;
    let is_correctable = other.is_none() && *has_mixed;
    let warps =
        if is_correctable { Warps::new(noise, density).denoised(*worth) } else { Warps::default() };

    // The guide's own draws meet only the compared rows. With too few, chance passes for a fault.
    let compared = density.thinned(verdict::COMPARED_ROWS)?;
    let probe = matched_noise(size, compared.draws_for(100_000_000, 200..=1_000), rng);
    let ours = guide.points(&warps.apply(&probe));
    let joint_worth = (worth.recip() + (probe.cols() as f64).recip()).recip();
    let fault = verdict::worst_fault(&compared, &ours, &start.points(noise), joint_worth);
    // Chains that came far, and with short steps, were probably still on their way.
    let may_be_lost = chains.have_crawled() && warps.is_large();
    let doubt = match fault {
        Some(fault) if fault.misleads() => Some(Doubt::Fault(fault)),
        _ if !has_mixed => Some(Doubt::Unconfirmed),
        _ if may_be_lost || !reference.is_worth(TO_CHECK.size) => Some(Doubt::Unchecked),
        Some(fault) if fault.size() > 1.0 => Some(Doubt::Fault(fault)),
        _ => cause::funnel(density.plan, &ours, &warps).map(Doubt::Funnel),
    };
    Ok((warps, doubt))
}

//! Checks a guide against better draws, and corrects it from them.
//!
//! Where importance weights are even enough, they give those draws. Elsewhere, as in hundreds of
//! dimensions, short Hamiltonian chains start from the guide's own (after Wang, Kasprzak and Huggins
//! 2023). If the guide is the posterior, nothing moves on average.

mod cause;
mod reference;
mod verdict;
mod warp;

pub use verdict::Fault;
pub use warp::Warps;

use crate::Problem;
use crate::advi::family::Family;
use crate::advi::objective::Approximation;
use crate::density::{Density, differentiate, evaluate};
use crate::importance::{self, Weighted};
use crate::posterior::sampled_count;
use crate::transport::Transport;
use reference::{Reference, ShortChains};
use rvfl_core::random::{Rng, matched_noise, noise};
use rvfl_core::stats::mean;
use rvfl_core::{Context, Result, Stage};
use rvfl_lang::Support;
use rvfl_linalg::Matrix;
use rvfl_model::number::{Real, Taped, Tensor};

/// The work of each chain that corrects, over all its gradients. A small, regular model affords many
/// transitions, and so a precise correction.
const CORRECTING_WORK: usize = 15_000_000;

/// How the reported draws differ from the guide's own.
pub enum Correction {
    /// Of the noise behind the global scales; there may be none.
    Warps(Warps),
    /// These points stand in for them, for the reason given.
    Reweighted { points: Matrix, worth: f64, fault: Fault },
}

/// What is known against the corrected guide.
pub enum Doubt {
    Fault(Fault),
    /// The check could not see enough to vouch for it.
    Unconfirmed,
    /// Nothing is proven, but this global scale may have a tail that short chains do not reach.
    Funnel(usize),
}

pub struct Checked {
    pub correction: Correction,
    pub doubt: Option<Doubt>,
    /// Whether weights vouch for the draws, however far the ascent came.
    pub is_weighed: bool,
    /// Of the corrected guide.
    pub elbo: Option<f64>,
    pub pareto_k: Option<f64>,
}

impl Doubt {
    pub fn misleads(&self) -> bool {
        match self {
            Self::Fault(fault) => fault.misleads(),
            Self::Unconfirmed => true,
            Self::Funnel(_) => false,
        }
    }

    pub fn warning(&self, density: &Density, is_textbook: bool) -> Option<String> {
        let finding = match self {
            Self::Fault(fault) => format!(
                "is not trustworthy: short MCMC runs show that {fault}, probably because {}",
                cause::likely(density.plan, fault, is_textbook)
            ),
            Self::Unconfirmed | Self::Funnel(_) => {
                "could not be confirmed: the posterior is too irregular for short MCMC runs".into()
            }
        };
        let advice =
            if is_textbook { "the default guide, or --engine nuts" } else { "--engine nuts" };
        self.misleads().then(|| format!("this ADVI fit {finding}; use {advice}"))
    }
}

/// A textbook guide is only judged, by chains in the `other` transport's coordinates. If NUTS
/// `can_take_over` a small model, it would cost little more than the chains, so they are skipped.
pub fn run(
    density: &Density,
    guide: &Approximation,
    other: Option<Transport>,
    can_take_over: bool,
    problem: &Problem,
    rng: &mut Rng,
) -> Result<Checked> {
    let context = problem.context;
    let plain = weigh(density, guide, &Warps::default(), rng);
    // Chains are quicker than weights, though they see less.
    let is_thorough = density.is_small() || !problem.is_preselected;
    if other.is_none()
        && is_thorough
        && let Some(checked) = by_weights(density, guide, &plain, context, rng)?
    {
        return Ok(checked);
    }
    if can_take_over && density.is_small() {
        return Ok(Checked {
            doubt: Some(Doubt::Unconfirmed),
            is_weighed: false,
            ..plain.vouch(Warps::default())
        });
    }
    let (warps, doubt) = by_chains(density, guide, other, can_take_over, context, rng)?;
    let weighed = if warps.is_identity() { plain } else { weigh(density, guide, &warps, rng) };
    Ok(Checked { doubt, is_weighed: false, ..weighed.vouch(warps) })
}

/// Independent draws of a guide, with their importance weights.
struct Weighing {
    weighted: Option<Weighted>,
    elbo: Option<f64>,
}

impl Weighing {
    fn vouch(&self, warps: Warps) -> Checked {
        Checked {
            correction: Correction::Warps(warps),
            doubt: None,
            is_weighed: true,
            elbo: self.elbo,
            pareto_k: self.weighted.as_ref().and_then(|own| own.pareto_k),
        }
    }
}

fn weigh(density: &Density, guide: &Approximation, warps: &Warps, rng: &mut Rng) -> Weighing {
    let draws = noise(density.plan.size(), density.draws_for(200_000_000, 32..=600), rng);
    let mut log_weights = evaluate(&warps.apply(&draws), |noise| guide.log_weights(density, noise));
    let gains = draws.columns().map(|draw| warps.log_weight(draw));
    log_weights.iter_mut().zip(gains).for_each(|(own, gain)| *own += gain);
    let finite: Vec<f64> = log_weights.iter().copied().filter(|own| own.is_finite()).collect();
    let elbo = (!finite.is_empty()).then(|| mean(&finite));
    Weighing { weighted: Weighted::new(draws, log_weights), elbo }
}

/// `None` if importance sampling is too dear or too uneven.
fn by_weights(
    density: &Density,
    guide: &Approximation,
    plain: &Weighing,
    context: &Context,
    rng: &mut Rng,
) -> Result<Option<Checked>> {
    /// Weights of variance v move no mean by more than √v sds, and few by a third of that.
    const EVEN: f64 = 0.99;
    /// A high-dimensional guide's weights are far less even than this, and adapting cannot help.
    const HOPELESS: f64 = 0.1;
    /// About half a second.
    const WORK: usize = 1_500_000_000;
    /// A mean's error is then 0.03 sd, and a 5% quantile's 0.07.
    const LEAST_WORTH: f64 = 1_000.0;
    /// Each adapted coordinate costs some evenness, so only a few weights can be.
    const ALL_ADAPTED: usize = 12;

    let plan = density.plan;
    let efficiency = plain.weighted.as_ref().map_or(0.0, Weighted::efficiency);
    if efficiency > EVEN {
        return Ok(Some(plain.vouch(Warps::default())));
    }
    // The guide's own adjustments would only spoil an exact transport.
    let exact = guide.transport.as_ref().and_then(Transport::coupled);
    let work = density.work() + exact.as_ref().map_or(0, Transport::work) / 4;
    let exact = exact.map(|own| Approximation::standard(Family::mean_field(plan.size()), own));
    let proposal = exact.as_ref().unwrap_or(guide);
    let budget = (WORK / work).min(30_000);
    if efficiency < HOPELESS || efficiency * (budget as f64) < 2.0 * LEAST_WORTH {
        return Ok(None);
    }
    let log_ratio = |noise: &Matrix| {
        context.report(Stage::Check, 0, 1)?;
        Ok(evaluate(noise, |noise| proposal.log_weights(density, noise)))
    };
    let adapted = if plan.size() <= ALL_ADAPTED { plan.size() } else { plan.globals.len().max(1) };
    let weighted =
        importance::sample(&log_ratio, [plan.size(), adapted], budget, LEAST_WORTH, rng)?;
    let Some(weighted) = weighted else {
        return Ok(None);
    };

    // A guide that is right has less noise than the weighted draws, and may predict faster.
    const COMPARED: usize = 2_000;
    let ours = guide.points(&matched_noise(plan.size(), COMPARED, rng));
    let points = proposal.points(&weighted.resample(sampled_count(plan.size()), rng));
    let theirs = points.view().cols(0..COMPARED.min(points.cols())).to_matrix();
    let worth_of = |draws: &Matrix| {
        (weighted.effective_size().recip() + (draws.cols() as f64).recip()).recip()
    };
    let fault = verdict::worst_fault(density, &ours, &theirs, worth_of(&theirs))?;
    let tolerated = if plan.has_tuned_map() && !density.is_small() { 1.0 } else { 0.0 };
    Ok(Some(match fault.filter(|own| own.size() > tolerated) {
        None => plain.vouch(Warps::default()),
        Some(fault) => Checked {
            doubt: None,
            is_weighed: true,
            elbo: Some(weighted.log_evidence),
            pareto_k: weighted.pareto_k,
            correction: Correction::Reweighted { worth: worth_of(&points), points, fault },
        },
    }))
}

fn by_chains(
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
    let probe = matched_noise(size, density.draws_for(100_000_000, 200..=1_000), rng);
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

//! Checks a guide by importance weights, whose draws replace its own where they differ.

use super::{Checked, Correction, Warps, verdict};

use crate::advi::objective::Approximation;
use crate::density::{Density, evaluate};
use crate::importance::{self, Effort, Weighted};
use crate::posterior::sampled_count;
use crate::transport::Transport;
use rvfl_core::random::{Rng, matched_noise, noise};
use rvfl_core::stats::mean;
use rvfl_core::{Context, Result, Stage};
use rvfl_linalg::Matrix;

/// Independent draws of a guide, with their importance weights.
pub(super) struct Weighing {
    weighted: Option<Weighted>,
    elbo: Option<f64>,
}

impl Weighing {
    /// The guide with these warps, and nothing against it.
    pub fn vouch(&self, warps: Warps) -> Checked {
        Checked {
            correction: Correction::Warps(warps),
            doubt: None,

            elbo: self.elbo,
            pareto_k: None,
        }
    }
}

pub(super) fn weigh(
    density: &Density,
    guide: &Approximation,
    warps: &Warps,
    rng: &mut Rng,
) -> Weighing {
    let draws = noise(density.plan.size(), density.draws_for(200_000_000, 32..=600), rng);
    let mut log_weights = evaluate(&warps.apply(&draws), |noise| guide.log_weights(density, noise));
    let gains = draws.columns().map(|draw| warps.log_weight(draw));
    log_weights.iter_mut().zip(gains).for_each(|(own, gain)| *own += gain);
    let finite: Vec<f64> = log_weights.iter().copied().filter(|own| own.is_finite()).collect();
    let elbo = (!finite.is_empty()).then(|| mean(&finite));
    Weighing { weighted: Weighted::new(draws, log_weights), elbo }
}

/// `None` if importance sampling is too dear or too uneven.
pub(super) fn by_weights(
    density: &Density,
    guide: &Approximation,
    plain: &Weighing,
    context: &Context,
    rng: &mut Rng,
) -> Result<Option<Checked>> {
    /// Weights this efficient have a variance of 0.01, and so move no mean by more than 0.1 sd.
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
    // A value alone costs about half as much as a gradient.
    let budget = (2 * WORK / (density.work() + guide.work(density))).min(30_000);
    // Under an exact transport the global scales cause most of the unevenness, and the proposal adapts to them.
    let is_exact = guide.transport.as_ref().is_some_and(Transport::is_exact);
    let hoped = if is_exact && plan.locals.is_empty() {
        efficiency.max(3.0 * HOPELESS)
    } else {
        efficiency
    };
    if hoped < HOPELESS || hoped * (budget as f64) < 2.0 * LEAST_WORTH {
        return Ok(None);
    }
    let log_ratio = |noise: &Matrix| {
        context.report(Stage::Check, 0, 1)?;
        Ok(evaluate(noise, |noise| guide.log_weights(density, noise)))
    };
    let adapted = if plan.size() <= ALL_ADAPTED { plan.size() } else { plan.globals.len().max(1) };
    let weighted = importance::sample(
        &log_ratio,
        [plan.size(), adapted],
        Effort::within(budget, LEAST_WORTH),
        rng,
    )?;
    // Where a mixture in every coordinate still fits badly, the posterior is curved, and its far end may be out of reach.
    let Some(weighted) =
        weighted.filter(|weighted| adapted < plan.size() || weighted.has_settled())
    else {
        return Ok(None);
    };

    // A guide that is right has less noise than the weighted draws, and may predict faster.
    const COMPARED: usize = 2_000;
    let ours = guide.points(&matched_noise(plan.size(), COMPARED, rng));
    let points = guide.points(&weighted.resample(sampled_count(plan.size()), rng));
    let theirs = points.view().cols(0..COMPARED.min(points.cols())).to_matrix();
    let worth_of = |draws: &Matrix| {
        (weighted.effective_size().recip() + (draws.cols() as f64).recip()).recip()
    };
    let fault = verdict::worst_fault(
        &density.thinned(verdict::COMPARED_ROWS)?,
        &ours,
        &theirs,
        worth_of(&theirs),
    );
    Ok(Some(match fault {
        None => Checked { pareto_k: weighted.trusted_k(), ..plain.vouch(Warps::default()) },
        Some(fault) => Checked {
            doubt: None,

            elbo: plain.elbo,
            pareto_k: weighted.trusted_k(),
            correction: Correction::Reweighted {
                worth: worth_of(&points),
                log_evidence: weighted.log_evidence,
                points,
                fault,
            },
        },
    }))
}

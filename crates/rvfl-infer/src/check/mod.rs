//! Checks a guide against better draws, and corrects it from them.
//!
//! Where importance weights are even enough, they give those draws. Elsewhere, as in hundreds of
//! dimensions, short Hamiltonian chains start from the guide's own (after Wang, Kasprzak and Huggins
//! 2023). If the guide is the posterior, nothing moves on average.

mod cause;
mod chains;
mod reference;
mod verdict;
mod warp;
mod weights;

pub use verdict::Fault;
pub use warp::Warps;

use crate::advi::objective::Approximation;
use crate::density::Density;
use crate::transport::Transport;
use chains::by_chains;
use rvfl_core::random::Rng;
use rvfl_core::{Context, Finding, Result, Stage, Warning};
use rvfl_linalg::Matrix;
use weights::{by_weights, weigh};

/// How the reported draws differ from the guide's own.
pub enum Correction {
    /// Of the noise behind the global scales; there may be none.
    Warps(Warps),
    /// These points stand in for them, for the reason given.
    Reweighted { points: Matrix, worth: f64, log_evidence: f64, fault: Fault },
}

/// What is known against the corrected guide.
pub enum Doubt {
    Fault(Fault),
    /// The posterior is too irregular for the check.
    Unconfirmed,
    /// The check saw nothing wrong, but could not afford to see enough.
    Unchecked,
    /// Nothing is proven, but this global scale may have a tail that short chains do not reach.
    Funnel(usize),
}

pub struct Checked {
    pub correction: Correction,
    pub doubt: Option<Doubt>,

    /// Of the guide, with any warps.
    pub elbo: Option<f64>,
    pub pareto_k: Option<f64>,
}

impl Doubt {
    pub fn misleads(&self) -> bool {
        match self {
            Self::Fault(fault) => fault.misleads(),
            Self::Unconfirmed => true,
            Self::Unchecked | Self::Funnel(_) => false,
        }
    }

    pub fn warning(&self, density: &Density, is_textbook: bool) -> Option<Warning> {
        let finding = match self {
            Self::Fault(fault) => Finding::GuideFailed {
                discrepancy: fault.discrepancy.clone(),
                likely_cause: cause::likely(density.plan, fault, is_textbook),
                is_textbook,
            },
            _ => Finding::GuideUnconfirmed { is_textbook },
        };
        self.misleads().then(|| finding.into())
    }
}

/// A textbook guide is only judged, by chains in the `other` transport's coordinates. If NUTS
/// `can_take_over` a small model, it would cost little more than the chains, so they are skipped.
pub fn run(
    density: &Density,
    guide: &Approximation,
    other: Option<Transport>,
    can_take_over: bool,
    context: &Context,
    rng: &mut Rng,
) -> Result<Checked> {
    context.report(Stage::Check, 0, 1)?;
    let plain = weigh(density, guide, &Warps::default(), rng);

    if other.is_none()
        && let Some(checked) = by_weights(density, guide, &plain, context, rng)?
    {
        return Ok(checked);
    }
    if can_take_over && density.is_small() {
        return Ok(Checked { doubt: Some(Doubt::Unconfirmed), ..plain.vouch(Warps::default()) });
    }
    let (warps, doubt) = by_chains(density, guide, other, context, rng)?;
    let weighed = if warps.is_identity() { plain } else { weigh(density, guide, &warps, rng) };
    Ok(Checked { doubt, ..weighed.vouch(warps) })
}

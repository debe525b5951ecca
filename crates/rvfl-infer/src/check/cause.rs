//! The likeliest reason for a guide's fault, from the model's structure.

use super::Warps;
use super::verdict::Fault;
use rvfl_core::Statistic;
use rvfl_core::stats::sd;
use rvfl_lang::{Family, Law, Support};
use rvfl_linalg::Matrix;
use rvfl_model::plan::{Plan, Site};

pub(super) fn likely(plan: &Plan, fault: &Fault, is_textbook: bool) -> &'static str {
    let owner = fault.coordinate.map(|own| plan.layout.owner(own));
    let is_group_scale = owner.is_some_and(|owner| {
        let mut priors = plan.terms.iter().filter(|term| term.site != Site::Prior(owner));
        plan.globals.iter().any(|scale| scale.parameter == owner)
            && priors.any(|term| !term.is_by_row() && term.parameters.contains(&owner))
    });
    let has_heavy_tails = |law: &Law| {
        matches!(law, Law::Family(Family::StudentT | Family::Cauchy, _) | Law::Mixture(..))
    };
    let is_narrow = fault.gap.statistic == Statistic::Spread && fault.gap.error < 0.0;
    match () {
        () if is_textbook && is_narrow => {
            "this guide misses how the parameters depend on each other"
        }
        () if is_textbook => "this guide is far from its optimum in the model's own coordinates",
        () if !plan.locals.is_empty() => "each weight's own scale makes a funnel",
        () if plan.likelihoods().any(has_heavy_tails) => {
            "some rows can be explained in more than one way, as outliers can"
        }
        () if is_group_scale => "the data say little about this scale, which makes a funnel",
        () if plan.likelihoods().any(|law| law.support() == Support::Class) => {
            "the classes are nearly separable, which skews the weights"
        }
        () => "the posterior is curved or skewed, as where the data leave a parameter loose",
    }
}

/// The coordinate of an sd of level effects that these unconstrained draws leave uncertain, or that needed one of the
/// `warps`. That shows the effects to be far from Gaussian, as where each has a few binary rows.
pub(super) fn funnel(plan: &Plan, draws: &Matrix, warps: &Warps) -> Option<usize> {
    /// An sd is this unsure when fewer than a dozen levels' worth of data bear on it. The likelihood
    /// then often stays level all the way to zero.
    const UNSURE: f64 = 0.2;
    let by_level = || plan.terms.iter().filter(|term| term.axis.is_sparse());
    let is_warped =
        |own: usize| warps.changed().any(|scale| plan.globals[scale].coordinates.start == own);
    let scales = plan.globals.iter().filter(|scale| {
        scale.multiplies && by_level().next().is_some()
            || by_level().any(|term| term.parameters.contains(&scale.parameter))
    });
    scales
        .map(|scale| scale.coordinates.start)
        .find(|&own| sd(&draws.row(own)) > UNSURE || is_warped(own))
}

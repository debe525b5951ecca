//! Turns a guide into a posterior, and says how far it can be trusted.

use super::ascent::{Ascent, Stop};
use super::objective::Approximation;
use crate::check::{Checked, Correction, Doubt, Warps};
use crate::density::Density;
use crate::posterior::{GaussianBlock, MOST_AS_DRAWS, Mixture, Posterior, posterior_noise};
use crate::transport::Transport;
use crate::{Diagnostics, Engine, Outcome};
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::stats::mean;
use rvfl_core::{Finding, Result, Warning};
use rvfl_linalg::Matrix;
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::Plan;

pub fn conclude(
    density: &Density,
    ascent: Ascent,
    checked: &Checked,
    rng: &mut Rng,
) -> Result<Outcome> {
    let plan = density.plan;
    let mut warnings = Vec::new();
    let mut diagnostics = Diagnostics::new(Engine::Advi);
    let posterior = match &checked.correction {
        Correction::Reweighted { points, worth, log_evidence, fault } => {
            diagnostics.log_evidence = Some(*log_evidence);
            diagnostics.effective_sizes = vec![*worth; plan.size()];
            diagnostics.correction = Some(format!(
                "the draws were reweighted by importance; in the guide, {}",
                fault.discrepancy
            ));
            Posterior::from_draws(plan, points.clone())?
        }
        Correction::Warps(warps) => {
            let name = |own: usize| plan.coordinate_name(plan.globals[own].coordinates.start);
            let names: Vec<String> = warps.changed().map(name).collect();
            diagnostics.correction = (!names.is_empty())
                .then(|| format!("short MCMC runs set the draws of {}", rvfl_core::listed(&names)));
            of_guide(density, &ascent, warps, &mut warnings, rng)?
        }
    };
    let Ascent { approximation, trace, stop, .. } = ascent;
    diagnostics.converged = stop == Stop::Settled;
    match stop {
        Stop::Settled => {}
        Stop::OutOfSteps => warnings.push(Finding::StepsRanOut { steps: trace.len() }.into()),
        Stop::Diverged => warnings.push(Finding::AscentDiverged { steps: trace.len() }.into()),
    }
    let is_textbook = approximation.transport.is_none();
    warnings.extend(checked.doubt.as_ref().and_then(|doubt| doubt.warning(density, is_textbook)));
    diagnostics.unchecked = warnings.is_empty() && matches!(checked.doubt, Some(Doubt::Unchecked));
    diagnostics.trustworthy = warnings.is_empty() && !diagnostics.unchecked;
    diagnostics.iterations = trace.len();
    diagnostics.elbo = checked.elbo.or_else(|| Some(mean(&trace[trace.len() / 2..])));
    diagnostics.pareto_k = checked.pareto_k;
    diagnostics.trace = trace;
    Ok(Outcome::new(posterior, diagnostics, warnings))
}

fn of_guide(
    density: &Density,
    ascent: &Ascent,
    warps: &Warps,
    warnings: &mut Vec<Warning>,
    rng: &mut Rng,
) -> Result<Posterior> {
    let Ascent { approximation, failure, .. } = ascent;
    let plan = density.plan;
    let is_mixture = |transport: &&Transport| {
        transport.is_gaussian_given_globals()
            && approximation.family.is_diagonal_given(plan.globals.len())
            && (plan.size() > MOST_AS_DRAWS || plan.schema.width() > 0)
            && failure.is_none()
    };
    if let Some(transport) = approximation.transport.as_ref().filter(is_mixture) {
        return Posterior::from_mixture(plan, mixture(plan, approximation, transport, warps, rng));
    }
    let mut points = approximation.points(&warps.apply(&posterior_noise(plan.size(), rng)));
    if let Some(failure) = failure {
        warnings.extend(drop_failed(density, failure, &mut points)?);
    }
    Posterior::from_draws(plan, points)
}

/// Leaves out the points where the density is not finite, with a warning if there are any.
fn drop_failed(
    density: &Density,
    failure: &Matrix,
    points: &mut Matrix,
) -> Result<Option<Warning>> {
    let values = density.values(points);
    let finite: Vec<usize> = (0..values.len()).filter(|&draw| values[draw].is_finite()).collect();
    let blame = density.blame(failure, "at some of the guide's draws");
    if finite.len() < values.len() / 4 {
        return Err(blame);
    }
    *points = points.pick_cols(&finite);
    Ok((finite.len() < values.len())
        .then(|| Finding::DroppedDraws { cause: blame.to_string() }.into()))
}

/// Reads off the weights' Gaussian at each point of a cubature rule over the global scales.
fn mixture(
    plan: &Plan,
    guide: &Approximation,
    transport: &Transport,
    warps: &Warps,
    rng: &mut Rng,
) -> Mixture {
    let scales = plan.globals.len();
    let weights = scales..plan.size();
    let rule = Mixture::cubature(scales);
    let standard_at = |scale_noise: &Matrix, weight_noise: f64| {
        let noise = Matrix::from_fn(plan.size(), scale_noise.cols(), |i, j| {
            if i < scales { scale_noise[(i, j)] } else { weight_noise }
        });
        Array::from(guide.draws(&warps.apply(&noise)))
    };
    let [centres, beside] = [0.0, 1.0].map(|weight_noise| standard_at(&rule, weight_noise));
    let mut sds = transport
        .sds(&transport.changes(&centres))
        .expect("the transport is Gaussian given the scales");
    // An exact transport's noise runs along other axes than the basis, and leaves the guide little to correct.
    if !transport.is_exact() {
        sds = sds * (beside - centres.clone()).entries(weights);
    }

    // The scales' own draws do not depend on the weights' noise, so a guide to them alone gives them.
    let scale_noise = matched_noise(scales, Mixture::SCALE_DRAWS, rng);
    let groups = scale_noise
        .column_groups(64)
        .into_iter()
        .map(|noise| transport.changes(&standard_at(&noise, 0.0)));
    let changes: Vec<f64> = groups.flat_map(Array::into_values).collect();
    let coordinates = plan.scale_coordinates();
    let block = |(block, root): (&rvfl_model::plan::Block, &rvfl_linalg::Root)| {
        let mut root = root.clone();
        if transport.suits_single {
            root.round();
        }
        GaussianBlock { columns: block.columns.clone(), root }
    };
    Mixture {
        blocks: plan.blocks.iter().zip(transport.roots.iter()).map(block).collect(),
        centres: transport.points(centres.into_matrix()),
        sds: sds.into_matrix(),
        scale_draws: Matrix::from_fn(scales, scale_noise.cols(), |i, j| {
            transport.centre[coordinates[i]] + changes[i + j * scales]
        }),
        scale_noise,
        scales: coordinates,
    }
}

//! The posterior's mode in the model's own coordinates, searched for in white ones.

use crate::density::{Density, differentiate};
use crate::posterior::Posterior;
use crate::transport::Transport;
use crate::{Diagnostics, Engine, Outcome, Problem, newton};
use rvfl_core::optimize::{Maximum, Search, maximize};
use rvfl_core::{Context, Result, Stage};
use rvfl_linalg::Matrix;

const SEARCH: Search = Search { evaluations: 2_000, tolerance: 1e-10, longest_step: 5.0 };
/// A mode this many posterior sds from the bulk is a spike, not a summary of it.
const FAR_FROM_BULK: f64 = 15.0;

/// The mode, in the transport's standard coordinates, with the first `held` of them kept at 0.
pub fn mode(
    density: &Density,
    transport: &Transport,
    held: usize,
    context: &Context,
) -> Result<Maximum> {
    let mut density = density.clone();
    density.jacobians = false;
    let mut evaluations = 0;
    let mut objective = |point: &[f64]| {
        evaluations += 1;
        context.report(Stage::Search, evaluations, SEARCH.evaluations)?;
        let found = differentiate(&Matrix::column(point.to_vec()), |standard| {
            transport.log_density(&density, standard)
        });
        let mut gradient = found.gradients.into_values();
        gradient[..held].fill(0.0);
        Ok((found.values[0], gradient))
    };
    maximize(&mut objective, vec![0.0; transport.size()], &SEARCH)
}

pub fn fit(problem: &Problem) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    let (density, transport, mut warnings) =
        newton::start_exactly(problem, &mut context.rng("map"))?;
    let mode = mode(&density, &transport, 0, context)?;
    let point = transport.points(Matrix::column(mode.point.clone()));
    if !mode.value.is_finite() {
        return Err(density.blame(&point, "at the start of the search for the mode"));
    }
    let mut scales = plan.scale_coordinates().into_iter().zip(&mode.point);
    let failure = match scales.find(|(_, standard)| standard.abs() > FAR_FROM_BULK) {
        Some((scale, _)) => Some(format!(
            "the joint mode is degenerate: `{}` ran to an extreme, as a scale does when the values under it can all be equal; use --engine advi",
            plan.coordinate_name(scale)
        )),
        None => (!mode.converged)
            .then(|| "the search for the mode had not converged; use --engine advi".to_owned()),
    };
    let diagnostics = Diagnostics {
        converged: failure.is_none(),
        trustworthy: failure.is_none(),
        ..Diagnostics::new(Engine::Map)
    };
    warnings.extend(failure);
    Ok(Outcome {
        posterior: Posterior::Point(plan.constrain(point).into_values()),
        diagnostics,
        warnings,
    })
}

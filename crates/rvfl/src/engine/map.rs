//! The posterior's mode in the model's own coordinates, searched for in whitened ones.

use super::Outcome;
use super::geometry::{Roles, Transport, warm_start};
use crate::density::Density;
use crate::fit::{Diagnostics, Posterior};
use crate::optimize::{Maximum, Search, maximize};
use crate::random::stream;
use crate::{Engine, Options, Result, Stage};
use rvfl_linalg::Matrix;

const SEARCH: Search = Search { evaluations: 2_000, tolerance: 1e-10, longest_step: 5.0 };
/// A mode this many posterior sds from the bulk is a spike, not a summary of it.
const FAR_FROM_BULK: f64 = 15.0;

/// The mode, in the transport's standard coordinates, with the first `held` of them kept at 0.
pub(super) fn mode(
    density: &Density,
    transport: &Transport,
    held: usize,
    options: &Options,
) -> Result<Maximum> {
    let (mut density, mut evaluations) = (density.clone(), 0);
    density.jacobians = false;
    let mut objective = |point: &[f64]| {
        evaluations += 1;
        options.report(Stage::Search, evaluations, SEARCH.evaluations)?;
        let evaluation = transport.evaluate(&density, &Matrix::column(point.to_vec()));
        let mut gradient = evaluation.gradients.into_values();
        gradient[..held].fill(0.0);
        Ok((evaluation.values[0], gradient))
    };
    maximize(&mut objective, vec![0.0; transport.size()], &SEARCH)
}

pub(super) fn fit(density: &Density, options: &Options) -> Result<Outcome> {
    let roles = Roles::new(density);
    let transport = warm_start(density, &roles, options, &mut stream(options.seed, "map", 0))?;
    let mode = mode(density, &transport, 0, options)?;
    let point = transport.forward(&Matrix::column(mode.point.clone())).points;
    if !mode.value.is_finite() {
        return Err(density.blame(&point, "at the start of the search for the mode"));
    }
    let scales = roles.scales();
    let runaway =
        scales.iter().zip(&mode.point).find(|(_, standard)| standard.abs() > FAR_FROM_BULK);
    let warning = match runaway {
        Some((&scale, _)) => Some(format!(
            "the joint mode is degenerate: `{}` ran to an extreme, as a scale does when the values under it can all be equal; use --engine advi",
            density.schema.coordinate_name(density.program, scale)
        )),
        None => (!mode.converged)
            .then(|| "the search for the mode had not converged; use --engine advi".to_owned()),
    };
    let diagnostics = Diagnostics {
        converged: warning.is_none(),
        trustworthy: warning.is_none(),
        ..Diagnostics::new(Engine::Map)
    };
    Ok(Outcome {
        posterior: Posterior::Point(density.constrain(&point).into_values()),
        diagnostics,
        warnings: warning.into_iter().collect(),
    })
}

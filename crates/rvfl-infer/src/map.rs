//! The posterior's mode in the model's own coordinates, searched for in white ones.

use crate::density::{Density, differentiate};
use crate::posterior::Posterior;
use crate::transport::Transport;
use crate::{Diagnostics, Engine, Outcome, Problem, newton};
use rvfl_core::optimize::{Maximum, Search, maximize};
use rvfl_core::stats::arg_max;
use rvfl_core::{Context, Finding, Result, Stage};
use rvfl_linalg::{Matrix, dot};

const SEARCH: Search = Search { evaluations: 2_000, tolerance: 1e-10, longest_step: 5.0 };
/// A mode this many posterior sds from the bulk is a spike, not a summary of it.
const FAR_FROM_BULK: f64 = 15.0;

/// The mode, in the transport's standard coordinates, with the `held` ones kept as at the `start`.
pub fn mode(
    density: &Density,
    transport: &Transport,
    start: Vec<f64>,
    held: &[usize],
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
        held.iter().for_each(|&coordinate| gradient[coordinate] = 0.0);
        Ok((found.values[0], gradient))
    };
    maximize(&mut objective, start, &SEARCH)
}

pub fn fit(problem: &Problem) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    let modes = newton::start_exactly(problem, &mut context.rng("map"))?;
    // Each scale gets an axis of its own, so that holding the one holds the other.
    let mut transport = modes.best.clone();
    transport.spread.root = Matrix::diagonal(&transport.spread.global_sds());
    let (density, transport) = (&modes.newton.density, &transport);
    let mut start = vec![0.0; transport.size()];
    let mut runaways = Vec::new();
    // A scale that runs off stalls the search in rounding errors, so the rest is then sought with it held at the edge.

    let mode = loop {
        let found = mode(density, transport, start.clone(), &runaways, context)?;
        let has_run_off =
            |scale: &usize| found.point[*scale].abs() > FAR_FROM_BULK && !runaways.contains(scale);
        let Some(scale) = (0..transport.scale_count()).find(has_run_off) else { break found };
        start[scale] = FAR_FROM_BULK.copysign(found.point[scale]);
        runaways.push(scale);
    };
    let point = transport.points(Matrix::column(mode.point.clone()));
    if !mode.value.is_finite() {
        return Err(density.blame(&point, "at the start of the search for the mode"));
    }
    let failure = match runaways.first() {
        Some(&scale) => Some(Finding::DegenerateMode {
            parameter: plan.coordinate_name(plan.scale_coordinates()[scale]),
        }),
        None => unbounded(density, transport, &mode)
            .or((!mode.converged).then_some(Finding::ModeUnsettled)),
    };
    let diagnostics = Diagnostics {
        converged: failure.is_none(),
        trustworthy: failure.is_none(),
        ..Diagnostics::new(Engine::Map)
    };
    let posterior = Posterior::Point(plan.constrain(point).into_values());
    let outcome =
        Outcome::new(posterior, diagnostics, failure.into_iter().map(Into::into).collect());
    modes.conclude(outcome, problem)
}

/// A warning if the density never falls along some ray, as under flat priors on separable classes.
/// The rays are the search's own path, the line from zero, and the axes of the white coordinates.
fn unbounded(density: &Density, transport: &Transport, mode: &Maximum) -> Option<Finding> {
    /// So many sds from a true mode, the log density has fallen by about 50.
    const REACH: f64 = 10.0;
    const FLAT: f64 = 0.01;
    let plan = density.plan;
    let is_flat = |own: usize| plan.program.parameters[plan.layout.owner(own)].prior.is_improper();
    let flat: Vec<usize> = (0..plan.size()).filter(|&own| is_flat(own)).collect();
    if flat.is_empty() {
        return None;
    }
    let start = Matrix::column(mode.point.clone());
    let length = dot(&mode.point, &mode.point).sqrt();
    let mut standard =
        Matrix::column(mode.point.iter().map(|own| own * (1.0 + REACH / length)).collect());
    for axis in transport.scale_count()..plan.size() {
        for reach in [-REACH, REACH] {
            standard.append(&mode.point);
            let last = standard.cols() - 1;
            standard[(axis, last)] += reach;
        }
    }
    let point = transport.points(start).into_values();
    let mut probes = transport.points(standard);
    let mut doubled = point.clone();
    flat.iter().for_each(|&own| doubled[own] *= 2.0);
    // Near zero, doubling would go nowhere.
    probes.append(if flat.iter().any(|&own| point[own].abs() > REACH) { &doubled } else { &[] });

    let mut density = density.clone();
    density.jacobians = false;
    let level = density.values(&probes).iter().position(|value| *value > mode.value - FLAT)?;
    let moves: Vec<f64> =
        flat.iter().map(|&own| (probes[(own, level)] - point[own]).abs()).collect();
    Some(Finding::NoMode { parameter: plan.coordinate_name(flat[arg_max(&moves)]) })
}

//! Newton steps on more rows than are held in memory.
//!
//! A weighted sample of the rows, a coreset, supplies the curvature. A pass over all rows supplies
//! the exact value and gradient at the current mean, and the coreset's density is corrected to
//! match them. Its maximum is then a Newton step, and a few of those reach the true one.

use super::merged::merged;
use super::{Modes, Newton, Sampling};
use crate::Problem;
use crate::density::Evaluation;
use crate::memory::Quadratic;
use crate::passes::{Request, Sums};
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::stats::evenly_spaced;
use rvfl_core::{Finding, Result, fail};
use rvfl_data::Table;
use rvfl_linalg::Precision;
use rvfl_model::plan::Plan;

const MAX_PASSES: usize = 8;
/// Each pass cuts the error about fourfold, and the worst row's is up to ten times the typical one's. So after
/// a move of this many sds, hardly a row is 0.05 sd off.
const LAST_MOVE: f64 = 0.02;
/// A last move of this many sds leaves an error that shows in intervals.
const WORRYING_MOVE: f64 = 0.5;
/// The first guess comes from this share of the held rows.
const PILOT_SHARE: usize = 8;
pub(super) const LEVERAGE_DRAWS: usize = 8;
/// So many draws reach about three sds from their mode.
const REACH_DRAWS: usize = 512;

/// Enough rows to give every variance to a few per cent.
pub fn held_rows(plan: &Plan) -> usize {
    /// Half a gigabyte of features.
    const MOST_ENTRIES: usize = 1 << 27;
    let width = plan.schema.width();
    let levels: usize = plan.schema.groups.values().map(|group| group.levels.len()).sum();
    (1 << 15).max(16 * width).max(64 * levels).min(MOST_ENTRIES / width.max(1))
}

/// Takes Newton steps, holding at most `held` rows. The density that comes back stands for all rows
/// near the transport's origin. `precision` is the least that the engine allows.
pub fn start<'a>(
    problem: &Problem<'a>,
    held: usize,
    precision: Precision,
    rng: &mut Rng,
) -> Result<Modes<'a>> {
    let Problem { plan, survey, context, .. } = *problem;
    if problem.cluster.is_none() && survey.rows <= held || !plan.has_row_terms() {
        let mut modes = on_all_rows(problem, precision, rng)?.modes(context, rng)?;
        // The correction holds only near the posterior, so the climb goes without it.
        if let Some(tangent) = problem.earlier_tangent() {
            modes.newton.density.tangent = Some(tangent);
            modes.best = modes.newton.refine(modes.best, modes.newton.noise.clone(), context)?;
        }
        return Ok(modes);
    }
    let sample = survey.sample.take(evenly_spaced(survey.sample.len(), held / PILOT_SHARE));
    let weights = plan.schema.row_weights(&sample, problem.rows.weights)?;
    let modes = Newton::on(plan, sample, Some(weights), precision, rng)?.modes(context, rng)?;
    // The passes follow one mode, so a rival cannot be pooled with it.
    let mut warnings = Vec::from_iter(modes.missed_rival(|| {
        let standard = matched_noise(modes.best.size(), REACH_DRAWS, rng);
        plan.constrain(modes.best.points(standard))
    }));
    let Modes { newton: pilot, best: mut transport, .. } = modes;
    let around = transport.neighbourhood(&matched_noise(pilot.noise.rows(), LEVERAGE_DRAWS, rng));
    let point = around.centre.clone();
    let sampling = Some(Sampling::new(&pilot.density, around, held, context.seed));
    let precision = pilot.density.precision;
    drop(pilot);

    let kept = problem.earlier.rows.as_ref().map(|kept| kept.density(plan)).transpose()?;
    let expanded =
        problem.earlier.expansion.clone().map(|expansion| Quadratic::new(plan, expansion));
    let with_earlier = |mut exact: Evaluation, point: &[f64]| {
        kept.iter().for_each(|rows| exact.add(1.0, &rows.of_rows(point)));
        expanded.iter().for_each(|quadratic| exact.add(1.0, &quadratic.evaluate(point)));
        exact
    };
    let Sums { evaluation, coreset } = pass(problem, &Request { point: point.clone(), sampling })?;
    let mut exact = with_earlier(evaluation, &point);
    let (table, weights) = coreset.expect("one was asked for").finish();
    let mut newton = after_earlier(problem, table, weights, precision, rng)?;
    let (mut last_move, mut is_damped) = (f64::INFINITY, false);
    for passes in 1.. {
        let anchor = transport.origin();
        let last_tangent = newton.density.tangent.take().filter(|_| is_damped);
        newton.density.anchor(&anchor, &exact);
        if let Some((tangent, last)) = newton.density.tangent.as_mut().zip(last_tangent) {
            tangent.gradient = (tangent.gradient.clone() + last.gradient) * 0.5;
        }
        transport = newton.refine(transport, newton.noise.clone(), context)?;
        let moved = transport.distance(&newton.thinned, &anchor, &newton.noise);
        if moved < LAST_MOVE || passes == MAX_PASSES {
            warnings.extend(
                (moved > WORRYING_MOVE).then(|| Finding::PassesUnsettled { moved, passes }.into()),
            );
            break;
        }
        // Where the sample has too little curvature, as at a kink, full steps overshoot back and forth.
        is_damped |= moved > 0.5 * last_move;
        last_move = moved;
        let request = Request { point: transport.origin(), sampling: None };
        exact = with_earlier(pass(problem, &request)?.evaluation, &request.point);
    }
    Ok(Modes { newton, best: transport, rivals: Vec::new(), warnings })
}

/// With the rows all in memory.
pub fn on_all_rows<'a>(
    problem: &Problem<'a>,
    precision: Precision,
    rng: &mut Rng,
) -> Result<Newton<'a>> {
    let table = problem.rows.table()?;
    let weights = problem.plan.schema.row_weights(&table, problem.rows.weights)?;
    after_earlier(problem, table, weights, precision, rng)
}

/// On what an earlier fit remembers, and these rows.
fn after_earlier<'a>(
    problem: &Problem<'a>,
    table: Table,
    weights: Vec<f64>,
    precision: Precision,
    rng: &mut Rng,
) -> Result<Newton<'a>> {
    let Problem { plan, earlier, .. } = *problem;
    let (table, weights) = match &earlier.rows {
        Some(kept) => kept.followed_by(plan, &table, &weights)?,
        None => (table, weights),
    };
    // Rows with the same values may have different pasts.
    let merged = if plan.has_row_terms() && table.past.is_none() {
        merged(plan, &table, &weights)?
    } else {
        None
    };
    let mut newton = match merged {
        Some((distinct, sums)) => Newton {
            unmerged: Some((table, weights)),
            ..Newton::on(plan, distinct, Some(sums), precision, rng)?
        },
        None => Newton::on(plan, table, plan.has_row_terms().then_some(weights), precision, rng)?,
    };
    newton.density.earlier =
        earlier.expansion.clone().map(|expansion| Quadratic::new(plan, expansion).into());
    Ok(newton)
}

/// As [`start`], for engines that want the density itself: in double precision, on all rows unless
/// their features would pass two gigabytes. Then there is a warning.
pub fn start_exactly<'a>(problem: &Problem<'a>, rng: &mut Rng) -> Result<Modes<'a>> {
    const MOST_ENTRIES: usize = 1 << 28;
    let held = held_rows(problem.plan).max(MOST_ENTRIES / problem.plan.schema.width().max(1));
    let mut modes = start(problem, held, Precision::Double, rng)?;
    let warning =
        (problem.row_count() > held).then(|| Finding::SampledCurvature { rows: held }.into());
    modes.warnings.extend(warning);
    Ok(modes)
}

fn pass(problem: &Problem, request: &Request) -> Result<Sums> {
    if let Some(cluster) = problem.cluster {
        return cluster.pass(request);
    }
    match request.answer(problem.plan, &problem.rows, problem.survey.rows, problem.context)? {
        Some(sums) => Ok(sums),
        None => fail!(Data, "the table lost its rows while it was being fitted"),
    }
}

//! Automatic differentiation variational inference (Kucukelbir et al. 2017): start, ascend, check.

mod ascent;
pub mod backend;
pub mod family;
pub mod fork;
pub mod objective;
mod optimizer;
mod outcome;
mod schedule;
mod steps;

use crate::check::Doubt;
use crate::newton::{self, Modes, Newton};
use crate::transport::Transport;
use crate::{AdviOptions, Guide, Init, Outcome, Problem, check, map};
use family::Family;
use objective::Approximation;
use rvfl_core::random::Rng;
use rvfl_core::{Result, fail};
use rvfl_linalg::{Matrix, Precision};
use schedule::Schedule;

/// A full-rank guide has the square of this many parameters.
const MAX_FULL_RANK: usize = 3_000;
const TEXTBOOK_FIRST_SD: f64 = 0.1;

pub fn fit(problem: &Problem, options: &AdviOptions) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    if options.guide == Guide::FullRank && plan.size() > MAX_FULL_RANK {
        fail!(
            Usage,
            "a full-rank guide can have at most {MAX_FULL_RANK} parameters, and this model has {}; use the default guide",
            plan.size()
        );
    }
    let rng = &mut context.rng("advi");
    let mut modes = match options.init {
        Init::Cold => {
            let mut newton = newton::on_all_rows(problem, Precision::Single, rng)?;
            newton.density.tangent = problem.earlier_tangent();
            let best = newton.cold(rng)?;
            Modes { newton, best, rivals: Vec::new(), warnings: Vec::new() }
        }
        _ => {
            let held = newton::held_rows(plan).max(options.batch.unwrap_or(0));
            newton::start(problem, held, Precision::Single, rng)?
        }
    };
    let outcome =
        approximate(&mut modes.newton, &modes.best, problem, options, false, rng)?.outcome;
    modes.conclude(outcome, problem)
}

pub struct Approximated {
    pub outcome: Outcome,
    /// What the check found, even if that is too slight for a warning.
    pub doubt: Option<Doubt>,
}

/// From one transport. If NUTS `can_take_over`, the ascent is cut short.
pub fn approximate(
    newton: &mut Newton,
    transport: &Transport,
    problem: &Problem,
    options: &AdviOptions,
    can_take_over: bool,
    rng: &mut Rng,
) -> Result<Approximated> {
    let context = problem.context;

    let start = first_guide(newton, transport, problem, options)?;
    let schedule =
        Schedule::new(options, &newton.density, start.work(&newton.density), can_take_over);
    let ascent = ascent::ascend(newton, start, &schedule, context, rng)?;

    // Chains cannot move in a textbook guide's own coordinates, so they use the Newton start's.
    let chains_start = match (options.guide, options.init) {
        (Guide::Auto, _) => None,
        (_, Init::Cold) => Some(newton.climb(context, rng)?),
        _ => Some(transport.clone()),
    };
    let checked = check::run(
        &newton.density,
        &ascent.approximation,
        chains_start,
        can_take_over,
        context,
        rng,
    )?;
    let outcome = outcome::conclude(&newton.density, ascent, &checked, rng)?;
    Ok(Approximated { outcome, doubt: checked.doubt })
}

fn first_guide(
    newton: &Newton,
    transport: &Transport,
    problem: &Problem,
    options: &AdviOptions,
) -> Result<Approximation> {
    let size = transport.size();
    // Equation (8) of Scardapane, Wang and Uncini is a mode over the weights alone. A joint one is
    // often a spike where a scale has collapsed, which the ascent never leaves.
    let mean = match options.init {
        Init::Map => {
            let scales: Vec<usize> = (0..transport.scale_count()).collect();
            map::mode(&newton.density, transport, vec![0.0; size], &scales, problem.context)?.point
        }
        Init::Auto | Init::Cold => vec![0.0; size],
    };
    let family = match options.guide {
        Guide::Auto => {
            let family = Family::for_plan(problem.plan);
            return Ok(Approximation {
                family,
                parameters: family.parameters(&mean, 1.0),
                transport: Some(transport.clone()),
            });
        }
        Guide::MeanField => Family::mean_field(size),
        Guide::FullRank => Family::full_rank(size),
    };
    let parameters =
        family.parameters(transport.points(Matrix::column(mean)).values(), TEXTBOOK_FIRST_SD);
    Ok(Approximation { family, parameters, transport: None })
}

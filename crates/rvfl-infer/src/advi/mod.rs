//! Automatic differentiation variational inference (Kucukelbir et al. 2017): start, ascend, check.

mod ascent;
pub mod backend;
pub mod family;
pub mod objective;
mod optimizer;
mod outcome;
mod schedule;
mod steps;

use crate::newton::{self, Newton};
use crate::transport::Transport;
use crate::{AdviOptions, Guide, Init, Outcome, Problem, check, map};
use family::Family;
use objective::Approximation;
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
    let (mut newton, transport) = match options.init {
        Init::Cold => {
            let mut newton = Newton::on(plan, problem.rows.table()?, None, Precision::Single, rng)?;
            newton.cold(rng).map(|transport| (newton, transport))?
        }
        _ => newton::start(
            problem,
            newton::held_rows(plan).max(options.batch.unwrap_or(0)),
            Precision::Single,
            rng,
        )?,
    };
    let start = first_guide(&newton, &transport, problem, options)?;
    let schedule = Schedule::new(options, &newton.density);
    let ascent = ascent::ascend(&mut newton, start, &schedule, context, rng)?;

    // Chains cannot move in a textbook guide's own coordinates, so they use the Newton start's.
    let chains_start = match (options.guide, options.init) {
        (Guide::Auto, _) => None,
        (_, Init::Cold) => Some(newton.climb(context, rng)?),
        _ => Some(transport),
    };
    let checked = check::run(&newton.density, &ascent.approximation, chains_start, context, rng)?;
    outcome::conclude(&newton.density, ascent, checked, rng)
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
            map::mode(&newton.density, transport, transport.scale_count(), problem.context)?.point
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

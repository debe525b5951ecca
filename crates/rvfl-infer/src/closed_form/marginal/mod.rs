//! The closed form under any priors on the scales. A few scales are integrated over by importance sampling of their
//! exact marginal, and more by NUTS on it. The weights are then drawn exactly, given each draw of the scales.

mod copula;
mod density;
mod integral;
mod mode;

use super::{Statistics, Summation};
use crate::nuts::{self, Schedule, Standardised};
use crate::posterior::Posterior;
use crate::{Diagnostics, Engine, Outcome, Problem, newton};
use density::Marginal;
use integral::Integral;
use mode::Laplace;
use rvfl_core::random::{Rng, noise, paired_noise};
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_core::{Context, Error, Result, Stage, fail};
use rvfl_linalg::{Lower, Matrix};
use rvfl_model::number::{Taped, Tensor};
use rvfl_model::plan::{LinearModel, Plan};
use std::sync::Arc;

/// With less work than this in a value of the marginal, a thousand of them take about a second.
const CHEAP: usize = 3_000_000;
/// With more, even its mode takes minutes.
const MOST_WORK: usize = 6_000_000_000;
/// In more dimensions, importance weights are seldom even enough.
const MOST_WEIGHTED: usize = 12;

pub(super) fn fit(problem: &Problem, model: &LinearModel) -> Result<Outcome> {
    let statistics = problem.statistics(&Summation::new(problem.plan, model))?;
    solve(problem.plan, model, statistics, problem.context)
}

/// As [`mode::centred`], unless that is too much work.
fn centred<'a>(
    plan: &'a Plan,
    model: &'a LinearModel,
    statistics: &'a Statistics,
    context: &Context,
) -> Result<(Marginal<'a>, Laplace)> {
    context.report(Stage::Search, 0, 1)?;
    let typical = Marginal::new(plan, model, statistics, newton::bulk(plan).values());
    if typical.work() > MOST_WORK
        || typical.scales.len() > MOST_WEIGHTED && schedule(&typical).is_none()
    {
        fail!(Numerical, "the scales would take too long to integrate over");
    }
    mode::centred(typical, context)
}

/// A quick stand-in for the posterior, to compare models by: the weights with the scales at their mode, and Laplace's
/// approximation to the evidence.
pub fn at_mode(problem: &Problem) -> Result<Outcome> {
    /// They give a mean to a fourteenth of its sd.
    const DRAWS: usize = 200;
    let Problem { plan, context, .. } = *problem;
    let model = plan.linear.as_ref().map_err(|obstacle| {
        Error::Model(format!("this model has no closed form: {obstacle}").into())
    })?;
    let statistics = problem.statistics(&Summation::new(plan, model))?;
    let (marginal, Laplace { root, .. }) = centred(plan, model, &statistics, context)?;
    let centre = Matrix::zeros(marginal.scales.len(), 1);
    let log_volume =
        Lower::cholesky(root.view().gram()).map_or(0.0, |factor| factor.log_determinant());
    let log_evidence =
        marginal.value(centre.values()) + log_volume + centre.rows() as f64 * LN_SQRT_TAU;
    let points = marginal
        .points(&centre, &paired_noise(marginal.weight_count(), DRAWS, &mut context.rng("scales")));
    let diagnostics =
        Diagnostics { log_evidence: Some(log_evidence), ..Diagnostics::new(Engine::ClosedForm) };
    Ok(Outcome::new(Posterior::from_draws(plan, points)?, diagnostics, Vec::new()))
}

pub(super) fn solve(
    plan: &Plan,
    model: &LinearModel,
    statistics: Statistics,
    context: &Context,
) -> Result<Outcome> {
    let (marginal, laplace) = centred(plan, model, &statistics, context)?;
    let count = marginal.scales.len();

    let mean =
        marginal.points(&Matrix::zeros(count, 1), &Matrix::zeros(marginal.weight_count(), 1));
    let gaussian = marginal.rows.clone().solve(plan, &marginal.parts, mean.values())?;
    let suits_single = gaussian.suits_single_products;

    context.report(Stage::Scales, 0, 1)?;
    let rng = &mut context.rng("scales");
    let integral = match count <= MOST_WEIGHTED {
        true => Integral::new(&marginal, &laplace, context, rng)?,
        false => None,
    };
    let mut outcome = match integral {
        Some(integral) => integral.conclude(&marginal, gaussian, &laplace, rng)?,
        None => by_nuts(&marginal, laplace, context, rng)?,
    };
    if suits_single {
        outcome.posterior.round(plan);
    }
    outcome.memory.statistics = Some(statistics);
    Ok(outcome)
}

/// The marginal where Laplace's approximation to it is a standard normal.
struct Whitened<'a> {
    marginal: &'a Marginal<'a>,
    root: Arc<Matrix>,
}

/// That of a value and its gradient.
fn gradient_work(marginal: &Marginal) -> usize {
    2 * marginal.work()
}

impl Standardised for Whitened<'_> {
    fn size(&self) -> usize {
        self.root.rows()
    }

    fn work(&self) -> usize {
        gradient_work(self.marginal)
    }

    fn log_density(&self, standard: Taped) -> Taped {
        self.marginal.log_density(standard.mapped_by(&self.root))
    }

    fn points(&self, standard: Matrix, rng: &mut Rng) -> Matrix {
        let noise = noise(self.marginal.weight_count(), standard.cols(), rng);
        self.marginal.points(&self.root.view().times(standard.view()), &noise)
    }

    fn blame(&self) -> Error {
        Error::Numerical("the weights' precision is singular near the scales' mode".into())
    }
}

fn schedule(marginal: &Marginal) -> Option<Schedule> {
    Schedule::affordable(gradient_work(marginal), nuts::MOST_WORK)
}

fn by_nuts(
    marginal: &Marginal,
    laplace: Laplace,
    context: &Context,
    rng: &mut Rng,
) -> Result<Outcome> {
    let Some(schedule) = schedule(marginal) else {
        fail!(Numerical, "the scales would take too long to integrate over")
    };
    let mut outcome = nuts::sample(
        marginal.plan,
        &Whitened { marginal, root: laplace.root.into() },
        &schedule,
        context,
        rng,
    )?;
    outcome.diagnostics.engine = Engine::ClosedForm;
    Ok(outcome)
}

//! Chooses between the two closed forms, for a fit or for an update.

use super::{Regression, Statistics, Summation, Treatment, marginal};
use crate::posterior::Posterior;
use crate::{Kept, Memory, Outcome, Problem};
use rvfl_core::{Context, Error, Result, fail};
use rvfl_model::plan::Plan;

/// As `--engine closed-form` asks: Gamma precisions are optimised, and any other scales are integrated over.
pub(crate) fn fit(problem: &Problem) -> Result<Outcome> {
    let outcome = match &problem.plan.linear {
        _ if problem.plan.conjugate.is_ok() => conjugate_fit(problem, Treatment::Optimised)?,
        Ok(model) => marginal::fit(problem, model)?,
        Err(obstacle) => fail!(Model, "this model has no closed form: {obstacle}"),
    };
    with_rows(outcome, problem)
}

/// The closed form where it is the best engine, or else the reason why it is not.
pub(crate) fn try_fit(problem: &Problem) -> Result<Result<Outcome, String>> {
    let plan = problem.plan;
    let outcome = match (&plan.conjugate, &plan.linear) {
        _ if !problem.earlier.is_empty() || problem.cluster.is_some() => {
            return Ok(Err("it adds to a fit without a closed form".into()));
        }
        (Ok(conjugate), _) if conjugate.linear.drawback.is_none() => {
            conjugate_fit(problem, Treatment::Integrated)?
        }
        (_, Err(obstacle)) => return Ok(Err(obstacle.clone())),
        (_, Ok(model)) if let Some(drawback) = &model.drawback => return Ok(Err(drawback.clone())),
        (_, Ok(model)) => match marginal::fit(problem, model) {
            Err(Error::Numerical(cause)) => return Ok(Err(format!("in closed form, {cause}"))),
            outcome => outcome?,
        },
    };
    with_rows(outcome, problem).map(Ok)
}

impl Problem<'_> {
    pub(super) fn statistics(&self, summation: &Summation) -> Result<Statistics> {
        summation.gather(&self.rows, self.survey.rows, self.context)
    }
}

fn conjugate_fit(problem: &Problem, treatment: Treatment) -> Result<Outcome> {
    let regression = Regression::new(problem.plan)?;
    let statistics = problem.statistics(&regression.summation())?;
    regression.solve(statistics, treatment, problem.context)
}

fn with_rows(mut outcome: Outcome, problem: &Problem) -> Result<Outcome> {
    let kept = || Kept::unweighted(problem.plan, None, &problem.survey.sample);
    outcome.memory.rows = problem.keeps_rows.then(kept).transpose()?;
    Ok(outcome)
}

/// A fit in closed form, to which the statistics of more rows can be added.
pub struct Solved<'a> {
    plan: &'a Plan,
    pub summation: Summation<'a>,
    pub statistics: &'a Statistics,
    /// For B-RVFL and ARD.
    treatment: Option<Treatment>,
}

impl<'a> Solved<'a> {
    pub fn new(plan: &'a Plan, posterior: &'a Posterior, memory: &'a Memory) -> Option<Self> {
        let (model, statistics, treatment) = match posterior {
            Posterior::ClosedForm(closed) => {
                (&plan.conjugate.as_ref().ok()?.linear, &closed.statistics, Some(closed.treatment))
            }
            _ => (plan.linear.as_ref().ok()?, memory.statistics.as_ref()?, None),
        };
        Some(Self { plan, summation: Summation::new(plan, model), statistics, treatment })
    }

    /// In the same way, from other statistics.
    pub fn again(&self, statistics: Statistics, context: &Context) -> Result<Outcome> {
        match self.treatment {
            Some(treatment) => Regression::new(self.plan)?.solve(statistics, treatment, context),
            None => marginal::solve(self.plan, self.summation.model, statistics, context),
        }
    }
}

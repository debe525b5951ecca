//! Picks an engine for a plan, and runs it.

use crate::{
    Engine, Memory, Outcome, Settings, Tangent, advi, auto, closed_form, map, nuts, passes,
};
use rvfl_core::{Context, Result, fail};
use rvfl_data::{Labelled, Survey};
use rvfl_model::plan::Plan;

/// What every engine starts from.
pub struct Problem<'a> {
    pub plan: &'a Plan,
    pub rows: Labelled<'a>,
    pub survey: &'a Survey,
    pub context: &'a Context,
    /// What an earlier fit [recalls](Memory::recalled) of its rows, which count beside these.
    pub earlier: &'a Memory,
    pub keeps_rows: bool,
    /// Where the rows are, if `rows` is only a sample of them.
    pub cluster: Option<&'a dyn passes::Cluster>,
}

impl Problem<'_> {
    pub(crate) fn earlier_tangent(&self) -> Option<Tangent> {
        self.earlier.rows.as_ref()?.tangent.clone()
    }

    pub(crate) fn row_count(&self) -> usize {
        self.cluster.map_or(self.survey.rows, passes::Cluster::rows)
    }
}

/// The engine that was named. Otherwise the closed form, and where there is none, ADVI and then perhaps NUTS.
pub fn run(problem: &Problem, settings: &Settings) -> Result<Outcome> {
    let (mut outcome, reason) = match settings.chosen()? {
        Some((engine, reason)) => (by_engine(problem, engine, settings)?, reason.to_owned()),
        None => match closed_form::try_fit(problem)? {
            Ok(outcome) => (outcome, "the model is linear and Gaussian in its weights".to_owned()),
            Err(obstacle) => (auto::fit(problem)?, obstacle),
        },
    };
    if outcome.diagnostics.reason.is_empty() {
        outcome.diagnostics.reason = reason;
    }
    Ok(outcome)
}

fn by_engine(problem: &Problem, engine: Engine, settings: &Settings) -> Result<Outcome> {
    match engine {
        Engine::ClosedForm => closed_form::fit(problem),
        Engine::Map => map::fit(problem),
        Engine::Advi => advi::fit(problem, &settings.advi),
        Engine::Nuts => nuts::fit(problem, &settings.nuts),
        Engine::LeastSquares => fail!(
            Usage,
            "least squares is the engine of the baselines alone; see `Model::baseline`"
        ),
        Engine::Prior => fail!(Usage, "draws from the priors come from `Model::prior`"),
    }
}

//! Internal to `rvfl`, with no stable interface: picks an engine for a plan, and runs it.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]

mod advi;
pub mod baseline;
mod check;
pub mod closed_form;
mod density;
mod diagnostics;
mod hamiltonian;
mod map;
mod newton;
mod nuts;
pub mod posterior;
mod prior;
mod settings;
#[cfg(test)]
mod tests;
mod transport;

pub use diagnostics::Diagnostics;
pub use prior::sample_prior;
pub use settings::{AdviOptions, Engine, Guide, Init, Optimizer};

use posterior::Posterior;
use rvfl_core::{Context, Result, fail};
use rvfl_data::{Labelled, Survey};
use rvfl_model::plan::Plan;

/// What every engine starts from.
pub struct Problem<'a> {
    pub plan: &'a Plan,
    pub rows: Labelled<'a>,
    pub survey: &'a Survey,
    pub context: &'a Context,
}

/// What every engine returns.
pub struct Outcome {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<String>,
}

pub fn run(problem: &Problem, asked: Option<Engine>, advi: &AdviOptions) -> Result<Outcome> {
    let has_advi_options = *advi != AdviOptions::default();
    let (engine, reason) = match (asked, &problem.plan.conjugate) {
        (Some(engine), _) if has_advi_options && engine != Engine::Advi => {
            fail!(Usage, "ADVI's options do not apply to the engine `{engine}`")
        }
        (Some(engine), _) => (engine, "it was asked for"),
        (None, _) if has_advi_options => (Engine::Advi, "its options were given"),
        (None, Ok(conjugate)) => match &conjugate.drawback {
            None => (Engine::ClosedForm, "the model is linear and Gaussian in its weights"),
            Some(drawback) => (Engine::Advi, drawback.as_str()),
        },
        (None, Err(obstacle)) => (Engine::Advi, obstacle.as_str()),
    };
    let mut outcome = match engine {
        Engine::ClosedForm => closed_form::fit(problem)?,
        Engine::Map => map::fit(problem)?,
        Engine::Advi => advi::fit(problem, advi)?,
        Engine::Nuts => nuts::fit(problem)?,
    };
    outcome.diagnostics.reason = reason.to_owned();
    Ok(outcome)
}

//! Internal to `rvfl`, with no stable interface: picks an engine for a plan, and runs it.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]
#![cfg_attr(
    not(feature = "fit"),
    allow(dead_code, unused_imports, reason = "only fitting reaches the rest")
)]
#![cfg_attr(
    all(target_arch = "wasm32", not(feature = "fit")),
    allow(overflowing_literals, reason = "only a fit spends budgets of work")
)]

#[cfg(feature = "fit")]
mod advi;
#[cfg(feature = "fit")]
mod auto;
pub mod baseline;
#[cfg(feature = "fit")]
mod check;
pub mod closed_form;
mod conditional;
mod density;
mod diagnostics;
mod hamiltonian;
mod importance;
mod map;
mod memory;
mod newton;
mod nuts;
pub mod passes;
pub mod posterior;
mod prior;
mod settings;
#[cfg(all(test, feature = "fit"))]
mod tests;
mod transport;

#[cfg(feature = "fit")]
pub use advi::fork;
pub use conditional::curvature::Neighbourhood;
pub use density::{Evaluation, Tangent};
pub use diagnostics::{Diagnostics, Transition};
pub use memory::{Departure, Expansion, Kept, Memory};
pub use newton::{Coreset, Sampling, Ticket};
pub use nuts::interleaving;
pub use prior::sample_prior;
pub use settings::{AdviOptions, Engine, Guide, Init, NutsOptions, Optimizer, Settings};

use posterior::Posterior;
use rvfl_core::{Context, Result, Warning, fail};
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
    fn earlier_tangent(&self) -> Option<Tangent> {
        self.earlier.rows.as_ref()?.tangent.clone()
    }

    fn row_count(&self) -> usize {
        self.cluster.map_or(self.survey.rows, passes::Cluster::rows)
    }
}

/// What every engine returns.
pub struct Outcome {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<Warning>,
    pub memory: Memory,
}

impl Outcome {
    fn new(posterior: Posterior, diagnostics: Diagnostics, warnings: Vec<Warning>) -> Self {
        Self { posterior, diagnostics, warnings, memory: Memory::default() }
    }
    fn distrust(&mut self, warning: Warning) {
        self.diagnostics.fail();
        self.warnings.push(warning);
    }
}

/// The engine that was named. Otherwise the closed form, and where there is none, ADVI and then perhaps NUTS.
#[cfg(feature = "fit")]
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

#[cfg(feature = "fit")]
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

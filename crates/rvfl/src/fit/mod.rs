//! A fitted model.

mod display;
mod relevance;
mod summary;
mod update;

pub(crate) use display::figure;
pub use summary::{InputSummary, MapSummary, ParameterSummary, Summary};
pub use update::Statistics;

use crate::model::Resolved;
use crate::predict::Forecaster;
use crate::{Diagnostics, HeldOutError};
use rvfl_core::stats::evenly_spaced;
use rvfl_data::{Survey, Table};
use rvfl_infer::Outcome;
use rvfl_infer::posterior::Posterior;
use rvfl_lang::Program;
use rvfl_model::plan::Plan;
use rvfl_model::schema::Schema;
use std::sync::Arc;

/// Training rows kept for input relevance.
const KEPT_ROWS: usize = 256;
const KEPT_CELLS: usize = 100_000;

/// A model with its posterior. It is self-contained, and cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Fit(pub(crate) Arc<Fitted>);

pub(crate) struct Fitted {
    pub model: Resolved,
    pub plan: Arc<Plan>,
    pub record: Record,
    pub forecaster: Forecaster,
}

/// What fitting found.
pub(crate) struct Record {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<String>,
    pub held_out: Option<HeldOutError>,
    /// Whether a closed form's predictions allow for the doubt in its noise, as those of `auto` do.
    pub integrates_noise: bool,
    pub seed: u64,
    pub rows: usize,
    /// Recognises the training rows by their targets.
    pub digest: u64,
    /// Recognises the model and its features.
    pub design: u32,
    /// Some training rows, with only the columns that feature maps read.
    pub sample: Table,
}

impl Fit {
    pub(crate) fn new(
        model: Resolved,
        plan: Plan,
        survey: Survey,
        outcome: Outcome,
        held_out: Option<HeldOutError>,
        seed: u64,
    ) -> Self {
        let mut sample = survey.sample;
        let inputs = || plan.schema.maps.iter().flat_map(|map| map.encoder.names());
        sample.columns.retain(|column| inputs().any(|name| name == column.name));
        let kept = (KEPT_CELLS / sample.columns.len().max(1)).clamp(2, KEPT_ROWS);
        let record = Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: outcome.warnings,
            held_out,
            integrates_noise: model.choice.is_some(),
            seed,
            rows: survey.rows,
            digest: survey.digest,
            design: crate::format::design(&model.source, &plan.schema),
            sample: sample.take(evenly_spaced(sample.len(), kept)),
        };
        Self::assemble(model, plan.into(), record)
    }

    pub(crate) fn assemble(model: Resolved, plan: Arc<Plan>, record: Record) -> Self {
        let forecaster = Forecaster::new(&plan, &record.posterior);
        Self(Arc::new(Fitted { model, plan, record, forecaster }))
    }

    /// The text of the model that was fitted; for `auto`, that of the preset that it chose.
    pub fn source(&self) -> &str {
        &self.0.model.source
    }

    /// The target's column, if the model has one.
    pub fn target(&self) -> Option<&str> {
        self.schema().target.as_ref().map(|target| target.name.as_str())
    }

    /// The columns that the model names or its feature maps read, in sorted order.
    pub fn columns(&self) -> Vec<&str> {
        let named = self.program().columns.iter().map(|column| column.header.as_str());
        let all: std::collections::BTreeSet<&str> =
            named.chain(self.schema().maps.iter().flat_map(|map| map.encoder.names())).collect();
        all.into_iter().collect()
    }

    /// The target's classes in sorted order; empty unless it is a class.
    pub fn classes(&self) -> &[String] {
        self.schema().classes()
    }

    /// Whether predictions have intervals or probabilities; a baseline's do not.
    pub fn has_uncertainty(&self) -> bool {
        self.0.model.baseline.is_none()
    }

    /// The engine's account of its work.
    pub fn diagnostics(&self) -> &Diagnostics {
        &self.0.record.diagnostics
    }

    /// What to know before relying on the fit, each with what to try.
    pub fn warnings(&self) -> &[String] {
        &self.0.record.warnings
    }

    pub(crate) fn program(&self) -> &Program {
        &self.0.model.program
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.0.plan.schema
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    pub(crate) fn posterior(&self) -> &Posterior {
        &self.0.record.posterior
    }
}

impl std::fmt::Debug for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fit")
            .field("model", &self.0.model.name)
            .field("engine", &self.diagnostics().engine)
            .finish_non_exhaustive()
    }
}

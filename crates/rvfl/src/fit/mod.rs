//! A fitted model.

mod diagnostics;
mod display;
mod posterior;
mod relevance;
mod saved;
mod summary;
mod update;

pub use diagnostics::Diagnostics;
pub(crate) use posterior::{Gaussian, PREDICTIVE_DRAWS, Posterior, posterior_noise};
pub use summary::{InputSummary, MapSummary, ParameterSummary, Summary};
pub use update::Statistics;

use crate::Result;
use crate::data::Table;
use crate::engine::Outcome;
use crate::eval::Layout;
use crate::model::Settled;
use crate::predict::Predictor;
use crate::schema::{Frames, Schema, Training};
use crate::stats::evenly_spaced;
use rvfl_lang::Program;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Training rows kept for input relevance.
const KEPT_ROWS: usize = 256;
const KEPT_CELLS: usize = 100_000;

/// A model with its posterior. It is self-contained, and cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Fit(pub(crate) Arc<Fitted>);

pub(crate) struct Fitted {
    pub model: Settled,
    pub record: Record,
    pub layout: Layout,
    pub frames: Frames,
    pub predictor: Predictor,
}

/// Everything that fitting found. With the model's text, it is what a saved fit holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub schema: Schema,
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<String>,
    pub seed: u64,
    pub rows: usize,
    /// Recognises the training rows by their targets.
    pub digest: u64,
    /// Some training rows, with only the columns that feature maps read.
    pub sample: Table,
}

impl Fit {
    pub(crate) fn new(
        model: Settled,
        training: Training,
        outcome: Outcome,
        seed: u64,
    ) -> Result<Self> {
        let Training { schema, survey, warnings, .. } = training;
        let mut sample = survey.sample;
        sample.columns.retain(|column| {
            schema.maps.iter().any(|map| map.encoder.names().any(|name| name == column.name))
        });
        let kept = (KEPT_CELLS / sample.columns.len().max(1)).clamp(2, KEPT_ROWS);
        let sample = sample.take(evenly_spaced(sample.len(), kept));
        let Outcome { posterior, diagnostics, warnings: more } = outcome;
        Self::assemble(
            model,
            Record {
                schema,
                posterior,
                diagnostics,
                warnings: [warnings, more].concat(),
                seed,
                rows: survey.rows,
                digest: survey.digest,
                sample,
            },
        )
    }

    fn assemble(model: Settled, record: Record) -> Result<Self> {
        let (layout, frames) =
            (record.schema.layout(&model.program), record.schema.frames(&model.program)?);
        let predictor = Predictor::new(&model.program, &record, &layout);
        Ok(Self(Arc::new(Fitted { model, record, layout, frames, predictor })))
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
        &self.0.record.schema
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

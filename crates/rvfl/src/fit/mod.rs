//! A fitted model.

mod batch;
mod display;
#[cfg(feature = "fit")]
mod held_out;
mod priors;
mod relevance;
mod series;
mod statistics;
mod summary;
mod support;
#[cfg(feature = "fit")]
mod times;
mod totals;
#[cfg(feature = "fit")]
mod trained;
#[cfg(feature = "fit")]
mod update;
mod variables;

pub(crate) use batch::{Batch, constants};
pub(crate) use relevance::Relevance;
pub use statistics::Statistics;
pub use summary::{InputSummary, MapSummary, ParameterSummary, Summary};
pub(crate) use support::Support;
pub(crate) use totals::RowTotals;
#[cfg(feature = "fit")]
pub(crate) use trained::Trained;
pub use variables::{Dimension, Variable, VariableKind};

use crate::predict::{Forecaster, Profiles};
use crate::resolved::Resolved;
use crate::{Data, Diagnostics, Engine, HeldOutError, Result, Warning};
use rvfl_core::fail;

use rvfl_core::listed;
use rvfl_data::{Conventions, Source, Table};
use rvfl_infer::Memory;
use rvfl_infer::posterior::Posterior;
use rvfl_lang::{Law, NodeId, Program};
use rvfl_model::eval::{Space, headers_read};
use rvfl_model::features::Role;
use rvfl_model::plan::Plan;
use rvfl_model::schema::{Schema, Target};
use std::sync::{Arc, OnceLock};

/// A model with its posterior. It is self-contained, and cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Fit(pub(crate) Arc<Fitted>, pub(crate) View);

/// What a user has chosen to predict.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// From [`Fit::for_target`].
    pub target: Option<usize>,
    /// From [`Fit::with_typical`].
    pub typical: Vec<String>,
    /// From [`Fit::leaving_out`].
    pub leaves_out: bool,
    /// From [`Fit::one_step`].
    pub reads_past: bool,
}

pub(crate) struct Fitted {
    pub model: Resolved,
    pub plan: Arc<Plan>,
    pub record: Record,
    pub forecaster: Forecaster,
    /// For each map, once its relevance has been measured.
    pub inputs: OnceLock<Vec<Vec<InputSummary>>>,
}

/// What fitting found.
#[derive(Clone)]
pub(crate) struct Record {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<Warning>,
    pub held_out: Option<HeldOutError>,
    /// As [`Summary::outliers`].
    pub outliers: Option<[usize; 2]>,
    pub support: Support,
    pub seed: u64,
    pub rows: usize,
    /// Before any update.
    pub first_rows: usize,
    /// The one that was named, or whose options were given.
    pub chosen_engine: Option<Engine>,
    pub memory: Memory,
    /// Recognises the training rows by their targets.
    pub digest: u64,
    /// And by their inputs, unless the fit or some of its rows come from format 1.
    pub input_digest: Option<u64>,
    /// Recognises the model and its features.
    pub design: u32,
    pub relevance: Relevance,
    /// Of the columns that predictions read.
    pub profiles: Profiles,
    /// One row of the columns that a map left out because they were constant.
    pub constants: Table,
    pub totals: RowTotals,
    pub conventions: Arc<Conventions>,
}

impl Fit {
    pub(crate) fn assemble(model: Resolved, plan: Arc<Plan>, record: Record) -> Self {
        let forecaster = Forecaster::new(&plan, &record.posterior);
        Self(
            Arc::new(Fitted { model, plan, record, forecaster, inputs: OnceLock::new() }),
            View::default(),
        )
    }

    /// The text of the model that was fitted; for `auto`, that of the preset that it chose.
    pub fn source(&self) -> &str {
        &self.0.model.source
    }

    /// The target's column, if the model has one. Of several, it is the chosen one's or the first's.
    pub fn target(&self) -> Option<&str> {
        self.own_target().map(|target| target.name.as_str())
    }

    /// What the model calls each thing that it observes: `y`, or a name from `data`.
    pub fn targets(&self) -> Vec<&str> {
        (0..self.program().observations.len())
            .map(|target| self.program().target_name(target))
            .collect()
    }

    /// The same fit, which predicts and scores only this one of its [`Self::targets`].
    pub fn for_target(&self, name: &str) -> Result<Self> {
        match self.targets().iter().position(|own| *own == name) {
            Some(target) => {
                Ok(Self(self.0.clone(), View { target: Some(target), ..self.1.clone() }))
            }
            None => {
                fail!(Usage, "the model has no target `{name}`; it has {}", listed(self.targets()))
            }
        }
    }

    /// The columns that the model names or its feature maps read, in sorted order. Targets and the
    /// conditions for censoring them are left out, unless predictions need them.
    pub fn columns(&self) -> Vec<&str> {
        let mut columns = columns_read(self.plan());
        let shared = (0..self.program().observations.len())
            .filter(|&target| self.program().shares_noise(target));
        let unread: Vec<&String> = shared
            .map(|target| &self.schema().targets[target].name)
            .chain(&self.1.typical)
            .collect();
        columns.retain(|name| *name != rvfl_lang::ROW && !unread.iter().any(|own| own == name));
        columns
    }

    /// The target's classes, sorted or in their own order; empty unless it is a class.
    pub fn classes(&self) -> &[String] {
        self.own_target().map_or(&[], |target| &target.classes)
    }

    /// The class whose probability a `Bernoulli` models.
    pub fn event(&self) -> Option<&str> {
        Some(&self.classes()[self.own_target()?.event?])
    }

    /// Whether predictions of the target have means and quantiles: it is a number, or ordered classes
    /// whose labels are numbers.
    pub fn predicts_numbers(&self) -> bool {
        self.own_target()
            .is_some_and(|target| target.classes.is_empty() || target.class_values().is_some())
    }

    /// `data`, with its text read as the training rows' was: the same decimal mark, order of dates,
    /// codes for a missing value, and columns of labels. Every method of a fit does this itself.
    pub fn reread(&self, data: &Data) -> Data {
        self.0.record.conventions.apply(data)
    }

    /// For each row of `data`, the features of the map that the model calls `map`, in the order of
    /// its weights.
    pub fn features(&self, map: &str, data: &Data) -> Result<Vec<Vec<f64>>> {
        let names = || self.program().maps.iter().map(|own| own.name.as_str());
        let Some(index) = names().position(|own| own == map) else {
            fail!(Usage, "the model has no feature map `{map}`; it has {}", listed(names()))
        };
        let features = self.schema().maps[index]
            .matrix(&self.one_step().linked(data)?.table()?, Role::Function)?;
        Ok(features.t().to_matrix().columns().map(<[f64]>::to_vec).collect())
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
    pub fn warnings(&self) -> &[Warning] {
        &self.0.record.warnings
    }

    /// How many training rows the fit holds, and would save. It is 0 unless [they were asked for](crate::Options::keep_rows),
    /// or the fit is from a file in format 2.
    pub fn kept_rows(&self) -> usize {
        self.0.record.memory.rows.as_ref().map_or(0, |kept| kept.table.len())
    }

    /// The same fit without its [kept rows](Self::kept_rows).
    #[must_use]
    pub fn without_kept_rows(&self) -> Self {
        let record = &self.0.record;
        if record.memory.rows.is_none() {
            return self.clone();
        }
        let memory = Memory { rows: None, ..record.memory.clone() };
        self.with_record(Record { memory, ..record.clone() })
    }

    pub(crate) fn with_warnings(&self, warnings: impl IntoIterator<Item = Warning>) -> Self {
        let mut warnings = warnings.into_iter().peekable();
        if warnings.peek().is_none() {
            return self.clone();
        }
        let mut record = self.0.record.clone();
        record.warnings.extend(warnings);
        self.with_record(record)
    }

    pub(crate) fn with_record(&self, record: Record) -> Self {
        Self::assemble(self.0.model.clone(), self.0.plan.clone(), record)
    }

    pub(crate) fn require_uncertainty(&self) -> Result<()> {
        if !self.has_uncertainty() {
            fail!(
                Usage,
                "`{}` is a point estimate with no posterior, so it gives no intervals, probabilities or draws",
                self.0.model.name
            );
        }
        Ok(())
    }

    fn own_target(&self) -> Option<&Target> {
        self.schema().targets.get(self.1.target.unwrap_or(0))
    }

    /// The one that was chosen, or else all that the model observes. There is at least one.
    pub(crate) fn chosen_targets(&self) -> Result<std::ops::Range<usize>> {
        match (self.1.target, self.program().observations.len()) {
            (_, 0) => fail!(
                Usage,
                "the model has no `observe` statement, so it has no target to predict or score; a `let` can still be predicted by name"
            ),
            (Some(target), _) => Ok(target..target + 1),
            (None, count) => Ok(0..count),
        }
    }

    pub(crate) fn only_target(&self) -> Result<usize> {
        let chosen = self.chosen_targets()?;
        if chosen.len() > 1 {
            fail!(
                Usage,
                "the model has several targets ({}); choose one with `Fit::for_target`",
                listed(self.targets())
            );
        }
        Ok(chosen.start)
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

/// As [`Fit::columns`].
pub(crate) fn columns_read(plan: &Plan) -> Vec<&str> {
    let program = &*plan.program;
    let mut observing = Vec::new();
    for observation in &program.observations {
        observing.extend(observation.column);
        if let Law::CensoredWhere(_, left, right) | Law::CensoredBetween(_, left, right) =
            observation.law
        {
            observing.extend([left, right].into_iter().flat_map(|own| program.columns_in(own)));
        }
    }
    let predicted: Vec<NodeId> =
        plan.likelihoods().flat_map(|law| law.predicted().arguments()).collect();
    let mut all = headers_read(program, &plan.schema, &predicted, Space::Model);
    let named = (0..program.columns.len()).filter(|column| !observing.contains(column));
    all.extend(named.map(|column| program.columns[column].header.as_str()));
    all.extend(plan.schema.maps.iter().flat_map(|map| map.encoder.names()));
    let reservoirs = plan.schema.series.iter().flat_map(|series| series.reservoirs.values());
    all.extend(reservoirs.flat_map(|reservoir| reservoir.encoder.names()));
    all.into_iter().filter(|name| !plan.schema.is_computed(program, name)).collect()
}

impl std::fmt::Debug for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fit")
            .field("model", &self.0.model.name)
            .field("engine", &self.diagnostics().engine)
            .finish_non_exhaustive()
    }
}

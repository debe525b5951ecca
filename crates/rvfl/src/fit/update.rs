//! Adds rows to a closed-form fit. Its features and its target's scaling stay as they are.

use super::{Fit, Record};
use crate::{Data, Result};
use rvfl_core::{Context, fail};
use rvfl_data::{Source, Survey, Table};
use rvfl_infer::closed_form::{self, Arrangement, Regression};
use rvfl_infer::posterior::{ClosedForm, Posterior};
use rvfl_model::plan::Plan;
use std::collections::{BTreeSet, HashSet};

/// All that a closed-form fit needs from some rows, in a size that does not grow with their number.
/// It can be sent anywhere through serde, and what any release wrote can be read.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let batch = |first: u32| rvfl::Data::from_rows(["t", "level"], (first..first + 40).map(|i| [f64::from(i % 17), f64::from(i % 17 + i % 3)]))?.target("level");
/// let fit = rvfl::Model::preset("gaussian")?.fit(&batch(0)?)?;
/// let more = fit.statistics(&batch(40)?)?.merge(&fit.statistics(&batch(80)?)?)?;
/// assert_eq!(fit.update_from(&more)?.summary().rows, 120);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Statistics {
    pub(crate) sums: closed_form::Statistics,
    pub(crate) arrangement: Arrangement,
    pub(crate) rows: usize,
    pub(crate) digest: u64,
    pub(crate) input_digest: Option<u64>,
    /// Identifies the model and its features.
    pub(crate) design: u32,
    pub(crate) warnings: Vec<String>,
}

impl Statistics {
    /// The statistics of both sets of rows, which must have been gathered on the same features.
    pub fn merge(mut self, other: &Self) -> Result<Self> {
        // Version 1 kept every level dense, and can be rearranged but not the other way.
        if other.arrangement.partition.levels > self.arrangement.partition.levels {
            self.arrangement = other.arrangement.clone();
        }
        let [own, more] =
            [self.sums, other.sums.clone()].map(|sums| sums.arranged(&self.arrangement));
        let Some((own, more)) = own.zip(more).filter(|_| self.design == other.design) else {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        };
        self.sums = own;
        self.sums.add(&more);
        self.rows += other.rows;
        self.digest = self.digest.wrapping_add(other.digest);
        self.input_digest =
            self.input_digest.zip(other.input_digest).map(|(a, b)| a.wrapping_add(b));
        for warning in &other.warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
        Ok(self)
    }
}

impl Fit {
    /// The fit on its own rows and these. All precisions are fitted again, so pruned nodes may return.
    pub fn update(&self, data: &Data) -> Result<Self> {
        self.update_from(&self.statistics(data)?)
    }

    /// Gathers statistics of these rows alone, on this fit's features.
    pub fn statistics(&self, data: &Data) -> Result<Statistics> {
        let (regression, _) = self.closed_form()?;
        let data = &self.reread(data);
        let rows = self.schema().labelled(data);
        let mut count = 0;
        let mut digest = 0_u64;
        let mut input_digest = 0_u64;
        let inputs = self.columns();
        let mut varying = BTreeSet::new();
        let mut novelty = crate::predict::Novelty::default();
        let target = &self.schema().target(0)?.name;
        let unlabelled = rows.for_each(&mut |table| {
            count += table.len();
            digest = digest.wrapping_add(rows.digest(table)?);
            input_digest =
                input_digest.wrapping_add(rows.input_digest(table, &inputs).unwrap_or_default());
            varying.extend(newly_varying(&self.0.record.constants, table));
            novelty.add(self.program(), self.schema(), table)
        })?;
        let mut warnings = novelty.warnings();
        warnings.extend(varying.into_iter().map(|name| format!("`{name}` was constant in training, so the features leave it out, but it varies now; fit again on all rows to use it")));
        warnings.extend((unlabelled > 0).then(|| {
            format!("left out {unlabelled} of the new rows, where the target `{target}` is missing")
        }));
        let sums = regression.gather(&rows, count, &Context::default())?;
        Ok(Statistics {
            sums,
            arrangement: regression.arrangement(),
            rows: count,
            digest,
            input_digest: Some(input_digest),
            design: self.0.record.design,
            warnings,
        })
    }

    /// As [`Self::update`], from statistics that were gathered apart.
    pub fn update_from(&self, statistics: &Statistics) -> Result<Self> {
        let (regression, closed) = self.closed_form()?;
        let record = &self.0.record;
        let own = Statistics {
            sums: closed.statistics.clone(),
            arrangement: regression.arrangement(),
            rows: record.rows,
            digest: record.digest,
            input_digest: record.input_digest,
            design: record.design,
            warnings: Vec::new(),
        };
        let Statistics { sums, arrangement, rows, digest, input_digest, design, warnings } =
            own.merge(statistics)?;
        if arrangement != regression.arrangement() {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        }
        let context = Context { seed: record.seed, ..Context::default() };
        let mut outcome = regression.solve(sums, closed.treatment, &context)?;
        outcome.diagnostics.reason = record.diagnostics.reason.clone();
        let record = Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: [warnings, outcome.warnings].concat(),
            held_out: None,

            seed: record.seed,
            rows,
            digest,
            input_digest,
            design,
            sample: record.sample.clone(),
            constants: record.constants.clone(),
            totals: Default::default(),
            conventions: record.conventions.clone(),
        };
        Ok(Self::assemble(self.0.model.clone(), self.0.plan.clone(), record))
    }

    fn closed_form(&self) -> Result<(Regression<'_>, &ClosedForm)> {
        let Posterior::ClosedForm(closed) = self.posterior() else {
            fail!(
                Model,
                "only a closed-form fit can take more rows, and this one is from `{}`; fit again on all rows",
                self.diagnostics().engine
            );
        };
        if !self.0.record.totals.0.is_empty() {
            fail!(
                Model,
                "the model takes a `mean` or a `sum` over the training rows, which are not kept; fit again on all rows"
            );
        }
        Ok((Regression::new(self.plan())?, closed))
    }
}

/// One row of the constant columns that a map was offered, but does not `read`.
pub(super) fn constants(plan: &Plan, data: &Data, survey: &Survey, read: &[&str]) -> Table {
    let program = &plan.program;
    let is_offered = |name: &String| {
        let has_role = data.roles().ignored.contains(name)
            || data.roles().weights.as_ref() == Some(name)
            || plan.schema.targets.iter().any(|target| target.name == *name);
        program.maps.iter().any(|map| map.uses_remaining) && !has_role
    };
    let left_out = survey.columns.iter().filter(|own| own.is_constant() && is_offered(&own.name));
    let names: HashSet<&str> = left_out
        .map(|own| own.name.as_str())
        .filter(|own| read.binary_search(own).is_err())
        .collect();
    let mut row = survey.sample.take(0..survey.sample.len().min(1));
    row.columns.retain(|column| names.contains(column.name.as_str()));
    row
}

/// Those of the `constants` that have another value in `table`.
fn newly_varying<'a>(constants: &'a Table, table: &Table) -> Vec<&'a str> {
    let varies = |constant: &&std::sync::Arc<rvfl_data::Column>| {
        let (Some(new), [old]) = (table.find(&constant.name), &constant.values.hashes()[..]) else {
            return false;
        };
        let hashes = new.values.hashes();
        (0..table.len()).any(|row| hashes[row] != *old && !new.values.is_missing(row))
    };
    constants.columns.iter().filter(varies).map(|column| column.name.as_str()).collect()
}

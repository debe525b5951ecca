//! What one look at some further rows tells of them, before they are added to a fit.

use super::Fit;
use crate::predict::Novelty;
use crate::{Data, Result, WarningKind};
use rvfl_core::fail;
use rvfl_data::{Column, Survey, Table};
use rvfl_model::schema::Training;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// How every warning that the features are outgrown ends.
pub(super) const NEW_FIT_IS_DUE: &str =
    "the features no longer suit the rows, so a new fit on all of them is due";

/// Those of several sets of rows merge.
#[derive(Debug, Clone)]
pub(crate) struct Batch {
    pub rows: usize,
    /// As a fit's own.
    pub digest: u64,
    pub input_digest: Option<u64>,
    pub warnings: Vec<String>,
}

impl Batch {
    pub fn merge(&mut self, more: &Self) {
        self.rows = self.rows.saturating_add(more.rows);
        self.digest = self.digest.wrapping_add(more.digest);
        self.input_digest =
            self.input_digest.zip(more.input_digest).map(|(a, b)| a.wrapping_add(b));
        // A later warning replaces one of its kind on its column, so that they do not pile up.
        let topic = |warning: &String| match WarningKind::of(warning) {
            WarningKind::Other | WarningKind::DeadText => (WarningKind::Other, warning.clone()),
            kind => (kind, warning.split('`').nth(1).unwrap_or_default().to_owned()),
        };
        let replaced: HashSet<_> = more.warnings.iter().map(topic).collect();
        self.warnings.retain(|warning| !replaced.contains(&topic(warning)));
        self.warnings.extend(more.warnings.iter().cloned());
    }
}

impl Fit {
    /// The fit's own rows, with the warnings that a new run of the engine would not replace.
    pub(super) fn own_batch(&self) -> Batch {
        let record = &self.0.record;
        let lasting = record.warnings.iter().filter(|own| !WarningKind::of(own).is_from_engine());
        Batch {
            rows: record.rows,
            digest: record.digest,
            input_digest: record.input_digest,
            warnings: lasting.cloned().collect(),
        }
    }

    /// `data` must have been [read again](Self::reread).
    pub(crate) fn batch(&self, data: &Data) -> Result<Batch> {
        /// With a fifth of the rows beyond their reach, the features are not extrapolating by chance.
        const OUTGROWN_SHARE: f64 = 0.2;
        let rows = self.schema().labelled(data);
        let inputs = super::columns_read(self.plan());
        let mut count = 0;
        let mut digest = 0_u64;
        let mut input_digest = 0_u64;
        let mut varying = BTreeSet::new();
        let mut novelty = Novelty::default();
        let unlabelled = rows.for_each(&mut |table| {
            count += table.len();
            digest = digest.wrapping_add(rows.digest(table)?);
            input_digest =
                input_digest.wrapping_add(rows.input_digest(table, &inputs).unwrap_or_default());
            varying.extend(newly_varying(&self.0.record.constants, table));
            novelty.add(self.program(), self.schema(), table)
        })?;
        if let Some((grouping, first)) = novelty.new_level() {
            fail!(
                Data,
                "{first} is a new level of {grouping}, which would need a parameter of its own; fit the model again on all rows"
            );
        }
        let mut warnings = novelty.warnings();
        warnings.extend(varying.into_iter().map(|name| format!("`{name}` was constant in training, so the features leave it out, but it varies now; fit again on all rows to use it")));
        warnings.extend((unlabelled > 0).then(|| {
            let targets = rvfl_data::listed(&rows.targets);
            format!("left out {unlabelled} of the new rows, where the target {targets} is missing")
        }));
        let strangest = novelty
            .most_unfamiliar()
            .filter(|(_, own)| *own > 1 && *own as f64 > OUTGROWN_SHARE * count as f64);
        warnings.extend(strangest.filter(|_| self.has_hidden_nodes()).map(|(name, own)| {
            format!("in {own} of {count} new rows, {name} is unlike anything that the features were built on; {NEW_FIT_IS_DUE}")
        }));
        Ok(Batch { rows: count, digest, input_digest: Some(input_digest), warnings })
    }

    /// Whether any map is more than a regression's design.
    pub(super) fn has_hidden_nodes(&self) -> bool {
        self.program().maps.iter().any(|map| !map.kind.is_design())
    }
}

/// One row of the constant columns that a map was offered, and left out.
pub(crate) fn constants(training: &Training) -> Result<Table> {
    let Training { program, schema, survey, .. } = training;
    let read: HashSet<&str> = schema.maps.iter().flat_map(|map| map.encoder.names()).collect();
    let mut names = HashSet::new();
    for map in (0..program.maps.len()).filter(|&map| program.maps[map].uses_remaining) {
        let constant = training.inputs(map)?.into_iter().filter(|own| own.is_constant());
        names.extend(constant.map(|own| own.name.as_str()).filter(|own| !read.contains(own)));
    }
    let Survey { sample, .. } = survey;
    let mut row = sample.take(0..sample.len().min(1));
    row.columns.retain(|column| names.contains(column.name.as_str()));
    Ok(row)
}

/// Those of the `constants` that have another value in `table`.
fn newly_varying<'a>(constants: &'a Table, table: &Table) -> Vec<&'a str> {
    let varies = |constant: &&Arc<Column>| {
        let (Some(new), [old]) = (table.find(&constant.name), &constant.values.hashes()[..]) else {
            return false;
        };
        let hashes = new.values.hashes();
        (0..table.len()).any(|row| hashes[row] != *old && !new.values.is_missing(row))
    };
    constants.columns.iter().filter(varies).map(|column| column.name.as_str()).collect()
}

//! What one look at some further rows tells of them, before they are added to a fit.

use super::Fit;
use crate::predict::Novelty;
use crate::{Data, Finding, Result, Warning, WarningKind};
use rvfl_core::fail;
use rvfl_data::{Column, Survey, Table};
use rvfl_model::schema::Training;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// Those of several sets of rows merge.
#[derive(Debug, Clone)]
pub(crate) struct Batch {
    pub rows: usize,
    /// As a fit's own.
    pub digest: u64,
    pub input_digest: Option<u64>,
    pub warnings: Vec<Warning>,
}

impl Batch {
    pub fn merge(&mut self, more: &Self) {
        self.rows = self.rows.saturating_add(more.rows);
        self.digest = self.digest.wrapping_add(more.digest);
        self.input_digest =
            self.input_digest.zip(more.input_digest).map(|(a, b)| a.wrapping_add(b));
        // A later warning replaces one of its kind on its column, so that they do not pile up.
        let topic = |warning: &Warning| match (WarningKind::of(warning), warning.values().column())
        {
            (WarningKind::Other | WarningKind::DeadText, _) => {
                (WarningKind::Other, warning.to_string())
            }
            (kind, column) => (kind, column.unwrap_or_default().to_owned()),
        };
        let replaced: HashSet<_> = more.warnings.iter().map(topic).collect();
        self.warnings.retain(|warning| !replaced.contains(&topic(warning)));
        self.warnings.extend(more.warnings.iter().cloned());
    }
}

/// Whether each run of an engine, or each update, finds it again if it still holds.
fn is_judged_afresh(warning: &Warning) -> bool {
    use WarningKind::*;
    matches!(
        WarningKind::of(warning),
        Unconverged
            | Untrustworthy
            | Divergences
            | FewDraws
            | DroppedDraws
            | DegenerateMode
            | SampledCurvature
            | SeveralModes
            | NoMode
            | OptimisedPrecisions
            | QuantileCoverage
            | Autocorrelated
            | PriorSensitive
            | NewFitDue
    )
}

impl Fit {
    /// The fit's own rows, with the warnings that a new run of the engine would not replace.
    pub(super) fn own_batch(&self) -> Batch {
        let record = &self.0.record;
        let lasting = record.warnings.iter().filter(|warning| !is_judged_afresh(warning));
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
            self.check_known_descriptions(table)?;
            novelty.add(self.program(), self.schema(), table)
        })?;
        if let Some(cause) = novelty.new_level() {
            fail!(Data, cause);
        }
        let is_outgrown = |(_, unfamiliar): &(&str, usize)| {
            self.has_hidden_nodes()
                && *unfamiliar > 1
                && *unfamiliar as f64 > OUTGROWN_SHARE * count as f64
        };
        let outgrown = novelty.most_unfamiliar().filter(is_outgrown).map(|(column, unfamiliar)| {
            Finding::UnfamiliarUpdate { column: column.into(), unfamiliar, rows: count }
        });
        let missing = (unlabelled > 0).then(|| Finding::MissingTargets {
            rows: unlabelled,
            targets: rows.targets.iter().map(|name| name.to_string()).collect(),
        });
        let varying =
            varying.into_iter().map(|column| Finding::NewlyVarying { column: column.into() });
        let mut warnings = novelty.without_values().warnings();
        warnings.extend(varying.chain(missing).chain(outgrown).map(Warning::from));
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

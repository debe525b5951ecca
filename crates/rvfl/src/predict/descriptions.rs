//! The columns that describe a level to its prior, as `arm` does in `a[patient] ~ Normal(gain * arm, sd)`.

use crate::{Fit, Result};
use rvfl_core::{fail, shown};
use rvfl_data::{Table, UNSEEN};
use rvfl_lang::Grouping;
use rvfl_model::eval::{Space, headers_read};
use rvfl_model::plan::Plan;
use rvfl_model::schema::{group_labels, shown_label};
use std::collections::HashMap;

pub(super) struct Descriptions(Vec<Description>);

struct Description {
    grouping: Grouping,
    column: String,
    /// For each level, a hash of the value that it had in training.
    trained: Vec<u64>,
}

/// A description in some rows.
struct Described {
    /// Each row's label, as a number that its level's other rows share.
    labels: Vec<u32>,
    /// Each row's level in training.
    levels: Vec<usize>,
    hashes: Vec<u64>,
}

impl Descriptions {
    pub fn new(plan: &Plan) -> Self {
        let Plan { program, schema, .. } = plan;
        let mut descriptions = Vec::new();
        for (&grouping, group) in &schema.groups {
            let by_level = program
                .parameters
                .iter()
                .filter(|parameter| parameter.shape.axis.grouping() == Some(grouping));
            let arguments: Vec<_> =
                by_level.flat_map(|parameter| parameter.prior.arguments()).collect();
            let is_label = |header: &str| {
                grouping.columns().any(|column| program.columns[column].header == header)
            };
            for header in headers_read(program, schema, &arguments, Space::Model) {
                if let Some(column) = group.table.find(header).filter(|_| !is_label(header)) {
                    descriptions.push(Description {
                        grouping,
                        column: header.into(),
                        trained: column.values.hashes(),
                    });
                }
            }
        }
        Self(descriptions)
    }
}

impl Described {
    fn is_changed(&self, row: usize, description: &Description) -> bool {
        description
            .trained
            .get(self.levels[row])
            .is_some_and(|trained| *trained != self.hashes[row])
    }
}

impl Fit {
    /// Those whose columns the table has. One that it lacks is refused later, if a prediction reads it.
    fn descriptions_in(&self, table: &Table) -> impl Iterator<Item = (&Description, Described)> {
        self.0.forecaster.descriptions.0.iter().filter_map(move |description| {
            let hashes = table.find(&description.column)?.values.hashes();
            let labels = group_labels(self.program(), description.grouping, table).ok()?;
            let levels = self.schema().groups[&description.grouping].levels.indices(&labels);
            Some((description, Described { labels: labels.coded().1, levels, hashes }))
        })
    }

    /// For each row, whether it describes a known level otherwise than training did.
    pub(super) fn redescribed(&self, table: &Table) -> Vec<bool> {
        let mut is_changed = vec![false; table.len()];
        for (description, described) in self.descriptions_in(table) {
            (0..table.len())
                .for_each(|row| is_changed[row] |= described.is_changed(row, description));
        }
        is_changed
    }

    /// The rows, in sets that each describe every level in one way.
    pub(super) fn agreeing_parts(&self, table: &Table) -> Vec<Vec<usize>> {
        let all: Vec<Described> =
            self.descriptions_in(table).map(|(_, described)| described).collect();
        let mut parts = Vec::new();
        let mut rest: Vec<usize> = (0..table.len()).collect();
        while !rest.is_empty() {
            let mut firsts = HashMap::new();
            let agrees = |row: &mut usize| {
                let mut each = all.iter().enumerate();
                each.all(|(index, Described { labels, hashes, .. })| {
                    *firsts.entry((index, labels[*row])).or_insert(hashes[*row]) == hashes[*row]
                })
            };
            parts.push(rest.extract_if(.., agrees).collect());
        }
        parts
    }

    /// Fails if the rows of a new level disagree about it, since it can have only one effect.
    pub(super) fn check_new_descriptions(&self, table: &Table) -> Result<()> {
        for (description, Described { labels, levels, hashes }) in self.descriptions_in(table) {
            let mut firsts = HashMap::new();
            for row in (0..table.len()).filter(|&row| levels[row] == UNSEEN) {
                let first = *firsts.entry(labels[row]).or_insert(row);
                if hashes[first] != hashes[row] {
                    return self.disagreement(description, table, row, &table.place(first));
                }
            }
        }
        Ok(())
    }

    /// Fails if rows that are to be fitted describe a level otherwise than the earlier ones did.
    pub(crate) fn check_known_descriptions(&self, table: &Table) -> Result<()> {
        for (description, described) in self.descriptions_in(table) {
            if let Some(row) = (0..table.len()).find(|&row| described.is_changed(row, description))
            {
                return self.disagreement(description, table, row, "the training rows");
            }
        }
        Ok(())
    }

    fn disagreement(
        &self,
        description: &Description,
        table: &Table,
        row: usize,
        other: &str,
    ) -> Result<()> {
        let label = group_labels(self.program(), description.grouping, table)?.label(row);
        fail!(
            Data,
            "`{}` describes the levels of {}, so it must be constant within each, but for `{}` it differs between {other} and {}",
            description.column,
            self.program().grouping_name(description.grouping),
            shown(&shown_label(&label)),
            table.place(row)
        )
    }
}

//! Spots rows that are unlike those trained on.

use super::typical::TYPICAL;
use crate::Result;
use rvfl_data::{Levels, Table, UNSEEN};
use rvfl_lang::Program;
use rvfl_model::features::{Coding, near};
use rvfl_model::schema::{Schema, group_labels, shown_label};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Far,
    Missing,
    NewLabel,
    NewGroup,
}

/// For each column and kind of novelty: how many rows, and the first of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Novelty(BTreeMap<(String, Kind), (usize, String)>);

impl Novelty {
    pub fn add(&mut self, program: &Program, schema: &Schema, table: &Table) -> Result<()> {
        let mut found = BTreeMap::new();
        let mut note =
            |key, rows: Vec<usize>| found.extend((!rows.is_empty()).then_some((key, rows)));
        let new_labels = |name: &str, levels: &Levels| -> Vec<usize> {
            let Ok(column) = table.column(name) else { return Vec::new() };
            let indices = levels.indices(&column.values);
            (0..table.len())
                .filter(|&row| {
                    indices[row] == UNSEEN
                        && !column.values.is_missing(row)
                        && !column.values.label(row).contains(TYPICAL)
                })
                .collect()
        };
        for input in schema.maps.iter().flat_map(|map| map.encoder.first_of_each_column()) {
            let name = input.name.as_str();
            let has_slot_for_missing = match &input.coding {
                Coding::Labels { levels, missing, .. } => {
                    note((name, Kind::NewLabel), new_labels(name, levels));
                    missing.is_some()
                }
                Coding::Cycle { .. } | Coding::Position { .. } => continue,
                Coding::Number { range, .. } => {
                    let [low, high] = near(*range);
                    let numbers = table.numbers(name).unwrap_or_default();
                    let is_far = |&row: &usize| numbers[row] < low || numbers[row] > high;
                    note((name, Kind::Far), (0..numbers.len()).filter(is_far).collect());
                    input.slots.len() > 1
                }
            };
            if !has_slot_for_missing && let Ok(column) = table.column(name) {
                let rows = (0..table.len()).filter(|&row| column.values.is_missing(row));
                note((name, Kind::Missing), rows.collect());
            }
        }
        for (column, levels) in &schema.compared {
            if let Some(column) = program.columns.get(*column) {
                note((&column.header, Kind::NewLabel), new_labels(&column.header, levels));
            }
        }
        for (&grouping, group) in &schema.groups {
            // A table without these columns is refused later, if the prediction reads them.
            let Ok(labels) = group_labels(program, grouping, table) else { continue };
            let levels = group.levels.indices(&labels);
            let rows: Vec<usize> = (0..table.len())
                .filter(|&row| levels[row] == UNSEEN && !labels.label(row).contains(TYPICAL))
                .collect();
            if let Some(&row) = rows.first() {
                let first =
                    format!("`{}` in {}", shown_label(&labels.label(row)), table.place(row));
                self.0
                    .entry((program.grouping_name(grouping), Kind::NewGroup))
                    .or_insert((0, first))
                    .0 += rows.len();
            }
        }
        for ((name, kind), rows) in found {
            let (value, place) = (table.column(name)?.values.label(rows[0]), table.place(rows[0]));
            let first = if kind == Kind::Missing {
                format!("in {place}")
            } else {
                format!("`{value}` in {place}")
            };
            self.0.entry((format!("`{name}`"), kind)).or_insert((0, first)).0 += rows.len();
        }
        Ok(())
    }

    /// A grouping that has a new level, with the first of them and its place.
    pub fn new_level(&self) -> Option<(&str, &str)> {
        let ((name, _), (_, first)) =
            self.0.iter().find(|((_, kind), _)| *kind == Kind::NewGroup)?;
        Some((name, first))
    }

    /// The input with most rows that are far out or have new labels, and their number.
    pub fn most_unfamiliar(&self) -> Option<(&str, usize)> {
        let unfamiliar =
            self.0.iter().filter(|((_, kind), _)| matches!(kind, Kind::Far | Kind::NewLabel));
        unfamiliar
            .map(|((name, _), (count, _))| (name.as_str(), *count))
            .max_by_key(|(_, count)| *count)
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |((name, kind), (count, first)): (&(String, Kind), &(usize, String))| {
            let (fault, effect) = match kind {
                Kind::Far => {
                    ("is far outside its training range", "predictions there are extrapolations")
                }
                Kind::Missing => (
                    "is missing",
                    "its training average stands in, and intervals do not allow for that",
                ),
                Kind::NewLabel => (
                    "has a label that training never saw",
                    "it counts as none of the known labels in particular",
                ),
                Kind::NewGroup => (
                    "has a level that training never saw",
                    "its parameters are drawn from their prior",
                ),
            };
            format!("{name} {fault} in {count} of the rows, first {first}; {effect}")
        };
        self.0.iter().map(warning).collect()
    }
}

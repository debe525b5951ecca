//! Spots rows that are unlike those trained on.

use crate::{Cause, Finding, Result, Unfamiliarity, Warning};
use rvfl_data::{Levels, Table, UNSEEN};
use rvfl_lang::{Grouping, Program};
use rvfl_model::features::{Coding, near};
use rvfl_model::schema::{Schema, TYPICAL, group_labels, shown_label};
use std::collections::BTreeMap;

/// By their columns, and by how they are unfamiliar.
#[derive(Debug, Clone, Default)]
pub(crate) struct Novelty(BTreeMap<(Vec<String>, Unfamiliarity), Rows>);

/// How many there are, and the first of them.
#[derive(Debug, Clone)]
struct Rows {
    count: usize,
    place: String,
    value: Option<String>,
}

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
        let inputs = schema.maps.iter().flat_map(|map| map.encoder.first_of_each_column());
        for input in inputs.filter(|input| !schema.is_computed(program, &input.name)) {
            let name = input.name.as_str();
            let has_slot_for_missing = match &input.coding {
                Coding::Labels { levels, missing, .. } => {
                    note((name, Unfamiliarity::NewLabel), new_labels(name, levels));
                    missing.is_some()
                }

                Coding::Number { range, .. } => {
                    let [low, high] = near(*range);
                    let numbers = table.numbers(name).unwrap_or_default();
                    let is_far = |&row: &usize| numbers[row] < low || numbers[row] > high;
                    note((name, Unfamiliarity::Far), (0..numbers.len()).filter(is_far).collect());
                    input.slots.len() > 1
                }
                _ => continue,
            };
            if !has_slot_for_missing && let Ok(column) = table.column(name) {
                let rows = (0..table.len()).filter(|&row| column.values.is_missing(row));
                note((name, Unfamiliarity::Missing), rows.collect());
            }
        }
        for (column, levels) in &schema.compared {
            if let Some(column) = program.columns.get(*column) {
                note((&column.header, Unfamiliarity::NewLabel), new_labels(&column.header, levels));
            }
        }
        // Every new row is a new level of `row`, which is no news.
        let is_by_row = |grouping: Grouping| {
            grouping.columns().any(|column| Some(column) == program.row_column())
        };
        for (&grouping, group) in
            schema.groups.iter().filter(|(grouping, _)| !is_by_row(**grouping))
        {
            // A table without these columns is refused later, if the prediction reads them.
            let Ok(labels) = group_labels(program, grouping, table) else { continue };
            let levels = group.levels.indices(&labels);
            let is_forecast = is_forecast(program, schema, grouping, table);
            let rows: Vec<usize> = (0..table.len())
                .filter(|&row| {
                    levels[row] == UNSEEN
                        && !is_forecast[row]
                        && !labels.label(row).contains(TYPICAL)
                })
                .collect();
            if let Some(&row) = rows.first() {
                let columns =
                    grouping.columns().map(|column| program.columns[column].header.clone());
                self.note(
                    (columns.collect(), Unfamiliarity::NewLevel),
                    &rows,
                    table,
                    shown_label(&labels.label(row)),
                );
            }
        }
        for ((name, how), rows) in found {
            self.note(
                (vec![name.into()], how),
                &rows,
                table,
                table.column(name)?.values.label(rows[0]),
            );
        }
        Ok(())
    }

    /// `value` is the first row's.
    fn note(
        &mut self,
        key: (Vec<String>, Unfamiliarity),
        rows: &[usize],
        table: &Table,
        value: String,
    ) {
        let value = Some(value).filter(|value| !value.is_empty());
        self.0
            .entry(key)
            .or_insert_with(|| Rows { count: 0, place: table.place(rows[0]), value })
            .count += rows.len();
    }

    /// The first new level, as an update's error.
    pub fn new_level(&self) -> Option<Cause> {
        let ((columns, _), rows) =
            self.0.iter().find(|((_, how), _)| *how == Unfamiliarity::NewLevel)?;
        Some(Cause::NewLevel {
            columns: columns.clone(),
            level: rows.value.clone()?,
            place: rows.place.clone(),
        })
    }

    /// The input with most rows that are far out or have new labels, and their number.
    pub fn most_unfamiliar(&self) -> Option<(&str, usize)> {
        let unfamiliar = self
            .0
            .iter()
            .filter(|((_, how), _)| matches!(how, Unfamiliarity::Far | Unfamiliarity::NewLabel));
        unfamiliar
            .map(|((columns, _), rows)| (columns[0].as_str(), rows.count))
            .max_by_key(|(_, count)| *count)
    }

    /// For warnings that a fit keeps, which must not quote its rows.
    pub fn without_values(mut self) -> Self {
        self.0.values_mut().for_each(|rows| rows.value = None);
        self
    }

    pub fn warnings(self) -> Vec<Warning> {
        let finding = |((columns, how), Rows { count, place, value })| Finding::Unfamiliar {
            how,
            columns,
            rows: count,
            place,
            value,
        };
        self.0.into_iter().map(finding).map(Warning::from).collect()
    }
}

/// For each row, whether all that a grouping has are processes, which reach to it from their fitted values.
fn is_forecast(program: &Program, schema: &Schema, grouping: Grouping, table: &Table) -> Vec<bool> {
    let has_others = program
        .parameters
        .iter()
        .any(|parameter| parameter.shape.axis.grouping() == Some(grouping));
    let field = program
        .processes
        .iter()
        .position(|process| process.grouping == grouping)
        .filter(|_| !has_others);
    field
        .and_then(|field| schema.fields[field].reaches(program, table).ok())
        .unwrap_or_else(|| vec![false; table.len()])
}

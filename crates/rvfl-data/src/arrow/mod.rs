//! Arrow's arrays as columns. Their types say what they hold, so nothing is guessed.

pub(crate) mod pandas;
mod times;
mod values;

use crate::{Clock, Column, Data, Doubt, Table, Values};
use arrow_array::{Array, RecordBatch};
use arrow_schema::Field;
use rayon::prelude::*;
use rvfl_core::{Result, fail};
use std::sync::Arc;

/// The year 9999. Databases write an infinite date as the largest of its type.
const LATEST_DAY: f64 = 2_932_897.0;

impl Data {
    /// A table from record batches of Arrow 60, which keep their types. A single batch's `Float64`
    /// columns are not copied, unless they have nulls.
    pub fn from_arrow(batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let mut tables = Vec::<Table>::new();
        let mut rows = 0;
        for batch in batches {
            let table = table(&batch, rows, None, tables.first())?;
            rows += table.len();
            tables.push(table);
        }
        Ok(Self::from_table(Table::joined(&tables)))
    }
}

/// A batch that follows `rows_before` others. Its columns must be those of the `first` batch, and are
/// put in that order.
pub(crate) fn table(
    batch: &RecordBatch,
    rows_before: usize,
    origin: Option<Arc<str>>,
    first: Option<&Table>,
) -> Result<Table> {
    crate::check_width(batch.num_columns())?;
    let places = (1..=batch.num_rows()).map(|row| [(rows_before + row) as u32, 0]).collect();
    let mut table =
        Table { columns: Default::default(), places: Arc::new(places), origin, past: None };
    let metadata = pandas::Metadata::of(batch.schema_ref());
    let arrays = batch.schema_ref().fields().par_iter().zip(batch.columns());
    let columns: Vec<_> = arrays
        .with_min_len(crate::columns_per_task(batch.num_rows()))
        .map(|(field, array)| {
            let mut column = column(
                field,
                array,
                first.and_then(|first| first.find(field.name().trim())),
                &table,
            );
            if metadata.is_index(field.name()) {
                column.is_index = true;
                column.notes = vec![format!(
                    "`{}` is the table's index, so `x` leaves it out; a model may name it",
                    column.name
                )];
            }
            Arc::new(column)
        })
        .collect();
    table.columns = columns.into_iter().collect();
    match first.filter(|first| !first.names().eq(table.names())) {
        Some(first) => like(first, table),
        None => Ok(table),
    }
}

/// With the columns of `first`. pandas stores an index only where it is no plain range, so parts may differ in that.
fn like(first: &Table, mut table: Table) -> Result<Table> {
    if let Some(extra) =
        table.columns.iter().find(|column| !column.is_index && first.find(&column.name).is_none())
    {
        fail!(Data, "only some parts of {} have the column `{}`", table.name(), extra.name);
    }
    let ordered = first.columns.iter().map(|column| match table.position(&column.name) {
        Err(_) if column.is_index => {
            Ok(column.with_values(vec![f64::NAN; table.len()].into()).into())
        }
        position => Ok(table.columns[position?].clone()),
    });
    table.columns = ordered.collect::<Result<_>>()?;
    Ok(table)
}

fn column(field: &Field, array: &dyn Array, first: Option<&Column>, table: &Table) -> Column {
    let (name, kind) = (field.name().trim(), array.data_type());
    let first =
        first.filter(|first| (0..first.values.len()).any(|row| !first.values.is_missing(row)));
    let was_text = first.map(|first| matches!(first.values, Values::Text { .. }));
    let column = match times::column(field, array) {
        Some(column) => column,
        None => values::of(array, was_text)
            .map(|values| Column {
                order: values::stated_order(field, array),
                ..Column::new(name.into(), values)
            })
            .ok_or_else(|| {
                format!("has the type {kind}, which is neither a number, a date nor a label")
            }),
    };
    let column = match column {
        Ok(column) => column,
        Err(fault) => {
            let message =
                format!("column `{name}` {fault}; convert it, or leave it out with --ignore");
            let empty = Values::from(vec![f64::NAN; array.len()]);
            return Column {
                doubt: Some(Doubt::Unreadable(message)),
                ..Column::new(name.into(), empty)
            };
        }
    };
    let largest = if column.notation.is_date() { LATEST_DAY } else { f64::MAX };
    let is_text = matches!(column.values, Values::Text { .. });
    let message = match &column.values {
        _ if was_text == Some(!is_text) && array.logical_null_count() < array.len() => {
            Some(format!("column `{name}` changes its type to {kind} at {}", table.place(0)))
        }
        Values::Numbers(numbers) => numbers.iter().position(|own| own.abs() > largest).map(|row| {
            format!(
                "column `{name}` is infinite in {}; write a null for a missing value",
                table.place(row)
            )
        }),
        Values::Text { .. } => None,
    };
    let column = Column { doubt: message.map(Doubt::Unreadable), ..column };
    // A later part may be in another zone.
    let zone_of = |column: &Column| column.zoned.as_ref()?.name.clone();
    let first_zone = first.and_then(zone_of).filter(|zone| zone_of(&column).as_ref() != Some(zone));
    first_zone.and_then(|zone| Clock::Named(zone).set(&column)).unwrap_or(column)
}

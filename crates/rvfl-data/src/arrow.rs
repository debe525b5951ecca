//! Arrow's arrays as columns. Their types say what they hold, so nothing is guessed.

use crate::column::Numbers;
use crate::read::{MILLISECONDS_PER_DAY, days};
use crate::{Column, Data, Doubt, Notation, Table, Values};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type,
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, TimeUnit};
use rayon::prelude::*;
use rvfl_core::{Result, fail};
use std::sync::Arc;

/// pandas stores an unnamed row index under this prefix.
const INDEX_PREFIX: &str = "__index_level_";
/// Beyond this, neighbouring whole numbers share a float.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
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
    let mut table = Table { columns: Default::default(), places: Arc::new(places), origin };
    let arrays = batch.schema_ref().fields().par_iter().zip(batch.columns());
    let columns: Vec<_> = arrays
        .with_min_len(crate::columns_per_task(batch.num_rows()))
        .filter(|(field, _)| !field.name().starts_with(INDEX_PREFIX))
        .map(|(field, array)| {
            let name = field.name().trim();
            Arc::new(column(name, array, first.and_then(|first| first.find(name)), &table))
        })
        .collect();
    table.columns = columns.into_iter().collect();
    let Some(first) = first.filter(|first| !first.names().eq(table.names())) else {
        return Ok(table);
    };
    let origin = table.origin.as_deref().unwrap_or("the table");
    if let Some(extra) = table.names().find(|name| first.find(name).is_none()) {
        fail!(Data, "only some parts of {origin} have the column `{extra}`");
    }
    let ordered = first.names().map(|name| Ok(table.columns[table.position(name)?].clone()));
    table.columns = ordered.collect::<Result<_>>()?;
    Ok(table)
}

fn column(name: &str, array: &dyn Array, first: Option<&Column>, table: &Table) -> Column {
    let kind = array.data_type();
    let first =
        first.filter(|first| (0..first.values.len()).any(|row| !first.values.is_missing(row)));
    let was_text = first.map(|first| matches!(first.values, Values::Text { .. }));
    let Some(values) = values(array, was_text) else {
        let message = format!(
            "column `{name}` has the type {kind}, which is neither a number, a date nor a label; convert it, or leave it out with --ignore"
        );
        let empty = Values::from(vec![f64::NAN; array.len()]);
        return Column {
            doubt: Some(Doubt::Unreadable(message)),
            ..Column::new(name.into(), empty)
        };
    };
    let mut column = Column::new(name.into(), values);
    let mut largest = f64::MAX;
    match kind {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            column.notation = Notation::Dates(None);
            column.notes.push(format!("read the dates in `{name}` as days since 1970-01-01"));
            largest = LATEST_DAY;
        }
        DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => {
            column.notes.push(format!("read the times in `{name}` as days"));
        }
        _ => {}
    }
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
    Column { doubt: message.map(Doubt::Unreadable), ..column }
}

/// `None` for a type that has no meaning here. `was_text` is what earlier batches settled.
fn values(array: &dyn Array, was_text: Option<bool>) -> Option<Values> {
    let decimal = |digits: &dyn std::fmt::Display, scale: &i8| {
        format!("{digits}e{}", -i32::from(*scale)).parse().unwrap_or(f64::NAN)
    };
    Some(match array.data_type() {
        DataType::Null => vec![f64::NAN; array.len()].into(),
        DataType::Float64 if array.null_count() == 0 => {
            Values::Numbers(Numbers::Arrow(array.as_primitive::<Float64Type>().values().clone()))
        }
        DataType::Float64 => numbers::<Float64Type>(array, |own| own),
        DataType::Float32 => numbers::<Float32Type>(array, f64::from),
        DataType::Float16 => numbers::<Float16Type>(array, f64::from),
        DataType::Int8 => numbers::<Int8Type>(array, f64::from),
        DataType::Int16 => numbers::<Int16Type>(array, f64::from),
        DataType::Int32 => numbers::<Int32Type>(array, f64::from),
        DataType::UInt8 => numbers::<UInt8Type>(array, f64::from),
        DataType::UInt16 => numbers::<UInt16Type>(array, f64::from),
        DataType::UInt32 => numbers::<UInt32Type>(array, f64::from),
        DataType::Int64 => long_integers::<Int64Type>(array, |own| own as f64, was_text),
        DataType::UInt64 => long_integers::<UInt64Type>(array, |own| own as f64, was_text),
        DataType::Decimal32(_, scale) => {
            numbers::<Decimal32Type>(array, |own| decimal(&own, scale))
        }
        DataType::Decimal64(_, scale) => {
            numbers::<Decimal64Type>(array, |own| decimal(&own, scale))
        }
        DataType::Decimal128(_, scale) => {
            numbers::<Decimal128Type>(array, |own| decimal(&own, scale))
        }
        DataType::Decimal256(_, scale) => {
            numbers::<Decimal256Type>(array, |own| decimal(&own, scale))
        }
        DataType::Date32 => numbers::<Date32Type>(array, f64::from),
        DataType::Date64 => times::<i64>(array, days),
        DataType::Timestamp(unit, _) => {
            times::<i64>(array, |count| days(milliseconds(count, *unit)))
        }
        DataType::Duration(unit) | DataType::Time64(unit) => {
            times::<i64>(array, |count| span(count, *unit))
        }
        DataType::Time32(unit) => times::<i32>(array, |count| span(count.into(), *unit)),
        DataType::Boolean => labels(
            array.as_boolean().iter().map(|own| own.map(|own| if own { "true" } else { "false" })),
        ),
        DataType::Utf8 => labels(array.as_string::<i32>().iter()),
        DataType::LargeUtf8 => labels(array.as_string::<i64>().iter()),
        DataType::Utf8View => labels(array.as_string_view().iter()),
        // Some writers do not mark their strings as such.
        DataType::Binary => {
            let cells = array
                .as_binary::<i32>()
                .iter()
                .map(|own| str::from_utf8(own.unwrap_or_default()).ok());
            Values::text(cells.collect::<Option<Vec<_>>>()?)
        }
        // A category is a label, even if its levels are numbers.
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (levels, codes) = values(dictionary.values(), None)?.coded();
            let keys = if codes.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            let label = |row: usize| {
                let key = keys.get(row).filter(|_| array.is_valid(row))?;
                levels.get(codes[*key] as usize).map(String::as_str)
            };
            labels((0..array.len()).map(label))
        }
        _ => return None,
    })
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, number: impl Fn(T::Native) -> f64) -> Values {
    array
        .as_primitive::<T>()
        .iter()
        .map(|own| own.map_or(f64::NAN, &number))
        .collect::<Vec<_>>()
        .into()
}

/// Those that floats would merge are identifiers, and so labels.
fn long_integers<T: ArrowPrimitiveType<Native: ToString>>(
    array: &dyn Array,
    number: fn(T::Native) -> f64,
    was_text: Option<bool>,
) -> Values {
    let cells = || array.as_primitive::<T>().iter();
    match was_text
        .unwrap_or_else(|| cells().flatten().any(|own| number(own).abs() >= LARGEST_EXACT))
    {
        true => {
            Values::text(cells().map(|own| own.map_or_else(String::new, |own| own.to_string())))
        }
        false => numbers::<T>(array, number),
    }
}

fn labels<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Values {
    Values::text(cells.map(Option::unwrap_or_default))
}

/// Any of the types that count some unit of time in a `T`.
fn times<T: arrow_buffer::ArrowNativeType>(
    array: &dyn Array,
    in_days: impl Fn(T) -> f64,
) -> Values {
    let data = array.to_data();
    let counts = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
    let cell =
        |(row, &count): (usize, &T)| if array.is_valid(row) { in_days(count) } else { f64::NAN };
    counts.iter().enumerate().map(cell).collect::<Vec<_>>().into()
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

fn milliseconds(count: i64, unit: TimeUnit) -> i64 {
    // The extremes stand for infinity in every unit.
    if count.unsigned_abs() >= i64::MAX.unsigned_abs() {
        return count;
    }
    (i128::from(count) * 1_000 / i128::from(per_second(unit))).try_into().unwrap_or(i64::MAX)
}

/// In days.
fn span(count: i64, unit: TimeUnit) -> f64 {
    count as f64 / per_second(unit) as f64 / (MILLISECONDS_PER_DAY / 1e3)
}

//! Dates, times and durations, in days.

use super::pandas;
use super::values::cast;
use crate::clock::offset_at;
use crate::read::{MILLISECONDS_PER_DAY, days};
use crate::{Column, Notation, Values, Zoned};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, Field, TimeUnit};

/// `None` if it holds none of them. The error says what is wrong with the column.
pub(super) fn column(field: &Field, array: &dyn Array) -> Option<Result<Column, String>> {
    let name = field.name().trim();
    let dates = |values: Values| Column {
        notation: Notation::Dates(None),
        notes: vec![format!("read the dates in `{name}` as days since 1970-01-01")],
        ..Column::new(name.into(), values)
    };
    if let Some(frequency) = pandas::period_frequency(field) {
        let Some(start) = pandas::period_start(&frequency) else {
            return Some(Err(format!("holds periods of the unknown frequency `{frequency}`")));
        };
        return each(array, |ordinal| start(ordinal).unwrap_or(f64::INFINITY)).map(dates).map(Ok);
    }
    match array.data_type() {
        DataType::Timestamp(unit, Some(zone)) => {
            let Ok(rules) = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&**zone)
            else {
                return Some(Err(format!("is in the unknown time zone `{zone}`")));
            };
            let instants = cast(array, &DataType::Int64)?;
            let instants = instants
                .as_primitive::<Int64Type>()
                .iter()
                .map(|count| count.map(|count| milliseconds(count, *unit)));
            let local = |instant: Option<i64>| {
                let offset = instant.and_then(|instant| offset_at(&rules, instant));
                (
                    instant.map_or(f64::NAN, |instant| {
                        days(instant + 1_000 * i64::from(offset.unwrap_or(0)))
                    }),
                    offset,
                )
            };
            let (times, offsets): (Vec<f64>, _) = instants.map(local).unzip();
            let mut column = dates(times.into());
            column.notes.push(format!("read the times in `{name}` by the clock of {zone}"));
            column.zoned = Some(Zoned { name: rules.iana_name().map(String::from), offsets });
            Some(Ok(column))
        }
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            days_of(array).map(dates).map(Ok)
        }
        _ => {
            let spans = Column::new(name.into(), days_of(array)?);
            Some(Ok(Column { notes: vec![format!("read the times in `{name}` as days")], ..spans }))
        }
    }
}

/// Since 1970 in UTC, or in length.
pub(super) fn days_of(array: &dyn Array) -> Option<Values> {
    match *array.data_type() {
        DataType::Date32 => each(array, |count| count as f64),
        DataType::Date64 => each(array, days),
        DataType::Timestamp(unit, _) => each(array, |count| days(milliseconds(count, unit))),
        DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
            each(array, |count| {
                count as f64 / per_second(unit) as f64 / (MILLISECONDS_PER_DAY / 1e3)
            })
        }
        _ => None,
    }
}

/// For a type that counts some unit of time.
fn each(array: &dyn Array, in_days: impl Fn(i64) -> f64) -> Option<Values> {
    let counts = cast(array, &DataType::Int64)?;
    let days =
        counts.as_primitive::<Int64Type>().iter().map(|count| count.map_or(f64::NAN, &in_days));
    Some(days.collect::<Vec<_>>().into())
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

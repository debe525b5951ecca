//! Numbers and labels, through Arrow's own casts.

use crate::Values;
use crate::column::Numbers;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float64Type};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field};
use std::sync::Arc;

/// Beyond this, neighbouring whole numbers share a float.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// `None` for a type that has no meaning here. `was_text` is what earlier batches settled.
pub(super) fn of(array: &dyn Array, was_text: Option<bool>) -> Option<Values> {
    match array.data_type() {
        // Through their shortest digits, as a CSV file has them: a `float32`'s 0.1 is not 0.10000000149.
        kind if kind.is_decimal() || *kind == DataType::Float32 => {
            numbers(&cast(array, &DataType::LargeUtf8)?)
        }
        DataType::Float16 => Some(
            array
                .as_primitive::<Float16Type>()
                .iter()
                .map(|half| half.map_or(f64::NAN, widened))
                .collect::<Vec<_>>()
                .into(),
        ),
        // Those that floats would merge are identifiers, and so labels.
        DataType::Int64 | DataType::UInt64 => {
            let values = numbers(array)?;
            let is_long = || matches!(&values, Values::Numbers(numbers) if numbers.iter().any(|number| number.abs() >= LARGEST_EXACT));
            if was_text.unwrap_or_else(is_long) { labels(array) } else { Some(values) }
        }
        kind if kind.is_numeric() || kind.is_null() => numbers(array),
        // Some writers do not mark their strings as such.
        DataType::Boolean
        | DataType::Utf8
        | DataType::LargeUtf8
        | DataType::Utf8View
        | DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView => labels(array),
        // A category is a label, even if its levels are numbers.
        DataType::Dictionary(..) => {
            let categories = categories(array)?;
            let keys = if categories.is_empty() {
                Vec::new()
            } else {
                array.as_any_dictionary().normalized_keys()
            };
            let label = |row: usize| {
                keys.get(row).filter(|_| array.is_valid(row)).map_or("", |&key| &categories[key])
            };
            Some(Values::text((0..array.len()).map(label)))
        }
        _ => None,
    }
}

/// The categories of a dictionary that is marked as ordered.
pub(super) fn stated_order(field: &Field, array: &dyn Array) -> Option<Arc<[String]>> {
    field.dict_is_ordered()?.then(|| categories(array))?.map(Into::into)
}

/// A dictionary's labels, in its order.
fn categories(array: &dyn Array) -> Option<Vec<String>> {
    let texts = |array: &dyn Array| {
        let values = super::times::days_of(array).or_else(|| of(array, None))?;
        Some((0..values.len()).map(|row| values.label(row)).collect::<Vec<_>>())
    };
    let categories = array.as_any_dictionary().values();
    let Some(intervals) = categories.as_struct_opt() else { return texts(categories) };
    // As `pandas.cut` makes them, and writes them by default.
    let (lower, upper) =
        (texts(intervals.column_by_name("left")?)?, texts(intervals.column_by_name("right")?)?);
    Some(lower.iter().zip(upper).map(|(lower, upper)| format!("({lower}, {upper}]")).collect())
}

/// `None` unless every value survives.
pub(super) fn cast(array: &dyn Array, kind: &DataType) -> Option<Arc<dyn Array>> {
    cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

fn numbers(array: &dyn Array) -> Option<Values> {
    let floats = cast(array, &DataType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>();
    Some(match floats.null_count() {
        0 => Values::Numbers(Numbers::Arrow(floats.values().clone())),
        _ => floats.iter().map(|float| float.unwrap_or(f64::NAN)).collect::<Vec<_>>().into(),
    })
}

fn labels(array: &dyn Array) -> Option<Values> {
    Some(Values::text(
        cast(array, &DataType::LargeUtf8)?.as_string::<i64>().iter().map(Option::unwrap_or_default),
    ))
}

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// Arrow writes a `float16` with the digits of a `float32`. Five are always enough.
fn widened(half: Half) -> f64 {
    let mut rounded =
        (0..5).filter_map(|decimals| format!("{:.decimals$e}", half.to_f64()).parse().ok());
    rounded.find(|&number| Half::from_f64(number) == half).unwrap_or(half.to_f64())
}

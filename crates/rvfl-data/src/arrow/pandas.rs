//! What pandas states about a table beside Arrow's own types.

use crate::read::{civil_days, days};
use arrow_schema::{Field, Schema};
use serde_json::Value;

/// The names that pandas and Dask give to an index that has none.
const UNNAMED_INDEXES: [&str; 2] = ["__index_level_", "__null_dask_index__"];
const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// Null in a table from elsewhere.
pub(crate) struct Metadata(Value);

impl Metadata {
    pub fn of(schema: &Schema) -> Self {
        Self(
            schema
                .metadata()
                .get("pandas")
                .and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_default(),
        )
    }

    fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is_index(&self, name: &str) -> bool {
        UNNAMED_INDEXES.iter().any(|prefix| name.starts_with(prefix))
            || self.list("index_columns").iter().any(|index| index == name)
    }

    /// The names of its ordered categoricals.
    #[cfg(feature = "parquet")]
    pub fn ordered(&self) -> impl Iterator<Item = &str> {
        let ordered =
            self.list("columns").iter().filter(|column| column["metadata"]["ordered"] == true);
        ordered.filter_map(|column| column["field_name"].as_str())
    }
}

/// Such as `M` or `Q-MAR`, if the column holds periods.
pub(super) fn period_frequency(field: &Field) -> Option<String> {
    field.extension_type_name().filter(|name| *name == "pandas.period")?;
    let metadata: Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
    metadata["freq"].as_str().map(String::from)
}

/// From a period's ordinal to the day when it starts. Ordinals count single units, even for a frequency such as `2M`.
pub(super) fn period_start(frequency: &str) -> Option<Box<dyn Fn(i64) -> Option<f64>>> {
    let frequency = frequency.trim_start_matches(|c: char| c.is_ascii_digit());
    let (unit, end) = frequency.split_once('-').unwrap_or((frequency, ""));
    // A fiscal year is named for the one in which it ends.
    let months_early = MONTHS.iter().rev().position(|month| *month == end).unwrap_or(0) as i64;
    let months = |each: i64| {
        move |ordinal: i64| {
            let month = ordinal.checked_mul(each)?.checked_sub(months_early)?;
            let year = i16::try_from(1970 + month.div_euclid(12)).ok()?;
            Some(civil_days(
                jiff::civil::Date::new(year, 1 + month.rem_euclid(12) as i8, 1).ok()?.into(),
            ))
        }
    };
    let nanoseconds = |each: i128| {
        move |ordinal: i64| Some(days((i128::from(ordinal) * each / 1_000_000).try_into().ok()?))
    };
    // 1970 began on a Thursday, in the week numbered 1.
    let weekday = WEEKDAYS.iter().position(|day| *day == end).unwrap_or(0) as f64;
    Some(match unit {
        "Y" | "A" => Box::new(months(12)),
        "Q" => Box::new(months(3)),
        "M" => Box::new(months(1)),
        "W" => Box::new(move |ordinal| Some(7.0 * ordinal as f64 - 10.0 + weekday)),
        "B" => {
            Box::new(|ordinal| Some(ordinal as f64 + 2.0 * ((ordinal as f64 + 3.0) / 5.0).floor()))
        }
        "D" => Box::new(|ordinal| Some(ordinal as f64)),
        "h" | "H" => Box::new(nanoseconds(3_600_000_000_000)),
        "min" | "T" => Box::new(nanoseconds(60_000_000_000)),
        "s" | "S" => Box::new(nanoseconds(1_000_000_000)),
        "ms" | "L" => Box::new(nanoseconds(1_000_000)),
        "us" | "U" => Box::new(nanoseconds(1_000)),
        "ns" | "N" => Box::new(nanoseconds(1)),
        _ => return None,
    })
}

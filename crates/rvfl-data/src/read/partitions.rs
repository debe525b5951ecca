//! The columns that Hive's folders stand for, such as `year=2024`.

use super::date::{iso_days, iso_offset};
use super::number::parse;
use crate::{Column, Notation, Values, Zoned};
use std::path::{Path, PathBuf};

/// How Hive and Spark name the folder of the rows that have no value.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// With a row for each part.
pub(super) fn columns(root: &Path, parts: &[PathBuf]) -> Vec<Column> {
    let mut columns = indexmap::IndexMap::<String, Vec<String>>::new();
    for (index, part) in parts.iter().enumerate() {
        let folders = part.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
            let value = if value == NO_PARTITION { "" } else { value };
            columns.entry(name.into()).or_insert_with(|| vec![String::new(); parts.len()])[index] =
                percent_encoding::percent_decode_str(value).decode_utf8_lossy().into();
        }
    }
    columns.into_iter().map(|(name, cells)| column(name, &cells)).collect()
}

fn column(name: String, cells: &[String]) -> Column {
    let all = |read: fn(&str) -> Option<f64>| {
        let values =
            cells.iter().map(|cell| if cell.is_empty() { Some(f64::NAN) } else { read(cell) });
        values.collect::<Option<Vec<_>>>().map(Values::from)
    };
    // Numbers, if they would be written back as they stand.
    if let Some(numbers) = all(|cell| parse(cell, '.').filter(|number| number.to_string() == cell))
    {
        return Column::new(name, numbers);
    }
    let Some(days) = all(iso_days) else { return Column::new(name, Values::text(cells)) };
    let offsets: Vec<Option<i32>> = cells.iter().map(|cell| iso_offset(cell)).collect();
    Column {
        notation: Notation::Dates(None),
        notes: vec![format!("read the dates in `{name}` as days since 1970-01-01")],
        zoned: offsets.iter().any(Option::is_some).then_some(Zoned { name: None, offsets }),
        ..Column::new(name, days)
    }
}

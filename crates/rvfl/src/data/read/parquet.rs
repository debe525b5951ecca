//! Parquet files with flat columns.

use super::cells::{Record, Records};
use crate::{Error, Result};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use std::fs::File;

/// pandas stores a row index under this prefix.
const INDEX_PREFIX: &str = "__index_level_";

pub(super) fn records(file: File, origin: String) -> Result<Records> {
    let unreadable = move |cause: ParquetError| {
        Error::Data(format!("{origin} is not a readable Parquet file: {cause}"))
    };
    let reader = SerializedFileReader::new(file).map_err(&unreadable)?;
    let names =
        reader.metadata().file_metadata().schema().get_fields().iter().map(|field| field.name());
    let mut header =
        Some(names.filter(|name| !name.starts_with(INDEX_PREFIX)).collect::<csv::StringRecord>());
    let mut rows = reader.into_iter().zip(1..);
    let next = Box::new(move |record: &mut Record| {
        if let Some(fields) = header.take() {
            *record = Record { line: 1, fields };
            return Ok(true);
        }
        let Some((row, line)) = rows.next() else { return Ok(false) };
        let row = row.map_err(&unreadable)?;
        let columns = row.get_column_iter().filter(|(name, _)| !name.starts_with(INDEX_PREFIX));
        *record = Record { line, fields: columns.map(|(_, field)| text(field)).collect() };
        Ok(true)
    });
    Ok(Records { next, decimal: Some('.'), starts_with_header: true })
}

fn text(field: &Field) -> String {
    let instant = |time: Result<jiff::Timestamp, jiff::Error>| {
        time.map_or_else(|_| field.to_string(), |time| time.to_string())
    };
    match field {
        // Not empty, since a row of empty fields would be skipped as blank.
        Field::Null => "NA".into(),
        Field::Str(text) => text.clone(),
        Field::Double(number) => number.to_string(),
        Field::TimestampMillis(count) => instant(jiff::Timestamp::from_millisecond(*count)),
        Field::TimestampMicros(count) => instant(jiff::Timestamp::from_microsecond(*count)),
        other => other.to_string(),
    }
}

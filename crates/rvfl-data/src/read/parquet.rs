//! Parquet files with flat columns.

use super::cells::{Record, Records};
use parquet::basic::{LogicalType, TimeUnit};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use rvfl_core::{Error, Result};
use std::fs::File;

/// pandas stores a row index under this prefix.
const INDEX_PREFIX: &str = "__index_level_";

pub(super) fn records(file: File, origin: String) -> Result<Records> {
    let unreadable = move |cause: ParquetError| {
        Error::Data(format!("{origin} is not a readable Parquet file: {cause}"))
    };
    let reader = SerializedFileReader::new(file).map_err(&unreadable)?;
    let mut columns = reader.metadata().file_metadata().schema().get_fields().to_vec();
    columns.retain(|column| !column.name().starts_with(INDEX_PREFIX));
    let mut header =
        Some(columns.iter().map(|column| column.name()).collect::<csv::StringRecord>());
    let mut rows = reader.into_iter().zip(1..);
    let next = Box::new(move |record: &mut Record| {
        if let Some(fields) = header.take() {
            *record = Record { line: 1, fields };
            return Ok(true);
        }
        let Some((row, line)) = rows.next() else { return Ok(false) };
        let row = row.map_err(&unreadable)?;
        let cells = row.get_column_iter().filter(|(name, _)| !name.starts_with(INDEX_PREFIX));
        let fields = cells.zip(&columns).map(|((_, field), column)| text(field, column)).collect();
        *record = Record { line, fields };
        Ok(true)
    });
    Ok(Records { next, decimal: Some('.'), starts_with_header: true })
}

/// The reader gives these times, which are pandas's usual kind, as plain integers.
fn holds_nanoseconds(column: &Type) -> bool {
    matches!(
        column.get_basic_info().logical_type_ref(),
        Some(LogicalType::Timestamp { unit: TimeUnit::NANOS, .. })
    )
}

fn text(field: &Field, column: &Type) -> String {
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
        Field::Long(count) if holds_nanoseconds(column) => {
            instant(jiff::Timestamp::from_nanosecond((*count).into()))
        }
        other => other.to_string(),
    }
}

//! The levels of `row`.

use rvfl_core::Result;
use rvfl_data::{Column, Data, Source, Values};
use rvfl_lang::ROW;

/// With each row's number, after this prefix, as its level of `row`.
pub fn with_row_labels(data: &Data, prefix: &str) -> Result<Data> {
    let mut table = data.table()?;
    table.columns.retain(|column| column.name != ROW);
    let labels = Values::text((1..=table.len()).map(|row| format!("{prefix}{row}")));
    table.columns.push(Column::new(ROW.into(), labels).into());
    Ok(data.with_table(table))
}

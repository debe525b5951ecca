//! Worksheets, through calamine.

use super::cells::Records;
use crate::listed;
use calamine::{Data as Cell, DataType, Reader as _};
use rvfl_core::fail;
use rvfl_core::{Error, Result};
use std::path::Path;

pub(super) fn records(path: &Path, wanted: Option<&str>) -> Result<Records> {
    let origin = path.display();
    let unreadable = |cause: calamine::Error| {
        Error::Data(format!("{origin} is not a readable workbook: {cause}"))
    };
    let mut workbook = calamine::open_workbook_auto(path).map_err(unreadable)?;
    let names = workbook.sheet_names();
    let mut sheets = Vec::new();
    for name in names.iter().filter(|name| wanted.is_none_or(|wanted| wanted == *name)) {
        let range = workbook.worksheet_range(name).map_err(unreadable)?;
        if range.used_cells().next().is_some() {
            sheets.push((name, range));
        }
    }
    if sheets.len() != 1 {
        fail!(
            Data,
            "{origin} has data on {} matching sheets; pick one of {} with --sheet",
            sheets.len(),
            listed(&names)
        );
    }
    let range = sheets.remove(0).1;
    let (first_line, mut row) = (range.start().map_or(0, |(row, _)| row as usize) + 1, 0);
    let next = Box::new(move |record: &mut super::cells::Record| {
        if row == range.height() {
            return Ok(false);
        }
        record.line = first_line + row;
        record.fields = range[row].iter().map(text).collect();
        row += 1;
        Ok(true)
    });
    Ok(Records { next, decimal: None, starts_with_header: false })
}

fn text(cell: &Cell) -> String {
    match cell {
        Cell::DateTime(time) if time.is_datetime() => {
            cell.as_datetime().map_or_else(|| cell.to_string(), |time| time.to_string())
        }
        // An exponent marks the point as decimal, whatever the cells that are text use.
        Cell::Float(number) if number.fract() != 0.0 => format!("{number}e0"),
        _ => cell.to_string(),
    }
}

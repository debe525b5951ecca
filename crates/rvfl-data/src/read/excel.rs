//! Worksheets, through calamine. A cell keeps its type, and only text is guessed at later.

use super::Reader;
use super::cells::{Chunk, Records, Stored};
use super::date::{MILLISECONDS_PER_DAY, civil_days, iso_days, iso_text};
use calamine::{
    CellErrorType, Data as Value, Dimensions, Reader as _, SheetType, SheetVisible, Sheets,
};
use rvfl_core::listed;
use rvfl_core::{Error, Result, fail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each takes about 30 bytes here.
const MAX_CELLS: usize = 50_000_000;
/// Nobody leaves more than this between two rows of one table.
const MAX_EMPTY_ROWS: u32 = 1_000;

type Workbook = Sheets<std::io::BufReader<std::fs::File>>;
/// A row and a column, from 0.
type Position = (u32, u32);

/// Only the cells in use, since one far from the rest would make a grid enormous.
#[derive(Default)]
struct Sheet {
    values: BTreeMap<Position, Value>,
    /// Formulas whose results were never stored.
    uncomputed: BTreeSet<Position>,
    merged: Vec<Dimensions>,
}

pub(super) fn records(path: &Path, reader: &Reader) -> Result<Records> {
    let origin = path.display().to_string();
    let mut sheet = only_sheet(path, reader.sheet.as_deref(), &origin)?;
    sheet.values.retain(|&(row, _), _| row as usize >= reader.skip);
    let notes = sheet.leave_out_margin(&origin).into_iter().collect();
    let mut chunks = vec![sheet.chunk(&origin)?];
    Ok(Records { next: Box::new(move |_| Ok(std::mem::take(&mut chunks))), delimiter: None, notes })
}

/// The one that is `wanted`, or else the only visible one with data.
fn only_sheet(path: &Path, wanted: Option<&str>, origin: &str) -> Result<Sheet> {
    let unreadable = |cause: calamine::Error| {
        Error::Data(format!("{origin} is not a readable workbook: {cause}").into())
    };
    let mut workbook = calamine::open_workbook_auto(path).map_err(unreadable)?;
    let mut known = workbook.sheets_metadata().to_vec();
    known.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_candidate = |sheet: &&calamine::Sheet| {
        wanted.map_or(sheet.visible == SheetVisible::Visible, |wanted| wanted == sheet.name)
    };
    let mut sheets = Vec::new();
    for candidate in known.iter().filter(is_candidate) {
        let mut sheet = Sheet::read(&mut workbook, &candidate.name).map_err(unreadable)?;
        if let Sheets::Ods(_) = workbook {
            sheet.merged = super::ods::merged_cells(path, &candidate.name)
                .map_err(|cause| unreadable(cause.into()))?;
        }
        sheets.extend((!sheet.values.is_empty()).then_some(sheet));
    }
    if sheets.len() != 1 {
        fail!(
            Data,
            "{origin} has data on {} matching sheets; pick one of {} with --sheet",
            sheets.len(),
            listed(known.iter().map(|sheet| &sheet.name))
        );
    }
    Ok(sheets.remove(0))
}

/// Such as `AB12`.
fn address((row, column): Position) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters: Vec<char> = places.map(|place| char::from(b'A' + (place % 26) as u8)).collect();
    format!("{}{}", letters.into_iter().rev().collect::<String>(), u64::from(row) + 1)
}

impl Sheet {
    fn read(workbook: &mut Workbook, name: &str) -> Result<Self, calamine::Error> {
        let mut sheet = Self::default();
        if let Sheets::Xlsx(workbook) = workbook {
            sheet.merged = workbook.merge_cells_by_sheet_name(name)?;
            let mut formulas = Vec::new();
            let mut cells = workbook.worksheet_cells_reader(name)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                formulas.extend(cell.formula.map(|_| cell.pos));
                // Some programs store a formula's error as its text.
                let value = match Value::from(cell.value) {
                    Value::String(text) if text.starts_with('#') => {
                        text.parse().map_or(Value::String(text), Value::Error)
                    }
                    value => value,
                };
                if value != Value::Empty {
                    sheet.values.insert(cell.pos, value);
                }
            }
            sheet.mark_uncomputed(formulas, false);
            return Ok(sheet);
        }
        if let Sheets::Xls(workbook) = workbook {
            sheet.merged = workbook.merge_cells_by_sheet_name(name)?;
        }
        let range = workbook.worksheet_range(name)?;
        let (top, left) = range.start().unwrap_or_default();
        let placed = |(row, column, value): (usize, usize, &Value)| {
            ((top + row as u32, left + column as u32), value.clone())
        };
        sheet.values = range.used_cells().map(placed).collect();
        let formulas = workbook.worksheet_formula(name)?;
        let (top, left) = formulas.start().unwrap_or_default();
        let positions =
            formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
        sheet.mark_uncomputed(positions.collect(), true);
        Ok(sheet)
    }

    /// Programs that write formulas store either no result or a zero for every one. In some formats, no result
    /// `may_be_empty_text`, so one formula with a result shows that all were computed.
    fn mark_uncomputed(&mut self, mut formulas: Vec<Position>, may_be_empty_text: bool) {
        let is_zero = |cell: &Position| self.values.get(cell) == Some(&Value::Float(0.0));
        let is_blank = |cell: &Position| self.values.get(cell).is_none_or(|value| *value == "");
        let are_placeholders = formulas.len() > 1 && formulas.iter().all(is_zero)
            || may_be_empty_text && formulas.iter().all(is_blank);
        formulas.retain(|cell| {
            are_placeholders || !may_be_empty_text && !self.values.contains_key(cell)
        });
        self.values.extend(formulas.iter().map(|&cell| (cell, Value::Empty)));
        self.uncomputed = formulas.into_iter().collect();
    }

    /// Drops remarks to the right of the table, beyond an empty column, and says so.
    fn leave_out_margin(&mut self, origin: &str) -> Option<String> {
        let mut counts = BTreeMap::<u32, usize>::new();
        self.values.keys().for_each(|&(_, column)| *counts.entry(column).or_default() += 1);
        let fullest = *counts.values().max()?;
        // A column of the table is rarely more than nine tenths empty, and then has a neighbour.
        let mut last = *counts.iter().rfind(|(_, count)| 10 * **count > fullest)?.0;
        while last < u32::MAX && counts.contains_key(&(last + 1)) {
            last += 1;
        }
        let first = *self.values.keys().find(|(_, column)| *column > last)?;
        self.values.retain(|&(_, column), _| column <= last);
        Some(format!(
            "left out what stands apart to the right of the table in {origin}, such as cell {}",
            address(first)
        ))
    }

    fn chunk(&self, origin: &str) -> Result<Chunk> {
        let mut chunk = Chunk::new();
        let columns = || self.values.keys().map(|&(_, column)| column);
        let (Some(left), Some(right)) = (columns().min(), columns().max()) else {
            return Ok(chunk);
        };
        let positions: Vec<Position> = self.values.keys().copied().collect();
        if let Some(pair) = positions
            .windows(2)
            .find(|pair| pair[1].0 - pair[0].0 - u32::from(pair[1].0 > pair[0].0) > MAX_EMPTY_ROWS)
        {
            fail!(
                Data,
                "cell {} of {origin} lies more than {MAX_EMPTY_ROWS} empty rows below the table; clear it",
                address(pair[1])
            );
        }
        let (top, bottom) = (positions[0].0, positions[positions.len() - 1].0);
        if ((bottom - top) as usize + 1).saturating_mul((right - left) as usize + 1) > MAX_CELLS {
            fail!(
                Data,
                "{origin} reaches to cell {}, and a worksheet may span at most {MAX_CELLS} cells; save it as CSV or Parquet",
                address((bottom, right))
            );
        }
        let mut merged: Vec<&Dimensions> = self.merged.iter().collect();
        merged.sort_by_key(|region| std::cmp::Reverse(region.start));
        let mut open = Vec::<&Dimensions>::new();
        for row in top..=bottom {
            open.extend(std::iter::from_fn(|| merged.pop_if(|region| region.start.0 <= row)));
            open.retain(|region| region.end.0 >= row);
            chunk.start_row(row.saturating_add(1));
            for column in left..=right {
                let region = open.iter().find(|region| region.contains(row, column));
                let (text, stored) = self.cell((row, column), region.copied());
                chunk.push(&text);
                chunk.stored.push(stored);
            }
            if chunk.text.len() > i32::MAX as usize {
                fail!(Data, "{origin} has more than 2 GiB of text; save it as CSV or Parquet");
            }
        }
        Ok(chunk)
    }

    /// Its text, and what else it holds. A cell merged down a column shows its value in every row.
    fn cell(&self, position: Position, region: Option<&Dimensions>) -> (String, Option<Stored>) {
        let shown = region.map_or(position, |region| region.start);
        let fault =
            |cause: &str| Some(Stored::Fault(format!("cell {} {cause}", address(shown)).into()));
        let Some(value) = self.values.get(&shown) else { return (String::new(), None) };
        let number = |number: f64| (number.to_string(), Some(Stored::Number(number)));
        let date = |days: Option<f64>| match days {
            Some(days) => (iso_text(days), Some(Stored::Date(days))),
            None => (value.to_string(), fault("is no date in the calendar; correct it")),
        };
        match value {
            _ if shown.1 != position.1 => {
                (String::new(), fault("is merged across several columns; unmerge it"))
            }
            _ if self.uncomputed.contains(&shown) => (
                String::new(),
                fault(
                    "has a formula that was never computed; open the workbook in a spreadsheet and save it",
                ),
            ),
            Value::Float(own) if own.is_finite() => number(*own),
            Value::Int(own) => number(*own as f64),
            Value::DateTime(time) if time.is_duration() || (0.0..1.0).contains(&time.as_f64()) => {
                number(time.as_f64())
            }
            // Excel has no such dates, and the programs that write them count them differently.
            Value::DateTime(time) if time.as_f64() < 0.0 => (
                value.to_string(),
                fault(
                    "has a date before the workbook's calendar begins; write it as text, such as 1850-03-31",
                ),
            ),
            Value::DateTimeIso(text) => date(iso_days(text)),
            Value::DurationIso(text) => match text
                .parse::<jiff::Span>()
                .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            {
                Ok(duration) => number(duration.as_secs_f64() / (MILLISECONDS_PER_DAY / 1e3)),
                Err(_) => (text.clone(), fault("is no length of time; correct it")),
            },
            Value::DateTime(time) => {
                let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
                let [month, day, hour, minute, second] =
                    [month, day, hour, minute, second].map(u8::cast_signed);
                let nanosecond = i32::from(millisecond) * 1_000_000;
                let civil = jiff::civil::DateTime::new(
                    year.cast_signed(),
                    month,
                    day,
                    hour,
                    minute,
                    second,
                    nanosecond,
                );
                date(civil.ok().map(civil_days))
            }
            Value::Error(error) if *error != CellErrorType::NA => (
                error.to_string(),
                fault(&format!(
                    "shows `{error}`; correct it, or add --na \"{error}\" if it means missing"
                )),
            ),
            _ => (value.to_string(), None),
        }
    }
}

//! Finds the table among a file's rows: titles above it, its header, and columns that are no data.

use super::Reader;
use super::cells::{Cells, NextRecord, Record, Records};
use super::number::{is_date_like, is_missing, looks_numeric};
use crate::MAX_COLUMNS;
use rvfl_core::Result;
use rvfl_core::fail;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

const EXAMINED_RECORDS: usize = 200;
/// What pandas and readr call a row index once it has been read and written again.
const INDEX_NAMES: [&str; 3] = ["Unnamed: 0", "...1", "__index_level_0__"];

pub(super) struct Layout {
    pub origin: Arc<str>,
    pub names: Vec<String>,
    /// For each column, whether the file gave it no name.
    pub unnamed: Vec<bool>,
    pub notes: Vec<String>,
    /// Leading fields of each record that are a row index.
    index_fields: usize,
    /// Trailing fields that a record may leave out.
    optional_fields: usize,
    examined: VecDeque<Record>,
    next: NextRecord,
    rows: u32,
}

/// The most frequent value; the largest of equals.
pub(super) fn usual(values: &[usize]) -> usize {
    let mut counts = BTreeMap::new();
    values.iter().for_each(|value| *counts.entry(*value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(value, _)| value)
}

impl Layout {
    pub fn new(mut records: Records, origin: &str, reader: &Reader) -> Result<Self> {
        let (mut examined, mut record) = (Vec::new(), Record::default());
        while examined.len() < EXAMINED_RECORDS && (records.next)(&mut record)? {
            if record.line > reader.skip && !record.is_blank() {
                examined.push(record.clone());
            }
        }
        if examined.is_empty() {
            fail!(Data, "{origin} is empty");
        }
        let mut notes = Vec::new();
        let titles =
            if records.starts_with_header || reader.skip > 0 { 0 } else { count_titles(&examined) };
        if titles > 0 {
            notes.push(format!(
                "skipped the title above line {} of {origin}",
                examined[titles].line
            ));
        }
        let mut examined = VecDeque::from(examined.split_off(titles));
        let has_header = records.starts_with_header
            || reader.header.unwrap_or_else(|| starts_with_names(examined.make_contiguous()));
        let mut names: Vec<String> =
            examined[0].fields.iter().map(|name| name.trim().to_owned()).collect();
        if has_header {
            examined.pop_front();
        } else {
            names.fill(String::new());
            notes.push(format!(
                "{origin} has no header, so its columns are named by position, from `1`"
            ));
        }
        if names.len() > MAX_COLUMNS {
            fail!(
                Data,
                "{origin} has {} columns, and a table may have at most {MAX_COLUMNS}",
                names.len()
            );
        }
        let index_fields =
            usize::from(has_header && take_index(&mut names, examined.make_contiguous()));
        if index_fields > 0 {
            notes.push(format!("left out the unnamed first column of {origin}, a row index"));
        }
        let unnamed: Vec<bool> = names.iter().map(String::is_empty).collect();
        let optional_fields = if has_header {
            unnamed.iter().rev().take_while(|unnamed| **unnamed).count()
        } else {
            0
        };
        let name = |(name, position): (String, usize)| {
            if name.is_empty() { position.to_string() } else { name }
        };
        let names = names.into_iter().zip(1..).map(name).collect();
        Ok(Self {
            origin: origin.into(),
            names,
            unnamed,
            notes,
            index_fields,
            optional_fields,
            examined,
            next: records.next,
            rows: 0,
        })
    }

    /// The next rows, up to about `most` cells; none at the end of the file.
    pub fn next_cells(&mut self, most: usize) -> Result<Cells> {
        let width = self.names.len();
        let mut cells =
            Cells { places: Vec::new(), columns: vec![csv::StringRecord::new(); width] };
        let mut record = Record::default();
        while cells.places.len() * width < most {
            match self.examined.pop_front() {
                Some(examined) => record = examined,
                None if (self.next)(&mut record)? => {}
                None => break,
            }
            if record.is_blank() {
                continue;
            }
            let expected = self.index_fields + width;
            let has_extra = record.fields.len() > expected
                && record.fields.iter().skip(expected).any(|field| !field.trim().is_empty());
            if has_extra || record.fields.len() + self.optional_fields < expected {
                fail!(
                    Data,
                    "line {} of {} has {} fields, but the table has {expected} columns; mend or remove the line, or set --delimiter or --skip",
                    record.line,
                    self.origin,
                    record.fields.len()
                );
            }
            let fields = record.fields.iter().skip(self.index_fields).chain(std::iter::repeat(""));
            cells
                .columns
                .iter_mut()
                .zip(fields)
                .for_each(|(column, field)| column.push_field(field.trim()));
            self.rows = self.rows.saturating_add(1);
            cells.places.push([self.rows, record.line as u32]);
        }
        Ok(cells)
    }
}

fn filled(record: &Record) -> usize {
    record.fields.iter().filter(|field| !field.trim().is_empty()).count()
}

fn is_value(field: &str) -> bool {
    looks_numeric(field.trim()) || is_date_like(field.trim())
}

fn is_all_words(record: &Record) -> bool {
    !record.fields.iter().any(is_value)
}

/// How many leading records are not part of the table.
fn count_titles(records: &[Record]) -> usize {
    let widest = records.iter().map(filled).max().unwrap_or(0);
    let width = usual(&records[records.len() / 2..].iter().map(filled).collect::<Vec<_>>());
    // A header may lack one name, that of the index.
    let could_be_header = |record: &Record| {
        let has_unnamed_index = record.fields.get(0) == Some("") && filled(record) + 1 == width;
        is_all_words(record)
            && filled(record) + 1 >= width
            && (filled(record) > 1 || widest == 1 || has_unnamed_index)
    };
    let is_title = |pair: &[Record]| {
        let (record, below) = (&pair[0], &pair[1]);
        let is_set_apart = below.line > record.line + 1 || filled(record) < filled(below);
        let is_comment = record.fields[0].starts_with('#')
            && (below.fields[0].starts_with('#') || could_be_header(below));
        match could_be_header(record) {
            _ if is_comment => true,
            true => is_set_apart && could_be_header(below) && !records.iter().all(is_all_words),
            false => {
                2 * filled(record) <= width || filled(record) < width && could_be_header(below)
            }
        }
    };
    let titles = records.windows(2).take_while(|pair| is_title(pair)).count();
    // Sparse rows with no header below them are data.
    let is_data = |record: &Record| {
        record.fields.len() >= width
            && record.fields.iter().all(|field| is_missing(field.trim()) || is_value(field))
    };
    if could_be_header(&records[titles]) {
        titles
    } else {
        records[..titles].iter().take_while(|record| !is_data(record)).count()
    }
}

/// Whether the first record names the columns: it has a word where the rest have numbers, or
/// there are no numbers to go by.
fn starts_with_names(records: &[Record]) -> bool {
    let (first, rest) = (&records[0].fields, &records[1..]);
    if is_all_words(&records[0]) {
        return true;
    }
    // pandas numbers the columns of an unnamed frame from 0.
    let counted = first.iter().skip_while(|field| field.is_empty());
    if first.len() > 2 && counted.enumerate().all(|(position, field)| field == position.to_string())
    {
        return true;
    }
    first.iter().enumerate().any(|(column, field)| {
        let below =
            rest.iter().filter(|record| record.fields.get(column).is_some_and(is_value)).count();
        !is_value(field) && !is_missing(field.trim()) && 2 * below > rest.len()
    })
}

/// Whether each record starts with a row index; its name, if it has one, is removed.
fn take_index(names: &mut Vec<String>, records: &[Record]) -> bool {
    // R's write.table gives the index no header field at all.
    let is_longer = |record: &Record| record.fields.len() == names.len() + 1;
    let ends_filled = |record: &Record| !record.fields[names.len()].trim().is_empty();
    let firsts: std::collections::HashSet<_> =
        records.iter().map(|record| &record.fields[0]).collect();
    if !records.is_empty() && records.iter().all(is_longer) && records.iter().any(ends_filled) {
        return firsts.len() == records.len() && names.len() > 1;
    }
    let is_index =
        names.len() > 1 && (names[0].is_empty() || INDEX_NAMES.contains(&names[0].as_str()));
    if is_index {
        names.remove(0);
    }
    is_index
}

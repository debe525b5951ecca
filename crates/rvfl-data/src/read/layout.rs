//! Finds the table among a file's rows: titles above it, its header, and columns that are no data.

use super::Reader;
use super::cells::{Cells, Chunk, Row, Stored};
use super::date::is_date_like;
use super::number::{is_missing, looks_numeric};
use crate::MAX_COLUMNS;
use rayon::prelude::*;
use rvfl_core::{Result, fail};
use std::collections::BTreeMap;
use std::sync::Arc;

const EXAMINED_RECORDS: usize = 200;
/// What pandas and readr call a row index once it has been read and written again.
const INDEX_NAMES: [&str; 3] = ["Unnamed: 0", "...1", "__index_level_0__"];

pub(super) struct Layout {
    pub origin: Arc<str>,
    pub headings: Vec<Heading>,
    pub notes: Vec<String>,
    /// The first that can hold data.
    first_line: u32,
    /// In each record, with any row index.
    fields: usize,
    /// Trailing fields that a record may leave out.
    optional_fields: usize,
    /// Empty rows since the last one with data.
    skipped: u32,
}

#[derive(Debug, Clone)]
pub(super) struct Heading {
    /// Its position, if the file gave it none.
    pub name: String,
    pub is_named: bool,
    pub field: usize,
    /// Why a worksheet's cell could not name it.
    pub fault: Option<Box<str>>,
}

/// One of the first rows that are not blank.
struct Record<'a> {
    line: u32,
    fields: Vec<&'a str>,
}

/// The most frequent value; the largest of equals.
pub(super) fn usual(values: &[usize]) -> usize {
    let mut counts = BTreeMap::new();
    values.iter().for_each(|value| *counts.entry(*value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(value, _)| value)
}

impl Layout {
    /// From the first chunks of a file.
    pub fn new(chunks: &[Chunk], origin: &str, reader: &Reader) -> Result<Self> {
        let rows = chunks.iter().flat_map(|chunk| chunk.rows.iter().map(move |row| (chunk, row)));
        let rows: Vec<_> =
            rows.filter(|(chunk, row)| !chunk.is_blank(row)).take(EXAMINED_RECORDS).collect();
        let examined: Vec<Record> = rows
            .iter()
            .map(|(chunk, row)| Record { line: row.line, fields: chunk.fields(row).collect() })
            .collect();
        if examined.is_empty() {
            fail!(Data, "{origin} is empty");
        }
        let mut notes = Vec::new();
        let titles = if reader.skip > 0 { 0 } else { count_titles(&examined) };
        let top = &examined[titles];
        if titles > 0 {
            notes.push(format!("skipped the title above line {} of {origin}", top.line));
        }
        let has_header = reader.header.unwrap_or_else(|| starts_with_names(&examined[titles..]));
        let mut names = top.fields.clone();
        if !has_header {
            names.fill("");
            notes.push(format!(
                "{origin} has no header, so its columns are named by position, from `1`"
            ));
        }
        let index_fields =
            usize::from(has_header && take_index(&mut names, &examined[titles + 1..]));
        if index_fields > 0 {
            notes.push(format!("left out the unnamed first column of {origin}, a row index"));
        }
        if names.len() > MAX_COLUMNS {
            fail!(
                Data,
                "{origin} has {} columns, and a table may have at most {MAX_COLUMNS}",
                names.len()
            );
        }
        let (chunk, header) = rows[titles];
        let heading = |(position, name): (usize, &&str)| Heading {
            name: if name.is_empty() { (position + 1).to_string() } else { name.to_string() },
            is_named: !name.is_empty(),
            field: index_fields + position,
            fault: match chunk.cell(header, index_fields + position).stored {
                Some(Stored::Fault(fault)) if has_header => Some(fault.clone()),
                _ => None,
            },
        };
        Ok(Self {
            origin: origin.into(),
            headings: names.iter().enumerate().map(heading).collect(),
            notes,
            first_line: top.line.saturating_add(has_header.into()),
            fields: index_fields + names.len(),
            optional_fields: names
                .iter()
                .rev()
                .take_while(|name| has_header && name.is_empty())
                .count(),
            skipped: 0,
        })
    }

    /// Keeps the rows that hold data, each of which must have the table's width.
    pub fn cells(&mut self, mut chunks: Vec<Chunk>, rows_before: u32) -> Result<Cells> {
        let trailing = chunks.par_iter_mut().map(|chunk| self.keep_data(chunk)).collect::<Vec<_>>();
        for (chunk, trailing) in chunks.iter_mut().zip(trailing) {
            if let Some(first) = chunk.rows.first_mut() {
                first.skipped_above += std::mem::take(&mut self.skipped);
            }
            self.skipped += trailing?;
        }
        Ok(Cells { chunks, rows_before })
    }

    /// Returns the number of empty rows at the chunk's end.
    fn keep_data(&self, chunk: &mut Chunk) -> Result<u32> {
        let mut rows = Vec::with_capacity(chunk.rows.len());
        let mut skipped = 0;
        for row in chunk.rows.iter().filter(|row| row.line >= self.first_line) {
            let fields = row.fields as usize;
            if chunk.is_blank(row) {
                // An empty line is a row only where a row needs no delimiter.
                skipped += u32::from(fields > 1 || self.fields == 1);
                continue;
            }
            let has_extra =
                (self.fields..fields).any(|field| !chunk.cell(row, field).text.is_empty());
            if has_extra || fields + self.optional_fields < self.fields {
                fail!(
                    Data,
                    "line {} of {} has {fields} fields, but the table has {} columns; mend or remove the line, or set --delimiter or --skip",
                    row.line,
                    self.origin,
                    self.fields
                );
            }
            rows.push(Row { skipped_above: std::mem::take(&mut skipped), ..*row });
        }
        chunk.rows = rows;
        Ok(skipped)
    }
}

fn filled(record: &Record) -> usize {
    record.fields.iter().filter(|field| !field.is_empty()).count()
}

fn is_value(field: &str) -> bool {
    looks_numeric(field) || is_date_like(field)
}

fn is_all_words(record: &Record) -> bool {
    !record.fields.iter().any(|field| is_value(field))
}

/// How many leading records are not part of the table.
fn count_titles(records: &[Record]) -> usize {
    let widest = records.iter().map(filled).max().unwrap_or(0);
    let width = usual(&records[records.len() / 2..].iter().map(filled).collect::<Vec<_>>());
    // A header may lack one name, that of the index.
    let could_be_header = |record: &Record| {
        let has_unnamed_index = record.fields[0].is_empty() && filled(record) + 1 == width;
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
            && record.fields.iter().all(|field| is_missing(field) || is_value(field))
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
    if first.len() > 2
        && counted.enumerate().all(|(position, field)| *field == position.to_string())
    {
        return true;
    }
    first.iter().enumerate().any(|(column, field)| {
        let below = rest
            .iter()
            .filter(|record| record.fields.get(column).is_some_and(|own| is_value(own)))
            .count();
        !is_value(field) && !is_missing(field) && 2 * below > rest.len()
    })
}

/// Whether each record starts with a row index; its name, if it has one, is removed.
fn take_index(names: &mut Vec<&str>, records: &[Record]) -> bool {
    // R's write.table gives the index no header field at all.
    let is_longer = |record: &Record| record.fields.len() == names.len() + 1;
    let ends_filled = |record: &Record| !record.fields[names.len()].is_empty();
    let firsts: std::collections::HashSet<_> =
        records.iter().map(|record| &record.fields[0]).collect();
    if !records.is_empty() && records.iter().all(is_longer) && records.iter().any(ends_filled) {
        return firsts.len() == records.len() && names.len() > 1;
    }
    let is_index = names.len() > 1 && (names[0].is_empty() || INDEX_NAMES.contains(&names[0]));
    if is_index {
        names.remove(0);
    }
    is_index
}

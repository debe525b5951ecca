//! A block of a file as it was written, from which its columns are read and can be read again.

use super::Reader;
use super::cells::Cells;
use super::convert::{Converter, Fault, Faulty, Spellings};
use super::date::iso_offset;
use super::number::is_missing;
use super::typing::Plan;
use crate::{Column, Doubt, Notation, Numerals, Table, Unit, Values, Zoned};
use rayon::prelude::*;
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Written {
    pub(super) cells: Cells,
    pub(super) plans: Arc<Vec<Plan>>,
    pub(super) reader: Arc<Reader>,
    pub(super) delimiter: Option<u8>,
    pub(super) origin: Arc<str>,
}

impl Written {
    pub fn width(&self) -> usize {
        self.plans.len()
    }

    /// The rows' places, without their columns.
    fn places(&self) -> Table {
        let numbers = (1..).map(|row| self.cells.rows_before.saturating_add(row));
        let places =
            numbers.zip(self.cells.rows()).map(|(number, row)| [number, row.line]).collect();
        Table {
            columns: Default::default(),
            places: Arc::new(places),
            origin: Some(self.origin.clone()),
            past: None,
        }
    }

    fn is_comma_delimited(&self) -> bool {
        self.delimiter == Some(b',')
    }

    /// `spellings` has an entry for each column, and carries over from block to block.
    pub(super) fn table(&self, spellings: &mut [Spellings]) -> Table {
        let converter = Converter::new(&self.reader.missing, self.is_comma_delimited());
        // A chunk is converted whole while it is in cache.
        let by_chunk = self.cells.chunks.par_iter().map(|chunk| {
            let values = |plan: &Plan| converter.values(chunk, plan.heading.field, &plan.notation);
            self.plans.iter().map(values).collect::<Vec<_>>()
        });
        let mut by_column: Vec<Vec<_>> = self.plans.iter().map(|_| Vec::new()).collect();
        for parts in by_chunk.collect::<Vec<_>>() {
            by_column.iter_mut().zip(parts).for_each(|(column, part)| column.push(part));
        }
        let places = self.places();
        let columns = by_column.into_par_iter().zip(&*self.plans).zip(spellings);
        let columns: Vec<_> = columns
            .map(|((parts, plan), spellings)| {
                Arc::new(self.column(plan, parts, &converter, spellings, &places))
            })
            .collect();
        Table { columns: columns.into_iter().collect(), ..places }
    }

    /// The column at `position` of `table`, whose rows are some of these, under another notation and
    /// with more codes for a missing value. `None` if it is better left as it is.
    pub fn reread(
        &self,
        position: usize,
        notation: &Notation,
        missing: &[String],
        own: &Column,
        table: &Table,
    ) -> Option<Column> {
        let heading = self.plans[position].heading.clone();
        let is_settled = *notation == own.notation
            && missing.iter().all(|code| self.reader.missing.contains(code));
        if is_settled || self.reader.forces_text(&heading.name) {
            return None;
        }
        let mut notation = notation.clone();
        let mut assumes_point = self.is_comma_delimited();
        // Commas between fields speak against a decimal comma that only the fit suggests.
        if let Notation::Numbers(Numerals { decimal: decimal @ Some(','), .. }) = &mut notation
            && matches!(own.notation, Notation::Numbers(Numerals { decimal: None, .. }))
            && assumes_point
            && self.width() > 1
        {
            *decimal = None;
            assumes_point = false;
        }
        let missing = [&self.reader.missing[..], missing].concat();
        let converter = Converter::new(&missing, assumes_point);
        let parts: Vec<_> = self
            .cells
            .chunks
            .par_iter()
            .map(|chunk| converter.values(chunk, heading.field, &notation))
            .collect();
        let is_stray = |part: &Result<_, Faulty>| {
            part.as_ref().is_err_and(|own| matches!(own.fault, Fault::Stray))
        };
        if own.doubt.is_none() && parts.iter().any(is_stray) {
            return None;
        }
        let column = self.column(
            &Plan { heading, notation },
            parts,
            &converter,
            &mut Spellings::default(),
            &self.places(),
        );
        Some(column.take(self.positions(table)))
    }

    /// The text of a column, in the rows of `table`.
    pub fn texts(&self, position: usize, table: &Table) -> Vec<String> {
        let cells: Vec<_> = self.cells.column(self.plans[position].heading.field, 1).collect();
        self.positions(table).map(|row| cells[row].text.to_owned()).collect()
    }

    /// For each row of `table`, how many rows above it were left out.
    pub fn skipped(&self, table: &Table) -> Vec<usize> {
        let rows: Vec<_> = self.cells.rows().collect();
        self.positions(table).map(|row| rows[row].skipped_above as usize).collect()
    }

    fn positions(&self, table: &Table) -> impl Iterator<Item = usize> + Clone {
        table
            .places
            .iter()
            .map(|[number, _]| (number - self.cells.rows_before).saturating_sub(1) as usize)
    }

    /// Joins a column's chunks. One with a faulty cell stays text, with the fault as its doubt.
    fn column(
        &self,
        Plan { heading, notation }: &Plan,
        parts: Vec<Result<Values, Faulty>>,
        converter: &Converter,
        spellings: &mut Spellings,
        places: &Table,
    ) -> Column {
        let name = &heading.name;
        let mut doubt = heading
            .fault
            .as_ref()
            .map(|fault| format!("column `{name}` of {} has no name: {fault}", self.origin));
        let mut sound = Vec::new();
        let mut rows = 0;
        for (part, chunk) in parts.into_iter().zip(&self.cells.chunks) {
            match part {
                Ok(values) => sound.push(values),
                Err(faulty) => {
                    doubt = Some(faulty.message(name, notation, &places.place(rows + faulty.row)));
                    sound = self
                        .cells
                        .chunks
                        .iter()
                        .map(|chunk| converter.labels(chunk, heading.field))
                        .collect();
                    break;
                }
            }
            rows += chunk.rows.len();
        }
        let mut column =
            Column::new(name.clone(), Values::joined(&sound.iter().collect::<Vec<_>>()));
        column.notation = notation.clone();
        let missing_word = match notation {
            Notation::Labels { keeps_na: true, .. } => None,
            _ => drop_missing_words(&mut column.values),
        };
        match notation {
            _ if doubt.is_some() => column.doubt = doubt.map(Doubt::Unreadable),
            Notation::Numbers(Numerals { unit: Some(Unit::PerCent), .. }) => {
                column
                    .notes
                    .push(format!("read the percentages in `{name}` as fractions, so 40% is 0.4"));
            }
            Notation::Numbers(Numerals { unit: Some(Unit::Word(word)), .. }) => {
                column.notes.push(format!(
                    "read `{name}` as numbers of `{word}`; --text \"{name}\" reads labels"
                ));
            }
            Notation::Numbers(_) => {}
            Notation::Dates(order) => {
                column.notes.push(format!("read the dates in `{name}` as days since 1970-01-01"));
                column.doubt = (*order != self.reader.dates).then_some(Doubt::LocalDates);
                let offsets = self.cells.column(heading.field, 1).map(|cell| iso_offset(cell.text));
                if offsets.clone().any(|offset| offset.is_some()) {
                    column.notes.push(format!("read the times in `{name}` by their local clock"));
                    column.zoned = Some(Zoned { name: None, offsets: offsets.collect() });
                }
            }
            Notation::UnorderedDates => column.doubt = Some(Doubt::Dates),
            Notation::Labels { keeps_case, .. } => {
                column.notes.extend(missing_word.map(|word| {
                    format!("in `{name}`, read `{word}` as missing; --keep-na makes it a label")
                }));
                let merged =
                    (!keeps_case).then(|| spellings.merge_case(&mut column.values)).flatten();
                column.notes.extend(merged.map(|[odd, usual]| format!("in `{name}`, read labels that differ only in case or spacing as one, such as `{odd}` and `{usual}`; --keep-case keeps them apart")));
            }
        }

        column
    }
}

/// Makes labels such as `NA` missing, and returns the first of them.
fn drop_missing_words(values: &mut Values) -> Option<String> {
    let Values::Text { labels, .. } = &*values else { return None };
    let word = labels.iter().find(|label| is_missing(label))?.clone();
    *values = values.relabelled(|label| if is_missing(label) { "" } else { label });
    Some(word)
}

//! Turns a column's cells into values, under a notation that has been settled.

use super::cells::{Cell, Chunk, Stored};
use super::date;
use super::number::{self, is_ambiguous, numeric_codes};
use crate::{MISSING, Notation, Numerals, Unit, Values, fold};
use std::collections::HashMap;

/// Why a cell does not fit its column's notation.
#[derive(Debug, Clone)]
pub(super) enum Fault {
    Stray,
    Ambiguous,
    Unit,
    /// What a worksheet's reader said of it.
    Stored(Box<str>),
}

/// The first faulty cell of a chunk.
#[derive(Debug)]
pub(super) struct Faulty {
    pub row: usize,
    pub text: String,
    pub fault: Fault,
}

pub(super) struct Converter<'a> {
    /// The user's own spellings of a missing value.
    missing: &'a [String],
    missing_numbers: Vec<f64>,
    /// Whether `1.250` has a decimal point where nothing shows the mark.
    assumes_point: bool,
}

impl<'a> Converter<'a> {
    pub fn new(missing: &'a [String], assumes_point: bool) -> Self {
        Self { missing, missing_numbers: numeric_codes(missing), assumes_point }
    }

    pub fn values(
        &self,
        chunk: &Chunk,
        field: usize,
        notation: &Notation,
    ) -> Result<Values, Faulty> {
        match notation {
            Notation::Numbers(numerals) => {
                let has_point = numerals.decimal.map_or(self.assumes_point, |mark| mark == '.');
                let is_plain = has_point && numerals.unit.is_none();
                let bare = |bytes: &[u8]| is_plain.then(|| fast_float2::parse(bytes).ok())?;
                self.numbers(chunk, field, notation, bare, |text| self.number(text, numerals))
            }
            Notation::Dates(order) => {
                self.numbers(chunk, field, notation, date::bare_days, |text| {
                    date::parse(text, *order).ok_or(Fault::Stray)
                })
            }
            Notation::UnorderedDates | Notation::Labels { .. } => {
                let stored =
                    chunk.rows.iter().take(chunk.stored.len()).map(|row| chunk.cell(row, field));
                for (row, cell) in stored.enumerate() {
                    self.stored(cell, notation).transpose().map_err(|fault| Faulty {
                        row,
                        text: cell.text.into(),
                        fault,
                    })?;
                }
                Ok(self.labels(chunk, field))
            }
        }
    }

    /// With no word but the user's taken for a missing value.
    pub fn labels(&self, chunk: &Chunk, field: usize) -> Values {
        let texts = chunk.rows.iter().map(|row| chunk.cell(row, field).text);
        Values::text(texts.map(|text| if self.is_code(text) { "" } else { text }))
    }

    fn is_code(&self, text: &str) -> bool {
        self.missing.iter().any(|code| code == text)
    }

    fn stored(&self, cell: Cell, notation: &Notation) -> Option<Result<f64, Fault>> {
        Some(match cell.stored? {
            _ if self.is_code(cell.text) => Ok(f64::NAN),
            // A spreadsheet makes a date of what is typed as `1.5` or `1-5` in some languages.
            Stored::Date(_) if matches!(notation, Notation::Numbers(_)) => Err(Fault::Stray),
            Stored::Number(_) if notation.is_date() => Err(Fault::Stray),
            Stored::Number(number) | Stored::Date(number) => Ok(*number),
            Stored::Fault(cause) => Err(Fault::Stored(cause.clone())),
        })
    }

    /// `parse_bare` takes the commonest spelling quickly, and `parse` the rest.
    fn numbers(
        &self,
        chunk: &Chunk,
        field: usize,
        notation: &Notation,
        parse_bare: impl Fn(&[u8]) -> Option<f64>,
        parse: impl Fn(&str) -> Result<f64, Fault>,
    ) -> Result<Values, Faulty> {
        let read =
            |cell: Cell| match self.stored(cell, notation).unwrap_or_else(|| parse(cell.text)) {
                Ok(number) if self.missing_numbers.contains(&number) || self.is_code(cell.text) => {
                    Ok(f64::NAN)
                }
                Err(_)
                    if cell.stored.is_none()
                        && (number::is_missing(cell.text) || self.is_code(cell.text)) =>
                {
                    Ok(f64::NAN)
                }
                outcome => outcome,
            };
        let is_plain = self.missing.is_empty() && chunk.stored.is_empty();
        let mut numbers = Vec::with_capacity(chunk.rows.len());
        for row in &chunk.rows {
            let bare = chunk.bytes(row, field).filter(|_| is_plain).and_then(&parse_bare);
            numbers.push(match bare {
                Some(number) if number.is_finite() => number,
                _ => {
                    let cell = chunk.cell(row, field);
                    read(cell).map_err(|fault| Faulty {
                        row: numbers.len(),
                        text: cell.text.into(),
                        fault,
                    })?
                }
            });
        }
        Ok(numbers.into())
    }

    fn number(&self, text: &str, Numerals { decimal, unit }: &Numerals) -> Result<f64, Fault> {
        let (digits, own_unit) = match unit {
            Some(Unit::Word(_)) => number::split_word(text)
                .map_or((text, None), |(digits, word)| (digits, Some(Unit::Word(word.into())))),
            Some(Unit::Points) if text.contains('%') => (text, Some(Unit::Points)),
            _ => (text, number::unit(text)),
        };
        let number = number::parse(digits, decimal.unwrap_or('.')).ok_or(Fault::Stray)?;
        match own_unit {
            _ if self.missing_numbers.contains(&number) => Ok(f64::NAN),
            _ if decimal.is_none()
                && is_ambiguous(digits)
                && (digits.contains(',') || !self.assumes_point) =>
            {
                Err(Fault::Ambiguous)
            }
            _ if own_unit != *unit => Err(Fault::Unit),
            // Dividing would round twice, and differ from what a spreadsheet stores.
            Some(Unit::PerCent) => format!("{number}e-2").parse().map_err(|_| Fault::Stray),
            _ => Ok(number),
        }
    }
}

impl Faulty {
    pub fn message(&self, name: &str, notation: &Notation, place: &str) -> String {
        let cell = rvfl_core::shown(&self.text);
        let kind = if notation.is_date() { "dates" } else { "numbers" };
        match &self.fault {
            Fault::Stray => format!(
                "column `{name}` holds {kind}, but {place} has `{cell}`; correct it, add --na \"{cell}\" if it means missing, or --text \"{name}\" if the column holds labels"
            ),
            Fault::Ambiguous => format!(
                "`{cell}` in column `{name}`, {place}, could have a decimal mark or grouped thousands; settle it with --decimal , or --decimal ."
            ),
            Fault::Unit => format!(
                "column `{name}` mixes units: {place} has `{cell}`; write all its values alike, or give --text \"{name}\" if they are labels"
            ),
            Fault::Stored(cause) => format!("in column `{name}`, {place}: {cause}"),
        }
    }
}

/// The spelling in use for each of a column's labels, by its folded form.
#[derive(Debug, Default)]
pub(super) struct Spellings(HashMap<String, String>);

impl Spellings {
    /// Gives labels that differ only in case their most frequent spelling; returns one changed pair.
    pub fn merge_case(&mut self, values: &mut Values) -> Option<[String; 2]> {
        /// A column with more labels is an identifier, and would fill memory over a long file.
        const REMEMBERED: usize = 100_000;
        let Values::Text { labels, codes } = &*values else { return None };
        let mut counts = vec![0_usize; labels.len()];
        codes.iter().filter(|&&code| code != MISSING).for_each(|&code| counts[code as usize] += 1);
        let mut by_count: Vec<usize> = (0..labels.len()).collect();
        by_count.sort_by_key(|&code| std::cmp::Reverse(counts[code]));
        if self.0.len() > REMEMBERED {
            self.0.clear();
        }
        let mut changes = HashMap::new();
        let mut first = None;
        for label in by_count.into_iter().map(|code| &labels[code]) {
            let chosen = self.0.entry(fold(label)).or_insert_with(|| label.clone());
            if chosen != label {
                first.get_or_insert_with(|| [label.clone(), chosen.clone()]);
                changes.insert(label.as_str(), chosen.clone());
            }
        }
        first.as_ref()?;
        *values = values.relabelled(|label| changes.get(label).map_or(label, String::as_str));
        first
    }
}

//! Rows held in memory, each knowing where it came from.

use super::{Column, Columns, Doubt, MISSING, Past, Values};
use rvfl_core::{Cause, Error, Result, fail};

use rvfl_lang::did_you_mean;
use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: Columns,
    /// For each row, its number among the data rows and its line in the file, both from 1. The line
    /// is 0 in a format that has none.
    pub places: Arc<Vec<[u32; 2]>>,
    /// The file's name, if there was one.
    pub origin: Option<Arc<str>>,
    /// For a model that reads earlier rows.
    pub past: Option<Past>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        self.origin.as_deref().unwrap_or("the table")
    }

    /// The error for when none of its rows counts.
    pub fn no_rows(&self) -> Error {
        Error::Data(Cause::NoRows { table: self.name().into() }.into())
    }

    /// "row 5 (line 6 of file.csv)", for messages.
    pub fn place(&self, row: usize) -> String {
        let [number, line] = self.places[row];
        match &self.origin {
            Some(origin) if line == 0 => format!("row {number} of {origin}"),
            Some(origin) => format!("row {number} (line {line} of {origin})"),
            None => format!("row {number}"),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Matches exactly or, failing that, the one name that differs only in case and spacing.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.position(name)?])
    }

    /// As [`Self::column`], without the cost of a message.
    pub fn find(&self, name: &str) -> Option<&Column> {
        if let [only] = self.columns.positions(name) { Some(&self.columns[*only]) } else { None }
    }

    /// That of [`Self::column`].
    pub fn position(&self, name: &str) -> Result<usize> {
        let found = self.columns.positions(name);
        let table = self.name();
        match *found {
            [only] => Ok(only),
            [] => {
                let mut hint = did_you_mean(name, self.names());
                if hint.is_empty() {
                    hint = format!("; its columns are {}", rvfl_core::listed(self.names()));
                }
                fail!(Data, Cause::MissingColumn { table: table.into(), column: name.into(), hint })
            }
            _ => fail!(
                Data,
                "{table} has {} columns called `{name}`; give each its own name",
                found.len()
            ),
        }
    }

    /// A column that must hold numbers; NaN is missing.
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        let column = self.column(name)?;
        match (&column.values, &column.doubt) {
            (_, Some(Doubt::Unreadable(message))) => fail!(Data, "{message}"),
            (_, Some(Doubt::Dates)) => fail!(Data, Cause::UnclearDates { column: name.into() }),
            (Values::Numbers(numbers), _) => Ok(numbers),
            (text, _) => {
                let is_word = |row: &usize| {
                    !text.is_missing(*row) && text.label(*row).parse::<f64>().is_err()
                };
                match (0..self.len()).find(is_word) {
                    Some(row) => fail!(
                        Data,
                        Cause::NotANumber {
                            column: name.into(),
                            place: self.place(row),
                            value: text.label(row)
                        }
                    ),
                    None => {
                        fail!(Data, Cause::NumbersAsText { column: name.into() })
                    }
                }
            }
        }
    }

    /// A column that must have a value in every row.
    pub fn complete(&self, name: &str) -> Result<&Column> {
        let column = self.column(name)?;
        match (0..self.len()).find(|&row| column.values.is_missing(row)) {
            Some(row) => {
                fail!(Data, Cause::MissingValue { column: name.into(), place: self.place(row) })
            }
            None => Ok(column),
        }
    }

    /// A sum of hashes of one column's cells, which does not depend on the rows' order.
    pub fn digest(&self, name: &str) -> Result<u64> {
        Ok(self.column(name)?.values.hashes().into_iter().fold(0, u64::wrapping_add))
    }

    /// Whether the sizes agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        self.columns.iter().all(|column| match &column.values {
            values if values.len() != self.len() => false,
            Values::Text { labels, codes } => {
                codes.iter().all(|&code| code == MISSING || (code as usize) < labels.len())
            }
            Values::Numbers(_) => true,
        })
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            columns: self.columns.map(|_, column| column.take(rows.clone()).into()),
            places: Arc::new(rows.clone().map(|row| self.places[row]).collect()),
            past: self.past.as_ref().map(|past| Past {
                rows: rows.clone().map(|row| past.rows[row]).collect(),
                whole: past.whole.clone(),
                positions: past.positions.clone(),
            }),
            origin: self.origin.clone(),
        }
    }

    /// With other values in the column at this position.
    pub fn with_values(&self, position: usize, values: Values) -> Self {
        let changed = Arc::new(Column::new(self.columns[position].name.clone(), values));
        let columns = self
            .columns
            .map(|own, column| if own == position { changed.clone() } else { column.clone() });
        Self { columns, ..self.clone() }
    }

    /// The rows that `keep` accepts, without a copy if that is all of them.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        let rows: Vec<usize> = (0..self.len()).filter(|&row| keep(row)).collect();
        if rows.len() == self.len() { self.clone() } else { self.take(rows.into_iter()) }
    }

    /// Consecutive blocks of nearly equal length, each at most `most` rows.
    pub fn blocks(&self, most: usize) -> impl Iterator<Item = Self> {
        rvfl_core::pass::ranges(self.len(), most)
            .map(|rows| if rows.len() == self.len() { self.clone() } else { self.take(rows) })
    }

    /// Tables with the same columns, one under another.
    pub fn joined(parts: &[Self]) -> Self {
        let [first, _, ..] = parts else { return parts.first().cloned().unwrap_or_default() };
        let join = |index: usize, _: &Arc<Column>| {
            Arc::new(Column::joined(
                &parts.iter().map(|part| &*part.columns[index]).collect::<Vec<_>>(),
            ))
        };
        Self {
            columns: first.columns.map(join),
            places: Arc::new(parts.iter().flat_map(|part| part.places.iter().copied()).collect()),
            origin: first.origin.clone(),
            past: first.past.clone().map(|past| Past {
                rows: parts
                    .iter()
                    .flat_map(|part| &part.past)
                    .flat_map(|own| &own.rows)
                    .copied()
                    .collect(),
                ..past
            }),
        }
    }
}

//! Internal to `rvfl`, with no stable interface: tables, from files or from Rust values.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]

#[cfg(feature = "arrow")]
mod arrow;
mod clock;
mod column;
mod columns;
mod labelled;
mod levels;
mod notation;
mod past;
mod read;
mod repeats;
mod reread;
mod steps;
mod survey;
mod table;
mod unnamed;

pub use clock::{Clock, Zoned};
pub use column::{Column, Doubt, MISSING, Values};
pub use columns::Columns;
pub use labelled::Labelled;
pub use levels::{Levels, UNSEEN, fold};
pub use notation::{Convention, Conventions, DateOrder, Notation, Numerals, Unit};
pub use past::Past;
pub use read::{Reader, iso_text};
pub use repeats::Repeats;
pub use steps::{Steps, day_of_month};
pub use survey::{ColumnSurvey, Survey};
pub use table::Table;

use read::{Stream, Written};
use rvfl_core::Result;
use rvfl_core::fail;
use std::path::Path;
use std::sync::Arc;

/// The most columns that a table may have.
const MAX_COLUMNS: usize = 100_000;

fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        fail!(Data, "a table may have at most {MAX_COLUMNS} columns");
    }
    Ok(())
}

/// Enough that handing out the task costs little beside its 30,000 cells.
fn columns_per_task(rows: usize) -> usize {
    1 + (1 << 15) / (1 + rows)
}

/// A table with named columns, and the roles that some of them play. Cloning is cheap.
///
/// ```
/// # fn main() -> rvfl_core::Result<()> {
/// # use rvfl_data as rvfl;
/// let data = rvfl::Data::new()
///     .column("dose", [1.0, 2.0, f64::NAN])?
///     .text_column("site", ["north", "south", "north"])?
///     .column("response", [0.3, 0.9, 0.4])?
///     .target("response")?;
/// assert_eq!(data.rows()?, 3);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
pub struct Data {
    head: Table,
    stream: Option<Arc<Stream>>,
    /// The text that `head` was read from.
    written: Option<Arc<Written>>,
    /// Those that `head` has been read again under, as each block of the stream will be.
    conventions: Vec<Arc<Conventions>>,
    /// The user's own spellings of a missing value.
    missing: Vec<String>,
    roles: Roles,
    file_notes: Vec<String>,
    /// Those on the file, then those on its columns.
    notes: Vec<String>,
}

impl Data {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file with the default [`Reader`].
    pub fn from_csv(path: impl AsRef<Path>) -> Result<Self> {
        Reader::new().read(path)
    }

    /// A table of numbers, given row by row. NaN is a missing value.
    pub fn from_rows(
        names: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl AsRef<[f64]>>,
    ) -> Result<Self> {
        let mut columns: Vec<(String, Vec<f64>)> =
            names.into_iter().map(|name| (name.into(), Vec::new())).collect();
        for (index, row) in rows.into_iter().enumerate() {
            let row = row.as_ref();
            if row.len() != columns.len() {
                fail!(
                    Data,
                    "row {} has {} values, but there are {} column names",
                    index + 1,
                    row.len(),
                    columns.len()
                );
            }
            columns.iter_mut().zip(row).for_each(|((_, column), value)| column.push(*value));
        }
        columns.into_iter().try_fold(Self::new(), |data, (name, values)| data.column(name, values))
    }

    /// Adds a column of numbers. NaN is a missing value.
    pub fn column(self, name: impl Into<String>, values: impl Into<Vec<f64>>) -> Result<Self> {
        let (name, values) = (name.into(), values.into());
        if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            fail!(
                Data,
                "column `{name}` is infinite in row {}; write NaN for a missing value",
                row + 1
            );
        }
        self.with_column(name, values.into())
    }

    /// Adds a column of labels. An empty one is a missing value.
    pub fn text_column(
        self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        self.with_column(name.into(), Values::text(labels))
    }

    fn with_column(self, name: String, values: Values) -> Result<Self> {
        let mut data = if self.is_streamed() { self.with_table(self.table()?) } else { self };
        data.conventions.clear();
        let table = &mut data.head;
        if table.columns.is_empty() {
            table.places = Arc::new((1..=values.len() as u32).map(|row| [row, row]).collect());
        }
        if values.len() != table.len() {
            fail!(
                Data,
                "column `{name}` has {} values, but the table has {} rows",
                values.len(),
                table.len()
            );
        }
        if table.columns.has_exactly(&name) {
            fail!(Data, "the table already has a column `{name}`");
        }
        check_width(table.columns.len() + 1)?;
        table.columns.push(Arc::new(Column::new(name, values)));
        Ok(data)
    }

    #[cfg(feature = "arrow")]
    fn from_table(head: Table) -> Self {
        let mut data = Self { head, ..Self::default() };
        data.gather_notes();
        data
    }

    fn gather_notes(&mut self) {
        let on_columns = self.head.columns.iter().flat_map(|column| &column.notes);
        self.notes = self.file_notes.iter().chain(on_columns).cloned().collect();
    }

    /// Names the column to predict: the model's `y`. Rows where it is missing are left out of a fit.
    pub fn target(mut self, name: &str) -> Result<Self> {
        self.roles.target = Some(self.head.column(name)?.name.clone());
        Ok(self)
    }

    /// Says what the [weights](Self::weights) mean. By default they are frequencies wherever they could be counts.
    /// Where they could not, presets take them as sampling weights, and other models fail.
    #[must_use]
    pub fn weight_kind(mut self, kind: WeightKind) -> Self {
        self.roles.weight_kind = Some(kind);
        self
    }

    /// Names a column of row weights. As frequencies, a row of weight 2 counts as two such rows.
    pub fn weights(mut self, name: &str) -> Result<Self> {
        self.roles.weights = Some(self.head.column(name)?.name.clone());
        Ok(self)
    }

    /// Keeps columns out of the model's `x`.
    pub fn ignore(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        for name in names {
            self.roles.ignored.push(self.head.column(name.as_ref())?.name.clone());
        }
        Ok(self)
    }

    /// Gives the table that a model names by `table`, such as the pairs of neighbours for `ICAR`.
    pub fn with_side_table(mut self, name: impl Into<String>, table: &Self) -> Result<Self> {
        self.roles.tables.insert(name.into(), table.table()?);
        Ok(self)
    }

    /// The rows at these positions, counted from 0, with the same roles.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (table, rows) = (self.table()?, rows.into_iter().collect::<Vec<_>>());
        if let Some(beyond) = rows.iter().find(|&&row| row >= table.len()) {
            fail!(Usage, "there is no row at position {beyond}: the table has {}", table.len());
        }
        Ok(self.with_table(table.take(rows.into_iter())))
    }

    /// The number of rows; a streamed file is read through to count them.
    pub fn rows(&self) -> Result<usize> {
        let mut rows = 0;
        self.for_each_block(|block| {
            rows += block.head.len();
            Result::<()>::Ok(())
        })?;
        Ok(rows)
    }

    /// Whether the rows stay in their file, to be read in blocks whenever they are used.
    pub fn is_streamed(&self) -> bool {
        self.stream.is_some()
    }

    /// The columns' names, in order.
    pub fn names(&self) -> Vec<&str> {
        self.head.names().collect()
    }

    /// Whether a column holds labels, not numbers.
    pub fn is_text(&self, name: &str) -> Result<bool> {
        Ok(matches!(self.head.column(name)?.values, Values::Text { .. }))
    }

    /// Whether a column holds dates, whose numbers are days since 1970.
    pub fn is_date(&self, name: &str) -> Result<bool> {
        Ok(self.head.column(name)?.notation.is_date())
    }

    /// A column's numbers, with NaN where one is missing.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.table()?.numbers(name)?.to_vec())
    }

    /// A column's cells as text, empty where one is missing.
    pub fn labels(&self, name: &str) -> Result<Vec<String>> {
        let table = self.table()?;
        let values = &table.column(name)?.values;
        Ok((0..table.len()).map(|row| values.label(row)).collect())
    }

    /// What the reader skipped, converted or merged on the way in.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// For each row, how many rows of the file were left out just above it, because they are empty or
    /// hold totals. With these, an output can be lined up with its file.
    pub fn skipped_rows(&self) -> Result<Vec<usize>> {
        let mut skipped = Vec::new();
        self.for_each_block(|Self { head, written, .. }| {
            skipped.extend(
                written.as_ref().map_or_else(|| vec![0; head.len()], |own| own.skipped(head)),
            );
            Result::<()>::Ok(())
        })?;
        Ok(skipped)
    }

    /// Calls `visit` on consecutive blocks of rows, so that a streamed file is never held whole.
    pub fn for_each_block<E: From<rvfl_core::Error>>(
        &self,
        mut visit: impl FnMut(&Self) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.stream {
            None => visit(self),
            Some(stream) => stream.blocks()?.try_for_each(|block| {
                let block = Self {
                    roles: self.roles.clone(),
                    file_notes: self.file_notes.clone(),
                    ..block?
                };
                visit(&self.conventions.iter().fold(block, |block, own| own.apply(&block)))
            }),
        }
    }
}

/// What the other crates need of [`Data`]. As a trait, it stays out of `rvfl`'s interface.
pub trait Source {
    /// All rows, or the first block of a streamed file.
    fn head(&self) -> &Table;
    fn roles(&self) -> &Roles;
    /// All rows, in memory.
    fn table(&self) -> Result<Table>;
    /// Some of the rows, with the same roles.
    fn with_table(&self, head: Table) -> Self;
    /// For a model that names no `table`.
    fn without_side_tables(self) -> Self;
    /// As one fold's part of this table.
    fn within(self, whole: &Table) -> Self;
    /// The user's own spellings of a missing value.
    fn missing_codes(&self) -> &[String];
}

impl Source for Data {
    fn head(&self) -> &Table {
        &self.head
    }

    fn roles(&self) -> &Roles {
        &self.roles
    }

    fn table(&self) -> Result<Table> {
        let mut parts = Vec::new();
        self.for_each_block(|block| {
            parts.push(block.head.clone());
            Result::<()>::Ok(())
        })?;
        Ok(Table::joined(&parts))
    }

    fn without_side_tables(mut self) -> Self {
        self.roles.tables.clear();
        self
    }

    fn with_table(&self, head: Table) -> Self {
        // A stream's text is only that of its first block.
        let written = self.written.clone().filter(|_| !self.is_streamed());
        Self { head, stream: None, written, ..self.clone() }
    }

    fn within(mut self, whole: &Table) -> Self {
        self.roles.whole = Some(whole.clone());
        self
    }

    fn missing_codes(&self) -> &[String] {
        &self.missing
    }
}

/// What a row's weight means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WeightKind {
    /// How many such rows there were.
    Frequency,
    /// How much of a population, or of a loss, the row stands for. Such weights are rescaled to their effective
    /// number of rows.
    Sampling,
}

/// The columns that are not inputs.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    pub target: Option<String>,
    pub weights: Option<String>,
    pub weight_kind: Option<WeightKind>,
    pub ignored: Vec<String>,
    /// Those that a model names by `table`.
    pub tables: std::collections::BTreeMap<String, Table>,
    /// The table that these rows were taken from for a cross-validation, whose places are all known.
    pub whole: Option<Table>,
}

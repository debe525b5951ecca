//! Each row's link to the rows before it in its series. It stays with the row through any selection.

use crate::{Column, Table};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Past {
    /// Each series in order of time, one after another. The row before each only stands in for those that it lacks.
    pub whole: Arc<Table>,
    /// For each of those rows, how many of its series come before it; `None` for a stand-in.
    pub positions: Arc<[Option<usize>]>,
    /// Where each of the table's own rows is among them.
    pub rows: Vec<usize>,
}

impl Past {
    /// How many rows come before each of the table's.
    pub fn earlier_rows(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().map(|&row| self.positions[row].unwrap_or(0))
    }

    /// The row of `whole` that is so many before one of its own, or else its series' stand-in.
    pub fn before(&self, row: usize, rows: usize) -> usize {
        row - self.positions[row].map_or(0, |position| rows.min(position + 1))
    }
}

impl Table {
    /// These rows, in the order that [`Past::whole`] has, with their links.
    pub fn linked(self, positions: Arc<[Option<usize>]>) -> Self {
        let whole = Self { past: None, ..self };
        let past =
            Past { rows: (0..whole.len()).collect(), whole: whole.clone().into(), positions };
        Self { past: Some(past), ..whole }
    }

    /// For each row, the one so many before it. `None` if the rows are not linked.
    pub fn lagged(&self, rows: usize) -> Option<Self> {
        let past = self.past.as_ref()?;
        let earlier: Vec<usize> = past.rows.iter().map(|&row| past.before(row, rows)).collect();
        let table = past.whole.take(earlier.iter().copied());
        Some(Self {
            past: Some(Past {
                rows: earlier,
                whole: past.whole.clone(),
                positions: past.positions.clone(),
            }),
            ..table
        })
    }

    /// With this column, in place of any of its name.
    pub fn with_column(mut self, column: Column) -> Self {
        if self.columns.has_exactly(&column.name) {
            self.columns.retain(|own| own.name != column.name);
        }
        self.columns.push(column.into());
        self
    }
}

//! A table's columns, in order and by name.

use crate::Column;
use foldhash::HashMap;
use std::sync::{Arc, OnceLock};

#[derive(Debug, Clone, Default)]
pub struct Columns {
    list: Vec<Arc<Column>>,
    /// Shared by all the blocks of a table.
    index: Arc<Index>,
}

#[derive(Debug, Clone, Default)]
struct Index {
    exact: HashMap<String, Vec<usize>>,
    plain: OnceLock<HashMap<String, Vec<usize>>>,
}

/// A name without its case and spacing.
fn plain(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Columns {
    pub fn push(&mut self, column: Arc<Column>) {
        let index = Arc::make_mut(&mut self.index);
        index.exact.entry(column.name.clone()).or_default().push(self.list.len());
        index.plain.take();
        self.list.push(column);
    }

    pub fn has_exactly(&self, name: &str) -> bool {
        self.index.exact.contains_key(name)
    }

    /// Of the columns with this name or, if there are none, with one that differs only in case and spacing.
    pub fn positions(&self, name: &str) -> &[usize] {
        let by_plain_name = || {
            let mut positions = HashMap::<_, Vec<_>>::default();
            for (position, column) in self.list.iter().enumerate() {
                positions.entry(plain(&column.name)).or_default().push(position);
            }
            positions
        };
        let loosely = || self.index.plain.get_or_init(by_plain_name).get(&plain(name));
        self.index.exact.get(name).or_else(loosely).map_or(&[], Vec::as_slice)
    }

    /// Other columns under the same names, made from each column and its position.
    pub fn map(&self, mut change: impl FnMut(usize, &Arc<Column>) -> Arc<Column>) -> Self {
        let list = self.list.iter().enumerate().map(|(position, own)| change(position, own));
        Self { list: list.collect(), index: self.index.clone() }
    }

    pub fn retain(&mut self, keep: impl Fn(&Column) -> bool) {
        *self = self.list.drain(..).filter(|column| keep(column)).collect();
    }
}

impl std::ops::Deref for Columns {
    type Target = [Arc<Column>];

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl FromIterator<Arc<Column>> for Columns {
    fn from_iter<I: IntoIterator<Item = Arc<Column>>>(list: I) -> Self {
        let mut columns = Self::default();
        list.into_iter().for_each(|column| columns.push(column));
        columns
    }
}

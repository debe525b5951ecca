//! Untyped text on its way from a file to a table.

use rvfl_core::Result;

/// One row of a file, as text.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    pub line: usize,
    pub fields: csv::StringRecord,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        self.fields.iter().all(|field| field.trim().is_empty())
    }
}

/// Overwrites the record with the next row, and says whether there was one.
pub(super) type NextRecord = Box<dyn FnMut(&mut Record) -> Result<bool> + Send>;

/// The rows of a file in any format.
pub(super) struct Records {
    pub next: NextRecord,
    /// The decimal mark, where the format fixes it.
    pub decimal: Option<char>,
    /// Whether the format guarantees that the first row names the columns.
    pub starts_with_header: bool,
}

/// A block of rows of equal width.
#[derive(Debug, Default)]
pub(super) struct Cells {
    pub places: Vec<[u32; 2]>,
    pub columns: Vec<csv::StringRecord>,
}

//! Cells on their way from a text file or a worksheet to a table.

use rvfl_core::Result;

/// What a worksheet holds in a cell, other than text.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "excel"), expect(dead_code))]
pub(super) enum Stored {
    Number(f64),
    /// Days since 1970.
    Date(f64),
    /// Why it has no value to read, with its address.
    Fault(Box<str>),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub stored: Option<&'a Stored>,
}

/// Where one row of a file lies in its chunk.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Row {
    pub line: u32,
    pub first_field: u32,
    pub fields: u32,
    /// The rows between this and the last one that were left out, though a reader sees them as rows.
    pub skipped_above: u32,
}

/// Consecutive rows of a file, which one thread works on.
#[derive(Debug, Default)]
pub(super) struct Chunk {
    /// All fields, each followed by one byte that is no part of it.
    pub text: String,
    /// Where each field starts in `text`, and where the next one would.
    pub bounds: Vec<u32>,
    /// For each field of a worksheet.
    pub stored: Vec<Option<Stored>>,
    pub rows: Vec<Row>,
}

impl Chunk {
    pub fn new() -> Self {
        Self { bounds: vec![0], ..Self::default() }
    }

    pub fn start_row(&mut self, line: u32) {
        self.rows.push(Row { line, first_field: self.bounds.len() as u32 - 1, ..Row::default() });
    }

    /// To the last row.
    pub fn push(&mut self, field: &str) {
        self.text.push_str(field);
        self.text.push(',');
        self.end_field(self.text.len());
    }

    /// Adds a field to the last row by saying where in `text` the next one starts.
    #[inline]
    pub fn end_field(&mut self, next: usize) {
        self.bounds.push(next as u32);
        self.rows.last_mut().expect("a row has been started").fields += 1;
    }

    /// A field as it stands; `None` beyond the row's end.
    #[inline]
    pub fn bytes(&self, row: &Row, field: usize) -> Option<&[u8]> {
        let index = row.first_field as usize + field;
        (field < row.fields as usize).then(|| {
            &self.text.as_bytes()[self.bounds[index] as usize..self.bounds[index + 1] as usize - 1]
        })
    }

    /// Without its surrounding spaces, and empty beyond the row's end.
    #[inline(always)]
    pub fn cell(&self, row: &Row, field: usize) -> Cell<'_> {
        if field >= row.fields as usize {
            return Cell { text: "", stored: None };
        }
        let index = row.first_field as usize + field;
        let text = &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize - 1];
        Cell {
            text: crate::column::trimmed(text),
            stored: self.stored.get(index).and_then(Option::as_ref),
        }
    }

    pub fn fields(&self, row: &Row) -> impl Iterator<Item = &str> {
        (0..row.fields as usize).map(|field| self.cell(row, field).text)
    }

    pub fn is_blank(&self, row: &Row) -> bool {
        self.fields(row).all(str::is_empty)
    }
}

/// The next chunks of a file, with about this many bytes in all; none at its end.
pub(super) type NextChunks = Box<dyn FnMut(usize) -> Result<Vec<Chunk>> + Send>;

/// The rows of a text file or a worksheet.
pub(super) struct Records {
    pub next: NextChunks,
    pub delimiter: Option<u8>,
    pub notes: Vec<String>,
}

/// A block of a table's rows.
#[derive(Debug, Default)]
pub(super) struct Cells {
    pub chunks: Vec<Chunk>,
    pub rows_before: u32,
}

impl Cells {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.chunks.iter().flat_map(|chunk| &chunk.rows)
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.rows.len()).sum()
    }

    /// Every `step`th cell of a column.
    pub fn column(&self, field: usize, step: usize) -> impl Iterator<Item = Cell<'_>> + Clone {
        self.chunks.iter().flat_map(move |chunk| {
            chunk.rows.iter().step_by(step).map(move |row| chunk.cell(row, field))
        })
    }

    /// The cells of a column that are text with a point or a comma.
    pub fn marked(&self, field: usize) -> impl Iterator<Item = &str> + Clone {
        self.chunks.iter().flat_map(move |chunk| {
            let has_mark = move |row: &&Row| {
                chunk.bytes(row, field).unwrap_or_default().iter().any(|byte| b".,".contains(byte))
            };
            let cells = chunk.rows.iter().filter(has_mark).map(move |row| chunk.cell(row, field));
            cells.filter(|cell| cell.stored.is_none()).map(|cell| cell.text)
        })
    }

    /// Leaves out the rows at these positions, which are in order.
    pub fn remove(&mut self, positions: &[usize]) {
        let mut position = 0;
        let mut skipped = 0;
        for chunk in &mut self.chunks {
            chunk.rows.retain_mut(|row| {
                let is_kept = positions.binary_search(&position).is_err();
                position += 1;
                row.skipped_above += skipped;
                skipped = if is_kept { 0 } else { row.skipped_above + 1 };
                is_kept
            });
        }
    }
}

//! Reads tables from files as people save them.

mod blocks;
mod cells;
mod convert;
mod date;
mod delimited;
#[cfg(feature = "excel")]
mod excel;
mod layout;
mod number;
#[cfg(feature = "excel")]
mod ods;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod partitions;
mod text;
mod totals;
mod typing;
mod written;

pub(crate) use blocks::Stream;
pub use date::iso_text;
pub(crate) use date::{MILLISECONDS_PER_DAY, days, iso_time_text};
pub(crate) use date::{civil_days, civil_time};
pub(crate) use number::{is_missing, largest, numeric_codes};
pub(crate) use written::Written;

use crate::{Data, DateOrder};
use blocks::Blocks;
use rvfl_core::{Result, io_error};
use std::io::Read;
use std::path::Path;

/// Files up to this size are held in memory even by [`Reader::open`].
const HELD_BYTES: u64 = 32 << 20;
/// About how much a gzip or Parquet file grows when unpacked.
const COMPRESSION: u64 = 4;

/// How to read a table. By default the delimiter, the header, the decimal mark and each column's
/// type come from the file, and what it leaves ambiguous is an error.
///
/// The extension picks the format: `.gz` is unpacked, `.xlsx`, `.xls` and `.ods` need the `excel`
/// feature, `.parquet` and a folder of such files need `parquet`, and anything else is delimited text.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reader {
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip: usize,
    missing: Vec<String>,
    text: Vec<String>,
    keep_case: bool,
    keep_na: bool,
    dates: Option<DateOrder>,
    encoding: Option<String>,
    sheet: Option<String>,
}

impl Reader {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The character between fields; a space stands for any run of spaces and tabs.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.delimiter = Some(delimiter);
        self
    }

    /// The decimal mark, `.` or `,`.
    pub fn decimal(mut self, mark: char) -> Self {
        self.decimal = Some(mark);
        self
    }

    /// Whether the first row names the columns. Without names they are `1`, `2` and so on.
    pub fn header(mut self, present: bool) -> Self {
        self.header = Some(present);
        self
    }

    /// Lines to pass over before the table.
    pub fn skip(mut self, lines: usize) -> Self {
        self.skip = lines;
        self
    }

    /// More spellings of a missing value, such as `-200`.
    pub fn na(mut self, codes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.missing.extend(codes.into_iter().map(Into::into));
        self
    }

    /// Columns to read as labels, whatever they look like.
    pub fn text(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.text.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Whether labels that differ only in case stay apart. By default they are merged, with a note.
    pub fn keep_case(mut self, keep: bool) -> Self {
        self.keep_case = keep;
        self
    }

    /// Whether words such as `NA` and `null` are labels in a column of labels. By default they are
    /// missing, with a note.
    pub fn keep_na(mut self, keep: bool) -> Self {
        self.keep_na = keep;
        self
    }

    /// The order of the parts of dates such as `01/02/2024`, where the column does not show it.
    pub fn dates(mut self, order: DateOrder) -> Self {
        self.dates = Some(order);
        self
    }

    /// The text's encoding, such as `windows-1252`. The default is UTF-8, or what a BOM says.
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// The worksheet to read, where several hold data.
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.sheet = Some(name.into());
        self
    }

    /// Reads a whole file into memory.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        Blocks::open(path.as_ref(), self)?.whole()
    }

    /// Reads delimited text from anywhere, such as standard input. Messages call it `name`.
    pub fn read_from(&self, input: impl Read + Send + 'static, name: &str) -> Result<Data> {
        Blocks::text(delimited::records(Box::new(input), name, self)?, name, self)?.whole()
    }

    /// Like [`Self::read`], but leaves a large file on disk and reads it in blocks whenever it is
    /// used. The first block of a text file then decides each column's type.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let size = |path: &Path| path.metadata().map(|own| own.len()).map_err(io_error(path));
        let unpacked = match Format::of(path) {
            Format::Text => size(path)?,
            Format::Gzip => size(path)? * COMPRESSION,
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                parquet::parts(path)?.iter().map(|part| size(part)).sum::<Result<u64>>()?
                    * COMPRESSION
            }
            _ => 0,
        };
        if unpacked > HELD_BYTES { self.stream(path) } else { self.read(path) }
    }

    /// Like [`Self::open`], whatever the file's size.
    pub fn stream(&self, path: impl AsRef<Path>) -> Result<Data> {
        let stream = Stream { path: path.as_ref().to_owned(), reader: self.clone() };
        Ok(Data { stream: Some(stream.into()), ..Blocks::open(path.as_ref(), self)?.first()? })
    }

    fn is_missing(&self, cell: &str) -> bool {
        is_missing(cell) || self.missing.iter().any(|code| code == cell)
    }

    fn forces_text(&self, column: &str) -> bool {
        self.text.iter().any(|name| name.trim().eq_ignore_ascii_case(column))
    }
}

enum Format {
    Text,
    Gzip,
    Workbook,
    Parquet,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            _ if path.is_dir() => Self::Parquet,
            "parquet" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" | "xls" | "ods" => Self::Workbook,
            "gz" => Self::Gzip,
            _ => Self::Text,
        }
    }
}

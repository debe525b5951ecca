//! Reads tables from files as people save them.

mod cells;
mod delimited;
#[cfg(feature = "excel")]
mod excel;
mod layout;
mod number;
#[cfg(feature = "parquet")]
mod parquet;
mod typing;

use super::{Data, Table};
use cells::{Cells, Records};
use layout::Layout;
use rvfl_core::Result;
use rvfl_core::fail;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use typing::Typing;

/// Files up to this size are held in memory even by [`Reader::open`].
const HELD_BYTES: u64 = 32 << 20;
/// About how much a gzip or Parquet file grows when unpacked.
const COMPRESSION: u64 = 4;
const CELLS_PER_BLOCK: usize = 1 << 19;

/// How to read a table. By default the delimiter, the header, the decimal mark and each column's
/// type come from the file, and what it leaves ambiguous is an error.
///
/// The extension picks the format: `.gz` is unpacked, `.xlsx`, `.xls` and `.ods` need the `excel`
/// feature, `.parquet` needs `parquet`, and anything else is delimited text.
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
        self.hold(self.records(path.as_ref())?, &path.as_ref().display().to_string())
    }

    /// Reads delimited text from anywhere, such as standard input. Messages call it `name`.
    pub fn read_from(&self, input: impl Read + Send + 'static, name: &str) -> Result<Data> {
        self.hold(delimited::records(Box::new(input), name, self)?, name)
    }

    /// Like [`Self::read`], but leaves a large file on disk and reads it in blocks whenever it is
    /// used. Its first block then decides each column's type.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let bytes = path.metadata().map_err(rvfl_core::io_error(path))?.len();
        match extension(path).as_str() {
            "xlsx" | "xlsm" | "xls" | "ods" => self.read(path),
            "gz" | "parquet" if bytes * COMPRESSION > HELD_BYTES => self.stream(path),
            _ if bytes > HELD_BYTES => self.stream(path),
            _ => self.read(path),
        }
    }

    /// Like [`Self::open`], whatever the file's size.
    pub fn stream(&self, path: impl AsRef<Path>) -> Result<Data> {
        let stream = Stream { path: path.as_ref().to_owned(), reader: self.clone() };
        let mut blocks = stream.start()?;
        let head = blocks.next_table(CELLS_PER_BLOCK)?;
        Ok(Data { head, notes: blocks.notes(), stream: Some(stream.into()), ..Data::default() })
    }

    fn hold(&self, records: Records, origin: &str) -> Result<Data> {
        let mut blocks = Blocks::new(records, origin, self)?;
        Ok(Data { head: blocks.next_table(usize::MAX)?, notes: blocks.notes(), ..Data::default() })
    }

    fn records(&self, path: &Path) -> Result<Records> {
        let file = File::open(path).map_err(rvfl_core::io_error(path))?;
        let origin = path.display().to_string();
        match extension(path).as_str() {
            #[cfg(feature = "excel")]
            "xlsx" | "xlsm" | "xls" | "ods" => excel::records(path, self.sheet.as_deref()),
            #[cfg(not(feature = "excel"))]
            "xlsx" | "xlsm" | "xls" | "ods" => {
                fail!(Usage, "{origin} is a workbook; enable the `excel` feature of rvfl")
            }
            #[cfg(feature = "parquet")]
            "parquet" => parquet::records(file, origin),
            #[cfg(not(feature = "parquet"))]
            "parquet" => {
                fail!(Usage, "{origin} is a Parquet file; enable the `parquet` feature of rvfl")
            }
            "gz" => {
                delimited::records(Box::new(flate2::read::MultiGzDecoder::new(file)), &origin, self)
            }
            _ => delimited::records(Box::new(file), &origin, self),
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A file that is read again for each pass.
#[derive(Debug)]
pub(super) struct Stream {
    path: PathBuf,
    reader: Reader,
}

impl Stream {
    fn start(&self) -> Result<Blocks> {
        Blocks::new(
            self.reader.records(&self.path)?,
            &self.path.display().to_string(),
            &self.reader,
        )
    }

    pub fn blocks(&self) -> Result<impl Iterator<Item = Result<Table>>> {
        let mut blocks = self.start()?;
        Ok(std::iter::from_fn(move || match blocks.next_table(CELLS_PER_BLOCK) {
            Ok(table) if table.is_empty() => None,
            next => Some(next),
        }))
    }
}

/// Records on their way to becoming typed tables.
struct Blocks {
    layout: Layout,
    typing: Typing,
}

impl Blocks {
    fn new(records: Records, origin: &str, reader: &Reader) -> Result<Self> {
        if let Some(mark) = reader.decimal.filter(|mark| !matches!(mark, '.' | ',')) {
            fail!(Usage, "the decimal mark must be `.` or `,`, not `{mark}`");
        }
        let typing = Typing::new(reader, records.decimal);
        Ok(Self { layout: Layout::new(records, origin, reader)?, typing })
    }

    fn next_table(&mut self, most_cells: usize) -> Result<Table> {
        let cells: Cells = self.layout.next_cells(most_cells)?;
        Ok(self.typing.table(&cells, &self.layout))
    }

    fn notes(self) -> Vec<String> {
        [self.layout.notes, self.typing.notes].concat()
    }
}

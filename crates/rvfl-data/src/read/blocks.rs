//! A file of any format as consecutive blocks of rows.

use super::cells::{Cells, Records};
use super::convert::Spellings;
use super::layout::Layout;
use super::totals::Totals;
use super::typing::{self, Plan};
use super::written::Written;
use super::{Format, Reader, delimited};
use crate::{Data, Table};
use rvfl_core::{Result, fail, io_error};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// About half a million cells.
const BLOCK_BYTES: usize = 1 << 22;

/// A file that is read again for each pass.
#[derive(Debug)]
pub(crate) struct Stream {
    pub(super) path: PathBuf,
    pub(super) reader: Reader,
}

impl Stream {
    pub fn blocks(&self) -> Result<impl Iterator<Item = Result<Data>>> {
        let mut blocks = Blocks::open(&self.path, &self.reader)?;
        Ok(std::iter::from_fn(move || blocks.next(BLOCK_BYTES).transpose()))
    }
}

pub(super) enum Blocks {
    Text(Box<TextBlocks>),
    #[cfg(feature = "parquet")]
    Parquet(Box<super::parquet::Batches>),
}

impl Blocks {
    pub fn open(path: &Path, reader: &Reader) -> Result<Self> {
        let origin = path.display().to_string();
        let file = || File::open(path).map_err(io_error(path));
        path.metadata().map_err(io_error(path))?;
        let records = match Format::of(path) {
            Format::Text => delimited::records(Box::new(file()?), &origin, reader)?,
            Format::Gzip => delimited::records(
                Box::new(flate2::read::MultiGzDecoder::new(file()?)),
                &origin,
                reader,
            )?,
            #[cfg(feature = "excel")]
            Format::Workbook => super::excel::records(path, reader)?,
            #[cfg(not(feature = "excel"))]
            Format::Workbook => {
                fail!(Usage, "{origin} is a workbook; enable the `excel` feature of rvfl")
            }
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                return Ok(Self::Parquet(super::parquet::Batches::new(path, reader)?.into()));
            }
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => {
                fail!(Usage, "{origin} is Parquet; enable the `parquet` feature of rvfl")
            }
        };
        Self::text(records, &origin, reader)
    }

    pub fn text(records: Records, origin: &str, reader: &Reader) -> Result<Self> {
        if let Some(mark) = reader.decimal.filter(|mark| !matches!(mark, '.' | ',')) {
            fail!(Usage, "the decimal mark must be `.` or `,`, not `{mark}`");
        }
        let reader = Arc::new(reader.clone());
        Ok(Self::Text(TextBlocks { records, origin: origin.into(), reader, settled: None }.into()))
    }

    /// There is always a first block. Text comes in about this many `bytes`.
    fn next(&mut self, bytes: usize) -> Result<Option<Data>> {
        match self {
            Self::Text(blocks) => blocks.next(bytes),
            #[cfg(feature = "parquet")]
            Self::Parquet(batches) => batches.next(),
        }
    }

    pub fn first(mut self) -> Result<Data> {
        Ok(self.next(BLOCK_BYTES)?.unwrap_or_default())
    }

    pub fn whole(mut self) -> Result<Data> {
        let blocks =
            std::iter::from_fn(|| self.next(usize::MAX).transpose()).collect::<Result<Vec<_>>>()?;
        let head =
            Table::joined(&blocks.iter().map(|block| block.head.clone()).collect::<Vec<_>>());
        Ok(Data { head, ..blocks.into_iter().next().unwrap_or_default() })
    }
}

/// Delimited text or a worksheet.
pub(super) struct TextBlocks {
    records: Records,
    origin: Arc<str>,
    reader: Arc<Reader>,
    settled: Option<Settled>,
}

/// What the first block decided, and what the blocks so far have added up to.
struct Settled {
    layout: Layout,
    plans: Arc<Vec<Plan>>,
    spellings: Vec<Spellings>,
    totals: Totals,
    rows: u32,
}

impl TextBlocks {
    fn next(&mut self, bytes: usize) -> Result<Option<Data>> {
        let chunks = (self.records.next)(bytes)?;
        let Some(mut settled) = self.settled.take() else {
            let mut layout = Layout::new(&chunks, &self.origin, &self.reader)?;
            let cells = layout.cells(chunks, 0)?;
            return Ok(Some(self.first(cells, layout)));
        };
        let is_at_end = chunks.is_empty();
        let written = self.written(settled.layout.cells(chunks, settled.rows)?, &settled);
        let table = written.table(&mut settled.spellings);
        // The notes went out with the first block, so it is too late to add one.
        if let Some(&row) = settled.totals.find(&table).first() {
            fail!(Data, "{} adds up the rows above it; remove it", table.place(row));
        }
        settled.rows = settled.rows.saturating_add(table.len() as u32);
        self.settled = Some(settled);
        Ok((!is_at_end).then(|| self.data(table, written, Vec::new())))
    }

    fn first(&mut self, cells: Cells, layout: Layout) -> Data {
        let mut notes = [&self.records.notes[..], &layout.notes].concat();
        let mut settled = Settled {
            layout,
            plans: Arc::default(),
            spellings: Vec::new(),
            totals: Totals::default(),
            rows: 0,
        };
        let read = |cells: Cells, settled: &mut Settled| {
            settled.plans = typing::plans(&cells, &settled.layout.headings, &self.reader).into();
            settled.spellings = settled.plans.iter().map(|_| Spellings::default()).collect();
            let written = self.written(cells, settled);
            (written.table(&mut settled.spellings), written)
        };
        let (mut table, mut written) = read(cells, &mut settled);
        let totals = settled.totals.find(&table);
        if let [first, more @ ..] = &totals[..] {
            let others = if more.is_empty() {
                String::new()
            } else {
                format!(", and {} more like it", more.len())
            };
            notes.push(format!(
                "left out {}, which sums up the rows above it{others}",
                table.place(*first)
            ));
            written.cells.remove(&totals);
            (table, written) = read(written.cells, &mut settled);
        }
        settled.rows = table.len() as u32;
        self.settled = Some(settled);
        self.data(table, written, notes)
    }

    fn written(&self, cells: Cells, settled: &Settled) -> Written {
        Written {
            cells,
            plans: settled.plans.clone(),
            reader: self.reader.clone(),
            delimiter: self.records.delimiter,
            origin: self.origin.clone(),
        }
    }

    fn data(&self, head: Table, written: Written, file_notes: Vec<String>) -> Data {
        let missing = self.reader.missing.clone();
        let mut data =
            Data { head, written: Some(written.into()), missing, file_notes, ..Data::default() };
        data.gather_notes();
        data
    }
}

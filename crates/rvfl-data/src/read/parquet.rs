//! Parquet files, and folders of them, as Arrow's record batches.

use super::Reader;
use super::number::parse;
use crate::{Column, Data, Table, Values};
use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use rvfl_core::{Error, Result, fail, io_error};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Four megabytes of numbers.
const CELLS_PER_BATCH: usize = 1 << 19;
/// How Hive and Spark name the folder of the rows that have no value.
const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Batches {
    reader: Reader,
    origin: Arc<str>,
    parts: Vec<PathBuf>,
    /// The columns that folders such as `year=2024` stand for, with a row for each part.
    partitions: Vec<Column>,
    /// The part being read.
    current: Option<(usize, ParquetRecordBatchReader)>,
    first: Option<Table>,
    rows: usize,
}

/// The file itself, or those below a folder in sorted order, without the markers that writers leave.
pub(super) fn parts(path: &Path) -> Result<Vec<PathBuf>> {
    let is_marker = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with(['_', '.'])
    };
    let mut parts = Vec::new();
    let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by(|a, b| {
        // `part.2` comes before `part.10`.
        let key =
            |entry: &walkdir::DirEntry| (entry.file_name().len(), entry.file_name().to_owned());
        key(a).cmp(&key(b))
    });
    for entry in walk.into_iter().filter_entry(|entry| !is_marker(entry)) {
        let entry = entry.map_err(|cause| io_error(path)(cause.into()))?;
        parts.extend((!entry.file_type().is_dir()).then(|| entry.into_path()));
    }
    Ok(parts)
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Data(format!("{} is not a readable Parquet file: {cause}", path.display()))
}

fn open(path: &Path) -> Result<ParquetRecordBatchReader> {
    let file = File::open(path).map_err(io_error(path))?;
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(file).map_err(|cause| unreadable(path, cause))?;
    let rows = CELLS_PER_BATCH.div_ceil(builder.schema().fields().len().max(1));
    builder.with_batch_size(rows).build().map_err(|cause| unreadable(path, cause))
}

fn partitions(root: &Path, parts: &[PathBuf]) -> Vec<Column> {
    let mut columns = indexmap::IndexMap::<String, Vec<String>>::new();
    for (index, part) in parts.iter().enumerate() {
        let folders = part.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        for (name, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
            let value = if value == NO_PARTITION { "" } else { value };
            columns.entry(name.into()).or_insert_with(|| vec![String::new(); parts.len()])[index] =
                percent_encoding::percent_decode_str(value).decode_utf8_lossy().into();
        }
    }
    let values = |cells: Vec<String>| {
        // Numbers, if they would be written back as they stand.
        let number = |cell: &String| match cell.as_str() {
            "" => Some(f64::NAN),
            _ => parse(cell, '.').filter(|number| number.to_string() == *cell),
        };
        cells
            .iter()
            .map(number)
            .collect::<Option<Vec<_>>>()
            .map_or_else(|| Values::text(&cells), Values::from)
    };
    columns.into_iter().map(|(name, cells)| Column::new(name, values(cells))).collect()
}

impl Batches {
    pub fn new(path: &Path, reader: &Reader) -> Result<Self> {
        let parts = parts(path)?;
        let Some(first) = parts.first() else {
            fail!(Data, "{} is a folder with no Parquet files in it", path.display());
        };
        Ok(Self {
            reader: reader.clone(),
            origin: path.display().to_string().into(),
            partitions: partitions(path, &parts),
            current: Some((0, open(first)?)),
            parts,
            first: None,
            rows: 0,
        })
    }

    /// The next batch. A table with no rows has one, for its columns.
    pub fn next(&mut self) -> Result<Option<Data>> {
        while let Some((part, batches)) = &mut self.current {
            let part = *part;
            let schema = arrow_array::RecordBatchReader::schema(batches);
            let batch =
                batches.next().transpose().map_err(|cause| unreadable(&self.parts[part], cause))?;
            if let Some(batch) = batch {
                return self.data(&batch, part).map(Some);
            }
            self.current = self
                .parts
                .get(part + 1)
                .map(|next| open(next).map(|own| (part + 1, own)))
                .transpose()?;
            if self.current.is_none() && self.first.is_none() {
                return self.data(&RecordBatch::new_empty(schema), part).map(Some);
            }
        }
        Ok(None)
    }

    fn data(&mut self, batch: &RecordBatch, part: usize) -> Result<Data> {
        let mut table =
            crate::arrow::table(batch, self.rows, Some(self.origin.clone()), self.first.as_ref())?;
        self.first.get_or_insert_with(|| table.clone());
        self.rows += table.len();
        for column in &self.partitions {
            if !table.columns.has_exactly(&column.name) {
                let values = column.values.take(std::iter::repeat_n(part, table.len()));
                table.columns.push(column.with_values(values).into());
            }
        }
        table.columns = table.columns.map(|_, column| {
            let column =
                column.without(&self.reader.missing).map_or_else(|| column.clone(), Arc::new);
            if self.reader.forces_text(&column.name) { column.as_labels().into() } else { column }
        });
        Ok(Data { missing: self.reader.missing.clone(), ..Data::from_table(table) })
    }
}

//! Parquet files, and folders of them, as Arrow's record batches.

use super::{Reader, partitions};
use crate::arrow::pandas;
use crate::{Column, Data, Table};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::column::page::{Page, PageReader};
use parquet::file::serialized_reader::SerializedPageReader;
use rvfl_core::{Error, Result, fail, io_error};
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Four megabytes of numbers.
const CELLS_PER_BATCH: usize = 1 << 19;

pub(super) struct Batches {
    reader: Reader,
    origin: Arc<str>,
    parts: Vec<PathBuf>,
    /// The columns that folders such as `year=2024` stand for, with a row for each part.
    partitions: Vec<Column>,
    /// The categories of each column that is marked as ordered, if the file has kept their order.
    orders: HashMap<String, Option<Arc<[String]>>>,
    /// The part being read.
    current: Option<(usize, Part)>,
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
    Error::Data(format!("{} is not a readable Parquet file: {cause}", path.display()).into())
}

/// A file, with what its footer says.
fn footer(path: &Path) -> Result<(File, ArrowReaderMetadata)> {
    let file = File::open(path).map_err(io_error(path))?;
    let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())
        .map_err(|cause| unreadable(path, cause))?;
    let physical = found.parquet_schema().root_schema().get_fields();
    let is_int96 = |column: usize| {
        physical[column].is_primitive() && physical[column].get_physical_type() == Type::INT96
    };
    if !(0..physical.len()).any(is_int96) {
        return Ok((file, found));
    }
    // As nanoseconds, which is the default, Spark's timestamps wrap round beyond the year 2262.
    let field = |(column, field): (usize, &Arc<Field>)| match field.data_type() {
        DataType::Timestamp(_, zone) if is_int96(column) => Field::clone(field)
            .with_data_type(DataType::Timestamp(TimeUnit::Millisecond, zone.clone())),
        _ => Field::clone(field),
    };
    let fields: Vec<Field> = found.schema().fields().iter().enumerate().map(field).collect();
    let schema = Schema::new_with_metadata(fields, found.schema().metadata().clone());
    let coarser = ArrowReaderMetadata::try_new(
        found.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    );
    Ok((file, coarser.map_err(|cause| unreadable(path, cause))?))
}

fn orders(path: &Path) -> Result<HashMap<String, Option<Arc<[String]>>>> {
    let (file, footer) = footer(path)?;
    let (file, metadata) = (Arc::new(file), pandas::Metadata::of(footer.schema()));
    let marked =
        footer.schema().fields().iter().filter(|field| field.dict_is_ordered() == Some(true));
    let names = marked.map(|field| field.name().as_str()).chain(metadata.ordered());
    Ok(names.map(|name| (name.trim().to_owned(), dictionary(&file, &footer, name))).collect())
}

/// The labels on a column's first dictionary page, if they stand in their categories' order. Writers keep that
/// only for text, and Arrow's Rust writer not even for that.
fn dictionary(file: &Arc<File>, footer: &ArrowReaderMetadata, name: &str) -> Option<Arc<[String]>> {
    let writer = footer.metadata().file_metadata().created_by().unwrap_or_default();
    let rows = footer.metadata().row_groups().iter().find(|rows| rows.num_rows() > 0)?;
    let chunk = rows.columns().iter().find(|chunk| chunk.column_path().parts() == [name])?;
    if chunk.column_type() != Type::BYTE_ARRAY || writer.starts_with("parquet-rs") {
        return None;
    }
    let mut pages =
        SerializedPageReader::new(file.clone(), chunk, rows.num_rows() as usize, None).ok()?;
    let Page::DictionaryPage { buf, num_values, .. } = pages.get_next_page().ok()?? else {
        return None;
    };
    // Each is its length and then its bytes.
    let mut rest = &buf[..];
    let label = |_| {
        let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        Some(str::from_utf8(rest.split_off(..length as usize)?).ok()?.trim().to_owned())
    };
    (0..num_values).map(label).collect()
}

struct Part {
    batches: ParquetRecordBatchReader,
    /// With the writer's metadata, which the batches' own schema lacks.
    schema: Arc<Schema>,
}

fn open(path: &Path) -> Result<Part> {
    let (file, footer) = footer(path)?;
    let schema = footer.schema().clone();
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer);
    let rows = CELLS_PER_BATCH.div_ceil(builder.schema().fields().len().max(1));
    let batches = builder.with_batch_size(rows).build().map_err(|cause| unreadable(path, cause))?;
    Ok(Part { batches, schema })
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
            partitions: partitions::columns(path, &parts),
            orders: orders(first)?,
            current: Some((0, open(first)?)),
            parts,
            first: None,
            rows: 0,
        })
    }

    /// The next batch. A table with no rows has one, for its columns.
    pub fn next(&mut self) -> Result<Option<Data>> {
        while let Some((part, Part { batches, schema })) = &mut self.current {
            let (part, schema) = (*part, schema.clone());
            let batch = batches.next().map(|batch| batch?.with_schema(schema.clone())).transpose();
            if let Some(batch) = batch.map_err(|cause| unreadable(&self.parts[part], cause))? {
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

    /// A batch's own dictionary may be in any order, so an ordered column gets the file's.
    fn in_order(&self, column: &Column) -> Option<Column> {
        let mut ordered =
            Column { order: self.orders.get(&column.name)?.clone(), ..column.clone() };
        if ordered.order.is_none() {
            ordered.notes.push(format!("`{}` is marked as ordered, but the file has not kept the order of its categories, so they are sorted; write them as text, or give `order` in the model", column.name));
        }
        Some(ordered)
    }

    fn data(&mut self, batch: &RecordBatch, part: usize) -> Result<Data> {
        let mut table =
            crate::arrow::table(batch, self.rows, Some(self.origin.clone()), self.first.as_ref())?;
        self.first.get_or_insert_with(|| table.clone());
        self.rows += table.len();
        for column in &self.partitions {
            if !table.columns.has_exactly(&column.name) {
                table.columns.push(column.take(std::iter::repeat_n(part, table.len())).into());
            }
        }
        table.columns = table.columns.map(|_, column| {
            let column = self.in_order(column).map_or_else(|| column.clone(), Arc::new);
            let column = column.without(&self.reader.missing).map_or(column, Arc::new);
            if self.reader.forces_text(&column.name) { column.as_labels().into() } else { column }
        });
        Ok(Data { missing: self.reader.missing.clone(), ..Data::from_table(table) })
    }
}

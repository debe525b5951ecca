//! Writes a table block by block, in the format that its path's extension names.

use crate::destination::{Destination, extension};
use crate::output::escaped;
use anyhow::Result;
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

pub enum Cells {
    Numbers(Vec<Option<f64>>),
    Counts(Vec<Option<i64>>),
    Flags(Vec<Option<bool>>),
    Text(Vec<Option<String>>),
    /// An input's own text, and its numbers if it has them, which a typed format takes instead.
    Copied(Vec<Option<String>>, Option<Vec<f64>>),
}

impl Cells {
    /// NaN is an empty cell.
    pub fn numbers(numbers: impl IntoIterator<Item = f64>) -> Self {
        Self::Numbers(
            numbers.into_iter().map(|number| (!number.is_nan()).then_some(number)).collect(),
        )
    }

    /// With this many empty cells above each one.
    fn spaced(self, skipped: &[usize]) -> Self {
        fn spaced<T: Clone>(cells: Vec<Option<T>>, skipped: &[usize]) -> Vec<Option<T>> {
            let with_space = |(cell, &count)| std::iter::repeat_n(None, count).chain([cell]);
            cells.into_iter().zip(skipped).flat_map(with_space).collect()
        }
        match self {
            Self::Numbers(cells) => Self::Numbers(spaced(cells, skipped)),
            Self::Counts(cells) => Self::Counts(spaced(cells, skipped)),
            Self::Flags(cells) => Self::Flags(spaced(cells, skipped)),
            Self::Text(cells) => Self::Text(spaced(cells, skipped)),
            Self::Copied(cells, numbers) => {
                let spaced_numbers = |own: Vec<f64>| {
                    spaced(own.into_iter().map(Some).collect(), skipped)
                        .into_iter()
                        .map(|own| own.unwrap_or(f64::NAN))
                        .collect()
                };
                Self::Copied(spaced(cells, skipped), numbers.map(spaced_numbers))
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Numbers(cells) => cells.len(),
            Self::Counts(cells) => cells.len(),
            Self::Flags(cells) => cells.len(),
            Self::Text(cells) | Self::Copied(cells, _) => cells.len(),
        }
    }

    fn field(&self, row: usize) -> Option<String> {
        match self {
            Self::Numbers(cells) => cells[row].map(|number| format!("{number:?}")),
            Self::Counts(cells) => cells[row].map(|count| count.to_string()),
            Self::Flags(cells) => cells[row].map(|flag| flag.to_string()),
            Self::Copied(cells, Some(_)) => cells[row].clone(),
            Self::Text(cells) | Self::Copied(cells, None) => cells[row].as_deref().map(as_text),
        }
    }

    fn into_array(self) -> ArrayRef {
        match self {
            Self::Numbers(cells) => Arc::new(Float64Array::from(cells)),
            Self::Counts(cells) => Arc::new(Int64Array::from(cells)),
            Self::Flags(cells) => Arc::new(BooleanArray::from(cells)),
            Self::Copied(_, Some(numbers)) => Self::numbers(numbers).into_array(),
            Self::Text(cells) | Self::Copied(cells, None) => Arc::new(StringArray::from(cells)),
        }
    }
}

/// A leading apostrophe stops a spreadsheet from running a label as a formula.
fn as_text(label: &str) -> String {
    let is_formula =
        label.starts_with(['=', '+', '-', '@']) && label.len() > 1 && label.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, escaped(label))
}

pub enum TableWriter {
    Delimited {
        out: Destination,
        delimiter: u8,
        has_header: bool,
    },
    /// The destination passes to the writer once the first block gives the schema.
    Parquet {
        out: Option<Destination>,
        writer: Option<Box<ArrowWriter<Destination>>>,
    },
}

impl TableWriter {
    pub fn open(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let out = || Destination::open_text(path, inputs);
        let unpacked =
            path.map(
                |path| if extension(path) == "gz" { path.with_extension("") } else { path.into() },
            );
        Ok(match unpacked.as_deref().map(extension).unwrap_or_default().as_str() {
            "parquet" | "pq" => Self::Parquet { out: Some(out()?), writer: None },
            "xlsx" | "xlsm" | "xls" | "ods" => Err(rvfl::Error::Usage(
                "--out cannot write a workbook; end it in .csv, which spreadsheets open".into(),
            ))?,
            "tsv" => Self::Delimited { out: out()?, delimiter: b'\t', has_header: false },
            _ => Self::Delimited { out: out()?, delimiter: b',', has_header: false },
        })
    }

    /// As [`Self::write`], with an empty row for each one that the reader of `rows` skipped.
    pub fn write_beside(&mut self, rows: &rvfl::Data, block: Vec<(String, Cells)>) -> Result<()> {
        let skipped = rows.skipped_rows()?;
        self.write(block.into_iter().map(|(name, cells)| (name, cells.spaced(&skipped))).collect())
    }

    /// Every block has the same named columns.
    pub fn write(&mut self, block: Vec<(String, Cells)>) -> Result<()> {
        match self {
            Self::Delimited { out, delimiter, has_header } => {
                let mut writer =
                    csv::WriterBuilder::new().delimiter(*delimiter).from_writer(Vec::new());
                if !std::mem::replace(has_header, true) {
                    writer.write_record(block.iter().map(|(name, _)| as_text(name)))?;
                }
                for row in 0..block.first().map_or(0, |(_, cells)| cells.len()) {
                    writer.write_record(
                        block.iter().map(|(_, cells)| cells.field(row).unwrap_or_default()),
                    )?;
                }
                Ok(out.write_all(&writer.into_inner()?)?)
            }
            Self::Parquet { out, writer } => {
                let columns =
                    block.into_iter().map(|(name, cells)| (name, cells.into_array(), true));
                let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
                if let Some(out) = out.take() {
                    let properties =
                        WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                    *writer =
                        Some(ArrowWriter::try_new(out, batch.schema(), Some(properties))?.into());
                }
                Ok(writer.iter_mut().try_for_each(|writer| writer.write(&batch))?)
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Delimited { out, .. } => out.finish(),
            Self::Parquet { writer, .. } => {
                writer.into_iter().try_for_each(|own| own.into_inner()?.finish())
            }
        }
    }
}

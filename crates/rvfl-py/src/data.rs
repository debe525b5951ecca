//! Tables, from Arrow streams and from files.

use crate::errors::{DataError, UsageError, guarded};
use crate::work::{Job, here, on_rows};
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "rvfl._core")]
pub struct Data {
    pub inner: rvfl::Data,
    /// As many as can be counted, for a file that is streamed.
    pub rows: usize,
}

#[pymethods]
impl Data {
    #[staticmethod]
    fn from_arrow(
        py: Python<'_>,
        stream: PyArrowType<RecordBatchStreamReader>,
        threads: usize,
    ) -> PyResult<Self> {
        let empty = RecordBatch::new_empty(stream.0.schema());
        let mut batches: Vec<_> = stream
            .0
            .collect::<Result<_, _>>()
            .map_err(|cause| DataError::new_err(cause.to_string()))?;
        // A stream with no rows may have no batch to show its columns.
        batches.extend(batches.is_empty().then_some(empty));
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        Ok(Self { inner: on_rows(py, rows, threads, || rvfl::Data::from_arrow(batches))?, rows })
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, threads: usize) -> PyResult<Self> {
        Ok(Self {
            inner: Job::on(threads).run(py, |_| rvfl::Reader::new().open(path))?,
            rows: usize::MAX,
        })
    }

    /// With columns of its own, where it shared the caller's.
    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        let copied = || {
            if self.inner.is_streamed() {
                Ok(self.inner.clone())
            } else {
                self.inner.select(0..self.inner.rows()?)
            }
        };
        Ok(Self { inner: here(py, copied)?, rows: self.rows })
    }

    fn select(&self, py: Python<'_>, rows: Vec<usize>) -> PyResult<Self> {
        Ok(Self { rows: rows.len(), inner: here(py, || self.inner.select(rows))? })
    }

    fn with_weight_kind(&self, kind: Option<&str>) -> PyResult<Self> {
        let kind = match kind {
            None => None,
            Some("frequency") => Some(rvfl::WeightKind::Frequency),
            Some("sampling") => Some(rvfl::WeightKind::Sampling),
            Some(other) => {
                return Err(UsageError::new_err(format!(
                    "weight_kind must be frequency or sampling, not `{other}`"
                )));
            }
        };
        Ok(Self {
            inner: kind.into_iter().fold(self.inner.clone(), rvfl::Data::weight_kind),
            rows: self.rows,
        })
    }

    fn with_side_table(&self, py: Python<'_>, name: String, table: &Self) -> PyResult<Self> {
        Ok(Self {
            inner: here(py, || self.inner.clone().with_side_table(name, &table.inner))?,
            rows: self.rows,
        })
    }

    fn with_roles(
        &self,
        target: Option<&str>,
        weights: Option<&str>,
        ignore: Vec<String>,
    ) -> PyResult<Self> {
        guarded(|| {
            let data = target.into_iter().try_fold(self.inner.clone(), rvfl::Data::target)?;
            Ok(Self {
                inner: weights.into_iter().try_fold(data, rvfl::Data::weights)?.ignore(ignore)?,
                rows: self.rows,
            })
        })
    }
}

impl Data {
    /// Runs `work` on a copy of the table, which shares its columns.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        threads: usize,
        work: impl FnOnce(&rvfl::Data) -> rvfl::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let data = self.inner.clone();
        on_rows(py, self.rows, threads, move || work(&data))
    }
}

//! Predictions and joint draws, as NumPy arrays.

use crate::data::Data;
use crate::errors::{Coded, coded, guarded};
use crate::work::{Job, on_rows};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use std::sync::Arc;

pub type Vector<'py> = Bound<'py, PyArray1<f64>>;

pub fn matrix<'py>(py: Python<'py>, rows: &[Vec<f64>]) -> PyResult<Bound<'py, PyArray2<f64>>> {
    Ok(PyArray2::from_vec2(py, rows)?)
}

/// With a stand-in for those that do not exist.
pub fn moments(values: &[Option<f64>], absent: f64) -> Vec<f64> {
    values.iter().map(|own| own.unwrap_or(absent)).collect()
}

#[pyclass(frozen, module = "rvfl._core")]
pub struct Prediction {
    pub inner: Arc<rvfl::Prediction>,
    pub threads: usize,
}

impl Prediction {
    fn ask<'py>(
        &self,
        py: Python<'py>,
        question: impl FnOnce(&rvfl::Prediction) -> rvfl::Result<Vec<f64>> + Send + 'static,
    ) -> PyResult<Vector<'py>> {
        let inner = self.inner.clone();
        Ok(on_rows(py, inner.means().len(), self.threads, move || question(&inner))?
            .into_pyarray(py))
    }
}

#[pymethods]
impl Prediction {
    fn means<'py>(&self, py: Python<'py>) -> Vector<'py> {
        moments(self.inner.means(), f64::NAN).into_pyarray(py)
    }

    fn sds<'py>(&self, py: Python<'py>, absent: f64) -> Vector<'py> {
        moments(self.inner.sds(), absent).into_pyarray(py)
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        self.ask(py, rvfl::Prediction::points)
    }

    fn quantiles<'py>(&self, py: Python<'py>, probability: f64) -> PyResult<Vector<'py>> {
        self.ask(py, move |own| own.quantiles(probability))
    }

    /// Each row's two ends in turn.
    fn intervals<'py>(&self, py: Python<'py>, level: f64) -> PyResult<Vector<'py>> {
        self.ask(py, move |own| {
            Ok(own.intervals(level)?.iter().flat_map(|own| [own.lower, own.upper]).collect())
        })
    }

    fn exceedances<'py>(&self, py: Python<'py>, threshold: f64) -> PyResult<Vector<'py>> {
        self.ask(py, move |own| own.exceedances(threshold))
    }

    /// Each row's in turn.
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(guarded(|| Ok(self.inner.probabilities()?.concat()))?.into_pyarray(py))
    }

    fn classes(&self) -> PyResult<Vec<&str>> {
        guarded(|| self.inner.classes())
    }

    fn absent_moments(&self) -> Option<String> {
        self.inner.absent_moments()
    }

    fn warnings(&self) -> Vec<Coded> {
        coded(self.inner.warnings())
    }
}

#[pyclass(frozen, module = "rvfl._core")]
pub struct JointDraws {
    pub inner: rvfl::JointDraws,
    pub threads: usize,
}

#[derive(IntoPyObject)]
struct Transition {
    diverging: bool,
    energy: f64,
    lp: f64,
    acceptance_rate: f64,
    step_size: f64,
    n_steps: u32,
    tree_depth: u32,
}

impl JointDraws {
    /// A row for each row of `data`, and a column for each draw.
    fn ask<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        question: impl FnOnce(&rvfl::JointDraws, &rvfl::Data) -> rvfl::Result<Vec<Vec<f64>>>
        + Send
        + 'static,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let inner = self.inner.clone();
        let rows = data.run(py, self.threads, move |data| question(&inner, data))?;
        if rows.is_empty() {
            Ok(PyArray2::zeros(py, [0, self.inner.count()], false))
        } else {
            matrix(py, &rows)
        }
    }
}

#[pymethods]
impl JointDraws {
    fn chains(&self) -> Vec<usize> {
        self.inner.chains().to_vec()
    }

    /// Under ArviZ's names.
    fn transitions(&self) -> Vec<Transition> {
        let named =
            |&rvfl::Transition { diverged, energy, log_density, acceptance, step_size, steps }| {
                Transition {
                    diverging: diverged,
                    energy,
                    lp: log_density,
                    acceptance_rate: acceptance,
                    step_size,
                    n_steps: steps,
                    tree_depth: u32::BITS - steps.leading_zeros(),
                }
            };
        self.inner.transitions().iter().map(named).collect()
    }

    fn for_target(&self, name: &str) -> PyResult<Self> {
        Ok(Self { inner: guarded(|| self.inner.for_target(name))?, threads: self.threads })
    }

    /// The summary's names, and a row of draws for each.
    fn parameters<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Vec<String>, Bound<'py, PyArray2<f64>>)> {
        let inner = self.inner.clone();
        let (names, draws): (_, Vec<_>) =
            Job::on(self.threads).run(py, move |_| Ok(inner.parameters()))?.into_iter().unzip();
        Ok((names, matrix(py, &draws)?))
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        value: Option<String>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.ask(py, data, move |own, data| {
            value.map_or_else(|| own.observations(data), |name| own.values(&name, data))
        })
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.ask(py, data, rvfl::JointDraws::log_likelihoods)
    }
}

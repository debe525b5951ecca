//! A fitted model.

use crate::data::Data;
use crate::errors::{Coded, coded, guarded};
use crate::model::Settings;
use crate::prediction::{JointDraws, Prediction, Vector, matrix, moments};
use crate::work::{Job, here, on_rows};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "rvfl._core")]
pub struct Fit(pub rvfl::Fit);

/// Each of these becomes a dict.
#[derive(IntoPyObject)]
struct Facts {
    source: String,
    targets: Vec<String>,
    target_column: Option<String>,

    columns: Vec<String>,
    classes: Vec<String>,
    predicts_numbers: bool,
    has_uncertainty: bool,
    warnings: Vec<Coded>,
    engine: String,
    reason: String,
    converged: bool,
    trustworthy: bool,
    unchecked: bool,
    chains: Option<usize>,
    divergences: Option<usize>,
    verdict: String,
    event: Option<String>,
    kept_rows: usize,
}

#[derive(IntoPyObject)]
struct Parameter {
    parameter: String,
    mean: f64,
    sd: Option<f64>,
    q05: Option<f64>,
    q50: Option<f64>,
    q95: Option<f64>,
    lower: Option<f64>,
    upper: Option<f64>,
    r_hat: Option<f64>,
    effective_size: Option<f64>,
    tail_effective_size: Option<f64>,
    undefined: Option<f64>,
    label: Option<String>,
}

#[derive(IntoPyObject)]
struct Variable {
    name: String,
    dimensions: Vec<(String, Vec<String>)>,
    start: usize,
    end: usize,
}

#[derive(IntoPyObject)]
struct Scores {
    rows: usize,
    rmse: Option<f64>,
    r2: Option<f64>,
    explained_variance: Option<f64>,
    log_likelihood: Option<f64>,
    coverage: Option<f64>,
    accuracy: Option<f64>,
    auc: Option<f64>,
    brier: Option<f64>,
}

#[derive(IntoPyObject)]
struct LeaveOneOut {
    elpd: f64,
    standard_error: f64,
    pointwise: Vec<f64>,
    warnings: Vec<Coded>,
}

#[pymethods]
impl Fit {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Job::default().run(py, |_| rvfl::Fit::load(path)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        here(py, || rvfl::Fit::from_bytes(bytes)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        here(py, || self.0.save(path))
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        here(py, || Ok(self.0.to_bytes()))
    }

    fn facts(&self) -> Facts {
        let (fit, diagnostics) = (&self.0, self.0.diagnostics());
        let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        Facts {
            source: fit.source().into(),
            targets: owned(fit.targets()),
            target_column: fit.target().map(String::from),

            columns: owned(fit.columns()),
            classes: fit.classes().to_vec(),
            predicts_numbers: fit.predicts_numbers(),
            has_uncertainty: fit.has_uncertainty(),
            warnings: coded(fit.warnings()),
            engine: diagnostics.engine.to_string(),
            reason: diagnostics.reason.clone(),
            converged: diagnostics.converged,
            trustworthy: diagnostics.trustworthy,
            unchecked: diagnostics.unchecked,
            chains: diagnostics.chains,
            divergences: diagnostics.divergences,
            verdict: diagnostics.to_string(),
            event: fit.event().map(String::from),
            kept_rows: fit.kept_rows(),
        }
    }

    /// As the command prints it, entry by entry, and its warnings.
    fn summary(
        &self,
        py: Python<'_>,
        level: f64,
        threads: usize,
    ) -> PyResult<(String, Vec<Parameter>, Vec<Coded>)> {
        let fit = self.0.clone();
        let summary = Job::on(threads).run(py, move |_| fit.summary_at(level))?;
        let entry = |own: rvfl::ParameterSummary| {
            let rvfl::ParameterSummary {
                name,
                label,
                mean,
                sd,
                q05,
                q50,
                q95,
                lower,
                upper,
                r_hat,
                effective_size,
                tail_effective_size,
                undefined,
                ..
            } = own;
            Parameter {
                parameter: name,
                mean,
                sd,
                q05,
                q50,
                q95,
                lower,
                upper,
                r_hat,
                effective_size,
                tail_effective_size,
                undefined,
                label,
            }
        };
        Ok((
            summary.to_string(),
            summary.parameters.into_iter().map(entry).collect(),
            coded(&summary.warnings),
        ))
    }

    fn variables(&self) -> Vec<Variable> {
        let variable = |own: rvfl::Variable| Variable {
            name: own.name,
            dimensions: own.dimensions.into_iter().map(|own| (own.name, own.labels)).collect(),
            start: own.entries.start,
            end: own.entries.end,
        };
        self.0.variables().into_iter().map(variable).collect()
    }

    fn for_target(&self, name: &str) -> PyResult<Self> {
        guarded(|| self.0.for_target(name)).map(Self)
    }

    fn with_typical(&self, columns: Vec<String>) -> PyResult<Self> {
        guarded(|| self.0.with_typical(columns)).map(Self)
    }

    fn one_step(&self) -> Self {
        Self(self.0.one_step())
    }

    fn without_kept_rows(&self) -> Self {
        Self(self.0.without_kept_rows())
    }

    fn update<'py>(&self, py: Python<'py>, data: &Data, settings: Settings<'py>) -> PyResult<Self> {
        let (fit, data) = (self.0.clone(), data.inner.clone());
        settings.run(py, move |options| fit.update_with(&data, options))
    }

    fn predict(
        &self,
        py: Python<'_>,
        data: &Data,
        value: Option<String>,
        threads: usize,
    ) -> PyResult<Prediction> {
        let fit = self.0.clone();
        let inner = data.run(py, threads, move |data| {
            value.map_or_else(|| fit.predict(data), |name| fit.predict_value(&name, data))
        })?;
        Ok(Prediction { inner: inner.into(), threads })
    }

    fn predict_mean(&self, py: Python<'_>, data: &Data, threads: usize) -> PyResult<Prediction> {
        let fit = self.0.clone();
        Ok(Prediction {
            inner: data.run(py, threads, move |data| fit.predict_mean(data))?.into(),
            threads,
        })
    }

    /// The two ends for each class in turn, row after row.
    fn probability_intervals<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        level: f64,
        threads: usize,
    ) -> PyResult<Vector<'py>> {
        let fit = self.0.clone();
        let intervals =
            data.run(py, threads, move |data| fit.probability_intervals(data, level))?;
        let ends: Vec<f64> = intervals
            .iter()
            .flatten()
            .flat_map(|interval| [interval.lower, interval.upper])
            .collect();
        Ok(ends.into_pyarray(py))
    }

    /// The points, the sds and the warnings for a matrix whose columns are `x0`, `x1` and so on, in one call.
    fn predict_matrix<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray2<'py, f64>,
        threads: usize,
    ) -> PyResult<(Vector<'py>, Vector<'py>, Vec<Coded>)> {
        let (fit, rows) = (self.0.clone(), rows.as_array());
        let (values, width): (Vec<f64>, _) = (rows.iter().copied().collect(), rows.ncols());
        let (points, sds, warnings) = on_rows(py, rows.nrows(), threads, move || {
            let prediction = fit.predict(&rvfl::Data::from_matrix(&values, width)?)?;
            Ok((
                prediction.points()?,
                moments(prediction.sds(), f64::INFINITY),
                coded(prediction.warnings()),
            ))
        })?;
        Ok((points.into_pyarray(py), sds.into_pyarray(py), warnings))
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        map: String,
        data: &Data,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let fit = self.0.clone();
        matrix(py, &data.run(py, threads, move |data| fit.features(&map, data))?)
    }

    fn draws(
        &self,
        py: Python<'_>,
        count: usize,
        seed: u64,
        by_chain: bool,
        threads: usize,
    ) -> PyResult<JointDraws> {
        let fit = self.0.clone();
        let draw = if by_chain { rvfl::Fit::draws_by_chain } else { rvfl::Fit::joint_draws };
        Ok(JointDraws {
            inner: Job::on(threads).run(py, move |_| draw(&fit, count, seed))?,
            threads,
        })
    }

    fn score(&self, py: Python<'_>, data: &Data, level: f64, threads: usize) -> PyResult<Scores> {
        let fit = self.0.clone();
        let rvfl::Scores {
            rows,
            rmse,
            r2,
            explained_variance,
            log_likelihood,
            coverage,
            accuracy,
            auc,
            brier,
            ..
        } = data.run(py, threads, move |data| fit.score(data, level))?;
        Ok(Scores {
            rows,
            rmse,
            r2,
            explained_variance,
            log_likelihood,
            coverage,
            accuracy,
            auc,
            brier,
        })
    }

    fn leave_one_out(&self, py: Python<'_>, data: &Data, threads: usize) -> PyResult<LeaveOneOut> {
        let fit = self.0.clone();
        let rvfl::LeaveOneOut { elpd, standard_error, pointwise, warnings, .. } =
            data.run(py, threads, move |data| fit.leave_one_out(data))?;
        Ok(LeaveOneOut { elpd, standard_error, pointwise, warnings: coded(&warnings) })
    }

    fn to_onnx(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        here(py, || self.0.to_onnx())
    }

    fn warnings_on(&self, py: Python<'_>, data: &Data, threads: usize) -> PyResult<Vec<Coded>> {
        let fit = self.0.clone();
        Ok(coded(&data.run(py, threads, move |data| fit.warnings_on(data))?))
    }

    fn row_weights<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        threads: usize,
    ) -> PyResult<Vector<'py>> {
        let fit = self.0.clone();
        Ok(data.run(py, threads, move |data| fit.row_weights(data))?.into_pyarray(py))
    }

    fn observations<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        threads: usize,
    ) -> PyResult<Vector<'py>> {
        let fit = self.0.clone();
        Ok(data.run(py, threads, move |data| fit.observations(data))?.into_pyarray(py))
    }
}

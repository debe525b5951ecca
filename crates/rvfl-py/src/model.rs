//! Models, and the settings of a fit.

use crate::data::Data;
use crate::errors::{UsageError, guarded};
use crate::fit::Fit;
use crate::work::Job;
use pyo3::prelude::*;
use rvfl::{Effort, Engine, Options};

/// From the attributes of `rvfl._settings.Settings`.
#[derive(FromPyObject)]
pub struct Settings<'py> {
    engine: String,
    effort: String,
    seed: u64,
    forgetting: f64,
    chains: Option<usize>,
    samples: Option<usize>,
    warmup: Option<usize>,
    target_accept: Option<f64>,
    steps: Option<usize>,
    keep_rows: Option<bool>,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
}

impl<'py> Settings<'py> {
    pub fn options(&self) -> PyResult<Options> {
        let engines = [Engine::ClosedForm, Engine::Map, Engine::Advi, Engine::Nuts];
        let engine = engines.into_iter().find(|own| own.to_string() == self.engine);
        if engine.is_none() && self.engine != "auto" {
            let message = format!(
                "the engine must be auto, closed-form, map, advi or nuts, not `{}`",
                self.engine
            );
            return Err(UsageError::new_err(message));
        }
        let effort = match self.effort.as_str() {
            "quick" => Effort::Quick,
            "normal" => Effort::Normal,
            "best" => Effort::Best,
            other => {
                return Err(UsageError::new_err(format!(
                    "the effort must be quick, normal or best, not `{other}`"
                )));
            }
        };
        let mut options = Options::new().effort(effort).seed(self.seed).forgetting(self.forgetting);
        options = engine.into_iter().fold(options, Options::engine);
        options = self.keep_rows.into_iter().fold(options, Options::keep_rows);
        options = self.chains.into_iter().fold(options, Options::chains);
        options = self.samples.into_iter().fold(options, Options::samples);
        options = self.warmup.into_iter().fold(options, Options::warmup);
        options = self.target_accept.into_iter().fold(options, Options::target_accept);
        Ok(self.steps.into_iter().fold(options, Options::steps))
    }

    pub fn job(&self) -> Job<'py> {
        Job { threads: self.threads, progress: self.progress.clone(), serve: None }
    }

    /// Runs something that makes a fit, with these options.
    pub fn run(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&Options) -> rvfl::Result<rvfl::Fit> + Send + 'static,
    ) -> PyResult<Fit> {
        let options = self.options()?;
        self.job().run(py, move |caller| work(&caller.following(options))).map(Fit)
    }
}

#[pyclass(frozen, module = "rvfl._core")]
pub struct Model(rvfl::Model);

#[pymethods]
impl Model {
    #[new]
    fn parse(text: &str) -> PyResult<Self> {
        guarded(|| rvfl::Model::parse(text)).map(Self)
    }

    #[staticmethod]
    fn preset(name: &str) -> PyResult<Self> {
        guarded(|| rvfl::Model::preset(name)).map(Self)
    }

    #[staticmethod]
    fn formula(text: &str, family: &str, priors: Vec<String>) -> PyResult<Self> {
        let priors: Vec<&str> = priors.iter().map(String::as_str).collect();
        guarded(|| rvfl::Model::formula(text, family, &priors)).map(Self)
    }

    fn source_for(&self, py: Python<'_>, data: &Data, threads: usize) -> PyResult<String> {
        let model = self.0.clone();
        data.run(py, threads, move |data| model.source_for(data))
    }

    #[staticmethod]
    fn presets() -> Vec<&'static str> {
        rvfl::Model::presets()
    }

    #[staticmethod]
    fn auto_regression() -> Self {
        Self(rvfl::Model::auto_regression())
    }

    fn source(&self) -> &str {
        self.0.source()
    }

    fn fit<'py>(&self, py: Python<'py>, data: &Data, settings: Settings<'py>) -> PyResult<Fit> {
        let (model, data) = (self.0.clone(), data.inner.clone());
        settings.run(py, move |options| model.fit_with(&data, options))
    }

    fn prior<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        draws: usize,
        settings: Settings<'py>,
    ) -> PyResult<Fit> {
        let (model, data) = (self.0.clone(), data.inner.clone());
        settings.run(py, move |options| model.prior(&data, draws, options))
    }
}

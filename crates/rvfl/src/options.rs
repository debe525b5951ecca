//! How to fit: the engine, the seed, ADVI's settings and progress.

use crate::error::fail;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::sync::Arc;

/// A way to find the posterior.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Engine {
    /// Exact Gaussian weights, at precisions that maximise the evidence.
    ClosedForm,
    /// The posterior's mode, in the model's own coordinates.
    Map,
    /// Automatic differentiation variational inference.
    Advi,
    /// The No-U-Turn sampler.
    Nuts,
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::ClosedForm => "closed-form",
            Self::Map => "map",
            Self::Advi => "advi",
            Self::Nuts => "nuts",
        })
    }
}

/// The family of distributions that ADVI searches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guide {
    /// Whitened weights, conditional on skewed scales.
    #[default]
    Auto,
    /// Textbook ADVI: independent Gaussians in the model's own coordinates.
    MeanField,
    /// One Gaussian with a full covariance, in the model's own coordinates.
    FullRank,
}

/// How ADVI turns gradients into steps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimizer {
    /// Adam, with a step size that shrinks each time the step count doubles.
    #[default]
    Adam,
    /// Adagrad.
    Adagrad,
}

/// Where ADVI starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Init {
    /// At the scales that are best with the weights integrated out.
    #[default]
    Auto,
    /// At the mode of the weights, given those scales.
    Map,
}

/// A part of the work that reports progress.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Tuning or growing a feature map.
    Features,
    /// A pass over the rows.
    Rows,
    /// Fitting precisions, or finding a start.
    Search,
    /// ADVI's steps; the total is the cap.
    Steps,
    /// Checking ADVI's answer.
    Check,
    /// NUTS's draws, over all chains.
    Sampling,
    /// Folds of a cross-validation.
    Folds,
}

/// How far a stage has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// Units finished.
    pub done: usize,
    /// The most units that the stage may need.
    pub total: usize,
}

type Callback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// Settings for [`Model::fit_with`](crate::Model::fit_with). The defaults need no tuning.
///
/// Setting any of ADVI's options selects that engine, unless another is named.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) engine: Option<Engine>,
    pub(crate) seed: u64,
    pub(crate) advi: AdviOptions,
    pub(crate) callback: Option<Arc<Callback>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct AdviOptions {
    pub guide: Guide,
    pub optimizer: Optimizer,
    pub init: Init,
    pub learning_rate: Option<f64>,
    pub steps: Option<usize>,
    pub tolerance: Option<f64>,
    pub draws: Option<usize>,
    pub batch: Option<usize>,
}

const MAX_DRAWS: usize = 1_000;

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Insists on an engine. By default the model's structure picks closed form or ADVI.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.engine = Some(engine);
        self
    }

    /// Seeds the features and the engine; 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// ADVI's guide.
    pub fn guide(mut self, guide: Guide) -> Self {
        self.advi.guide = guide;
        self
    }

    /// ADVI's optimiser.
    pub fn optimizer(mut self, optimizer: Optimizer) -> Self {
        self.advi.optimizer = optimizer;
        self
    }

    /// ADVI's starting point.
    pub fn init(mut self, init: Init) -> Self {
        self.advi.init = init;
        self
    }

    /// ADVI's first step size.
    pub fn learning_rate(mut self, rate: f64) -> Self {
        self.advi.learning_rate = Some(rate);
        self
    }

    /// A cap on ADVI's steps.
    pub fn steps(mut self, steps: usize) -> Self {
        self.advi.steps = Some(steps);
        self
    }

    /// ADVI stops once the guide moves by less than this many of its own sds; 0 runs to the cap.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.advi.tolerance = Some(tolerance);
        self
    }

    /// Draws from the guide in each ADVI step.
    pub fn draws(mut self, draws: usize) -> Self {
        self.advi.draws = Some(draws);
        self
    }

    /// Rows in each ADVI step. By default, large tables get minibatches and others do not.
    pub fn batch(mut self, rows: usize) -> Self {
        self.advi.batch = Some(rows);
        self
    }

    /// Follows the work, from any thread. Returning `Break` ends it with [`Error::Cancelled`].
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.callback = Some(Arc::new(callback));
        self
    }

    pub(crate) fn report(&self, stage: Stage, done: usize, total: usize) -> Result<()> {
        match self.callback.as_ref().map(|callback| callback(Progress { stage, done, total })) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let advi = &self.advi;
        if let Some(rate) = advi.learning_rate.filter(|rate| !(rate.is_finite() && *rate > 0.0)) {
            fail!(Usage, "the learning rate must be positive, but it is {rate}");
        }
        if let Some(tolerance) =
            advi.tolerance.filter(|tolerance| !(tolerance.is_finite() && *tolerance >= 0.0))
        {
            fail!(Usage, "the tolerance must be zero or positive, but it is {tolerance}");
        }
        if let Some(draws) = advi.draws.filter(|draws| !(1..=MAX_DRAWS).contains(draws)) {
            fail!(Usage, "draws per step must be from 1 to {MAX_DRAWS}, but there are {draws}");
        }
        match (advi.steps, advi.batch) {
            (Some(0), _) => fail!(Usage, "steps must be at least 1"),
            (_, Some(0)) => fail!(Usage, "a batch must have at least 1 row"),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("engine", &self.engine)
            .field("seed", &self.seed)
            .field("advi", &self.advi)
            .finish_non_exhaustive()
    }
}

//! How to fit: the engine, the seed, ADVI's settings and progress.

use rvfl_core::{Context, Progress};
use rvfl_infer::{AdviOptions, Engine, Guide, Init, Optimizer};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Settings for [`Model::fit_with`](crate::Model::fit_with). The defaults need no tuning.
///
/// Setting any of ADVI's options selects that engine, unless another is named.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) engine: Option<Engine>,
    pub(crate) advi: AdviOptions,
    pub(crate) context: Context,
}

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
        self.context.seed = seed;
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

    /// Rows in each ADVI step. By default a step reads all the rows that are held in memory.
    pub fn batch(mut self, rows: usize) -> Self {
        self.advi.batch = Some(rows);
        self
    }

    /// Follows the work, from any thread. Returning `Break` ends it with [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.context.callback = Some(Arc::new(callback));
        self
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("engine", &self.engine)
            .field("seed", &self.context.seed)
            .field("advi", &self.advi)
            .finish_non_exhaustive()
    }
}

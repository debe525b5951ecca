//! How to fit: the engine, the seed, each engine's settings and progress.

use rvfl_core::{Context, Effort, Progress};
use rvfl_infer::{Engine, Guide, Init, Optimizer, Settings};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Settings for [`Model::fit_with`](crate::Model::fit_with). The defaults need no tuning.
///
/// Setting any of ADVI's options, or of NUTS's, selects that engine.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) settings: Settings,
    pub(crate) context: Context,
    pub(crate) forgetting: f64,
    pub(crate) keeps_rows: Option<bool>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Insists on an engine. By default the model's structure picks the closed form or ADVI, and NUTS
    /// takes over from an ADVI fit that fails its check, if that is affordable.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.settings.engine = Some(engine);
        self
    }

    /// Seeds the features and the engine; 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.context.seed = seed;
        self
    }

    /// How much time `rvfl(x)` trades for accuracy.
    pub fn effort(mut self, effort: Effort) -> Self {
        self.context.effort = effort;
        self
    }

    /// ADVI's guide.
    pub fn guide(mut self, guide: Guide) -> Self {
        self.settings.advi.guide = guide;
        self
    }

    /// ADVI's optimiser.
    pub fn optimizer(mut self, optimizer: Optimizer) -> Self {
        self.settings.advi.optimizer = optimizer;
        self
    }

    /// ADVI's starting point.
    pub fn init(mut self, init: Init) -> Self {
        self.settings.advi.init = init;
        self
    }

    /// ADVI's first step size.
    pub fn learning_rate(mut self, rate: f64) -> Self {
        self.settings.advi.learning_rate = Some(rate);
        self
    }

    /// A cap on ADVI's steps.
    pub fn steps(mut self, steps: usize) -> Self {
        self.settings.advi.steps = Some(steps);
        self
    }

    /// ADVI stops once the guide moves by less than this many of its own sds; 0 runs to the cap.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.advi.tolerance = Some(tolerance);
        self
    }

    /// Draws from the guide in each ADVI step.
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.advi.draws = Some(draws);
        self
    }

    /// Rows in each ADVI step. By default a step reads all the rows that are held in memory.
    pub fn batch(mut self, rows: usize) -> Self {
        self.settings.advi.batch = Some(rows);
        self
    }

    /// NUTS's chains; 4 by default.
    pub fn chains(mut self, chains: usize) -> Self {
        self.settings.nuts.chains = Some(chains);
        self
    }

    /// Draws kept from each of NUTS's chains; 1,000 by default.
    pub fn samples(mut self, samples: usize) -> Self {
        self.settings.nuts.samples = Some(samples);
        self
    }

    /// Transitions in each chain that only tune NUTS; 250 by default.
    pub fn warmup(mut self, transitions: usize) -> Self {
        self.settings.nuts.warmup = Some(transitions);
        self
    }

    /// The acceptance rate that NUTS's step size is tuned to. By default it starts at 0.85, and rises
    /// as far as 0.99 while trajectories diverge.
    pub fn target_accept(mut self, rate: f64) -> Self {
        self.settings.nuts.target_accept = Some(rate);
        self
    }

    /// In an [update](crate::Fit::update_with), the share of the earlier rows' weight that is forgotten: 0 by
    /// default, and 1 to fit the new rows alone. At 0.1, the fit remembers about the last ten updates.
    pub fn forgetting(mut self, share: f64) -> Self {
        self.forgetting = share;
        self
    }

    /// Whether the fit holds its training rows, and so saves them. Its [updates](crate::Fit::update) are then exact
    /// for any model. By default a new fit holds none, and an updated one does as it did before.
    pub fn keep_rows(mut self, keep: bool) -> Self {
        self.keeps_rows = Some(keep);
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
            .field("engine", &self.settings.engine)
            .field("seed", &self.context.seed)
            .field("advi", &self.settings.advi)
            .field("nuts", &self.settings.nuts)
            .finish_non_exhaustive()
    }
}

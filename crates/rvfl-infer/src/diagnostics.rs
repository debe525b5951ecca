//! What an engine says about its own work.

use crate::Engine;
use serde::{Deserialize, Serialize};

/// How a fit was found, and how far to trust it. A figure that its engine lacks is `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The engine that ran.
    pub engine: Engine,
    /// Why that one.
    pub reason: String,
    /// Whether the engine reached its stopping rule.
    pub converged: bool,
    /// Whether it also passed its own checks. If not, a warning says what to try.
    pub trustworthy: bool,
    /// Evidence updates, ADVI steps or NUTS draws.
    pub iterations: usize,
    /// At each iteration: the log evidence, the ELBO, or for the `scn` baseline the training RMSE.
    pub trace: Vec<f64>,
    /// The closed form's log evidence at its fitted precisions, in the target's own units.
    pub log_evidence: Option<f64>,
    /// ADVI's final lower bound on the log evidence, in the target's own units.
    pub elbo: Option<f64>,
    /// The tail shape of the importance weights of ADVI's draws, after any correction.
    /// It is informative only in few dimensions.
    pub pareto_k: Option<f64>,
    /// How and why ADVI's draws were changed from its guide's, if they were.
    pub correction: Option<String>,
    /// How many chains NUTS ran.
    pub chains: Option<usize>,
    /// NUTS transitions that diverged.
    pub divergences: Option<usize>,
    /// By coordinate, where the engine has them.
    #[doc(hidden)]
    pub r_hats: Vec<f64>,
    #[doc(hidden)]
    pub effective_sizes: Vec<f64>,
    #[doc(hidden)]
    pub tail_effective_sizes: Vec<f64>,
}

impl Diagnostics {
    #[doc(hidden)]
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            reason: String::new(),
            converged: false,
            trustworthy: false,
            iterations: 0,
            trace: Vec::new(),
            log_evidence: None,
            elbo: None,
            pareto_k: None,
            correction: None,
            chains: None,
            divergences: None,
            tail_effective_sizes: Vec::new(),
            r_hats: Vec::new(),
            effective_sizes: Vec::new(),
        }
    }

    /// For NUTS, the largest R-hat of any parameter.
    pub fn r_hat(&self) -> Option<f64> {
        self.r_hats.iter().copied().reduce(f64::max)
    }

    /// For NUTS, the smallest effective sample size of any parameter's 5% or 95% quantile.
    pub fn tail_effective_size(&self) -> Option<f64> {
        self.tail_effective_sizes.iter().copied().reduce(f64::min)
    }

    /// For NUTS or reweighted draws, the smallest bulk effective sample size of any parameter.
    pub fn effective_size(&self) -> Option<f64> {
        self.effective_sizes.iter().copied().reduce(f64::min)
    }
}

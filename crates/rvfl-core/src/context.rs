//! The seed of a piece of work, and who follows its progress.

use crate::random::{Rng, stream};
use crate::{Error, Result};
use std::ops::ControlFlow;
use std::sync::Arc;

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
    /// Integrating a closed form over its scales.
    Scales,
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

impl Progress {
    #[doc(hidden)]
    pub fn new(stage: Stage, done: usize, total: usize) -> Self {
        Self { stage, done, total }
    }
}

/// How much time `rvfl(x)` trades for accuracy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Effort {
    /// A fraction of the time, for a first look.
    Quick,
    /// The default.
    #[default]
    Normal,
    /// Up to ten times as long.
    Best,
}

type Callback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

#[derive(Clone, Default)]
pub struct Context {
    pub seed: u64,
    pub effort: Effort,
    pub callback: Option<Arc<Callback>>,
}

impl Context {
    pub fn rng(&self, purpose: &str) -> Rng {
        stream(self.seed, purpose, 0)
    }

    /// Fails if the callback asks to stop.
    pub fn report(&self, stage: Stage, done: usize, total: usize) -> Result<()> {
        match self.callback.as_ref().map(|callback| callback(Progress { stage, done, total })) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

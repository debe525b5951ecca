//! Internal to `rvfl`, with no stable interface: the forms of a posterior and, with the feature `fit`, the engines.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]
#![cfg_attr(
    not(feature = "fit"),
    allow(dead_code, unused_imports, reason = "only fitting reaches the rest")
)]

pub mod closed_form;
mod diagnostics;
mod importance;
mod memory;
pub mod posterior;
mod settings;

#[cfg(feature = "fit")]
mod advi;
#[cfg(feature = "fit")]
mod auto;
#[cfg(feature = "fit")]
pub mod baseline;
#[cfg(feature = "fit")]
mod check;
#[cfg(feature = "fit")]
mod conditional;
#[cfg(feature = "fit")]
mod density;
#[cfg(feature = "fit")]
mod driver;
#[cfg(feature = "fit")]
mod hamiltonian;
#[cfg(feature = "fit")]
mod map;
#[cfg(feature = "fit")]
mod newton;
#[cfg(feature = "fit")]
mod nuts;
#[cfg(feature = "fit")]
pub mod passes;
#[cfg(feature = "fit")]
mod prior;
#[cfg(all(test, feature = "fit"))]
mod tests;
#[cfg(feature = "fit")]
mod transport;

pub use diagnostics::{Diagnostics, Transition, interleaving};
pub use memory::{Departure, Expansion, Kept, Memory, Tangent};
pub use settings::{AdviOptions, Baseline, Engine, Guide, Init, NutsOptions, Optimizer, Settings};
#[cfg(feature = "fit")]
pub use {
    advi::fork,
    conditional::curvature::Neighbourhood,
    density::Evaluation,
    driver::{Problem, run},
    newton::{Coreset, Sampling, Ticket},
    prior::sample_prior,
};

use posterior::Posterior;
use rvfl_core::Warning;

/// What every engine returns.
pub struct Outcome {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<Warning>,
    pub memory: Memory,
}

impl Outcome {
    fn new(posterior: Posterior, diagnostics: Diagnostics, warnings: Vec<Warning>) -> Self {
        Self { posterior, diagnostics, warnings, memory: Memory::default() }
    }

    fn distrust(&mut self, warning: Warning) {
        self.diagnostics.fail();
        self.warnings.push(warning);
    }
}

//! Distributions and feature maps from a user's crate, with their types erased.

use crate::Support;
use std::fmt::{Debug, Formatter, Result};
use std::sync::Arc;

/// A user's distribution. Its operands are the value, then the arguments.
pub trait CustomLaw: Send + Sync {
    /// What model text calls it.
    fn name(&self) -> &str;
    /// Its arguments' names.
    fn arguments(&self) -> &[&str];
    /// The values that it can take.
    fn support(&self) -> Support;
    /// The log density.
    fn log_density(&self, operands: &[f64]) -> f64;
    /// The same on dual numbers: each is a value and its derivative.
    fn log_density_and_slope(&self, operands: &[[f64; 2]]) -> [f64; 2];
    /// A typical value and a rough width.
    fn bulk(&self, arguments: &[f64]) -> [f64; 2];
}

/// A user's feature map.
pub trait CustomMap: Send + Sync {
    /// What model text calls it.
    fn name(&self) -> &str;
    /// The features of one row's encoded inputs.
    fn features(&self, inputs: &[f64]) -> Vec<f64>;
}

impl Debug for dyn CustomLaw {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.name())
    }
}

impl Debug for dyn CustomMap {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.name())
    }
}

/// Those that a model may name. They hide built-in ones, so that a new built-in breaks no model.
#[derive(Debug, Clone, Default)]
pub struct Registry {
    /// The distributions.
    pub laws: Vec<Arc<dyn CustomLaw>>,
    /// The feature maps.
    pub maps: Vec<Arc<dyn CustomMap>>,
}

impl Registry {
    /// The distribution of this name.
    pub fn law(&self, name: &str) -> Option<Arc<dyn CustomLaw>> {
        self.laws.iter().rfind(|own| own.name() == name).cloned()
    }

    /// The feature map of this name.
    pub fn map(&self, name: &str) -> Option<Arc<dyn CustomMap>> {
        self.maps.iter().rfind(|own| own.name() == name).cloned()
    }
}

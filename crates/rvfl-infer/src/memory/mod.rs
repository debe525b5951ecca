//! What a fit remembers of its rows, so that it can take more.

mod expansion;
#[cfg(feature = "fit")]
mod kept;
#[cfg(feature = "fit")]
mod quadratic;

pub use expansion::{Departure, Expansion};
#[cfg(feature = "fit")]
pub use {kept::columns_of, quadratic::Quadratic};

use rvfl_data::Table;
use rvfl_model::number::Array;

#[derive(Debug, Clone, Default)]
pub struct Memory {
    /// Only if the user asked for them.
    pub rows: Option<Kept>,
    /// Only if it is good enough to stand in for them.
    pub expansion: Option<Expansion>,
    /// For a closed form whose posterior does not hold them.
    pub statistics: Option<crate::closed_form::Statistics>,
}

#[derive(Debug, Clone, Default)]
pub struct Kept {
    /// With the columns that the likelihood reads.
    pub table: Table,
    pub weights: Vec<f64>,
    pub tangent: Option<Tangent>,
}

/// What a sample of the rows gets wrong about all of them, to first order about one point. Adding
/// it removes nearly all of the sample's error nearby (Johnson and Zhang's control variate).
#[derive(Debug, Clone)]
pub struct Tangent {
    pub point: Array,
    pub value: f64,
    pub gradient: Array,
}

#[cfg(feature = "fit")]
impl Memory {
    /// What an update without a closed form reads, with each row counting for this share of what it did: the rows if there are any, and
    /// otherwise their expansion.
    pub fn recalled(&self, share: f64) -> Self {
        let rows = self.rows.as_ref().map(|rows| rows.discounted(share));
        let expansion = self.expansion.as_ref().filter(|_| rows.is_none());
        Self {
            expansion: expansion.map(|expansion| expansion.discounted(share)),
            rows,
            statistics: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_none() && self.expansion.is_none()
    }
}

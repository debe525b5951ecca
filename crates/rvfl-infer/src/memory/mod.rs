//! What a fit remembers of its rows, so that it can take more.

mod expansion;
mod kept;

pub use expansion::{Departure, Expansion, Quadratic};
pub use kept::{Kept, columns_of};

#[derive(Debug, Clone, Default)]
pub struct Memory {
    /// Only if the user asked for them.
    pub rows: Option<Kept>,
    /// Only if it is good enough to stand in for them.
    pub expansion: Option<Expansion>,
    /// For a closed form whose posterior does not hold them.
    pub statistics: Option<crate::closed_form::Statistics>,
}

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

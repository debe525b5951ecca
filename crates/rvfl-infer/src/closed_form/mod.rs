//! Linear Gaussian models. One pass sums their rows, and their weights are exactly Gaussian given their scales.

mod conjugate;
#[cfg(feature = "fit")]
mod driver;
#[cfg(feature = "fit")]
mod marginal;
mod statistics;

pub use conjugate::{Regression, Treatment};
#[cfg(feature = "fit")]
pub(crate) use driver::{fit, try_fit};
pub use statistics::{Arrangement, Statistics, Summation};
#[cfg(feature = "fit")]
pub use {driver::Solved, marginal::at_mode};

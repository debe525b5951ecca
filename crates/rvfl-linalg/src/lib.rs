//! Internal to `rvfl`, with no stable interface: dense linear algebra and SIMD kernels.
//!
//! This crate alone names faer, and exposes nothing generic, so faer is compiled once. Work is
//! split between threads by size alone, so results do not depend on how many there are.

mod factor;
mod householder;
mod kernel;
mod matrix;
mod moments;
mod narrow;
mod product;
mod stored;
mod tridiagonal;

pub use factor::{Eigen, Lower};
pub use kernel::{add_scaled, dot, exp_in_place, sigmoid_in_place};
pub use matrix::{Matrix, View};
pub use moments::Moments;
pub use tridiagonal::{RidgeTerms, Tridiagonal};

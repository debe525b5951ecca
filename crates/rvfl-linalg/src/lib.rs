//! Internal to `rvfl`, with no stable interface: dense and sparse linear algebra, and SIMD kernels.
//!
//! This crate alone names faer, and exposes nothing generic, so faer is compiled once. Work is
//! split between threads by size alone, so results do not depend on how many there are.

mod adjoint;
mod analysis;
mod factor;
mod gram;

mod kernel;
mod matrix;
mod moments;
mod narrow;
mod operator;
mod panels;
mod product;
mod ridge;
mod root;
mod sparse;
mod sparse_lower;
mod tridiagonal;

pub use analysis::Analysis;
pub use factor::{Eigen, Lower};
pub use gram::{Design, Gram, Partition};
pub use kernel::{
    CONE_BLUNTING, add_combination, add_scaled, cone_in_place, dot, exp_each, exp_in_place,
    ln_1p_each, ln_each, sigmoid_in_place, sum,
};
pub use matrix::{Matrix, View};
pub use moments::Moments;
pub use operator::{Blocked, Inverse, Operator};
pub use product::Precision;
pub use ridge::Ridge;
pub use root::Root;
pub use sparse::{Entry, Sparse};
pub use sparse_lower::SparseLower;
pub use tridiagonal::{RidgeTerms, Tridiagonal};

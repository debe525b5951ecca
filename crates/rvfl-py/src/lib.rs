//! `rvfl._core`: the library's calls, with Python's types. The package in `python/` gives them their shape.

mod cluster;
mod data;
mod errors;
mod fit;
mod model;
mod prediction;
mod questions;
mod work;

// The system allocator hands large matrices back after each use, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        cluster::{answer, fit_on_cluster, merge_answers},
        data::Data,
        fit::Fit,
        model::Model,
        prediction::{JointDraws, Prediction},
        questions::{bayes_r2, effects, explain, invert, residuals},
        work::{after_fork_in_child, after_fork_in_parent, before_fork},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

//! The weights' Gaussian given the scales θ. Its precision is J'WJ + Q(θ).
//!
//! The rows give J'WJ, and each other term gives a [part](Parts) of Q. Both are expanded once, about a centre. As θ moves,
//! each is multiplied by its [strength](Strengths), and so is its gradient at the centre, which is called its pull. That
//! is exact for a linear Gaussian model. The sum is either factored again at each θ ([`Exact`]), or taken to be diagonal
//! in a fixed basis ([`Diagonal`]).

mod basis;
mod correlated;
pub mod curvature;
mod diagonal;
mod exact;
mod part;
pub mod precision;
mod strengths;

pub use basis::Basis;
pub use diagonal::{Diagonal, turn};
pub use exact::Exact;
pub use part::{Origin, Parts};
pub use strengths::{Resolution, Strengths, loosening};

/// How far some draws of the weights are from the centre, and the log volume that the map from noise gives each.
pub struct Displacement<T> {
    /// With every coordinate of the model, and zero for the scales.
    pub values: T,
    pub log_determinant: T,
}

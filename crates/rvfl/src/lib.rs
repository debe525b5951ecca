//! Bayesian random-feature models.
//!
//! Write priors and a likelihood over a fixed random hidden layer. The model's structure picks the
//! engine: a closed form where there is one, otherwise ADVI that checks and corrects its own answer,
//! and NUTS where that is not enough.
//!
//! ```
//! use rvfl::{Data, model};
//!
//! # fn main() -> rvfl::Result<()> {
//! let hours: Vec<f64> = (0..80).map(|i| f64::from(i) / 8.0).collect();
//! let mut level: Vec<f64> = hours.iter().map(|t| t.sin() + 0.1 * (937.0 * t * t * t).cos()).collect();
//! level[20] = 9.0;
//! let data = Data::new().column("hours", hours)?.column("level", level)?.target("level")?;
//!
//! let model = model! {
//!     let h = rvfl(x, nodes = 50);
//!     spread ~ HalfNormal(2);
//!     sigma ~ HalfNormal(1);
//!     beta[h] ~ Normal(0, spread);
//!     observe standardize(y) ~ StudentT(4, dot(h, beta), sigma);
//! };
//! let fit = model.fit(&data)?;
//! println!("{}", fit.summary());
//!
//! let interval = fit.predict(&Data::new().column("hours", [2.5])?)?.intervals(0.9)?[0];
//! assert!(interval.contains(2.5_f64.sin()) && interval.upper < 1.0);
//! # Ok(()) }
//! ```

#![cfg_attr(
    not(feature = "fit"),
    allow(dead_code, unused_imports, reason = "only fitting reaches the rest")
)]

#[cfg(feature = "fit")]
mod cluster;
mod compare;
#[cfg(feature = "fit")]
mod cross_validation;
mod effects;
mod explain;
mod fit;
mod format;
#[cfg(feature = "fit")]
mod model;
#[cfg(feature = "fit")]
mod options;
mod parts;
mod predict;
mod presets;
mod resolved;
mod timeline;

pub use compare::{Comparison, Ranked, compare};
#[cfg(feature = "fit")]
pub use cross_validation::{CrossValidation, FoldScores, Split};
pub use effects::{ColumnEffects, Effect, Effects, Estimate};
pub use explain::{Explain, Explanation, Explanations};
pub use fit::{
    Dimension, Fit, InputSummary, MapSummary, ParameterSummary, Statistics, Summary, Variable,
    VariableKind,
};
#[cfg(feature = "fit")]
pub use model::Model;
#[cfg(feature = "fit")]
pub use options::Options;
pub use parts::{Distribution, FeatureMap, Number, Parts, Support};
pub use predict::{
    DrawnFunction, Interval, Inverse, Inversion, JointDraws, LeaveOneOut, Moments, Prediction,
    Residual, RowPredictor, Scores,
};
pub use rvfl_core::{
    Cause, Discrepancy, Effort, Error, ErrorKind, Finding, Message, Progress, Result, Stage,
    Statistic, Unfamiliarity, Unusable, Warning, WarningKind,
};
pub use rvfl_data::{Data, DateOrder, Reader, WeightKind};
pub use rvfl_infer::{Baseline, Diagnostics, Engine, Guide, Init, Optimizer, Transition};
pub use rvfl_model::features::HeldOutError;

/// Builds a [`Model`] from the model language, checked at compile time.
///
/// A Rust expression in braces may stand wherever a number can. It is evaluated once, and if the
/// value is impossible there, fitting returns the error. A [`Distribution`] or a [`FeatureMap`] in
/// braces may stand wherever a built-in one can.
///
/// ```
/// let width = 5.0;
/// let model = rvfl::model! {
///     data dose;
///     slope ~ Normal(0, {width});
///     sigma ~ HalfNormal(1);
///     observe y ~ Normal(slope * dose, sigma);
/// };
/// assert!(model.source().contains("Normal(0, 5.0)"));
/// ```
#[cfg(feature = "fit")]
#[macro_export]
macro_rules! model {
    ($($body:tt)*) => {
        $crate::__private::checked_model!(($crate::__private::Splicer) $($body)*)
    };
}

/// What `model!` expands to, and what the Python package calls; not part of the API.
#[cfg(feature = "fit")]
#[doc(hidden)]
pub mod __private {
    pub use crate::model::Splicer;
    pub use rvfl_infer::fork;
    pub use rvfl_macros::checked_model;

    pub mod cluster {
        pub use crate::cluster::{Broadcast, answer, fit, merge};
    }
}

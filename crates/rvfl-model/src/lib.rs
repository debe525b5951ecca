//! Internal to `rvfl`, with no stable interface: distributions, feature maps, and the [`plan::Plan`]
//! that a program lowers to on a table.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]

pub mod distribution;
pub mod eval;
pub mod features;
pub mod field;
pub mod number;
pub mod plan;
pub mod schema;

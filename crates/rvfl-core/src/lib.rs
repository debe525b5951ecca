//! Internal to `rvfl`, with no stable interface: what all its parts share.

#![expect(missing_docs, reason = "only what `rvfl` re-exports is public")]

mod cause;
mod context;
mod error;
mod figure;
mod literal;
mod message;
pub mod optimize;
pub mod pass;
pub mod psis;
pub mod random;
pub mod stats;
mod text;
mod warning;

pub use cause::Cause;
pub use context::{Context, Effort, Progress, Stage};
pub use error::{Error, ErrorKind, Result, io_error, missing_part};
pub use figure::figure;
pub use literal::{FORMULA_HEADING, literal, log_normal};
pub use message::Message;
pub use text::{listed, shown};
pub use warning::{Discrepancy, Finding, Statistic, Unfamiliarity, Unusable, Warning, WarningKind};

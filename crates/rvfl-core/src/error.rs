//! The one error type.

use crate::{Cause, Message};
use std::path::PathBuf;

/// Why something could not be done. Each message names the cause and, where there is one, the place.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model's text is wrong, or the model cannot do what was asked.
    #[error("{0}")]
    Model(Message<Cause>),
    /// The table is unreadable, or does not suit the model.
    #[error("{0}")]
    Data(Message<Cause>),
    /// An option or an argument is out of range.
    #[error("{0}")]
    Usage(Message<Cause>),
    /// The engine met a density or a matrix that it cannot work with.
    #[error("{0}")]
    Numerical(Message<Cause>),
    /// A saved fit is damaged, or from a later version.
    #[error("{0}")]
    Saved(Message<Cause>),
    /// A saved fit uses a distribution or a feature map from a user's crate, which was not given.
    #[error(
        "the fit uses the custom {kind} `{name}`; load it from Rust, with `Fit::load_with` and `Parts` that have it"
    )]
    #[non_exhaustive]
    MissingPart {
        /// What the model calls it.
        name: String,
        /// "distribution" or "feature map".
        kind: &'static str,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// The kinds of [`Error`] where a program could put things right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The table lacks a column.
    MissingColumn,
    /// A cell that the model needs is empty.
    MissingValue,
    /// A column holds text where numbers are needed.
    NotANumber,
    /// A row's class is not one of those trained on.
    UnknownClass,
    /// The model observes `y`, and no column was named for it.
    NoTarget,
    /// No row has both a target and a positive weight.
    NoRows,
    /// A saved fit is from a later release.
    LaterFormat,
    /// An update has a level that the fit has no parameters for.
    NewLevel,
    /// An update needs the training rows, which the fit did not keep.
    RowsNotKept,
    /// Anything else. A later release may give it a kind of its own.
    Other,
}

impl Error {
    /// A finer kind than the variant, to match on in place of the message.
    pub fn kind(&self) -> ErrorKind {
        self.cause().map_or(ErrorKind::Other, Cause::kind)
    }

    /// The values behind the message, where the variant has no fields of its own for them.
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Model(message)
            | Self::Data(message)
            | Self::Usage(message)
            | Self::Numerical(message)
            | Self::Saved(message) => Some(message.values()),
            Self::MissingPart { .. } | Self::Io { .. } | Self::Cancelled => None,
        }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn missing_part(kind: &'static str, name: String) -> Error {
    Error::MissingPart { name, kind }
}

pub fn io_error(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

/// The message itself, since that is what `main` and `unwrap` print.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

/// Returns early with an error of this variant, from a formatted message or a [`Cause`].
#[macro_export]
macro_rules! fail {
    ($variant:ident, $message:literal $($arguments:tt)*) => {
        return Err($crate::Error::$variant(format!($message $($arguments)*).into()))
    };
    ($variant:ident, $cause:expr) => {
        return Err($crate::Error::$variant($cause.into()))
    };
}

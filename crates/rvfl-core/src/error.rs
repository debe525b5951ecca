//! The one error type.

use std::path::PathBuf;

/// Why something could not be done. Each message names the cause and, where there is one, the place.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model's text is wrong, or the model cannot do what was asked.
    #[error("{0}")]
    Model(String),
    /// The table is unreadable, or does not suit the model.
    #[error("{0}")]
    Data(String),
    /// An option or an argument is out of range.
    #[error("{0}")]
    Usage(String),
    /// The engine met a density or a matrix that it cannot work with.
    #[error("{0}")]
    Numerical(String),
    /// A saved fit is damaged, or from a later version.
    #[error("{0}")]
    Saved(String),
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
    /// Anything else. A later release may give it a kind of its own.
    Other,
}

/// The released variants hold only a message, so each kind is known by words that it always has.
const PHRASES: [(&str, ErrorKind); 8] = [
    (" has no column `", ErrorKind::MissingColumn),
    ("` has no value in ", ErrorKind::MissingValue),
    ("` must hold numbers, but ", ErrorKind::NotANumber),
    ("` needs numbers; ", ErrorKind::NotANumber),
    (" is not one of those trained on", ErrorKind::UnknownClass),
    ("no target was named", ErrorKind::NoTarget),
    ("none has both a target and a positive weight", ErrorKind::NoRows),
    ("; upgrade rvfl", ErrorKind::LaterFormat),
];

impl Error {
    /// A finer kind than the variant, to match on in place of the message.
    pub fn kind(&self) -> ErrorKind {
        let (Self::Data(message) | Self::Usage(message) | Self::Saved(message)) = self else {
            return ErrorKind::Other;
        };
        PHRASES
            .iter()
            .find(|(phrase, _)| message.contains(phrase))
            .map_or(ErrorKind::Other, |(_, kind)| *kind)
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

/// Returns early with an error of this kind and a formatted message.
#[macro_export]
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::$kind(format!($($message)+)))
    };
}

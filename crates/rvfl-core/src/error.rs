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

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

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

//! The library's errors as the package's exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;
use rvfl::{Error, Warning, WarningKind};

pyo3::import_exception!(rvfl.exceptions, DataError);
pyo3::import_exception!(rvfl.exceptions, InternalError);
pyo3::import_exception!(rvfl.exceptions, ModelError);
pyo3::import_exception!(rvfl.exceptions, NumericalError);
pyo3::import_exception!(rvfl.exceptions, SavedFitError);
pyo3::import_exception!(rvfl.exceptions, UsageError);

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Model(_) => ModelError::new_err(message),
        Error::Data(_) => DataError::new_err(message),
        Error::Usage(_) => UsageError::new_err(message),
        Error::Numerical(_) => NumericalError::new_err(message),
        Error::Saved(_) | Error::MissingPart { .. } => SavedFitError::new_err(message),
        // Python picks the subclass, such as FileNotFoundError, from the number.
        Error::Io { path, cause, .. } => {
            PyOSError::new_err((cause.raw_os_error(), cause.to_string(), path.into_os_string()))
        }
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        _ => InternalError::new_err(message),
    }
}

/// Runs `work`, with a panic made an ordinary exception.
pub fn guarded<T>(work: impl FnOnce() -> rvfl::Result<T>) -> PyResult<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(raise),
        Err(panic) => {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(InternalError::new_err(format!(
                "a bug in rvfl: {}",
                message.unwrap_or("it panicked")
            )))
        }
    }
}

/// A warning's code and text.
pub type Coded = (&'static str, String);

pub fn coded(warnings: &[Warning]) -> Vec<Coded> {
    warnings.iter().map(|warning| (WarningKind::of(warning).code(), warning.to_string())).collect()
}

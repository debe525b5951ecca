"""What rvfl raises and warns of."""

import os
import sys
import warnings
from collections.abc import Iterable

import sklearn.exceptions


class RvflError(Exception):
    """The base of rvfl's errors, apart from those of files, which are `OSError`."""


class ModelError(RvflError, ValueError):
    """The model's text is wrong, or the model cannot do what was asked."""


class DataError(RvflError, ValueError):
    """The table is unreadable, or does not suit the model."""


class UsageError(RvflError, ValueError):
    """An argument is out of range."""


class SavedFitError(RvflError, ValueError):
    """A saved fit is damaged, or from a later release."""


class NumericalError(RvflError, ArithmeticError):
    """The engine met a density or a matrix that it cannot work with."""


class InternalError(RvflError, RuntimeError):
    """A bug in rvfl."""


class RvflWarning(UserWarning):
    """The base of rvfl's warnings."""

    code: str = "other"
    """The stable word for this kind of warning, as in the command's JSON."""


class ConvergenceWarning(RvflWarning, sklearn.exceptions.ConvergenceWarning):
    """The posterior may be wrong."""


class DataWarning(RvflWarning):
    """Rows or columns were left out, or look like mistakes."""


class ExtrapolationWarning(RvflWarning):
    """Rows are unlike those that the fit was trained on."""


class ModelWarning(RvflWarning):
    """The model does not do what it seems to, or no longer suits the rows."""


_CODES = {
    ConvergenceWarning: "unconverged untrustworthy divergences few-draws dropped-draws degenerate-mode "
    "sampled-curvature several-modes no-mode optimised-precisions doubtful-leave-one-out rough-update",
    DataWarning: "rows-left-out input-left-out identifier copied-rows newly-varying degenerate-table "
    "sampling-weights wild-targets",
    ExtrapolationWarning: "extrapolation missing-input new-label new-level shifted-input",
    ModelWarning: "dead-text quantile-coverage new-fit-due undefined-draws autocorrelated coarse-basis prior-sensitive",
}
_CLASSES = {code: kind for kind, codes in _CODES.items() for code in codes.split()}


def _warn(found: Iterable[tuple[str, str]]) -> None:
    """From each one's code and text. It is blamed on the first caller outside the package."""
    for code, text in found:
        warning = _CLASSES.get(code, RvflWarning)(text)
        warning.code = code
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
            level, frame = level + 1, frame.f_back
        warnings.warn(warning, stacklevel=level)

"""Bayesian random-feature models: predictions with honest intervals.

`RVFLRegressor`, `RVFLClassifier` and `RVFLFeatures` are scikit-learn estimators. `Model` takes priors and a likelihood
of your own, and `rvfl.distributed` fits Dask frames.
"""

from rvfl import _core, distributed
from rvfl.estimators import RVFLClassifier, RVFLFeatures, RVFLRegressor
from rvfl.exceptions import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    ExtrapolationWarning,
    InternalError,
    ModelError,
    ModelWarning,
    NumericalError,
    RvflError,
    RvflWarning,
    SavedFitError,
    UsageError,
)
from rvfl.fit import Fit, load
from rvfl.model import Model

__version__: str = _core.VERSION
__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "ExtrapolationWarning",
    "Fit",
    "InternalError",
    "Model",
    "ModelError",
    "ModelWarning",
    "NumericalError",
    "RVFLClassifier",
    "RVFLFeatures",
    "RVFLRegressor",
    "RvflError",
    "RvflWarning",
    "SavedFitError",
    "UsageError",
    "distributed",
    "load",
]

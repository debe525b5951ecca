"""scikit-learn estimators."""

import copy
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from rvfl import _core
from rvfl._locks import exclusively
from rvfl._settings import Settings, check_count, threads, with_progress
from rvfl._tables import Table, column, is_frame, positional_names, to_arrow, to_data, unmasked
from rvfl.exceptions import DataError, UsageError, _warn
from rvfl.fit import Fit

Floats = NDArray[np.float64]
FLOATS = [np.float64, np.float32, np.float16]
"""The narrow ones stay as they are, so that Arrow widens them by their digits."""
Seed = int | np.random.RandomState | None


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, numbers.Integral):
        return check_count("random_state", int(random_state))
    return int(check_random_state(random_state).randint(1 << 31))


class _Estimator(BaseEstimator):
    """What the three share: how inputs are checked and handed over."""

    random_state: Seed
    n_jobs: int | None
    fit_: Fit
    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _inputs(self, X: Table, reset: bool) -> Any:
        """A frame keeps its types, and anything else must be numbers. Columns go by their names in `fit`."""
        if is_frame(X):
            table = to_arrow(X)
            validate_data(self, X, reset=reset, skip_check_array=True)
            if 0 in table.shape:
                raise DataError(f"X has the shape {table.shape}, but it needs at least one row and one column")
        else:
            dense = X.toarray() if issparse(X) else unmasked(X)
            table = to_arrow(validate_data(self, dense, reset=reset, dtype=FLOATS, ensure_all_finite="allow-nan"))
        names = getattr(self, "feature_names_in_", None)
        names = positional_names(self.n_features_in_) if names is None else list(names)
        return table if names == table.column_names else table.rename_columns(names)

    def _all_or_nothing(self, learn: Callable[[Self], Fit | None]) -> Self:
        """Lets `learn` work on a copy, one thread at a time. It returns the fit that it added to, if any."""
        with exclusively(self):
            draft = copy.copy(self)
            earlier = learn(draft)
            # A filter may turn these into errors.
            draft.fit_._warn_since(earlier)
            self.__dict__ = draft.__dict__
        return self

    def _labelled(self, table: Any, target: str, values: Any, sample_weight: ArrayLike | None) -> _core.Data:
        """A copy, which the caller cannot change."""
        check_consistent_length(range(table.num_rows), values)
        table = table.append_column(target, column(target, values))
        if sample_weight is None:
            return to_data(table, threads(self.n_jobs), target).copy()
        if isinstance(sample_weight, numbers.Real):
            sample_weight = np.full(table.num_rows, float(sample_weight))
        weights = check_array(unmasked(sample_weight), ensure_2d=False, dtype=FLOATS, input_name="sample_weight")
        if weights.shape != (table.num_rows,):
            raise DataError(f"sample_weight has the shape {weights.shape}, but there are {table.num_rows} rows")
        if not weights.any():
            raise DataError("sample_weight is zero for every row")
        name = _unused("sample_weight", table.column_names)
        return to_data(table.append_column(name, column(name, weights)), threads(self.n_jobs), target, name).copy()

    def _rows(self, X: Table) -> _core.Data:
        check_is_fitted(self, "fit_")
        return to_data(self._inputs(X, reset=False), threads(self.n_jobs))


def _unused(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _target_name(y: Any, table: Any) -> str:
    name = getattr(y, "name", None)
    return _unused(name.strip() if isinstance(name, str) and name.strip() else "y", table.column_names)


class _Predictor(_Estimator):
    # For pickles in format 2, which lack them.
    keep_rows = False
    effort = "normal"
    weight_kind: str | None = None

    def __init__(
        self,
        model: str = "auto",
        engine: str = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        keep_rows: bool = False,
        effort: str = "normal",
        weight_kind: str | None = None,
    ) -> None:
        self.model = model
        self.engine = engine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.keep_rows = keep_rows
        self.effort = effort
        self.weight_kind = weight_kind

    def _model(self) -> _core.Model:
        if not isinstance(self.model, str):
            raise UsageError(f"model must be a preset's name or model text, not {self.model!r}")
        return _core.Model.preset(self.model) if self.model.isidentifier() else _core.Model(self.model)

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return column_or_1d(unmasked(y), warn=True)

    def _values(self, y: Any, is_first: bool) -> Any:
        """The target's column."""
        return check_array(self._targets(y), ensure_2d=False, dtype=FLOATS, input_name="y")

    def _weighted(self, y: Any, sample_weight: ArrayLike | None) -> tuple[ArrayLike | None, str | None]:
        """The rows' weights, and their kind."""
        return sample_weight, self.weight_kind

    def _learn(self, X: Table, y: Any, sample_weight: ArrayLike | None, adds: bool) -> Fit | None:
        """Fits afresh or, if it `adds` and there is a fit, adds the rows to that and returns it."""
        earlier = getattr(self, "fit_", None) if adds else None
        table, values = self._inputs(X, reset=earlier is None), self._values(y, is_first=earlier is None)
        sample_weight, kind = self._weighted(y, sample_weight)
        if earlier is None:
            data = self._labelled(table, _target_name(y, table), values, sample_weight).with_weight_kind(kind)
            seed = _seed(self.random_state)
            settings = Settings(self.engine, seed, keep_rows=bool(self.keep_rows), effort=self.effort)
        else:
            data = self._labelled(table, earlier._facts["target_column"] or "y", values, sample_weight)
            settings = Settings()
        with with_progress(replace(settings, threads=threads(self.n_jobs)), None) as settings:
            if earlier is None:
                self.fit_ = Fit(self._model().fit(data, settings), self.n_jobs, data)
            else:
                self.fit_ = Fit(earlier._inner.update(data, settings), self.n_jobs)
        return earlier

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fits the model. If that fails, the estimator is as it was."""
        return self._all_or_nothing(lambda draft: draft._learn(X, y, sample_weight, adds=False))

    def _predict(self, X: Table) -> _core.Prediction:
        data = self._rows(X)
        prediction = self.fit_._inner.predict(data, None, threads(self.n_jobs))
        _warn(prediction.warnings())
        return prediction


class RVFLRegressor(RegressorMixin, _Predictor):
    """Bayesian regression on random features, with predictive intervals.

    `X` may be a matrix of numbers, or a pandas, Polars or Arrow table with labels, dates and missing values. A sparse
    matrix is made dense.

    Args:
        model: A preset's name, or model text. `auto` picks the likelihood from held-out rows.
        engine: `auto`, `closed-form`, `map`, `advi` or `nuts`.
        random_state: The seed of the features and the engine.
        n_jobs: The most threads to use; by default one for each core, or as joblib says. It changes no result.
        keep_rows: Whether a pickle holds the training rows, which makes `partial_fit` exact for any model.
        effort: `quick`, `normal` or `best`: how much time the default features trade for accuracy.
        weight_kind: `frequency` or `sampling`. By default weights are frequencies wherever they could be counts.

    Attributes:
        fit_: The `Fit`, which has the summary, and can be saved for the command or converted to ArviZ.
    """

    def _model(self) -> _core.Model:
        return _core.Model.auto_regression() if self.model == "auto" else super()._model()

    def partial_fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Adds rows to the fit. The first rows fix the features, and a warning says when those are outgrown."""
        return self._all_or_nothing(lambda draft: draft._learn(X, y, sample_weight, adds=True))

    def predict(self, X: Table, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Each row's predictive mean, or its median where there is no mean.

        With `return_std`, also each row's sd, noise included. It is infinite where the tails are too heavy for one.
        """
        if self._is_bare(X):
            points, sds, warnings = self.fit_._inner.predict_matrix(X, threads(self.n_jobs) if len(X) > 1 else 1)
            _warn(warnings)
        else:
            prediction = self._predict(X)
            points, sds = prediction.points(), prediction.sds(np.inf)
        if return_std and not self.fit_._facts["has_uncertainty"]:
            raise UsageError(f"`{self.model}` is a point estimate with no posterior, so it gives no sd")
        return (points, sds) if return_std else points

    def _is_bare(self, X: Table) -> bool:
        """Whether `X` is a few rows that need none of scikit-learn's checks, which take longer than predicting one."""
        return (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.ndim == 2
            and 0 < len(X) <= 1_000
            and hasattr(self, "fit_")
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        )

    def predict_interval(self, X: Table, level: float = 0.9) -> Floats:
        """The lower and the upper end of each row's central predictive interval, with the shape (rows, 2)."""
        return self._predict(X).intervals(level).reshape(-1, 2)

    def sample_y(self, X: Table, n_samples: int = 1, random_state: Seed = 0) -> Floats:
        """Joint draws of the target, noise included, with the shape (rows, n_samples)."""
        data = self._rows(X)
        return self.fit_._draws(n_samples, _seed(random_state), by_chain=False).simulate(data, None)


class RVFLClassifier(ClassifierMixin, _Predictor):
    """Bayesian classification on random features. Its arguments and inputs are those of `RVFLRegressor`.

    Args:
        class_weight: `balanced`, or a weight for each label. It tilts the probabilities, as a sampling weight does.

    Attributes:
        classes_: The labels, sorted.
        fit_: The `Fit`.
    """

    classes_: NDArray[Any]
    class_weight: dict[Any, float] | str | None = None

    def __init__(
        self,
        model: str = "auto",
        engine: str = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        keep_rows: bool = False,
        effort: str = "normal",
        weight_kind: str | None = None,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        super().__init__(model, engine, random_state, n_jobs, keep_rows, effort, weight_kind)
        self.class_weight = class_weight

    def _weighted(self, y: Any, sample_weight: ArrayLike | None) -> tuple[ArrayLike | None, str | None]:
        if self.class_weight is None:
            return sample_weight, self.weight_kind
        by_class = compute_sample_weight(self.class_weight, self._targets(y))
        return by_class * (1 if sample_weight is None else np.asarray(sample_weight)), self.weight_kind or "sampling"

    def _labels(self) -> NDArray[Any]:
        """The classes as the fit names them: by their text, unless that would merge or lose some."""
        texts = [str(label).strip() for label in self.classes_]
        are_distinct = all(texts) and len(set(texts)) == len(texts)
        return np.array(texts if are_distinct else [f"class {index}" for index in range(len(texts))], dtype=object)

    def _values(self, y: Any, is_first: bool) -> Any:
        targets = self._targets(y)
        if targets.dtype.kind != "f" and len(missing := np.flatnonzero(pd.isna(targets))):
            raise DataError(f"y has no class at position {missing[0]}; leave out the rows that have none")
        if targets.dtype == object and len({isinstance(label, str) for label in targets}) > 1:
            raise DataError("y mixes text with other labels; make them all of one type")
        check_classification_targets(check_array(targets, ensure_2d=False, dtype=None, input_name="y"))
        present = unique_labels(targets)
        if is_first:
            if len(present) < 2:
                raise DataError("classification needs at least two classes, but y has only one class")
            self.classes_ = present
        self._check_known(present)
        labels = self._labels()[np.searchsorted(self.classes_, targets)]
        stated = getattr(y.to_pandas() if hasattr(y, "to_pandas") else y, "dtype", None)
        if not (is_first and isinstance(stated, pd.CategoricalDtype) and stated.ordered):
            return labels
        order = self._labels()[np.argsort(stated.categories.get_indexer(self.classes_))]
        return pd.Categorical(labels, order, ordered=True)

    def _check_known(self, labels: ArrayLike) -> None:
        if len(absent := np.setdiff1d(unique_labels(labels), self.classes_)):
            raise DataError(f"the first rows must have every class, but they lack {absent.tolist()}")

    def partial_fit(
        self, X: Table, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Adds rows to the fit. The first rows fix the features, and must have every class."""

        def learn(draft: Self) -> Fit | None:
            earlier = draft._learn(X, y, sample_weight, adds=True)
            draft._check_known(draft.classes_ if classes is None else classes)
            return earlier

        return self._all_or_nothing(learn)

    def predict_proba(self, X: Table) -> Floats:
        """For each row, the probability of each of `classes_`."""
        prediction, known = self._predict(X), self.fit_.classes
        found = prediction.probabilities().reshape(-1, len(known))
        # A class whose rows all had no weight is unknown to the fit.
        columns = dict(zip(known, found.T, strict=True))
        return np.column_stack([columns.get(label, np.zeros(len(found))) for label in self._labels()])

    def predict_proba_interval(self, X: Table, level: float = 0.9) -> Floats:
        """The two ends of each probability's central interval, with the shape (rows, classes, 2)."""
        data, known = self._rows(X), self.fit_.classes
        found = self.fit_._inner.probability_intervals(data, level, threads(self.n_jobs)).reshape(-1, len(known), 2)
        columns = dict(zip(known, found.swapaxes(0, 1), strict=True))
        return np.stack([columns.get(label, np.zeros((len(found), 2))) for label in self._labels()], axis=1)

    def predict(self, X: Table) -> NDArray[Any]:
        """Each row's most probable class."""
        likeliest = self._predict(X).classes()
        positions = {label: position for position, label in enumerate(self._labels())}
        return np.take(self.classes_, [positions[label] for label in likeliest])


class RVFLFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """A feature map alone, for any linear model to use.

    Args:
        features: A map in the model language, such as `classic_rvfl(x, nodes = 500)`. Given `y`, `rvfl(x)` and
            `scn(x)` are tuned to it, and their features then flatter the rows that they were fitted on.
        random_state: The seed of the features.
        n_jobs: The most threads to use; by default one for each core.
    """

    def __init__(self, features: str = "classic_rvfl(x)", random_state: Seed = 0, n_jobs: int | None = None) -> None:
        self.features = features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Draws the features, and scales them to `X`."""
        return self._all_or_nothing(lambda draft: draft._draw(X, y))

    def _draw(self, X: Table, y: ArrayLike | None) -> None:
        table = self._inputs(X, reset=True)
        # A constant target leaves nothing to tune to.
        targets = np.asarray(unmasked(y))
        targets = targets if targets.ndim == 1 else np.ones(table.num_rows)
        if targets.dtype.kind in "fiub":
            targets, rest = targets.astype(float), "b[h] ~ Normal(0, 1); observe standardize(y) ~ Normal(dot(h, b), 1);"
        else:
            targets, rest = (
                targets.astype(str),
                "b[h, classes] ~ Normal(0, 1); observe y ~ Categorical(logit = dot(h, b));",
            )
        data = self._labelled(table, _target_name(y, table), targets, None)
        settings = Settings(seed=_seed(self.random_state), threads=threads(self.n_jobs))
        self.fit_ = Fit(_core.Model(f"let h = {self.features};\n{rest}").prior(data, 1, settings), self.n_jobs)
        self._n_features_out = len(self.fit_._inner.variables()[0]["dimensions"][0][1])

    def transform(self, X: Table) -> Floats:
        """A row of features for each row."""
        data = self._rows(X)
        return self.fit_._inner.features("h", data, threads(self.n_jobs))

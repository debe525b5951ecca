"""A fitted model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvfl import _arviz, _core
from rvfl._settings import Settings, check_count, threads, with_progress
from rvfl._tables import Table, index_of, to_data
from rvfl.exceptions import UsageError, _warn

_LEVEL = 0.9


class Fit:
    """A model with its posterior, from `Model.fit` or `load`. It pickles as the bytes of its file.

    Its methods take any table that `Model.fit` does, match columns by name, and return pandas frames.
    """

    def __init__(self, inner: _core.Fit, n_jobs: int | None = None, data: _core.Data | None = None) -> None:
        self._inner = inner
        self._facts = inner.facts()
        self._n_jobs = n_jobs
        self._data = data

    @property
    def _threads(self) -> int:
        return threads(self._n_jobs)

    @property
    def trustworthy(self) -> bool:
        """Whether the fit passed its own checks. If not, `warnings` says why."""
        return self._facts["trustworthy"]

    @property
    def unchecked(self) -> bool:
        """Whether the fit is too large for a full check. It is then not `trustworthy`, though nothing is against it."""
        return self._facts["unchecked"]

    @property
    def converged(self) -> bool:
        """Whether the engine had settled when it stopped."""
        return self._facts["converged"]

    @property
    def engine(self) -> str:
        """`closed-form`, `map`, `advi` or `nuts`; `least-squares` for a baseline, and `prior` for `Model.prior`."""
        return self._facts["engine"]

    @property
    def warnings(self) -> list[str]:
        """What to know before relying on the fit."""
        return [text for _, text in self._facts["warnings"]]

    @property
    def source(self) -> str:
        """The model's text; for `auto`, that of the preset that it chose."""
        return self._facts["source"]

    @property
    def columns(self) -> list[str]:
        """The columns that predictions read."""
        return list(self._facts["columns"])

    @property
    def classes(self) -> list[str]:
        """The target's classes; empty unless it is a class."""
        return list(self._facts["classes"])

    @property
    def event(self) -> str | None:
        """The class whose probability a `Bernoulli` models."""
        return self._facts["event"]

    @property
    def kept_rows(self) -> int:
        """How many training rows the fit saves and pickles: none, unless `keep_rows` asked for them."""
        return self._facts["kept_rows"]

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """A row for each entry of each parameter: `mean`, `sd`, `q05`, `q50`, `q95`, and how well NUTS mixed.

        A `level` adds `lower` and `upper`. Where some draws leave a `let` without a value, `undefined` is their share.
        """
        _, entries, warnings = self._inner.summary(_LEVEL if level is None else level, self._threads)
        _warn(warning for warning in warnings if warning not in self._facts["warnings"])
        frame = pd.DataFrame(entries).set_index("parameter")
        frame = frame.drop(columns=["lower", "upper"]) if level is None else frame
        always = ["mean", "sd", "q05", "q50", "q95"]
        return frame[always].astype(float).join(frame.drop(columns=always).dropna(axis=1, how="all"))

    def predict(
        self,
        frame: Table,
        level: float = 0.9,
        *,
        function: bool = False,
        value: str | None = None,
        quantiles: Sequence[float] = (),
        exceeds: float | None = None,
        typical: Sequence[str] = (),
    ) -> pd.DataFrame:
        """`mean`, `sd`, `median`, `lower` and `upper` for each row, or `class` and each class's `p_LABEL`.

        Args:
            frame: The rows. A pandas frame's index is kept.
            level: The share of the predictive distribution between `lower` and `upper`.
            function: Predicts the target's mean, without noise, or each `p_LABEL` with its `_lower` and `_upper`.
            value: A `let` to predict instead of the target, without noise.
            quantiles: Adds a column such as `q0.05` for each.
            exceeds: Adds `p_exceeds`, the probability of more than this.
            typical: Columns whose effects are put at their prior mean. The table need not have them.
        """
        if function and value is not None:
            raise UsageError("give either function or value, not both")
        data = to_data(frame, self._threads)
        whole = self._inner.with_typical([typical] if isinstance(typical, str) else list(typical))
        columns: dict[str, Any] = {}
        for prefix, name in self._subjects(value).items():
            fit = whole if name is None else whole.for_target(name)
            facts = fit.facts()
            is_mean = function and facts["predicts_numbers"]
            prediction = fit.predict_mean(data, self._threads) if is_mean else fit.predict(data, value, self._threads)
            _warn(prediction.warnings())
            own: dict[str, Any] = {}
            if value is not None or facts["predicts_numbers"]:
                own |= _number_columns(prediction, facts, level)
                own |= {f"q{share}": prediction.quantiles(share) for share in quantiles}
                own |= {} if exceeds is None else {"p_exceeds": prediction.exceedances(exceeds)}
            if function and not is_mean:
                own |= _probability_columns(prediction, facts, fit.probability_intervals(data, level, self._threads))
            elif value is None and not function and facts["classes"]:
                own |= _class_columns(prediction, facts)
            columns |= {prefix + name: cells for name, cells in own.items()}
        return pd.DataFrame(columns, index=index_of(frame))

    def one_step(self) -> "Fit":
        """The same fit, which reads each row's true past from the table where a `lag` would simulate it."""
        return Fit(self._inner.one_step(), self._n_jobs, self._data)

    def simulate(self, frame: Table, count: int = 100, *, value: str | None = None, seed: int = 0) -> pd.DataFrame:
        """The target or a `let` for each row. Each of `draw_1`, `draw_2` and so on is one joint draw."""
        data, draws = to_data(frame, self._threads), self._draws(count, seed, by_chain=False)
        parts = []
        for prefix, name in self._subjects(value).items():
            cells: Any = (draws if name is None else draws.for_target(name)).simulate(data, value)
            facts = self._facts if name is None else self._inner.for_target(name).facts()
            if value is None and not facts["predicts_numbers"]:
                cells = np.array(facts["classes"], dtype=object)[cells.astype(int)]
            names = [f"{prefix}draw_{draw + 1}" for draw in range(count)]
            parts.append(pd.DataFrame(cells, columns=names, index=index_of(frame)))
        return pd.concat(parts, axis=1)

    def draws(self, count: int = 1000, *, seed: int = 0) -> pd.DataFrame:
        """Posterior draws: `chain`, `draw` and a column for each name in the summary."""
        draws = self._draws(count, seed, by_chain=True)
        names, values = draws.parameters()
        chains = pd.Series(draws.chains(), name="chain") + 1
        positions = chains.groupby(chains).cumcount().rename("draw") + 1
        return pd.concat([chains, positions, pd.DataFrame(values.T, columns=names)], axis=1)

    def effects(
        self,
        frame: Table,
        of: str,
        level: float = 0.9,
        *,
        points: int = 11,
        at: Sequence[float | str] | None = None,
        by: str | None = None,
        slope: bool = False,
        ratio: bool = False,
        weights: str | None = None,
    ) -> pd.DataFrame:
        """The predicted mean over `frame` with a column set to each of its values, and differences from the first.

        Args:
            frame, of, level: The rows to average over, the column to set, and the share within each interval.
            points: How many values a column of numbers is set to, unless `at` lists them.
            by: A column whose subgroups are each averaged alone.
            slope: Gives the mean's derivative by the column instead.
            ratio: Adds each mean over the first.
            weights: A column that weighs the rows, such as a census's counts.
        """
        values = None if at is None else [str(value) for value in np.atleast_1d(np.asarray(at, dtype=object))]
        asked = {"of": of, "level": level, "points": check_count("points", points), "at": values, "by": by}
        asked |= {"slope": slope, "weights": weights}
        effects, warnings = _core.effects(self._inner, to_data(frame, self._threads), asked, self._threads)
        _warn(warnings)
        found = pd.DataFrame(effects)
        ratios = found.filter(like="ratio").astype(float)
        found = found.drop(columns=ratios.columns).dropna(axis=1, how="all")
        return found.join(ratios) if ratio else found

    def residuals(self, frame: Table | None = None) -> pd.DataFrame:
        """`observed`, `mean`, `residual`, `tail`, `outlier` and `influence`, with each training row left out."""
        data = self._training_rows(frame)
        names = ["observed", "mean", "residual", "tail", "outlier", "influence"]
        index = None if frame is None else index_of(frame)
        found = pd.DataFrame(_core.residuals(self._inner, data, self._threads), index, names)
        _warn(self._inner.warnings_on(data, self._threads))
        if not self._facts["predicts_numbers"]:
            found["observed"] = pd.Categorical.from_codes(found["observed"].fillna(-1).astype(int), self.classes)
        return found.astype({"outlier": "boolean"})

    def explain(self, frame: Table, background: Table | None = None, *, label: str | None = None) -> pd.DataFrame:
        """`baseline`, each input's Shapley contribution, and their sum, the predicted `mean`.

        Args:
            frame: The rows to explain.
            background: The rows to compare with. By default they are the training rows, or for a loaded fit those
                that it keeps, or else their means.
            label: The class whose probability to explain; by default each row's most probable.
        """
        others = self._data if background is None else to_data(background, self._threads)
        label = None if label is None else str(label)
        found = _core.explain(self._inner, to_data(frame, self._threads), others, label, self._threads)
        _warn(found["warnings"])
        inputs = [f"input_{name}" if name in ("baseline", "mean", "class") else name for name in found["inputs"]]
        cells = pd.DataFrame(found["rows"], index_of(frame), ["baseline", *inputs, "mean"])
        return (
            cells if label is None and self._facts["predicts_numbers"] else cells.assign(**{"class": found["classes"]})
        )

    def invert(self, frame: Table, of: str, level: float = 0.9) -> pd.DataFrame:
        """`mean`, `sd`, `median`, `lower` and `upper` of one input, given each row's target and its other inputs."""
        rows, warnings = _core.invert(self._inner, to_data(frame, self._threads), of, level, self._threads)
        _warn(warnings)
        return pd.DataFrame(rows, index_of(frame), ["mean", "sd", "median", "lower", "upper"])

    def bayes_r2(self, frame: Table | None = None, level: float = 0.9) -> dict[str, float]:
        """The `mean`, `sd`, `lower` and `upper` of the share of the target's variance that the model explains."""
        return _core.bayes_r2(self._inner, self._training_rows(frame), level, self._threads)

    def for_target(self, name: str) -> "Fit":
        """The same fit, whose methods answer for this one of its several targets."""
        return Fit(self._inner.for_target(name), self._n_jobs, self._data)

    def to_onnx(self) -> bytes:
        """An ONNX graph of the predictions, with an input of shape `[rows, 1]` for each of `columns`."""
        return self._inner.to_onnx()

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_onnx` to a file."""
        Path(path).write_bytes(self.to_onnx())

    def score(self, frame: Table, level: float = 0.9) -> dict[str, float]:
        """Those of `rmse`, `r2`, `log_likelihood`, `coverage`, `accuracy`, `auc` and `brier` that apply."""
        data = to_data(frame, self._threads)
        scores = self._inner.score(data, level, self._threads)
        _warn(self._inner.warnings_on(data, self._threads))
        return {name: score for name, score in scores.items() if score is not None}

    def leave_one_out(self, frame: Table | None = None) -> dict[str, Any]:
        """`elpd`, its `standard_error` and the `pointwise` values, on the training rows."""
        found = self._inner.leave_one_out(self._training_rows(frame), self._threads)
        _warn(found["warnings"])
        return {
            "elpd": found["elpd"],
            "standard_error": found["standard_error"],
            "pointwise": np.array(found["pointwise"]),
        }

    def update(
        self,
        frame: Table,
        *,
        forget: float = 0.0,
        keep_rows: bool | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> "Fit":
        """A new fit, on the same features, to this one's rows and these.

        Args:
            frame: The new rows, with their target.
            forget: The share of the earlier rows' weight to forget, for data that drift. At 1, only the new rows count.
            keep_rows: Whether the new fit holds training rows; by default, if this one does.
            n_jobs, progress: As for `Model.fit`.
        """
        n_jobs = self._n_jobs if n_jobs is None else n_jobs
        settings = Settings(forgetting=forget, keep_rows=keep_rows, threads=threads(n_jobs))
        data = to_data(frame, settings.threads).copy()
        with with_progress(settings, progress) as settings:
            fit = Fit(self._inner.update(data, settings), n_jobs, data if forget == 1 else None)
        fit._warn_since(self)
        return fit

    def _warn_since(self, earlier: "Fit | None") -> None:
        known = [] if earlier is None else earlier._facts["warnings"]
        _warn(warning for warning in self._facts["warnings"] if warning not in known)

    def to_arviz(self, frame: Table | None = None, *, count: int = 4000, seed: int = 0) -> Any:
        """The posterior for ArviZ: an `InferenceData` for 0.23, and a `DataTree` for 1.x.

        It has the posterior, NUTS's `sample_stats` and, given rows, their targets, pointwise log likelihoods and
        predictive draws. A row of weight 3 is listed three times. Each group's attributes have our own verdict.

        Args:
            frame: The rows. By default they are the training rows, which a loaded or updated fit no longer has.
            count: The most draws. Those that came from no chains are one chain, and so have no R-hat.
            seed: Of the draws.
        """
        data = self._data if frame is None else to_data(frame, self._threads)
        return _arviz.convert(self._inner, self._draws(count, seed, by_chain=True), data, self._threads)

    def save(self, path: str | os.PathLike[str], *, kept_rows: bool = True) -> None:
        """Writes the file that the command reads. `kept_rows=False` leaves out any rows that the fit has kept."""
        (self._inner if kept_rows else self._inner.without_kept_rows()).save(path)

    def _subjects(self, value: str | None) -> dict[str, str | None]:
        """What each target's columns start with, and its name where there are several."""
        targets = self._facts["targets"]
        return {f"{name}_": name for name in targets} if len(targets) > 1 and value is None else {"": None}

    def _draws(self, count: int, seed: int, by_chain: bool) -> _core.JointDraws:
        return self._inner.draws(check_count("count", count), check_count("seed", seed), by_chain, self._threads)

    def _training_rows(self, frame: Table | None) -> _core.Data:
        if frame is not None:
            return to_data(frame, self._threads)
        if self._data is None:
            raise UsageError("a loaded or updated fit does not have its training table; pass it")
        return self._data

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._inner.to_bytes(), self._n_jobs)

    def __str__(self) -> str:
        return self._inner.summary(_LEVEL, self._threads)[0]

    def __repr__(self) -> str:
        doubt = ", unchecked" if self.unchecked else ", not trustworthy"
        return f"<rvfl.Fit by {self.engine}{'' if self.trustworthy else doubt}>"


def _number_columns(prediction: _core.Prediction, facts: "_core.Facts", level: float) -> dict[str, Any]:
    means = prediction.means()
    columns = {"mean": means, "sd": prediction.sds(np.nan)}
    if not facts["has_uncertainty"]:
        return columns | {name: np.full(len(means), np.nan) for name in ("median", "lower", "upper")}
    if reason := prediction.absent_moments():
        _warn([("other", f"some cells are NaN, since {reason}")])
    lower, upper = prediction.intervals(level).reshape(-1, 2).T
    return columns | {"median": prediction.quantiles(0.5), "lower": lower, "upper": upper}


def _class_columns(prediction: _core.Prediction, facts: "_core.Facts") -> dict[str, Any]:
    classes, likeliest = facts["classes"], prediction.classes()
    shape = (len(likeliest), len(classes))
    chances = prediction.probabilities().reshape(shape) if facts["has_uncertainty"] else np.full(shape, np.nan)
    columns = {f"p_{label}": cells for label, cells in zip(classes, chances.T, strict=True)}
    return {"class": pd.Categorical(likeliest, categories=classes)} | columns


def _probability_columns(prediction: _core.Prediction, facts: "_core.Facts", ends: Any) -> dict[str, Any]:
    classes = facts["classes"]
    chances, ends = prediction.probabilities().reshape(-1, len(classes)), ends.reshape(-1, len(classes), 2)
    parts = {"": chances, "_lower": ends[..., 0], "_upper": ends[..., 1]}
    return {f"p_{label}{part}": parts[part][:, index] for index, label in enumerate(classes) for part in parts}


def _from_bytes(content: bytes, n_jobs: int | None) -> Fit:
    # Pickles in format 2 have 0 for the default.
    return Fit(_core.Fit.from_bytes(content), n_jobs or None)


def load(path: str | os.PathLike[str]) -> Fit:
    """Reads a fit that Python, the command or the Rust library saved, in this or any earlier release."""
    return Fit(_core.Fit.load(path))

"""Fits and predictions on Dask frames.

The features are tuned on a sample from all the partitions. The sample is then forgotten, and the posterior comes from
passes over all the rows: one for a closed form, and a few otherwise. Passes are summed in a fixed tree, so neither the
number of workers nor the loss of one changes the result.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from rvfl import _core
from rvfl._settings import Settings, threads, with_progress
from rvfl._tables import to_data
from rvfl.exceptions import RvflWarning
from rvfl.fit import Fit
from rvfl.model import Model

__all__ = ["fit", "predict"]

SAMPLE_ROWS = 40_000
"""As many as a single process tunes on."""
SAMPLE_CELLS = 8_000_000
MOST_LABELS = 20_000
"""A column with more distinct values in one partition is taken for a quantity or an identifier."""
BRANCHES = 8
"""How many answers one task merges."""


@dataclass
class _Sample:
    rows: int
    drawn: pd.DataFrame
    examples: pd.DataFrame
    """A row for each label, since a sample may miss a rare level or class."""


def _first_of_each_label(frame: pd.DataFrame, known: int = 0) -> pd.DataFrame:
    """Leaves out the labels of the first `known` rows, and those rows."""
    is_first = np.zeros(len(frame), dtype=bool)
    for _, column in frame.items():
        if column.dtype.kind not in "fmM" and (firsts := ~column.duplicated().to_numpy()).sum() <= MOST_LABELS:
            is_first |= firsts
    return frame.iloc[known:][is_first[known:]]


def _draw(part: pd.DataFrame, share: float, seed: int, partition: int, target: str | None) -> _Sample:
    is_drawn = np.random.default_rng([seed, partition]).random(len(part)) < share
    return _Sample(
        len(part), part[is_drawn], _first_of_each_label(part if target is None else part[part[target].notna()])
    )


def _join(samples: Sequence[_Sample]) -> _Sample:
    examples = _first_of_each_label(pd.concat([own.examples for own in samples]))
    return _Sample(sum(own.rows for own in samples), pd.concat([own.drawn for own in samples]), examples)


def _in_tree(tasks: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
    import dask

    while len(tasks) > 1:
        tasks = [dask.delayed(merge)(tasks[first : first + BRANCHES]) for first in range(0, len(tasks), BRANCHES)]
    return tasks[0].compute()


@lru_cache(maxsize=1)
def _opened(fit: bytes) -> _core.Fit:
    return _core.Fit.from_bytes(fit)


def _answer(part: pd.DataFrame, fit: bytes, request: bytes, partition: int, weights: str | None) -> bytes:
    return _core.answer(_opened(fit), request, to_data(part, 1, weights=weights), partition)


def fit(
    model: Model | Fit,
    frame: Any,
    target: str | None = None,
    engine: str = "auto",
    seed: int = 0,
    *,
    weights: str | None = None,
    ignore: Sequence[str] = (),
    keep_rows: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fits a Dask frame on the current scheduler or client.

    Args:
        model: A model, or a fit whose features are to be used again. That fit's own rows do not count.
        frame: A Dask frame. It is computed once for each pass, so persist one that is slow to make.
        n_jobs: The most threads to use on the driver. Each task on a worker uses one.
        target, engine, seed, weights, ignore, keep_rows, progress: As for `Model.fit`.
    """
    import dask

    parts = frame.to_delayed()
    wanted = min(SAMPLE_ROWS, max(SAMPLE_CELLS // len(frame.columns), 1_000))
    share = wanted / max(len(frame), 1)
    named = target if target in frame.columns else None
    found = _in_tree([dask.delayed(_draw)(part, share, seed, index, named) for index, part in enumerate(parts)], _join)
    rare = _first_of_each_label(pd.concat([found.drawn, found.examples]), known=len(found.drawn))
    sample = pd.concat([found.drawn, rare])

    if isinstance(model, Fit):
        pilot = model
    else:
        # Those of its warnings that still hold come back with the final fit.
        with warnings.catch_warnings(action="ignore", category=RvflWarning):
            pilot = model.fit(
                sample,
                target,
                engine,
                seed,
                weights=weights,
                ignore=ignore,
                keep_rows=keep_rows,
                n_jobs=n_jobs,
                progress=progress,
            )
        if len(found.drawn) == found.rows:
            pilot._warn_since(None)
            return pilot
    features = dask.delayed(pilot._inner.without_kept_rows().to_bytes(), traverse=False)

    def broadcast(request: bytes) -> Any:
        shared = dask.delayed(request, traverse=False)
        answers = [dask.delayed(_answer)(part, features, shared, index, weights) for index, part in enumerate(parts)]
        return _in_tree(answers, _core.merge_answers)

    with with_progress(Settings(keep_rows=keep_rows, threads=threads(n_jobs)), progress) as settings:
        data = to_data(sample, settings.threads, weights=weights)
        result = Fit(_core.fit_on_cluster(pilot._inner, data, found.rows, broadcast, settings), n_jobs)
    result._warn_since(None)
    return result


def _predict(part: pd.DataFrame, fit: bytes, options: dict[str, Any]) -> pd.DataFrame:
    return Fit(_opened(fit), n_jobs=1).predict(part, **options)


def predict(fit: Fit, frame: Any, level: float = 0.9, **options: Any) -> Any:
    """A lazy Dask frame of what `Fit.predict` gives, with the same options, partitions and index as `frame`."""
    import dask

    options["level"] = level
    shared = dask.delayed(fit._inner.without_kept_rows().to_bytes(), traverse=False)
    return frame.map_partitions(_predict, shared, options, meta=fit.predict(frame._meta, **options))

"""A model before it has seen data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rvfl import _core
from rvfl._settings import Settings, check_count, threads, with_progress
from rvfl._tables import Table, to_data
from rvfl.fit import Fit


class Model:
    """Priors and a likelihood in the model language. Wrong text raises `ModelError`, which shows the line."""

    def __init__(self, text: str) -> None:
        self._inner = _core.Model(text)
        self._recipe: tuple[Callable[..., Model], tuple[Any, ...]] = (Model, (text,))

    @classmethod
    def preset(cls, name: str) -> "Model":
        """One of `Model.presets()`, such as `auto` or `robust`."""
        model = cls.__new__(cls)
        model._inner = _core.Model.preset(name)
        model._recipe = (cls.preset, (name,))
        return model

    @classmethod
    def formula(cls, text: str, family: str = "gaussian", priors: Sequence[str] = ()) -> "Model":
        """A formula as brms writes it, such as `y ~ x + (1 | g)`. Each of `priors` replaces a default one."""
        priors = [priors] if isinstance(priors, str) else list(priors)
        model = cls.__new__(cls)
        model._inner = _core.Model.formula(text, family, priors)
        model._recipe = (cls.formula, (text, family, priors))
        return model

    @staticmethod
    def presets() -> list[str]:
        """The names of the built-in models."""
        return _core.Model.presets()

    @property
    def source(self) -> str:
        """The model's text."""
        return self._inner.source()

    def source_for(self, frame: Table, target: str | None = None, *, tables: Mapping[str, Table] | None = None) -> str:
        """The text that a formula or `auto` stands for on this table, to read or to edit."""
        count = threads(None)
        return self._inner.source_for(_with_tables(to_data(frame, count, target), tables, count), count)

    def fit(
        self,
        frame: Table,
        target: str | None = None,
        engine: str = "auto",
        seed: int = 0,
        *,
        effort: str = "normal",
        weights: str | None = None,
        weight_kind: str | None = None,
        ignore: Sequence[str] = (),
        tables: Mapping[str, Table] | None = None,
        chains: int | None = None,
        samples: int | None = None,
        warmup: int | None = None,
        target_accept: float | None = None,
        steps: int | None = None,
        keep_rows: bool = False,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Fit:
        """Fits the rows of `frame` that have a target.

        Args:
            frame: A pandas, Polars or Arrow table, a dict of columns, or the path of a file.
            target: The column to predict, unless the model names its own.
            engine: `auto`, `closed-form`, `map`, `advi` or `nuts`.
            seed: Of the features and the engine.
            effort: `quick`, `normal` or `best`: how much time `rvfl(x)` trades for accuracy.
            weights: A column of row weights.
            weight_kind: `frequency` or `sampling`. By default they are frequencies wherever they could be counts.
            ignore: Columns to keep out of the model's `x`.
            tables: Those that the model names by `table`, such as the pairs of neighbours for `ICAR`.
            chains, samples, warmup, target_accept: NUTS's settings. Giving any selects NUTS.
            steps: A cap on ADVI's steps. Giving it selects ADVI.
            keep_rows: Whether the fit saves and pickles its training rows, which makes `update` exact for any model.
            n_jobs: The most threads to use; by default one for each core, or as joblib says. It changes no result.
            progress: Whether a long fit shows its progress; by default, on a terminal or in a notebook.
        """
        settings = Settings(
            engine, seed, 0.0, chains, samples, warmup, target_accept, steps, keep_rows, threads(n_jobs), effort
        )
        data = to_data(frame, settings.threads, target, weights, ignore).with_weight_kind(weight_kind).copy()
        data = _with_tables(data, tables, settings.threads)
        with with_progress(settings, progress) as settings:
            fit = Fit(self._inner.fit(data, settings), n_jobs, data)
        fit._warn_since(None)
        return fit

    def prior(
        self,
        frame: Table,
        target: str | None = None,
        draws: int = 1000,
        seed: int = 0,
        *,
        tables: Mapping[str, Table] | None = None,
    ) -> Fit:
        """A fit whose posterior is draws from the priors, to simulate from. The rows fix its levels and features."""
        settings = Settings(seed=seed, threads=threads(None))
        data = _with_tables(to_data(frame, settings.threads, target).copy(), tables, settings.threads)
        return Fit(self._inner.prior(data, check_count("draws", draws), settings))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def __repr__(self) -> str:
        make, arguments = self._recipe
        return f"{make.__qualname__}({', '.join(map(repr, arguments))})"


def _with_tables(data: _core.Data, tables: Mapping[str, Table] | None, threads: int) -> _core.Data:
    for name, table in (tables or {}).items():
        data = data.with_side_table(name, to_data(table, threads).copy())
    return data

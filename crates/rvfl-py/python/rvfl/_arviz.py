"""A fit as ArviZ takes it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rvfl import _core
from rvfl.exceptions import ModelError, _warn

MOST_NUMBERS = 1 << 28
"""In one array of draws: two gigabytes."""


@dataclass
class _Names:
    """Gives each variable and each dimension a name that no other has, and that a file can hold."""

    taken: set[str] = field(default_factory=lambda: {"chain", "draw", "sample"})
    dimensions: dict[tuple[str, tuple[Any, ...]], str] = field(default_factory=dict)

    def variable(self, name: str, suffix: str = "_") -> str:
        # A slash would start a group.
        name = name.replace("/", "_")
        while name in self.taken:
            name += suffix
        self.taken.add(name)
        return name

    def dimension(self, name: str, labels: Iterable[Any]) -> str:
        key = (name, tuple(labels))
        if key not in self.dimensions:
            self.dimensions[key] = self.variable(name, "_dim")
        return self.dimensions[key]


class _Groups:
    def __init__(self, fit: _core.Fit, draws: _core.JointDraws, threads: int) -> None:
        self.fit, self.draws, self.threads = fit, draws, threads
        self.names = _Names()
        self.arrays: dict[str, dict[str, Any]] = {}
        owners = np.array(draws.chains())
        chains = np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)
        length = min(map(len, chains))
        self.picks = np.array([chain[:length] for chain in chains])

    def add(self, group: str, name: str, values: Any, coordinates: dict[str, Any], **attributes: Any) -> None:
        self.arrays.setdefault(group, {})[name] = (values, coordinates, attributes)

    def add_draws(self, group: str, name: str, values: Any, coordinates: dict[str, Any], **attributes: Any) -> None:
        """`values` has the draws along its last axis."""
        chains, length = self.picks.shape
        coordinates = {"chain": np.arange(chains), "draw": np.arange(length)} | coordinates
        self.add(group, name, np.moveaxis(values[..., self.picks], (-2, -1), (0, 1)), coordinates, **attributes)

    def add_posterior(self) -> None:
        _, values = self.draws.parameters()
        variables = self.fit.variables()
        for variable, name in zip(variables, [self.names.variable(each["name"]) for each in variables], strict=True):
            coordinates = {self.names.dimension(axis, labels): labels for axis, labels in variable["dimensions"]}
            shape = [len(labels) for labels in coordinates.values()]
            entries = values[variable["start"] : variable["end"]].reshape([*shape, -1], order="F")
            self.add_draws("posterior", name, entries, coordinates)
        for statistic, by_draw in pd.DataFrame(self.draws.transitions()).items():
            self.add_draws("sample_stats", str(statistic), by_draw.to_numpy(), {})

    def add_target(self, target: str, data: _core.Data, is_alone: bool) -> None:
        fit, draws = self.fit.for_target(target), self.draws.for_target(target)
        facts = fit.facts()
        column = facts["target_column"] or target
        # A parameter of the same name is in another group.
        is_free = column.replace("/", "_") in self.arrays["posterior"]
        name = column.replace("/", "_") if is_free else self.names.variable(column)
        observed = fit.observations(data, self.threads)
        rows = np.flatnonzero(~np.isnan(observed))
        weights = fit.row_weights(data, self.threads)[rows]

        # ArviZ has no weights, so a row is listed once for each observation that it stands for, and leave-one-out
        # drops one of those. A fractional weight is cut into equal parts of at most 1.
        copies = np.ceil(weights).astype(int)
        if copies.sum() * self.picks.size > MOST_NUMBERS and (copies > 1).any():
            text = f"the weights stand for {copies.sum()} rows, too many to list; lower `count`, or use `leave_one_out`"
            _warn([("rows-left-out", f"ArviZ gets no rows of `{column}`: {text}")])
            return
        listed, shares = rows.repeat(copies), (weights / copies).repeat(copies)
        is_weighted = bool((weights != 1).any())
        positions = np.arange(len(listed)) if is_weighted else rows
        along = {self.names.variable("row" if is_alone else f"{name}_row", "_dim"): positions}
        if is_weighted:
            self.add("constant_data", self.names.variable(f"{name}_table_row"), listed, along)
            self.add("constant_data", self.names.variable(f"{name}_weight"), shares, along)

        attributes: dict[str, Any] = {"long_name": column}
        if not facts["predicts_numbers"]:
            # Plots want classes as numbers, so their labels stand beside them.
            attributes["classes"] = facts["classes"]
            codes = {self.names.variable(f"{name}_code"): np.arange(len(facts["classes"]))}
            self.add("constant_data", self.names.variable(f"{name}_classes"), np.array(facts["classes"]), codes)
        simulated = draws.simulate(data.select(listed.tolist()), None)
        kind = int if _is_whole(simulated) and _is_whole(observed[listed]) else float
        self.add("observed_data", name, observed[listed].astype(kind), along, **attributes)
        self.add_draws("posterior_predictive", name, simulated.astype(kind), along, **attributes)
        # A `factor` on each row leaves the log likelihood unknown.
        with suppress(ModelError):
            pointwise = draws.log_likelihoods(data).repeat(copies, axis=0) * shares[:, np.newaxis]
            self.add_draws("log_likelihood", name, pointwise, along, long_name=column)


def _is_whole(values: NDArray[np.float64]) -> bool:
    """ArviZ tells counts and classes from measurements by their type."""
    return np.array_equal(values, values.round()) and bool(np.abs(values).max(initial=0) < 1 << 53)


def _attributes(facts: "_core.Facts") -> dict[str, Any]:
    """In the types that netCDF has."""
    return {
        "inference_library": "rvfl",
        "inference_library_version": _core.VERSION,
        "engine": facts["engine"],
        "converged": int(facts["converged"]),
        "trustworthy": int(facts["trustworthy"]),
        "verdict": facts["verdict"],
        "warnings": json.dumps([text for _, text in facts["warnings"]]),
    } | ({} if facts["divergences"] is None else {"divergences": facts["divergences"]})


def convert(fit: _core.Fit, draws: _core.JointDraws, data: _core.Data | None, threads: int) -> Any:
    try:
        import arviz
        import xarray
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_arviz needs ArviZ: pip install 'rvfl[arviz]'") from error

    facts = fit.facts()
    if not (facts["trustworthy"] or facts["unchecked"]):
        _warn([("untrustworthy", f"this fit failed its own checks, which ArviZ may not see: {facts['verdict']}")])
    groups = _Groups(fit, draws, threads)
    groups.add_posterior()
    if data is not None:
        for target in facts["targets"]:
            groups.add_target(target, data, is_alone=len(facts["targets"]) == 1)

    def dataset(arrays: dict[str, Any]) -> Any:
        variables = {
            name: xarray.DataArray(values, coordinates, list(coordinates), attrs=attributes)
            for name, (values, coordinates, attributes) in arrays.items()
        }
        return xarray.Dataset(variables, attrs=_attributes(facts))

    datasets = {group: dataset(arrays) for group, arrays in groups.arrays.items()}
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(attrs=_attributes(facts), **datasets)
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=_attributes(facts))} | datasets)

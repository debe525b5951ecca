"""A fit as ArviZ takes it."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvfl import _core
from rvfl.exceptions import ModelError

INDEPENDENT_CHAINS = 4
"""Independent draws can be split in any way, and ArviZ's diagnostics want several chains."""


def convert(fit: _core.Fit, draws: _core.JointDraws, data: _core.Data | None, threads: int) -> Any:
    try:
        import arviz
        import xarray
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_arviz needs ArviZ: pip install 'rvfl[arviz]'") from error

    owners = np.array(draws.chains())
    chains = np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)
    if fit.facts()["chains"] is None:
        chains = np.array_split(chains[0], min(INDEPENDENT_CHAINS, len(owners)))
    length = min(map(len, chains))
    picks = np.array([chain[:length] for chain in chains])

    def by_chain(values: NDArray[np.float64], coordinates: dict[str, Any]) -> Any:
        """`values` has the draws along its last axis."""
        coordinates = {"chain": np.arange(len(chains)), "draw": np.arange(length)} | coordinates
        return xarray.DataArray(np.moveaxis(values[..., picks], (-2, -1), (0, 1)), coordinates, list(coordinates))

    groups: dict[str, dict[str, Any]] = {"posterior": {}}
    _, values = draws.parameters()
    variables = fit.variables()
    taken = {variable["name"] for variable in variables} | {"chain", "draw"}
    for variable in variables:
        coordinates = {f"{name}_dim" if name in taken else name: labels for name, labels in variable["dimensions"]}
        shape = [len(labels) for labels in coordinates.values()]
        own = values[variable["start"] : variable["end"]].reshape([*shape, -1], order="F")
        groups["posterior"][variable["name"]] = by_chain(own, coordinates)

    targets = fit.facts()["targets"]
    for target in targets:
        if data is None:
            break
        own_fit, own_draws = fit.for_target(target), draws.for_target(target)
        facts = own_fit.facts()
        name = facts["target_column"] or target
        observed = own_fit.observations(data, threads)
        rows = np.flatnonzero(~np.isnan(observed))
        along = {"row" if len(targets) == 1 else f"{name}_row": rows}
        simulated = own_draws.simulate(data, None)[rows]
        # ArviZ tells counts and classes from measurements by their type.
        kind = int if np.array_equal(simulated, simulated.round()) and np.abs(simulated).max() < 1 << 53 else float
        found = {
            "observed_data": xarray.DataArray(observed[rows].astype(kind), along, list(along)),
            "posterior_predictive": by_chain(simulated, along).astype(kind),
        }
        # A `factor` on each row leaves the log likelihood unknown.
        with suppress(ModelError):
            found["log_likelihood"] = by_chain(own_draws.log_likelihoods(data), along)
        for group, array in found.items():
            groups.setdefault(group, {})[name] = array

    attributes = {"inference_library": "rvfl", "inference_library_version": _core.VERSION}
    datasets = {group: xarray.Dataset(arrays, attrs=attributes) for group, arrays in groups.items()}
    return (
        arviz.InferenceData(**datasets) if arviz.__version__.startswith("0.") else xarray.DataTree.from_dict(datasets)
    )

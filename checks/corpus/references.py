"""Writes each case's model, table and reference posterior into `cases`.

A reference is by quadrature, or from a long NumPyro run that must pass its own diagnostics.
"""

import argparse
import importlib
import json
import zlib
from pathlib import Path
from typing import Any

import arviz
import jax
import numpy as np
import numpyro
import pandas as pd
from case import CASES, Array, Case
from numpyro.infer import MCMC, NUTS, init_to_median, init_to_value
from numpyro.infer.util import log_density

FOLDER = Path(__file__).resolve().parent / "cases"
CHAINS = 4
DRAWS = 5_000
# Each is tried in turn, until a run has no divergence and mixes well.
TARGET_ACCEPTANCES = [0.9, 0.99, 0.999]
LARGEST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 1_000
GRID_POINTS = 1_000

numpyro.enable_x64()
arviz.Numba.disable_numba()  # Its compiled error of an sd fails under NumPy 2.4.


def cases() -> dict[str, Case]:
    for module in ["regressions", "curves", "hierarchies", "multilevel", "networks", "dynamics", "additions"]:
        importlib.import_module(module)
    return {name: make(np.random.default_rng(zlib.crc32(name.encode()))) for name, make in CASES.items()}


def kernel(case: Case, acceptance: float = 0.8) -> NUTS:
    start = init_to_value(values={name: np.asarray(value, float) for name, value in case.start.items()})
    strategy = start if case.start else init_to_median
    return NUTS(case.model, target_accept_prob=acceptance, dense_mass=case.dense_mass, init_strategy=strategy)


def compared(draws: dict[str, Array]) -> dict[str, Array]:
    """For each name, its entries by chain and draw."""
    named = {name: np.asarray(values) for name, values in draws.items() if not name.startswith("_")}
    return {name: np.moveaxis(np.atleast_3d(values), 2, 0) for name, values in named.items()}


def by_sampling(case: Case) -> tuple[str, dict[str, Array]]:
    for acceptance in TARGET_ACCEPTANCES:
        run = MCMC(
            kernel(case, acceptance),
            num_warmup=1_000,
            num_samples=DRAWS,
            num_chains=CHAINS,
            chain_method="vectorized",
            progress_bar=False,
        )
        run.run(jax.random.key(0))
        draws = compared(run.get_samples(group_by_chain=True))
        entries = [entry for entries in draws.values() for entry in entries]
        r_hat, size = max(map(arviz.rhat, entries)), min(map(arviz.ess, entries))
        divergences = run.get_extra_fields()["diverging"].sum()
        found = f"R-hat {r_hat:.3f}, effective size {size:.0f}, {divergences} divergences"
        method = f"NumPyro at target acceptance {acceptance}: {found}"
        if divergences == 0 and r_hat <= LARGEST_R_HAT and size >= LEAST_EFFECTIVE_SIZE:
            return method, draws
    raise RuntimeError(method)


def by_quadrature(case: Case) -> tuple[str, dict[str, Array]]:
    """Independent draws from a fine grid, so that errors are found as for the others."""
    axes = np.meshgrid(*(np.linspace(low, high, GRID_POINTS) for low, high in case.grid.values()))
    points = {name: axis.ravel() for name, axis in zip(case.grid, axes, strict=True)}
    logs = jax.vmap(lambda point: log_density(case.model, (), {}, point)[0])(points)
    picked = np.random.default_rng(0).choice(len(logs), (CHAINS, 10 * DRAWS), p=np.asarray(jax.nn.softmax(logs)))
    return "quadrature", compared({name: values[picked] for name, values in points.items()})


def summary(draws: Array) -> dict[str, Any]:
    """Each of the mean, the sd and the 5% and 95% quantiles, with its Monte Carlo error."""
    values = [draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.95])]
    errors = [arviz.mcse(draws, method=method) for method in ["mean", "sd"]]
    errors += [arviz.mcse(draws, method="quantile", prob=share) for share in [0.05, 0.95]]
    return {
        "values": [float(f"{value:.7g}") for value in values],
        "errors": [float(f"{np.squeeze(error):.2g}") for error in errors],
        "size": round(arviz.ess(draws)),
    }


def write(name: str, case: Case) -> str:
    statements = [statement.strip() for statement in case.source.split(";")[:-1]]
    statements.sort(key=lambda statement: not statement.startswith("data "))
    (FOLDER / f"{name}.rvfl").write_text("".join(f"{statement};\n" for statement in statements))
    pd.DataFrame(case.columns).to_csv(FOLDER / f"{name}.csv", index=False)
    for table, columns in case.tables.items():
        pd.DataFrame(columns).to_csv(FOLDER / f"{name}.{table}.csv", index=False)
    if case.held_out:
        pd.DataFrame(case.held_out).to_csv(FOLDER / f"{name}-new.csv", index=False)
    method, draws = (by_quadrature if case.grid else by_sampling)(case)
    parameters = {name: [summary(entry) for entry in entries] for name, entries in draws.items()}
    (FOLDER / f"{name}.json").write_text(json.dumps({"method": method, "parameters": parameters}) + "\n")
    return method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these cases")
    names = parser.parse_args().names
    FOLDER.mkdir(exist_ok=True)
    failed = []
    for name, case in cases().items():
        if name in names or not names:
            try:
                print(f"{name}: {write(name, case)}", flush=True)
            except RuntimeError as error:
                print(f"{name} has NO reference: {error}", flush=True)
                failed.append(name)
            jax.clear_caches()
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()

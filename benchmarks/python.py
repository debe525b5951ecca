"""What the Python package costs: a fit beside the same fit from Rust, and one row beside BayesianRidge."""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import command
import numpy as np
import pandas as pd
import rvfl
from sklearn.linear_model import BayesianRidge

BUDGET_SECONDS = 3.0
ROUNDS = 3
"""The two sides take turns, and each keeps its best round."""
NODES = 500
RIDGE = f"""let h = classic_rvfl(x, nodes = {NODES}); gamma ~ Gamma(1e-6, 1e-6); tau ~ Gamma(1e-6, 1e-6);
    beta[h] ~ Normal(0, precision = gamma); observe standardize(y) ~ Normal(dot(h, beta), precision = tau);"""


def timed(work: Callable[[], object]) -> float:
    """The median, by the rule that rvfl-benchmarks uses."""
    times: list[float] = []
    began = time.perf_counter()
    while time.perf_counter() - began < BUDGET_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fits(program: Path, folder: Path, label: str, text: str, rows: int) -> None:
    command.run(program, ["table", str(rows), "0", "t.csv"], folder)
    (folder / "m.rvfl").write_text(text)
    frame, model = pd.read_csv(folder / "t.csv"), rvfl.Model(text)
    rust, python = [], []
    for _ in range(ROUNDS):
        found = json.loads(command.run(program, ["fit", "m.rvfl", "t.csv", "t.csv"], folder).output)
        rust.append(found["seconds"])
        python.append(timed(lambda: model.fit(frame, "y")))
    times = f"{min(rust):.3f} | {min(python):.3f} | {min(python) / min(rust):.2f}"
    print(f"| {label}, {rows:,} rows | {times} | {'; '.join(found['warnings'])} |", flush=True)


def one_row() -> None:
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1_000, 8))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] + rng.normal(0, 0.1, len(X))
    weights, biases = rng.uniform(-1, 1, (8, NODES)), rng.uniform(-1, 1, NODES)
    ridge = BayesianRidge().fit(1 / (1 + np.exp(-X @ weights - biases)), y)
    ours, row = rvfl.RVFLRegressor(RIDGE).fit(X, y), X[:1]
    own, theirs = [], []
    for _ in range(ROUNDS):
        own.append(1e6 * timed(lambda: ours.predict(row, return_std=True)))
        theirs.append(1e6 * timed(lambda: ridge.predict(1 / (1 + np.exp(-row @ weights - biases)), return_std=True)))
    print(f"\nOne row's mean and sd, {NODES} nodes: {min(own):.0f} µs, and BayesianRidge {min(theirs):.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("target/release/rvfl-benchmarks"))
    program = parser.parse_args().program
    print("| fit | Rust, s | Python, s | ratio | warnings |\n|---|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as folder:
        fits(program, Path(folder), f"{NODES} nodes", RIDGE, 1_000)
        fits(program, Path(folder), f"{NODES} nodes", RIDGE, 100_000)
        fits(program, Path(folder), "robust", rvfl.Model.preset("robust").source, 2_000)
    one_row()


if __name__ == "__main__":
    main()

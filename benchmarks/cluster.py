"""Fits a folder of Parquet on a local Dask cluster of one-thread workers, beside one process on the same features.

It reads the driver's peak memory from /proc, so it needs Linux.
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import rvfl
from distributed import Client, get_task_stream

PART_ROWS = 250_000
FEATURES = """let h = classic_rvfl(x, nodes = 200); spread ~ {}; beta[h] ~ Normal(0, {}spread); let f = dot(h, beta);"""
MODELS = {
    "gaussian": FEATURES.format("Gamma(1e-6, 1e-6)", "precision = ")
    + "tau ~ Gamma(1e-6, 1e-6); observe standardize(y) ~ Normal(f, precision = tau);",
    "robust": FEATURES.format("LogNormal(0, 3)", "")
    + "sigma ~ LogNormal(0, 3); observe standardize(y) ~ StudentT(4, f, sigma);",
    "binary": FEATURES.format("LogNormal(0, 3)", "") + "observe y ~ Bernoulli(logit = f);",
}


def part(rows: int, seed: int) -> pd.DataFrame:
    """Friedman's first function with heavy-tailed noise, and an event that it makes likelier."""
    rng = np.random.default_rng(seed)
    x = rng.random((10, rows))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    targets = {
        "amount": mean + rng.standard_t(4, rows),
        "event": (mean + 3 * rng.logistic(size=rows) > 14).astype("i1"),
    }
    return pd.DataFrame({f"x{index}": column for index, column in enumerate(x)} | targets)


def write(folder: Path, rows: int) -> None:
    for index in range(rows // PART_ROWS):
        part(PART_ROWS, index + 1).to_parquet(folder / f"part.{index}.parquet")


def alone(fit: rvfl.Fit, folder: Path) -> tuple[rvfl.Fit, float]:
    start = time.perf_counter()
    return fit.update(folder, forget=1), time.perf_counter() - start


def apart(function: Any, *arguments: Any) -> Any:
    """In another process, so that its memory is not the driver's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def on_cluster(name: str, folder: Path, workers: int, kill_after: float | None = None) -> tuple[rvfl.Fit, float]:
    target, other = ("event", "amount") if name == "binary" else ("amount", "event")
    with Client(n_workers=workers, threads_per_worker=1, dashboard_address=None) as client:
        if kill_after:
            victim = next(iter(client.run(os.getpid).values()))
            threading.Timer(kill_after, os.kill, [victim, signal.SIGKILL]).start()
        start = time.perf_counter()
        with get_task_stream(client) as stream:
            fit = rvfl.distributed.fit(rvfl.Model(MODELS[name]), dd.read_parquet(folder), target, ignore=[other])
        seconds = time.perf_counter() - start
    answers = [task for task in stream.data if str(task["key"]).startswith("_answer")]
    spans = [span["stop"] - span["start"] for task in answers for span in task["startstops"]]
    passes = len(answers) / len(list(folder.iterdir()))
    largest = max(task.get("nbytes", 0) for task in answers) / 1e6
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1e3
    cells = f"{seconds:.0f} | {passes:.1f} | {sum(spans) / passes:.0f} | {largest:.2f} | {peak:.0f}"
    print(
        f"| {name} | {workers}{', one killed' if kill_after else ''} | {cells} | {'; '.join(fit.warnings)} |",
        flush=True,
    )
    return fit, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    test, findings = part(1_000, 0), []
    columns = "seconds | passes | CPU seconds a pass | largest answer, MB | driver, MB | warnings"
    print(f"| fit | workers | {columns} |\n|---|---|---:|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(write, folder, arguments.rows)
        for model in arguments.only:
            fit, seconds = on_cluster(model, folder, 2)
            single, single_seconds = apart(alone, fit, folder)
            found, expected = (own.predict(test, value="f") for own in (fit, single))
            shifts = abs(found["mean"] - expected["mean"]) / expected["sd"]
            findings.append(
                f"{model}: one process takes {single_seconds:.0f} s. The functions differ by {shifts.median():.3f} sd "
                f"in the median row and {shifts.max():.3f} at most; the sds' ratio is "
                f"{(found['sd'] / expected['sd']).median():.3f}. {'; '.join(single.warnings)}"
            )
            if model == "gaussian":
                findings.append(
                    f"Two workers are {on_cluster(model, folder, 1)[1] / seconds:.2f} times as fast as one."
                )
                survivor, _ = on_cluster(model, folder, 2, kill_after=0.6 * seconds)
                findings.append(
                    f"With a worker killed, the fit is the same: {survivor.summary().equals(fit.summary())}"
                )
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()

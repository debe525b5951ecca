"""Times rvfl beside its peers on the same rows and cores, in f64, and prints Markdown tables."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import command
import numpy as np
import pandas as pd
import peers
from threadpoolctl import threadpool_info

PAPER_SETS = ["boston", "concrete", "airfoil", "communities", "abalone"]
PAIRS = 5
COMMAND_RUNS = 21
MAP = f"let h = classic_rvfl(x, nodes = {peers.NODES}, scope = {peers.SCOPE});"
CONJUGATE = """ ~ Gamma(1e-6, 1e-6); tau ~ Gamma(1e-6, 1e-6); beta[h] ~ Normal(0, precision = gamma);
    observe standardize(y) ~ Normal(dot(h, beta), precision = tau);"""
MODELS = {
    "ridge": f"{MAP} gamma {CONJUGATE}",
    "ard": f"{MAP} gamma[h] {CONJUGATE}",
    "student": f"""{MAP} spread ~ LogNormal(0, 3); sigma ~ LogNormal(0, 3); nu ~ Uniform(1, 100);
        beta[h] ~ Normal(0, spread); let f = dot(h, beta); observe standardize(y) ~ StudentT(nu, f, sigma);""",
}
MODELS["student200"] = MODELS["student"].replace(f"nodes = {peers.NODES}", "nodes = 200")


@dataclass
class Bench:
    """A scratch folder that holds the models and tables, and the program that times rvfl on them."""

    data: Path
    worker: Path
    folder: Path

    def run(self, *arguments: object) -> Any:
        return json.loads(subprocess.check_output([self.worker, *map(str, arguments)], cwd=self.folder))

    def split(self, name: str, *, junk: bool = False) -> peers.Split:
        """Holds out a tenth. Junk is a quarter more rows, uniform over every column's range."""
        table = pd.get_dummies(pd.read_csv(self.data / f"{name}.csv").sample(frac=1, random_state=0), dtype=float)
        target = pd.read_csv(self.data / f"{name}.csv", nrows=0).columns[-1]
        table = table[[*table.columns.drop(target), target]]
        table = table.fillna(table.mean())
        test, train = table.iloc[: len(table) // 10], table.iloc[len(table) // 10 :]
        if junk:
            extra = np.random.default_rng(0).uniform(train.min(), train.max(), (round(len(train) / 4), train.shape[1]))
            train = pd.concat([train, pd.DataFrame(extra, columns=train.columns)])
        train.to_csv(self.folder / "train.csv", index=False)
        test.to_csv(self.folder / "test.csv", index=False)
        return peers.Split(train.to_numpy(float), test.to_numpy(float))


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) - 1)}")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def against(bench: Bench, model: str, title: str, rivals: dict[str, Callable[[peers.Split], peers.Result]]) -> None:
    heading(f"{title}: time (held-out R²)", "data", "rvfl", *(cell for name in rivals for cell in (name, "ratio")))
    ratios: dict[str, list[float]] = {name: [] for name in rivals}
    for data in PAPER_SETS:
        split = bench.split(data)
        ours = bench.run("fit", model, "train.csv", "test.csv")
        cells = [data, f"{duration(ours['seconds'])} ({ours['r2']:.3f})"]
        for name, rival in rivals.items():
            theirs = rival(split)
            ratios[name].append(theirs.seconds / ours["seconds"])
            cells += [f"{duration(theirs.seconds)} ({theirs.r2:.3f})", f"{ratios[name][-1]:.1f}"]
        row(*cells)
    means = [f"{statistics.geometric_mean(values):.1f}" for values in ratios.values()]
    row("geometric mean", "", *(cell for mean in means for cell in ("", mean)))


def ridge(bench: Bench) -> None:
    against(bench, "ridge", "B-RVFL", {"BayesianRidge": peers.bayesian_ridge, "Gram and eigh": peers.gram_and_eigh})


def whole(bench: Bench) -> None:
    heading("B-RVFL as a whole command, with --out", "data", "rvfl", "BayesianRidge", "ratio")
    ratios = []
    for data in PAPER_SETS:
        split = bench.split(data)
        target = pd.read_csv(bench.folder / "train.csv", nrows=0).columns[-1]
        arguments = ["fit", "train.csv", "--target", target, "--model", "./ridge", "--out", "fit"]
        runs = [command.run(bench.worker.with_name("rvfl"), arguments, bench.folder) for _ in range(COMMAND_RUNS)]
        ours, theirs = statistics.median(run.seconds for run in runs), peers.bayesian_ridge(split).seconds
        ratios.append(theirs / ours)
        row(data, duration(ours), duration(theirs), f"{ratios[-1]:.1f}")
    row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}")


def ard(bench: Bench) -> None:
    against(bench, "ard", "ARD-RVFL", {"ARDRegression": peers.ard_regression})


def student(bench: Bench) -> None:
    split = bench.split("concrete", junk=True)
    ours = bench.run("fit", "student", "train.csv", "test.csv")
    nuts = bench.run("agree", "student", "train.csv", "test.csv", "nuts")
    heading("Student-t on Concrete with junk rows", "method", "time", "ratio", "clean R²", "function's sd over NUTS's")
    row("rvfl", duration(ours["seconds"]), "", f"{ours['r2']:.3f}", f"{nuts['sd_ratio']:.2f}")
    for name, rival in {"NumPyro": peers.numpyro_advi, "PyMC": peers.pymc_advi}.items():
        theirs = rival(split)
        ratio = f"{theirs.seconds / ours['seconds']:.1f}"
        row(name, duration(theirs.seconds), ratio, f"{theirs.r2:.3f}", f"{theirs.latent_sd / nuts['sd']:.2f}")
    print(f"\nrvfl's mean is {nuts['mean_error']:.2f} of NUTS's sds away. Its warnings: {ours['warnings'] or 'none'}.")


def overhead(bench: Bench) -> None:
    heading("Beside faer alone", "work", "rvfl", "faer", "rvfl's time over faer's")
    rows = len(bench.split("concrete", junk=True).train)
    jobs = {
        f"an ADVI step, {rows:,} rows, 1 draw": ("step", "student", "train.csv", peers.NODES, 1),
        f"an ADVI step, {rows:,} rows, 8 draws": ("step", "student", "train.csv", peers.NODES, 8),
        "closed form, 1,000,000 rows": ("gram", "ridge", 1_000_000, peers.NODES),
    }
    for name, job in jobs.items():
        # The two sides run one after the other, so a change in the machine's speed skews a single pair.
        pairs = sorted((bench.run(*job) for _ in range(PAIRS)), key=lambda pair: pair["seconds"] / pair["by_hand"])
        least, middle, most = (pairs[place]["seconds"] / pairs[place]["by_hand"] for place in (0, PAIRS // 2, -1))
        ours, theirs = (duration(pairs[PAIRS // 2][side]) for side in ("seconds", "by_hand"))
        row(name, ours, theirs, f"{middle:.2f} ({least:.2f} to {most:.2f})")


def predict(bench: Bench) -> None:
    heading("Predicting mean and sd, on Concrete", "rows", "rvfl", "BayesianRidge", "ratio")
    split, many = bench.split("concrete"), 100_000
    ours = bench.run("predict", "ridge", "train.csv", many)
    for rows, seconds in ((1, ours["one"]), (many, ours["many"])):
        theirs = peers.prediction_time(split, rows)
        row(f"{rows:,}", duration(seconds), duration(theirs), f"{theirs / seconds:.1f}")
    print(f"\nOne row's mean alone takes {duration(ours['mean_alone'])}.")


def scale(bench: Bench) -> None:
    heading("From a CSV file with ten inputs", "fit", "time", "peak memory, MB", "held-out R²")
    bench.run("table", 1_000, 1, "test.csv")
    jobs = [
        ("closed form", "ridge", 1_000_000, []),
        ("closed form", "ridge", 10_000_000, []),
        ("Student-t", "student", 1_000_000, []),
        ("Student-t with 200 nodes", "student200", 10_000_000, []),
        ("Student-t, 1,000 steps", "student", 200, ["--steps", "1000"]),
        ("Student-t, 10,000 steps", "student", 200, ["--steps", "10000"]),
    ]
    for name, model, rows, options in jobs:
        bench.run("table", rows, 0, "train.csv")
        ours = bench.run("file", model, "train.csv", "test.csv", *options)
        name = f"{name}, {rows:,} rows{' (warned)' if ours['warnings'] else ''}"
        row(name, duration(ours["seconds"]), f"{ours['megabytes']:.0f}", f"{ours['r2']:.3f}")
    bench.run("table", 50_000, 0, "train.csv")
    gap = bench.run("agree", "student", "train.csv", "test.csv", "full-batch")
    print(f"\nMinibatches on 50,000 rows: means {gap['mean_error']:.2f} sd from full batches', ", end="")
    print(f"sds {gap['sd_ratio']:.2f} of theirs.")


PARTS = {part.__name__: part for part in (ridge, whole, ard, student, overhead, predict, scale)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument(
        "--program", type=Path, required=True, help="the rvfl executable, with rvfl-benchmarks beside it"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    kernels = {
        f"{pool['internal_api']} ({pool['architecture']})" for pool in threadpool_info() if "architecture" in pool
    }
    print(f"{os.cpu_count()} cores. The peers' BLAS: {', '.join(sorted(kernels))}.")
    with tempfile.TemporaryDirectory() as folder:
        for name, source in MODELS.items():
            Path(folder, name).write_text(source)
        bench = Bench(arguments.data, arguments.program.resolve().with_name("rvfl-benchmarks"), Path(folder))
        for part in arguments.only:
            PARTS[part](bench)


if __name__ == "__main__":
    main()

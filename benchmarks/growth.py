"""How rvfl's time goes with the engine, the likelihood, the levels and the rows, as Markdown tables.

Everything runs on one thread. `--other` adds another build, which needs its own rvfl-benchmarks beside it.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import command
import numpy as np
import pandas as pd

LARGE_SETS = ["bike_hourly", "california_housing", "digits5000"]
ROWS_PER_LEVEL = 10
LEVELS = """data g, t; m ~ Normal(0, 5); b ~ Normal(0, 5); between ~ {between}; within ~ {within};
    a[g] ~ Normal(0, {named}between); observe y ~ {family}m + a[g] + b * t, {named}within);"""
LEVEL_MODELS = {
    "closed form": LEVELS.format(between="Gamma(1, 1)", within="Gamma(1, 1)", named="precision = ", family="Normal("),
    "ADVI": LEVELS.format(between="HalfNormal(2)", within="HalfNormal(2)", named="", family="StudentT(5, "),
}
STUDENT = """let h = classic_rvfl(x, nodes = 200); spread ~ LogNormal(0, 3); sigma ~ LogNormal(0, 3);
    beta[h] ~ Normal(0, spread); observe standardize(y) ~ StudentT(4, dot(h, beta), sigma);"""


@dataclass
class Bench:
    data: Path
    programs: dict[str, Path]
    folder: Path

    def job(self, program: Path, *arguments: str) -> Any:
        return json.loads(command.run(program.with_name("rvfl-benchmarks"), arguments, self.folder, threads=1).output)

    def split(self, table: pd.DataFrame) -> None:
        """Holds out a tenth."""
        shuffled = table.sample(frac=1, random_state=0)
        shuffled.iloc[len(table) // 10 :].to_csv(self.folder / "train.csv", index=False)
        shuffled.iloc[: len(table) // 10].to_csv(self.folder / "test.csv", index=False)

    def time_fits(self, label: str, source: str) -> None:
        """Prints a row for each program's whole command on `train.csv`."""
        (self.folder / "model").write_text(source)
        for name, program in self.programs.items():
            arguments = ["fit", "train.csv", "--target", "y", "--model", "./model", "--out", "fit", "--json"]
            run = command.run(program, arguments, self.folder, threads=1)
            row(label, name, f"{run.cpu_seconds:.3g}", warnings=json.loads(run.output)["warnings"])


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} | warnings |\n|{'---|' * (len(columns) + 1)}")


def row(*cells: str, warnings: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} | {'; '.join(warnings)} |", flush=True)


def engines(bench: Bench) -> None:
    heading("Default fits", "data", "program", "model", "seconds", "after tuning the features")
    for data in LARGE_SETS:
        bench.split(pd.read_csv(next(bench.data.glob(f"{data}.csv*"))))
        for name, program in bench.programs.items():
            found = bench.job(program, "preset", "auto", "train.csv", "test.csv")
            times = (f"{found[key]:.1f}" for key in ("seconds", "after_tuning"))
            row(data, name, found["model"], *times, warnings=found["warnings"])


def intervals(bench: Bench) -> None:
    heading("Predicting 90% intervals or probabilities, on Concrete", "program", "model", "µs a row", "over gaussian")
    table = pd.read_csv(bench.data / "concrete.csv")
    inputs, strength = table.iloc[:, :-1], table.iloc[:, -1]
    targets = dict.fromkeys(["gaussian", "robust", "heteroscedastic"], strength)
    targets |= {"count": strength.round(), "binary": (strength > strength.median()).astype(int)}
    for name, program in bench.programs.items():
        times = {}
        for model, target in targets.items():
            bench.split(inputs.assign(y=target))
            inputs.assign(y=target).to_csv(bench.folder / "test.csv", index=False)
            found = bench.job(program, "preset", model, "train.csv", "test.csv")
            times[model] = found["per_row"]
            ratio = times[model] / times["gaussian"]
            row(name, model, f"{1e6 * times[model]:.0f}", f"{ratio:.1f}", warnings=found["warnings"])


def levels(bench: Bench) -> None:
    heading(f"Varying intercepts, with {ROWS_PER_LEVEL} rows for each level", "fit", "program", "CPU seconds")
    for engine, source in LEVEL_MODELS.items():
        for count in (200, 2_000, 4_000, 4_001, 20_000):
            rng = np.random.default_rng(0)
            level = np.arange(count * ROWS_PER_LEVEL) % count
            t = rng.normal(size=len(level))
            y = 1 + rng.normal(size=count)[level] + 0.5 * t + rng.normal(size=len(level))
            pd.DataFrame({"g": level, "t": t, "y": y}).to_csv(bench.folder / "train.csv", index=False)
            bench.time_fits(f"{engine}, {count:,} levels", source)


def rows(bench: Bench) -> None:
    heading("Student-t with 200 nodes", "fit", "program", "CPU seconds")
    for count in (5_000, 20_000, 32_000, 34_000, 48_000, 50_000, 200_000, 500_000):
        bench.job(bench.programs["rvfl"], "table", str(count), "0", "train.csv")
        bench.time_fits(f"{count:,} rows", STUDENT)


PARTS = {part.__name__: part for part in (engines, intervals, levels, rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--program", type=Path, required=True, help="the rvfl executable")
    parser.add_argument("--other", type=Path, help="another rvfl executable to measure, such as the last release")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    programs = {"rvfl": arguments.program} | ({"other": arguments.other} if arguments.other else {})
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.only:
            PARTS[part](Bench(arguments.data, programs, Path(folder)))


if __name__ == "__main__":
    main()

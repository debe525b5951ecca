"""Times reading a CSV file of a million rows, beside Polars on the same threads, as a Markdown table."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import command
import numpy as np
import polars as pl

ROWS = 1_000_000
BUDGET_SECONDS = 3.0


def tables() -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(0)
    floats = {f"x{column}": rng.normal(size=ROWS) for column in range(11)}
    rounded = {name: values.round(5) for name, values in floats.items()}
    mixed = dict(list(rounded.items())[:5]) | {
        "count": rng.integers(1_000, size=ROWS),
        "year": rng.integers(1950, 2025, size=ROWS),
        "site": rng.choice([f"site {number}" for number in range(200)], ROWS),
        "town": rng.choice(["Oslo", "Washington, D.C.", "Lima"], ROWS),
        "day": np.datetime64("2020-01-01") + rng.integers(2_000, size=ROWS),
    }
    kinds = {"11 columns, 5 decimals": rounded, "11 columns, 17 digits": floats, "numbers, labels and dates": mixed}
    return {name: pl.DataFrame(columns) for name, columns in kinds.items()}


def time_polars(path: Path) -> float:
    """The median, by the rule that rvfl-read uses."""
    times: list[float] = []
    while sum(times) < BUDGET_SECONDS:
        start = time.perf_counter()
        pl.read_csv(path, try_parse_dates=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("target/release/rvfl-read"))
    parser.add_argument("--polars", type=Path, help="only print Polars's time for this file")
    arguments = parser.parse_args()
    if arguments.polars:
        print(time_polars(arguments.polars))
        return
    print("| table | MB | threads | rvfl | Polars | ratio |\n|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables().items():
            table.write_csv(path)
            for threads in (1, 2):
                ours = float(command.run(arguments.program, [path.name], path.parent, threads=threads).output)
                # Polars fixes its threads when it is imported.
                environment = os.environ | {"POLARS_MAX_THREADS": str(threads)}
                theirs = float(subprocess.check_output([sys.executable, __file__, "--polars", path], env=environment))
                megabytes = path.stat().st_size / 1e6
                print(f"| {name} | {megabytes:.0f} | {threads} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()

"""Times processes in time and space, explanations and one row's prediction, on generated tables, as Markdown."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
WALK = """data t; m ~ Normal(0, 1000); drift ~ HalfNormal(2); s ~ HalfNormal(2); a[t] ~ RandomWalk(drift);
    observe y ~ Normal(m + a[t], s);"""
BYM2 = """data area, expected; table borders; m ~ Normal(0, 2); sd ~ HalfNormal(1); share ~ Beta(1, 1);
    u[area] ~ ICAR(borders, sd * sqrt(share), scaled = true); v[area] ~ Normal(0, sd * sqrt(1 - share));
    observe y ~ Poisson(expected * exp(m + u[area] + v[area]));"""
MATERN = """data east, north; let h = gp([east, north]); m ~ Normal(0, 2); sd ~ HalfNormal(2); s ~ HalfNormal(1);
    length ~ LogNormal(0.5, 1); w[h] ~ Matern(sd, length, 1.5); observe y ~ Normal(m + dot(h, w), s);"""


def measure(label: str, arguments: str, folder: Path) -> None:
    """GNU time gives each run's own peak memory."""
    line = ["/usr/bin/time", "-f", "%e %M", str(ROOT / "target/release/rvfl"), *arguments.split()]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    *notes, last = done.stderr.splitlines()
    seconds, kilobytes = map(float, last.split())
    verdict = [line[9:].split(";")[0] for line in done.stdout.splitlines() if line.startswith("verdict")]
    warnings = [note for note in notes if note.startswith("warning")]
    print(f"| {label} | {seconds:.2f} | {kilobytes / 1e3:.0f} | {'; '.join(verdict + warnings)} |", flush=True)


def fit(label: str, table: pd.DataFrame, model: str, folder: Path, options: str = "") -> None:
    table.to_csv(folder / "rows.csv", index=False)
    (folder / "model.rvfl").write_text(model)
    measure(label, f"fit rows.csv --target y --out fit {'--model model.rvfl' * bool(model)} {options}", folder)


def run(folder: Path) -> None:
    random = np.random.default_rng(0)
    for steps in (10_000, 100_000):
        walk = np.cumsum(random.normal(size=steps)) + random.normal(size=steps)
        fit(f"a walk of {steps:,} steps", pd.DataFrame({"t": range(steps), "y": walk}), WALK, folder)

    cells = np.arange(3_000).reshape(50, 60)
    borders = {"first": np.append(cells[:, :-1], cells[:-1]), "second": np.append(cells[:, 1:], cells[1:])}
    pd.DataFrame(borders).to_csv(folder / "borders.csv", index=False)
    risk = np.exp(0.4 * (np.sin(cells // 60 / 4) + np.cos(cells % 60 / 5)).ravel() + random.normal(0, 0.2, 3_000))
    areas = pd.DataFrame({"area": cells.ravel(), "expected": 15, "y": random.poisson(15 * risk)})
    fit("BYM2 with counts, on 3,000 areas", areas, BYM2, folder, "--table borders=borders.csv")

    east, north = random.uniform(0, 10, (2, 20_000))
    height = np.sin(east) * np.cos(0.7 * north) + random.normal(0, 0.3, 20_000)
    fit("a Matérn process on 20,000 points", pd.DataFrame({"east": east, "north": north, "y": height}), MATERN, folder)

    days = np.arange(7_300)
    daily = np.cumsum(random.normal(0, 0.3, 7_300)) + 3 * (days % 7 > 4) + random.normal(4 * np.sin(days / 58.13))
    dated = pd.DataFrame({"date": pd.date_range("2000", periods=7_300), "y": daily})
    fit("the default on twenty years of days", dated, "", folder)

    x = random.uniform(-2, 2, (1_000, 20))
    wide = pd.DataFrame(x).add_prefix("x").assign(y=random.normal(np.sin(2 * x[:, 0]) + 0.4 * x[:, 0] * x[:, 1], 0.2))
    fit("the default on 1,000 rows of twenty inputs", wide, "", folder)
    measure("explaining them", "explain fit rows.csv --background rows.csv", folder)
    wide[:1].to_csv(folder / "one.csv", index=False)
    measure("predicting one", "predict fit one.csv", folder)


if __name__ == "__main__":
    print("| work | seconds | MB | verdict and warnings |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))

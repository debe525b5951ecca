"""Textbook analyses beside Bambi with nutpie and R's packages, as Markdown tables.

Every side has all the cores and is timed by the clock. Our time is the whole command's, with starting
and reading; the others' is the fit alone. R needs lme4, mgcv and jsonlite, which Debian and conda-forge have.
"""

import argparse
import json
import logging
import subprocess
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import bambi
import command
import numpy as np
import nutpie
import pandas as pd
from mixed import four_term_table

MODELS = Path(__file__).resolve().parent.parent / "checks" / "classic"
RUNS = 3
# Enough tables of Gu and Wahba's function for a ratio of RMSEs to be known to about 2%.
FOUR_TERM_TABLES = 20


@dataclass
class Coefficient:
    """One coefficient's name on each side. Bambi's is a variable, and a position in it."""

    ours: str
    r: str | None
    bambi: str
    position: int = 0


@dataclass
class Analysis:
    formulas: list[str]
    family: str
    coefficients: list[Coefficient]
    options: list[str] = field(default_factory=list)


ANALYSES = {
    # Bambi has no correlation between a subject's two effects.
    "sleepstudy": Analysis(
        ["Reaction ~ Days + (Days | Subject)"], "gaussian", [Coefficient("b[days]", "Days", "Days")]
    ),
    "cbpp": Analysis(
        ["p(incidence, size) ~ C(period) + (1 | herd)"],
        "binomial",
        [Coefficient(f"b[period={n}]", f"factor(period){n}", "C(period)", n - 2) for n in (2, 3, 4)],
    ),
    "grouse": Analysis(
        ["TICKS ~ C(YEAR) + height + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION)"],
        "poisson",
        [Coefficient("b[height]", "height", "height"), Coefficient("b[year=96]", "factor(YEAR)96", "C(YEAR)")],
    ),
    "housing": Analysis(
        ["Sat ~ Infl + Type + Cont"],
        "cumulative",
        [
            Coefficient("b[Infl=High]", "low_first(Infl)High", "Infl", 1),
            Coefficient("b[Cont=High]", "low_first(Cont)High", "Cont"),
        ],
        ["--weights", "Freq"],
    ),
    "lung": Analysis(
        ["censored(time, side) ~ age + sex"], "weibull", [Coefficient(f"b[{n}]", n, n) for n in ("age", "sex")]
    ),
    "articles": Analysis(
        ["art ~ fem + mar + kid5 + phd + ment", "psi ~ ment"],
        "zero_inflated_negativebinomial",
        [Coefficient(f"b[{n}]", None, n) for n in ("kid5", "ment")],
    ),
    "cowles": Analysis(
        ["volunteer['yes'] ~ sex + neuroticism * extraversion"],
        "bernoulli",
        [Coefficient("b[sex=male]", "sexmale", "sex"), Coefficient("b[neuroticism]", "neuroticism", "neuroticism")],
    ),
}


@dataclass
class Fitted:
    summary: dict[str, Any]
    seconds: float
    cpu_seconds: float


@dataclass
class Sampled:
    posterior: Any
    compile_seconds: float
    seconds: float
    divergences: int


@dataclass
class Sides:
    program: Path
    rscript: str
    folder: Path

    def fit(self, table: Path, model: Path, options: Sequence[str] = ()) -> Fitted:
        arguments = ["fit", str(table), "--model", str(model), "--out", "a.fit", "--json", *options]
        runs = [command.run(self.program, arguments, self.folder) for _ in range(RUNS)]
        summary = json.loads(runs[0].output)
        for warning in summary["warnings"]:
            print(f"\nWarning on {model.stem}: {warning}\n")
        return Fitted(summary, median(run.seconds for run in runs), median(run.cpu_seconds for run in runs))

    def predict(self, table: Path, *options: str) -> pd.DataFrame:
        run = command.run(self.program, ["predict", "a.fit", str(table), *options], self.folder)
        return pd.read_csv(StringIO(run.output))

    def r(self, name: str, *tables: Path) -> Any:
        script = Path(__file__).with_suffix(".R")
        return json.loads(subprocess.check_output([self.rscript, script, name, *tables]))

    def write(self, name: str, table: pd.DataFrame) -> Path:
        table.to_csv(self.folder / name, index=False)
        return self.folder / name


def for_bambi(table: pd.DataFrame) -> pd.DataFrame:
    """It takes no row weights, and reads orders and censoring from the table."""
    if "Freq" in table:
        table = table.loc[table.index.repeat(table["Freq"])].reset_index(drop=True)
        for name in ("Sat", "Infl", "Cont"):
            order = [label for label in ("Low", "Medium", "High") if label in set(table[name])]
            table[name] = pd.Categorical(table[name], order, ordered=True)
    if "status" in table:
        table = table.assign(side=np.where(table["status"] == 1, "right", "none"))
    return table


def sample(analysis: Analysis, table: pd.DataFrame) -> Sampled:
    start = time.perf_counter()
    # Outside the Gaussian family, its own priors are firm enough to move the answers.
    priors = {} if analysis.family == "gaussian" else {"common": bambi.Prior("Normal", mu=0, sigma=10)}
    model = bambi.Model(bambi.Formula(*analysis.formulas), for_bambi(table), family=analysis.family, priors=priors)
    model.build()
    graph = model.backend.model
    compiled = nutpie.compile_pymc_model(graph, var_names=[variable.name for variable in graph.free_RVs])
    middle = time.perf_counter()
    # These are the settings that `Model.fit` passes on.
    trace = nutpie.sample(compiled, draws=1000, tune=1000, chains=4, seed=0, progress_bar=False)
    seconds = time.perf_counter() - middle
    return Sampled(trace.posterior, middle - start, seconds, int(trace.sample_stats["diverging"].sum()))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|---|{'---:|' * (len(cells) - 1)}")


def regressions(sides: Sides, data: Path) -> None:
    heading("data", "rvfl", "CPU", "R", "Bambi: sampling", "compiling", "divergences", "gap from R", "gap from Bambi")
    ratios = []
    for name, analysis in ANALYSES.items():
        table = data / f"{name}.csv"
        ours = sides.fit(table, MODELS / f"{name}.rvfl", analysis.options)
        theirs = sample(analysis, pd.read_csv(table))
        r = sides.r(name, table) if analysis.coefficients[0].r else None
        from_r, from_bambi = [], []
        for own in analysis.coefficients:
            mean = ours.summary["parameters"][own.ours]["mean"]
            draws = theirs.posterior[own.bambi].to_numpy().reshape(4000, -1)[:, own.position]
            from_bambi.append(abs(mean - draws.mean()) / draws.std())
            if r:
                estimate, error = r["estimates"][own.r]
                from_r.append(abs(mean - estimate) / error)
        ratios.append(theirs.seconds / ours.seconds)
        row(
            name,
            f"{ours.seconds:.2f}",
            f"{ours.cpu_seconds:.2f}",
            f"{r['seconds']:.3f}" if r else "",
            f"{theirs.seconds:.1f}",
            f"{theirs.compile_seconds:.1f}",
            str(theirs.divergences),
            f"{max(from_r):.2f}" if r else "",
            f"{max(from_bambi):.2f}",
        )
    print("\nTimes are in seconds. A gap is the largest among the coefficients, in the other side's standard errors.")
    print(f"Bambi's sampling takes {geometric_mean(ratios):.1f} times as long, in the geometric mean.")


def rmse(found: Any, expected: Any) -> float:
    return float(np.sqrt(np.mean((np.asarray(found) - np.asarray(expected)) ** 2)))


def forecast(sides: Sides, data: Path) -> None:
    table = pd.read_csv(data / "co2.csv")
    future = table[table["t"] >= 1990]
    training, new = sides.write("past.csv", table[table["t"] < 1990]), sides.write("future.csv", future)
    ours, theirs = sides.fit(training, MODELS / "co2.rvfl"), sides.r("co2", training, new)
    found, truth = sides.predict(new), future["co2"].to_numpy()
    covered = np.mean((found["lower"] <= truth) & (truth <= found["upper"]))
    heading("co2 from 1990", "seconds", "RMSE", "coverage")
    row("rvfl", f"{ours.seconds:.2f}", f"{rmse(found['mean'], truth):.2f}", f"{covered:.2f}")
    row("mgcv", f"{theirs['seconds']:.2f}", f"{rmse(theirs['mean'], truth):.2f}", "")


def four_terms(sides: Sides, _: Path) -> None:
    """mgcv holds each smoothing parameter at its best value. We average over it, so its prior matters."""
    written = (MODELS / "four_terms.rvfl").read_text()
    sources = {"rvfl": written, "with HalfNormal(5) sds": written.replace("HalfCauchy(0.1)", "HalfNormal(5)")}
    results: dict[str, list[list[float]]] = {name: [] for name in ("mgcv", *sources)}
    for seed in range(FOUR_TERM_TABLES):
        table = four_term_table(seed)
        path, model = sides.write("four.csv", table), sides.folder / "four_terms.rvfl"
        r = sides.r("four_terms", path, path)
        results["mgcv"].append([r["seconds"], rmse(r["mean"], table["truth"]), *r["term_sds"]])
        for name, source in sources.items():
            model.write_text(source)
            seconds = sides.fit(path, model).seconds
            sds = [sides.predict(path, "--value", f"f{term}")["sd"].mean() for term in range(4)]
            results[name].append([seconds, rmse(sides.predict(path)["mean"], table["truth"]), *sds])
    heading("Gu and Wahba", "seconds", "RMSE", *(f"sd of term {term}" for term in range(4)))
    for name, runs in results.items():
        row(name, *(f"{fmean(column):.3f}" for column in zip(*runs, strict=True)))


PARTS = {part.__name__: part for part in (regressions, forecast, four_terms)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--program", type=Path, required=True, help="the rvfl executable")
    parser.add_argument("--rscript", default="Rscript", help="R's executable")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.only:
            PARTS[part](Sides(arguments.program, arguments.rscript, Path(folder)), arguments.data.resolve() / "classic")


if __name__ == "__main__":
    main()

"""Mixed and additive models beside R's packages, in CPU seconds on one thread, as Markdown tables.

Our time is the whole command's, and R's is the fit's alone. `--baseline` times another rvfl executable too.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import command
import numpy as np
import pandas as pd

MODELS = Path(__file__).resolve().parent.parent / "checks" / "classic"
# A command is run again, up to five times, until it has taken this long in all.
REPEATED_SECONDS = 2
PREDICTED_ROWS = 20_000
# The same models as formulas, with their families. No formula has a cycle of a given period, as co2's model does.
FORMULAS = {
    "sleepstudy": ("Reaction ~ Days + (Days | Subject)", "gaussian"),
    "cbpp": ("incidence | trials(size) ~ factor(period) + (1 | herd)", "binomial"),
    "grouse": ("TICKS ~ factor(YEAR) + height + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION)", "poisson"),
    "housing": (
        "ordered(Sat, levels = c('Low', 'Medium', 'High')) ~ relevel(Infl, 'Low') + Type + relevel(Cont, 'Low')",
        "cumulative",
    ),
    "lung": ("Surv(time, status) ~ age + sex", "weibull"),
    "cowles": ("volunteer ~ sex + neuroticism * extraversion", "bernoulli"),
    "four_terms": ("y ~ s(x0) + s(x1) + s(x2) + s(x3)", "gaussian"),
    "ratings": ("y ~ service + (1 | student) + (1 | lecturer)", "gaussian"),
    "pupils": ("y ~ year + (year | pupil) + (year | school) + (1 | teacher)", "gaussian"),
}


@dataclass
class Work:
    name: str
    table: Path
    model: Path | str
    # Our names of some coefficients, and R's. None means that R has no such fit.
    coefficients: dict[str, str] | None
    options: list[str] = field(default_factory=list)


def four_term_table(seed: int) -> pd.DataFrame:
    """Gu and Wahba's (1991) function of 400 rows, whose last input does nothing, with noise of sd 2."""
    random = np.random.default_rng(seed)
    x0, x1, x2, x3 = random.uniform(size=(4, 400))
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    truth = 2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps
    return pd.DataFrame(dict(x0=x0, x1=x1, x2=x2, x3=x3, truth=truth, y=truth + random.normal(0, 2, 400)))


def ratings() -> pd.DataFrame:
    """73,000 ratings by 3,000 students, each of any of 1,100 lecturers."""
    random = np.random.default_rng(0)
    student, lecturer, service = (random.integers(count, size=73_000) for count in (3_000, 1_100, 2))
    mean = 3.2 - 0.1 * service + random.normal(0, 0.33, 3_000)[student] + random.normal(0, 0.52, 1_100)[lecturer]
    return pd.DataFrame(dict(student=student, lecturer=lecturer, service=service, y=random.normal(mean, 1.2).round(3)))


def pupils() -> pd.DataFrame:
    """Two or three years of 10,000 pupils, with 1,400 teachers in 80 schools. One pupil in twenty changes school."""
    random = np.random.default_rng(0)
    pupil = np.repeat(np.arange(10_000), [2, 3] * 5_000)
    year = np.tile([0, 1, 0, 1, 2], 5_000)
    has_moved = (random.random(10_000) < 0.05)[pupil] & (year > 0)
    school = np.where(has_moved, random.integers(80, size=10_000)[pupil], pupil % 80)
    teacher = school + 80 * random.integers((1_400 - school + 79) // 80)
    own = random.multivariate_normal([0, 0], [[1, 0.1], [0.1, 0.09]], 10_000)[pupil]
    shared = random.multivariate_normal([2, 0.5], [[0.25, 0.03], [0.03, 0.04]], 80)[school]
    mean = (own + shared)[:, 0] + (own + shared)[:, 1] * year + random.normal(0, 0.4, 1_400)[teacher]
    y = random.normal(mean, 0.6).round(3)
    return pd.DataFrame(dict(pupil=pupil, school=school, teacher=teacher, year=year, y=y))


def correlated(size: int) -> tuple[pd.DataFrame, str]:
    """So many correlated slopes in each of 50 groups, of twice as many rows, and their model."""
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(50), 2 * size)
    x = random.normal(size=(len(group), size)).round(3)
    slopes = random.multivariate_normal(np.zeros(size), 0.3 + 0.7 * np.eye(size), 50)
    table = pd.DataFrame(x).add_prefix("x").assign(g=group, y=random.normal((x * slopes[group]).sum(axis=1)).round(3))

    def each(text: str, separator: str) -> str:
        return separator.join(text.format(slope) for slope in range(size))

    return table, (
        f'data g, {each("x{}", ", ")}, y = "y"; {each("sd{} ~ HalfNormal(2);", " ")} rho ~ LKJ({size}, 2);'
        f"({each('a{}[g]', ', ')}) ~ MultiNormal({[0] * size}, [{each('sd{}', ', ')}], rho);"
        f"sigma ~ HalfNormal(2); observe y ~ Normal({each('a{0}[g] * x{0}', ' + ')}, sigma);"
    )


def works(data: Path, folder: Path) -> list[Work]:
    def classic(name: str, coefficients: dict[str, str], *options: str) -> Work:
        return Work(name, data / f"{name}.csv", MODELS / f"{name}.rvfl", coefficients, list(options))

    def generated(name: str, table: pd.DataFrame, coefficients: dict[str, str] | None, source: str = "") -> Work:
        table.to_csv(folder / f"{name}.csv", index=False)
        model = (folder if source else MODELS) / f"{name}.rvfl"
        if source:
            model.write_text(source)
        return Work(name, folder / f"{name}.csv", model, coefficients)

    slopes = {size: correlated(size) for size in (10, 20)}
    return [
        classic("sleepstudy", {"b[days]": "Days"}),
        classic("cbpp", {"b[period=2]": "factor(period)2"}),
        classic("grouse", {"b[height]": "height"}),
        classic("housing", {"b[Infl=High]": "low_first(Infl)High"}, "--weights", "Freq"),
        classic("lung", {"b[age]": "age"}),
        classic("cowles", {"b[sex=male]": "sexmale"}),
        classic("co2", {}),
        generated("four_terms", four_term_table(0), {}),
        generated("ratings", ratings(), {"b[Intercept]": "(Intercept)", "b[service]": "service"}),
        generated("pupils", pupils(), {"b[Intercept]": "(Intercept)", "b[year]": "year"}),
        *(generated(f"correlated_{size}", table, None, source) for size, (table, source) in slopes.items()),
    ]


def timed(program: Path, arguments: list[str], folder: Path, limit: float) -> tuple[str, float]:
    """The output and the CPU seconds; nothing and infinity past the `limit`."""
    runs: list[command.Run] = []
    try:
        while len(runs) < 5 and sum(run.seconds for run in runs) < REPEATED_SECONDS:
            runs.append(command.run(program, arguments, folder, threads=1, limit=limit))
    except command.UnfinishedError:
        return "", float("inf")
    return runs[0].output, median(run.cpu_seconds for run in runs)


def by_r(rscript: str, work: Work) -> Any:
    arguments = [rscript, str(Path(__file__).with_name("classic.R")), work.name, str(work.table), str(work.table)]
    return json.loads(subprocess.check_output(arguments, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


def compare(work: Work, programs: list[Path], rscript: str, folder: Path, limit: float) -> None:
    r = None if work.coefficients is None else by_r(rscript, work)
    ways = {work.name: ["--model", str(work.model)]}
    if work.name in FORMULAS:
        formula, family = FORMULAS[work.name]
        ways[f"{work.name}, by formula"] = ["--formula", formula, "--family", family]
    for label, model in ways.items():
        cells = [label, f"{r['seconds']:.3f}" if r else ""]
        for program in programs:
            arguments = ["fit", str(work.table), *model, *work.options]
            _, seconds = timed(program, arguments, folder, limit)
            if seconds > limit:
                cells += [f"over {limit:.0f}", ""]
                continue
            summary = json.loads(command.run(program, [*arguments, "--json"], folder).output)
            cells += [f"{seconds:.2f}", "; ".join(notes(summary, work, r))]
        print(f"| {' | '.join(cells)} |", flush=True)


def notes(summary: Any, work: Work, r: Any) -> list[str]:
    """The engine, the warnings, and each coefficient beside R's."""
    found = [summary["engine"], *summary["warning_codes"]]
    # A model may call a column by its name in lower case.
    parameters = {name.lower(): own for name, own in summary["parameters"].items()}
    for ours, theirs in (work.coefficients or {}).items():
        own, (estimate, error) = parameters[ours.lower()], r["estimates"][theirs]
        found.append(f"{(own['mean'] - estimate) / error:+.2f} se, sd × {own['sd'] / error:.2f}")
    return found


def intervals(programs: list[Path], folder: Path, limit: float) -> None:
    """The `count` preset on 300 rows, by NUTS so that it predicts from draws."""
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (PREDICTED_ROWS, 3))
    y = random.poisson(random.gamma(4, np.exp(1.5 + np.sin(2 * x[:, 0]) + 0.3 * x[:, 1]) / 4))
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    table[:300].to_csv(folder / "counts.csv", index=False)
    table.to_csv(folder / "new.csv", index=False)
    for program in programs:
        fitting = ["fit", "counts.csv", "--target", "y", "--model", "count", "--out", "a.fit", "--samples", "300"]
        command.run(program, fitting, folder)
        _, seconds = timed(program, ["predict", "a.fit", "new.csv"], folder, limit)
        size = (folder / "a.fit").stat().st_size / 1e6
        print(f"{program}: a count's interval takes {1e3 * seconds / PREDICTED_ROWS:.2f} ms a row, from {size:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--program", type=Path, required=True, help="the rvfl executable")
    parser.add_argument("--baseline", type=Path, help="another rvfl executable")
    parser.add_argument("--rscript", default="Rscript", help="R's executable")
    parser.add_argument("--limit", type=float, default=120, help="the most seconds for one command")
    parser.add_argument("--only", nargs="+", help="names of models, or `intervals`")
    arguments = parser.parse_args()
    programs = [program for program in (arguments.program, arguments.baseline) if program]
    print(f"| model | R |{' rvfl | engine; warnings; against R |' * len(programs)}")
    print(f"|---|---:|{'---:|---|' * len(programs)}")
    with tempfile.TemporaryDirectory() as name:
        for work in works(arguments.data.resolve() / "classic", Path(name)):
            if work.name in (arguments.only or [work.name]):
                compare(work, programs, arguments.rscript, Path(name), arguments.limit)
        if "intervals" in (arguments.only or ["intervals"]):
            intervals(programs, Path(name), arguments.limit)


if __name__ == "__main__":
    main()

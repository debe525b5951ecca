"""Default fits on a folder of tables, beside default CatBoost and LightGBM, as Markdown tables.

Each table trains on four fifths of its rows and is scored on the rest: by RMSE if its last column is
a number, and by log loss if it is text. The last fifth is held out first, and `--folds 5` holds out
each in turn. Every fit gets one thread, and is timed in CPU seconds.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import catboost
import command
import lightgbm
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

# Shorter fits are mostly reading and starting up, which a second thread cannot help.
LONG_FIT_SECONDS = 2.0
CATBOOST_GRID: list[dict[str, Any]] = [
    {},
    *({"depth": depth, "learning_rate": rate} for depth in (4, 6, 8) for rate in (0.02, 0.1)),
]


@dataclass
class Result:
    loss: float
    cpu_seconds: float
    model: str = ""
    has_classes: bool = False
    coverage: float | None = None
    megabytes: float | None = None
    speed_up: float | None = None
    warnings: list[str] = field(default_factory=list)


Method = Callable[[pd.DataFrame, pd.DataFrame], Result | None]


def has_classes(table: pd.DataFrame) -> bool:
    return not pd.api.types.is_numeric_dtype(table.iloc[:, -1])


def peer(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> Result:
    start = time.process_time()
    model.fit(train.iloc[:, :-1], train.iloc[:, -1])
    seconds = time.process_time() - start
    inputs, target = test.iloc[:, :-1], test.iloc[:, -1]
    if has_classes(train):
        return Result(float(log_loss(target, model.predict_proba(inputs), labels=model.classes_)), seconds)
    return Result(float(root_mean_squared_error(target, model.predict(inputs))), seconds)


def text_inputs(table: pd.DataFrame) -> list[str]:
    return list(table.iloc[:, :-1].select_dtypes(exclude="number").columns)


def by_catboost(train: pd.DataFrame, test: pd.DataFrame, **settings: Any) -> Result:
    text = text_inputs(train)
    kind = catboost.CatBoostClassifier if has_classes(train) else catboost.CatBoostRegressor
    model = kind(thread_count=1, cat_features=text, verbose=False, allow_writing_files=False, **settings)
    return peer(model, *(part.astype(dict.fromkeys(text, str)) for part in (train, test)))


def by_tuned_catboost(train: pd.DataFrame, test: pd.DataFrame) -> Result:
    """With the best of `CATBOOST_GRID` on a random fifth of the training rows. The time includes the search."""
    held = train.sample(frac=0.2, random_state=0)
    trials = [by_catboost(train.drop(held.index), held, **settings) for settings in CATBOOST_GRID]
    best = min(range(len(trials)), key=lambda trial: trials[trial].loss)
    result = by_catboost(train, test, **CATBOOST_GRID[best])
    return replace(result, cpu_seconds=result.cpu_seconds + sum(trial.cpu_seconds for trial in trials))


def by_lightgbm(train: pd.DataFrame, test: pd.DataFrame) -> Result:
    categories = {name: pd.CategoricalDtype(train[name].dropna().unique()) for name in text_inputs(train)}
    kind = lightgbm.LGBMClassifier if has_classes(train) else lightgbm.LGBMRegressor
    # LightGBM refuses some characters in names.
    parts = (part.astype(categories).set_axis(range(part.shape[1]), axis=1) for part in (train, test))
    return peer(kind(n_jobs=1, verbose=-1), *parts)


def by_rvfl(
    program: Path, limit: float, options: list[str], train: pd.DataFrame, test: pd.DataFrame, *, scaling: bool
) -> Result | None:
    """The time is the whole command's. With `scaling`, a long fit is run again on two threads."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_csv(folder / "train.csv", index=False)
        test.to_csv(folder / "test.csv", index=False)
        arguments = ["fit", "train.csv", "--target", str(train.columns[-1]), "--out", "fit", "--json", *options]
        try:
            fit = command.run(program, arguments, folder, threads=1, limit=limit)
        except command.UnfinishedError:
            return None
        summary = json.loads(fit.output)
        scores = json.loads(command.run(program, ["score", "fit", "test.csv", "--json"], folder).output)
        result = Result(
            loss=-scores["log_likelihood"] if "accuracy" in scores else scores["rmse"],
            cpu_seconds=fit.cpu_seconds,
            model=summary["model"],
            coverage=scores.get("coverage"),
            megabytes=(folder / "fit").stat().st_size / 1e6,
            warnings=summary["warnings"] + ["unchecked"] * summary.get("unchecked", False),
        )
        if scaling and fit.seconds > LONG_FIT_SECONDS:
            result.speed_up = fit.seconds / command.run(program, arguments, folder, threads=2).seconds
        return result


def over_folds(method: Method, table: pd.DataFrame, folds: int) -> Result | None:
    """The mean over the folds, with every model chosen and every warning given."""
    results = []
    for fifth in range(4, 4 - folds, -1):
        test = table.iloc[len(table) * fifth // 5 : len(table) * (fifth + 1) // 5]
        result = method(table.drop(test.index), test)
        if result is None:
            return None
        results.append(result)

    def mean(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return fmean(known) if known else None

    return Result(
        loss=fmean(result.loss for result in results),
        cpu_seconds=fmean(result.cpu_seconds for result in results),
        model="/".join(dict.fromkeys(result.model for result in results)),
        has_classes=has_classes(table),
        coverage=mean(result.coverage for result in results),
        megabytes=mean(result.megabytes for result in results),
        speed_up=mean(result.speed_up for result in results),
        warnings=list(dict.fromkeys(warning for result in results for warning in result.warnings)),
    )


def print_row(table: str, method: str, result: Result | None) -> None:
    if result is None:
        print(f"| {table} | {method} | unfinished | | | | | |", flush=True)
        return
    optional = [(result.coverage, ".3f"), (result.megabytes, ".1f"), (result.speed_up, ".2f")]
    cells = [f"{method} {result.model}".strip(), f"{result.loss:.5g}", f"{result.cpu_seconds:.2f}"]
    cells += ["" if value is None else format(value, style) for value, style in optional]
    print(f"| {table} | {' | '.join(cells)} | {'; '.join(result.warnings)} |", flush=True)


def print_ratios(results: dict[str, dict[str, Result | None]]) -> None:
    print("\nEach method over default CatBoost, on the tables that both finished\n")
    print("| method | tables | median loss | worst | CPU time: geometric mean | worst |\n|---|---|---:|---:|---:|---:|")
    base = results.get("catboost", {})
    for method, theirs in results.items():
        pairs = [(own, other) for table, own in theirs.items() if own and (other := base.get(table))]
        for kind in ("numbers", "classes") if method != "catboost" else ():
            chosen = [(own, other) for own, other in pairs if other.has_classes == (kind == "classes")]
            if chosen:
                losses = [own.loss / other.loss for own, other in chosen]
                times = [own.cpu_seconds / other.cpu_seconds for own, other in chosen]
                figures = [median(losses), max(losses), geometric_mean(times), max(times)]
                print(f"| {method} | {len(chosen)} of {kind} | {' | '.join(f'{figure:.3f}' for figure in figures)} |")
    speed_ups = [result.speed_up for result in results.get("rvfl", {}).values() if result and result.speed_up]
    if speed_ups:
        print(f"\nTwo threads against one: {geometric_mean(speed_ups):.2f}, and {min(speed_ups):.2f} at worst")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds `suite`")
    parser.add_argument("--program", type=Path, required=True, help="the rvfl executable")
    parser.add_argument("--other", type=Path, help="another rvfl executable to measure, such as the last release")
    parser.add_argument("--limit", type=float, default=120, help="seconds after which a fit counts as unfinished")
    parser.add_argument("--folds", type=int, choices=range(1, 6), default=1, help="how many fifths to hold out")
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument(
        "--methods", nargs="+", default=["rvfl", "other", "catboost", "lightgbm"], help="or quick, best, tuned-catboost"
    )
    parser.add_argument("--scaling", action="store_true", help="also time long fits on two threads")
    parser.add_argument("--results", type=Path, help="a JSON file of earlier results to add to")
    arguments = parser.parse_args()
    ours = partial(by_rvfl, arguments.program, arguments.limit)
    methods: dict[str, Method] = {"rvfl": partial(ours, [], scaling=arguments.scaling)}
    methods |= {effort: partial(ours, ["--effort", effort], scaling=False) for effort in ("quick", "best")}
    if arguments.other:
        methods["other"] = partial(by_rvfl, arguments.other, arguments.limit, [], scaling=False)
    methods |= {"catboost": by_catboost, "tuned-catboost": by_tuned_catboost, "lightgbm": by_lightgbm}

    kept = arguments.results
    earlier = json.loads(kept.read_text()) if kept and kept.exists() else {}
    results = {
        method: {table: fields and Result(**fields) for table, fields in tables.items()}
        for method, tables in earlier.items()
    }
    print("| table | method | loss | CPU seconds | coverage | MB | two threads | warnings |")
    print("|---|---|---:|---:|---:|---:|---:|---|")
    for path in sorted((arguments.data / "suite").glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        if arguments.tables and name not in arguments.tables:
            continue
        table = pd.read_csv(path)
        for label, method in methods.items():
            if label in arguments.methods:
                result = over_folds(method, table, arguments.folds)
                results.setdefault(label, {})[name] = result
                print_row(name, label, result)
        if kept:
            kept.write_text(json.dumps(results, default=asdict))
    print_ratios(results)


if __name__ == "__main__":
    main()

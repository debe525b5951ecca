"""Cross-validates rvfl's defaults and its peers on the same folds, and prints Markdown tables."""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ngboost import NGBRegressor
from numpy.typing import NDArray
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold

REGRESSION = [
    "mcycle",
    "boston",
    "bike_daily",
    "concrete",
    "airfoil",
    "communities",
    "abalone",
    "bike_hourly",
    "california_housing",
]
CLASSIFICATION = ["penguins", "breast_cancer", "titanic", "digits5000"]
LEVEL = 0.9
# The exact Gaussian process keeps several matrices of rows by rows.
MOST_GP_ROWS = 5000

Array = NDArray[np.float64]
Scores = dict[str, Any]
Method = Callable[[pd.DataFrame, pd.DataFrame], Scores | None]


def encode(train: pd.DataFrame, test: pd.DataFrame, *, fill: bool) -> tuple[Array, Array]:
    """One-hot encodes the inputs; `fill` also fills and standardises them from the training rows."""
    first = pd.get_dummies(train.iloc[:, :-1]).astype(float)
    second = pd.get_dummies(test.iloc[:, :-1]).reindex(columns=first.columns, fill_value=0)
    if fill:
        mean, sd = first.mean(), first.std().replace(0, 1)
        first, second = (((part - mean) / sd).fillna(0) for part in (first, second))
    return first.to_numpy(float), second.to_numpy(float)


def regression_scores(y: Array, mean: Array, sd: Array | None, seconds: float) -> Scores:
    error = float(np.mean((y - mean) ** 2))
    scores = {"rmse": error**0.5, "r2": 1 - error / float(np.var(y)), "seconds": seconds}
    if sd is not None:
        scores["log_likelihood"] = float(np.mean(norm.logpdf(y, mean, sd)))
        scores["coverage"] = float(np.mean(np.abs(y - mean) <= norm.ppf(0.5 + LEVEL / 2) * sd))
    return scores


def timed_fit(model: Any, x: Array, y: Any) -> float:
    """The lesser of wall and processor time, so that other load does not count against a peer."""
    wall, processor = time.perf_counter(), time.process_time()
    model.fit(x, y)
    return min(time.perf_counter() - wall, time.process_time() - processor)


def target(table: pd.DataFrame) -> Array:
    return np.asarray(table.iloc[:, -1], dtype=np.float64)


def boosted_trees(train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    x, new = encode(train, test, fill=False)
    model = HistGradientBoostingRegressor(random_state=0)
    seconds = timed_fit(model, x, target(train))
    return regression_scores(target(test), model.predict(new), None, seconds)


def ngboost(train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    x, new = encode(train, test, fill=True)
    model = NGBRegressor(verbose=False, random_state=0)
    seconds = timed_fit(model, x, target(train))
    predicted = model.pred_dist(new)
    return regression_scores(target(test), predicted.loc, predicted.scale, seconds)


def gaussian_process(train: pd.DataFrame, test: pd.DataFrame) -> Scores | None:
    if len(train) > MOST_GP_ROWS:
        return None
    x, new = encode(train, test, fill=True)
    kernel = ConstantKernel() * RBF(x.shape[1] ** 0.5) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, normalize_y=True)
    seconds = timed_fit(model, x, target(train))
    mean, sd = model.predict(new, return_std=True)
    return regression_scores(target(test), mean, sd, seconds)


def boosted_classes(train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    x, new = encode(train, test, fill=False)
    model = HistGradientBoostingClassifier(random_state=0)
    seconds = timed_fit(model, x, train.iloc[:, -1])
    labels = test.iloc[:, -1]
    return {
        "accuracy": float(model.score(new, labels)),
        "log_likelihood": -float(log_loss(labels, model.predict_proba(new), labels=model.classes_)),
        "seconds": seconds,
    }


def rvfl(program: Path, train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    """The time is the whole command's: reading, choosing a model, fitting and saving."""
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)

        def run(*arguments: str) -> Scores:
            command = [str(program), *arguments, "--json"]
            return dict(json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)))

        start = time.perf_counter()
        summary = run("fit", "train.csv", "--target", str(train.columns[-1]), "--out", "fit")
        seconds = time.perf_counter() - start
        described = {"seconds": seconds, "model": summary["model"], "warnings": summary["warnings"]}
        return run("score", "fit", "test.csv") | described


def cross_validate(table: pd.DataFrame, method: Method, *, stratify: bool) -> Scores | None:
    splitter = (StratifiedKFold if stratify else KFold)(10, shuffle=True, random_state=0)
    splits = splitter.split(table, table.iloc[:, -1])
    folds = pd.DataFrame([method(table.iloc[train], table.iloc[test]) or {} for train, test in splits])
    if folds.empty:
        return None
    scores = dict(folds.mean(numeric_only=True))
    if "model" in folds:
        scores["model"] = folds["model"].mode()[0]
        scores["warnings"] = dict(Counter(warning for fold in folds["warnings"] for warning in fold))
    return scores


def print_table(results: dict[str, Scores], names: list[str], columns: dict[str, str]) -> None:
    print(f"\n| data | method | {' | '.join(columns)} |\n|---|---|{'---:|' * len(columns)}")
    for key, scores in results.items():
        name, method = key.split("/")
        if name in names and scores:
            cells = [format(scores[column], style) if column in scores else "" for column, style in columns.items()]
            chosen = f" ({scores['model']})" if "model" in scores else ""
            print(f"| {name} | {method}{chosen} | {' | '.join(cells)} |")


def print_warnings(results: dict[str, Scores]) -> None:
    found = [(key, *own) for key, scores in results.items() if scores for own in scores.get("warnings", {}).items()]
    print("\nThe fits' warnings:" if found else "\nNo fit gave a warning.")
    for key, warning, folds in found:
        print(f"- {key}, in {folds} of the folds: {warning}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--program", type=Path, required=True, help="the rvfl executable")
    parser.add_argument("--sets", nargs="+", default=REGRESSION + CLASSIFICATION)
    parser.add_argument("--methods", nargs="+", default=["rvfl", "boosting", "ngboost", "gp"])
    parser.add_argument("--results", type=Path, help="a JSON file of earlier results to add to")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    def ours(train: pd.DataFrame, test: pd.DataFrame) -> Scores:
        return rvfl(arguments.program.resolve(), train, test)

    regressors: dict[str, Method] = {
        "rvfl": ours,
        "boosting": boosted_trees,
        "ngboost": ngboost,
        "gp": gaussian_process,
    }
    classifiers: dict[str, Method] = {"rvfl": ours, "boosting": boosted_classes}
    kept = arguments.results
    results = json.loads(kept.read_text()) if kept and kept.exists() else {}
    for name in arguments.sets:
        table = pd.read_csv(next(arguments.data.glob(f"{name}.csv*")))
        is_classes = name in CLASSIFICATION
        for label, method in (classifiers if is_classes else regressors).items():
            if label in arguments.methods:
                results[f"{name}/{label}"] = cross_validate(table, method, stratify=is_classes)
                if kept:
                    kept.write_text(json.dumps(results))
    results = dict(sorted(results.items()))
    shared = {"log_likelihood": ".3f", "seconds": ".2f"}
    print_table(results, REGRESSION, {"rmse": ".5g", "r2": ".3f", "coverage": ".3f"} | shared)
    print_table(results, CLASSIFICATION, {"accuracy": ".3f"} | shared)
    print_warnings(results)
    pairs = [(results.get(f"{name}/rvfl"), results.get(f"{name}/boosting")) for name in REGRESSION]
    ratios = [ours["rmse"] / theirs["rmse"] for ours, theirs in pairs if ours and theirs]
    if ratios:
        typical = np.exp(np.mean(np.log(ratios)))
        print(f"\nRMSE over boosting's: {typical:.3f} in the geometric mean, {max(ratios):.3f} at worst")


if __name__ == "__main__":
    main()

"""The default's forecasts against statsmodels' exponential smoothing, on series that R and statsmodels ship.

Each series is forecast from four rolling origins. Errors and interval scores are given over those of the ETS model
with the least AICc. It needs `Rscript`.
"""

import argparse
import io
import itertools
import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import command
import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

ORIGINS = 4
LEVEL = 0.9
# By the steps in a season: pandas' frequency, and how many steps are forecast.
CALENDARS = {12: ("MS", 12), 4: ("QS", 8), 1: ("YS", 6)}
# The first group was in view when the preset was made, and the second was not.
FROM_R = {
    "seen": """AirPassengers co2 Nile nottem UKgas UKDriverDeaths USAccDeaths ldeaths JohnsonJohnson LakeHuron lynx
        WWWusage austres BJsales nhtemp discoveries Seatbelts[,'front'] sunspot.year""",
    "unseen": """mdeaths fdeaths airmiles BJsales.lead lh Seatbelts[,'rear'] Seatbelts[,'kms'] Seatbelts[,'PetrolPrice']
        freeny.y tail(treering,300) tail(EuStockMarkets[,'DAX'],300) tail(sunspot.month,400)""",
}
MACRO = {"seen": ["realgdp", "unemp", "tbilrate", "realdpi"], "unseen": ["realinv", "cpi", "m1", "realgovt"]}


@dataclass
class Series:
    name: str
    values: np.ndarray
    period: int


def all_series(group: str) -> Iterator[Series]:
    for name in FROM_R[group].split():
        whole = name.removeprefix("tail(").rsplit(",", 1)[0] if name.startswith("tail(") else name
        script = f"cat(frequency({whole}), {name})"
        printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
        period, *values = map(float, printed.split())
        yield Series(name, np.array(values), int(period) if period in CALENDARS else 1)
    macro = sm.datasets.macrodata.load_pandas().data
    yield from (Series(name, macro[name].to_numpy(), 4) for name in MACRO[group])
    if group == "unseen":
        yield Series("elnino", sm.datasets.elnino.load_pandas().data.iloc[-30:, 1:].to_numpy().ravel(), 12)


def splits(series: Series) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    frequency, steps = CALENDARS[series.period]
    count = len(series.values)
    table = pd.DataFrame({"date": pd.date_range("1900", periods=count, freq=frequency), "y": series.values})
    stride = min(steps, (count // 2 - steps) // (ORIGINS - 1))
    for origin in range(ORIGINS):
        end = count - steps - origin * stride
        yield table.iloc[:end], table.iloc[end : end + steps]


def by_smoothing(train: pd.DataFrame, test: pd.DataFrame, period: int) -> pd.DataFrame:
    kinds = ["add", "mul"] if train.y.min() > 0 else ["add"]
    trends = [(None, False), ("add", False), ("add", True)]
    fits = []
    for error, (trend, damped), season in itertools.product(kinds, trends, [None, *kinds] if period > 1 else [None]):
        if (error, season) != ("add", "mul"):
            with warnings.catch_warnings(action="ignore"):
                model = ETSModel(train.y, error, trend, damped, season, period if season else None)
                fits.append(model.fit(disp=False))
    best = min(fits, key=lambda fit: fit.aicc)
    found = best.get_prediction(len(train), len(train) + len(test) - 1, rng=np.random.default_rng(0))
    ends = found.pred_int(1 - LEVEL).to_numpy()
    return pd.DataFrame({"mean": found.predicted_mean.to_numpy(), "lower": ends[:, 0], "upper": ends[:, 1]})


def by_default(train: pd.DataFrame, test: pd.DataFrame, program: Path, folder: Path) -> pd.DataFrame:
    train.to_csv(folder / "train.csv", index=False)
    test[["date"]].to_csv(folder / "test.csv", index=False)
    fitted = command.run(program, ["fit", "train.csv", "--target", "y", "--out", "fit", "--json"], folder)
    predicted = pd.read_csv(io.StringIO(command.run(program, ["predict", "fit", "test.csv"], folder).output))
    return predicted.assign(seconds=fitted.seconds, warnings=" ".join(json.loads(fitted.output)["warning_codes"]))


def scores(truth: np.ndarray, forecast: pd.DataFrame) -> tuple[float, float, float]:
    """The RMSE, the interval score (Gneiting and Raftery 2007) and the coverage."""
    lower, upper = forecast.lower.to_numpy(), forecast.upper.to_numpy()
    misses = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    error = np.sqrt(np.mean((truth - forecast["mean"].to_numpy()) ** 2))
    return float(error), float(np.mean(upper - lower + 2 / (1 - LEVEL) * misses)), float(np.mean(misses == 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True)
    program = parser.parse_args().program
    print("| series | RMSE | interval score | coverage | ETS's | seconds | warnings |\n|---|--:|--:|--:|--:|--:|---|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for group, series in [(name, own) for name in FROM_R for own in all_series(name)]:
            parts = list(splits(series))
            truth = np.concatenate([test.y for _, test in parts])
            ours = pd.concat([by_default(*part, program, Path(folder)) for part in parts])
            own = scores(truth, ours)
            theirs = scores(truth, pd.concat([by_smoothing(*part, series.period) for part in parts]))
            figures = [own[0] / theirs[0], own[1] / theirs[1], own[2], theirs[2], ours.seconds.mean()]
            rows.append([group, *figures])
            codes = " ".join(sorted(set(" ".join(ours.warnings).split())))
            print(f"| {series.name} | {' | '.join(f'{figure:.2f}' for figure in figures)} | {codes} |", flush=True)
    table = pd.DataFrame(rows, columns=["group", "error", "score", "coverage", "theirs", "seconds"])
    for label, part in [*table.groupby("group"), ("all", table)]:
        error, score = np.exp(np.log(part[["error", "score"]]).mean())
        print(
            f"\n{label}, {len(part)} series: RMSE {error:.3f} (worst {part.error.max():.2f}), "
            f"interval score {score:.3f} (worst {part.score.max():.2f}), "
            f"coverage {part.coverage.mean():.3f} (ETS {part.theirs.mean():.3f})"
        )


if __name__ == "__main__":
    main()

"""onnxruntime's outputs against `predict`'s."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import rvfl
from sklearn.datasets import load_diabetes, load_wine

pytestmark = pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
EXACT, BY_QUADRATURE = 1e-5, 1e-3
SUITE = sorted(Path(os.environ["RVFL_DATA"]).glob("suite/*.csv.gz")) if "RVFL_DATA" in os.environ else []


def run(fit, frame):
    graph = fit.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph)
    cells = {}
    for column in session.get_inputs():
        own = frame[column.name]
        is_text = column.type == "tensor(string)"
        cells[column.name] = (own.astype("string").fillna("").to_numpy(object) if is_text else own.to_numpy(float))[
            :, None
        ]
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, cells), strict=True))


def assert_same(fit, frame, tolerance):
    found, expected = run(fit, frame), fit.predict(frame)
    if "probabilities" in found:
        chances = expected[[f"p_{label}" for label in fit.classes]]
        np.testing.assert_allclose(found["probabilities"], chances, rtol=0, atol=tolerance)
    else:
        for name in ("mean", "sd"):
            np.testing.assert_allclose(found[name][:, 0], expected[name], tolerance, tolerance * frame.y.std())


@pytest.fixture
def messy(make_frame):
    frame, rng = make_frame(400), np.random.default_rng(1)
    frame["when"] = pd.Timestamp("2019-11-20") + pd.to_timedelta(rng.integers(0, 900, 400), "D")
    frame["y"] += frame.when.dt.dayofweek >= 5
    frame.loc[rng.random(400) < 0.1, "b"] = np.nan
    frame.loc[rng.random(400) < 0.05, "site"] = None
    return frame


def presets():
    for name in rvfl.Model.presets():
        if name != "series":
            yield pytest.param(name, marks=[pytest.mark.slow] * (name in ("shocks", "count", "zero_inflated")))


@pytest.mark.parametrize("preset", list(presets()))
def test_each_preset_takes_missing_values_labels_and_dates(messy, preset):
    counts = np.random.default_rng(0).poisson(np.exp(0.5 * messy.y))
    targets = {
        "binary": np.where(messy.y > 0.5, "high", "low"),
        "classify": np.array(["low", "middle", "high"])[np.digitize(messy.y, [0, 1])],
        "ordinal": np.digitize(messy.y, [0, 1, 2]),
        "positive": np.exp(0.5 * messy.y),
        "proportion": 1 / (1 + np.exp(-messy.y)),
        "bounded": np.clip(0.3 + 0.3 * messy.y, 0, 1),
        "count": counts,
        "zero_inflated": counts * (np.arange(400) % 4 > 0),
        "hurdle": np.exp(0.5 * messy.y) * (counts > 0),
    }
    messy["y"] = targets.get(preset, messy.y)
    fit = rvfl.Model.preset(preset).fit(messy[:300], "y")
    new = messy[300:].copy()
    new.loc[300:305, "a"] = [np.nan, 5, -40, 2.5, 0, 1]
    if fit.engine == "closed-form":  # Under draws, a new label's signs are part of the Monte Carlo error.
        new.loc[304, "site"] = "east"
    assert_same(fit, new, BY_QUADRATURE if preset in [*targets, "heteroscedastic"] else EXACT)


@pytest.mark.parametrize(("load", "tolerance"), [(load_diabetes, EXACT), (load_wine, BY_QUADRATURE)])
def test_the_default_on_real_tables(load, tolerance):
    frame = load(as_frame=True).frame.rename(columns={"target": "y"})
    frame["y"] = frame.y if load is load_diabetes else "kind " + frame.y.astype(str)
    assert_same(rvfl.Model.preset("auto").fit(frame[::2], "y"), frame[1::2], tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("path", SUITE, ids=[path.name for path in SUITE])
def test_the_default_on_the_suite(path):
    frame = pd.read_csv(path, nrows=800)
    frame = frame.rename(columns={frame.columns[-1]: "y"})
    fit = rvfl.Model.preset("auto").fit(frame[:600], "y")
    is_exact = fit.engine == "closed-form"
    assert_same(fit, frame[600:], EXACT if is_exact else BY_QUADRATURE)


@pytest.mark.parametrize("formula", ["y ~ a * site + I(b^2)", "y ~ s(a) + b + (1 + b | site)"])
def test_formulas(frame, formula):
    assert_same(rvfl.Model.formula(formula).fit(frame), frame, EXACT)


def test_a_curve_that_is_not_linear_in_its_parameters(frame):
    text = """data a, b; top ~ Normal(0, 2); rate ~ HalfNormal(3); s ~ HalfNormal(1);
        observe y ~ Normal(top * tanh(rate * a) + max(b, 0), s);"""
    assert_same(rvfl.Model(text).fit(frame, "y"), frame, EXACT)


@pytest.mark.parametrize(
    "prior",
    [
        "RandomWalk(sd)",
        "RandomWalk(0.1 * sd, order = 2)",
        "RandomWalk(0.3 * sd, order = 2, damping = rho)",
        "AR1(rho, sd)",
        "Seasonal(4, sd)",
    ],
)
def test_a_process_in_its_gaps_and_beyond_the_end_of_each_site(prior):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"t": np.tile(np.arange(80) / 2, 2), "site": np.repeat(["east", "west"], 80)})
    rows["y"] = np.cumsum(rng.normal(0, 0.3, 160)) + rng.normal(0, 0.3, 160)
    is_seen = (rows.t < np.where(rows.site == "east", 20, 25)) & ~rows.t.isin([7, 7.5, 12])
    text = f"""data t, site; m ~ Normal(0, 5); sd ~ HalfNormal(1); rho ~ Beta(5, 2); s ~ HalfNormal(1);
        a[t, site] ~ {prior}; observe y ~ Normal(m + 2 * a[t, site], s);"""
    fit = rvfl.Model(text).fit(rows[is_seen], "y")
    assert_same(fit, rows, EXACT)
    unknown = pd.DataFrame({"t": [-1, 3.2, np.nan, 3], "site": ["east", "east", "east", "north"]})
    assert np.isnan(run(fit, unknown)["mean"]).all()


def test_a_disease_map():
    areas = pd.DataFrame({"area": list("abcdefgh"), "y": [3, 5, 9, 14, 12, 7, 4, 2]})
    borders = pd.DataFrame({"first": list("abcdefg"), "second": list("bcdefgh")})
    text = """data area; table borders; m ~ Normal(0, 3); sd ~ HalfNormal(1); u[area] ~ ICAR(borders, sd);
        observe y ~ Poisson(log_rate = m + u[area]);"""
    assert_same(rvfl.Model(text).fit(areas, "y", tables={"borders": borders}), areas, EXACT)


@pytest.mark.parametrize("inputs", [[], ["price"]])
def test_the_series_preset_forecasts_months(inputs):
    rng, months = np.random.default_rng(0), np.arange(120)
    rows = pd.DataFrame({"date": pd.date_range("2010", periods=120, freq="ME"), "price": rng.normal(size=120)})
    level = np.cumsum(rng.normal(0.01, 0.03, 120)) + 0.2 * np.sin(months * np.pi / 6)
    rows["y"] = np.exp(level + 0.1 * len(inputs) * rows.price)
    fit = rvfl.Model.preset("series").fit(rows[["date", *inputs, "y"]][:90], "y")
    assert_same(fit, rows, EXACT)


def test_what_has_no_graph_is_named(frame):
    text = "data t; level[t] ~ RandomWalk(0.1); observe y ~ StudentT(4, level[t], 1);"
    with pytest.raises(rvfl.ModelError, match="the process `level`, outside the mean of a Normal likelihood, cannot"):
        rvfl.Model(text).fit(frame[:30].assign(t=range(30)), "y").to_onnx()

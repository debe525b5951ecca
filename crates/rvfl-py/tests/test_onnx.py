"""onnxruntime's outputs against `predict`'s."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import rvfl
from sklearn.datasets import load_diabetes, load_wine

pytestmark = pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
EXACT, BY_QUADRATURE = 1e-5, 1e-3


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


@pytest.mark.parametrize("formula", ["y ~ a * site + I(b^2)", "y ~ s(a) + b + (1 + b | site)"])
def test_formulas(frame, formula):
    assert_same(rvfl.Model.formula(formula).fit(frame), frame, EXACT)


def test_a_curve_that_is_not_linear_in_its_parameters(frame):
    text = """data a, b; top ~ Normal(0, 2); rate ~ HalfNormal(3); s ~ HalfNormal(1);
        observe y ~ Normal(top * tanh(rate * a) + max(b, 0), s);"""
    assert_same(rvfl.Model(text).fit(frame, "y"), frame, EXACT)


def test_what_has_no_graph_is_named(frame):
    text = "data t; s ~ HalfNormal(1); level[t] ~ RandomWalk(0.1); observe y ~ Normal(level[t], s);"
    with pytest.raises(rvfl.ModelError, match="the process `level` cannot be exported"):
        rvfl.Model(text).fit(frame.assign(t=range(200)), "y").to_onnx()

"""Formulas, and what is asked of a fit beyond predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import rvfl


@pytest.fixture
def lines():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(0, 10, 200), "site": rng.choice(["north", "south"], 200)}, range(50, 250))
    return frame.assign(y=5 + 2 * frame.a + 3 * (frame.site == "south") + rng.normal(0, 0.5, 200))


@pytest.fixture
def fit(lines):
    return rvfl.Model.formula("y ~ a + site").fit(lines)


def test_a_formula_is_least_squares_and_its_text_the_same_model(lines, fit):
    design = np.column_stack([np.ones(200), lines.a, lines.site == "south"])
    weights = fit.summary().loc[["b[Intercept]", "b[a]", "b[site=south]"]]
    assert np.all(np.abs(weights["mean"] - np.linalg.lstsq(design, lines.y)[0]) < 0.1 * weights.sd)
    model = pickle.loads(pickle.dumps(rvfl.Model.formula("y ~ a + site", priors=["sigma ~ HalfNormal(50)"])))
    text = model.source_for(lines)
    assert "HalfNormal(50)" in text
    pd.testing.assert_frame_equal(rvfl.Model(text).fit(lines, "y").predict(lines), model.fit(lines).predict(lines))
    with pytest.raises(rvfl.ModelError, match="wiggle"):
        rvfl.Model.formula("y ~ wiggle(a)").fit(lines)


def test_intervals_slopes_ratios_and_the_share_explained(lines, fit):
    slope = fit.summary(0.99).loc["b[a]"]
    assert slope.upper - slope.lower == pytest.approx(2 * 2.576 * slope.sd, rel=0.1)
    slopes = fit.effects(lines, "a", at=[1, 9], by="site", slope=True)
    assert list(slopes.group) == ["north", "north", "south", "south"]
    np.testing.assert_allclose(slopes["mean"], slope["mean"], atol=0.01)
    sites = fit.effects(lines, "site", ratio=True)
    assert sites.ratio[1] == pytest.approx(sites["mean"][1] / sites["mean"][0], rel=1e-3)
    assert fit.bayes_r2()["mean"] == pytest.approx(1 - 0.25 / lines.y.var(), abs=0.002)


def test_residuals_name_a_wrong_row(lines):
    lines.loc[60, "y"] += 10
    lines.loc[61, "y"] = np.nan
    found = rvfl.Model.formula("y ~ a + site", "student").fit(lines).residuals(lines)
    assert found.outlier[60] and found.outlier.drop(60).mean() <= 0.02 and found.loc[61].isna().all()
    assert found.residual[60] == pytest.approx(10, abs=1.5)


def test_contributions_and_inverses(lines, fit):
    found = fit.explain(lines)
    assert list(found) == ["baseline", "a", "site", "mean"] and found.index.equals(lines.index)
    np.testing.assert_allclose(found.a, 2 * (lines.a - lines.a.mean()), atol=0.15)
    np.testing.assert_allclose(found.drop(columns="mean").sum(axis=1), found["mean"])
    doses = fit.invert(pd.DataFrame({"y": [15, 18], "site": ["north", "south"]}), "a")
    np.testing.assert_allclose(doses[["mean", "sd"]], [[5, 0.25]] * 2, atol=0.06)

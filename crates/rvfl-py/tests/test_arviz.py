"""ArviZ gets what it needs to judge a fit."""

import arviz
import numpy as np
import pandas as pd
import pytest
import rvfl

GROUPS = """data site; let h = terms(x); w[h] ~ Normal(0, 2); s ~ HalfNormal(1); sigma ~ HalfNormal(1);
    u[site] ~ Normal(0, s); let mu = dot(h, w) + u[site]; observe y ~ Normal(mu, sigma);"""
IS_OLD = arviz.__version__.startswith("0.")


def elpd(data):
    loo = arviz.loo(data)
    return loo.elpd_loo if IS_OLD else loo.elpd


@pytest.mark.parametrize("engine", ["auto", "nuts"])
def test_it_reads_the_posterior_and_agrees_on_leave_one_out(frame, engine):
    frame.loc[5, "y"] = np.nan
    with pytest.warns(rvfl.DataWarning) as caught:
        fit = rvfl.Model(GROUPS).fit(frame, "y", engine)
    assert caught[0].message.code == "rows-left-out" and caught[0].filename == __file__
    data, ours = fit.to_arviz(), fit.summary()
    theirs = arviz.summary(data, round_to="none")
    for name in ("u[west]", "w[b]", "sigma"):
        assert theirs["mean"][name] == pytest.approx(ours["mean"][name], abs=0.1 * ours["sd"][name])
    assert elpd(data) == pytest.approx(fit.leave_one_out()["elpd"], abs=0.3)
    assert data["posterior_predictive"]["y"].sizes["row"] == len(frame) - 1
    assert data["posterior"].sizes["chain"] == (4 if engine == "nuts" else 1)
    arviz.plot_ppc(data, num_pp_samples=20) if IS_OLD else arviz.plot_ppc_dist(data, num_samples=20)


def test_weights_count(root):
    model = rvfl.Model((root / "tests/cases/tallies.rvfl").read_text())
    fit = model.fit(pd.read_csv(root / "tests/cases/tallies.csv"), "y", weights="w")
    assert elpd(fit.to_arviz()) == pytest.approx(-1012, abs=1)
    assert fit.leave_one_out()["elpd"] == pytest.approx(-1012, abs=1)


@pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
def test_it_sees_divergences():
    cliff = "a ~ Normal(0, 1); factor -10000 * sigmoid(1000 * (a - 0.5)); observe y ~ Normal(a, 1);"
    fit = rvfl.Model(cliff).fit({"y": [1.0]}, "y", "nuts")
    data = fit.to_arviz()
    statistics = data["sample_stats"]
    assert statistics["diverging"].sum() == data.attrs["divergences"] > 0
    assert {"energy", "lp", "step_size", "tree_depth", "n_steps", "acceptance_rate"} <= set(statistics.data_vars)
    a = data["posterior"]["a"]
    constant = (statistics["lp"] + 0.5 * a**2 + 0.5 * (1 - a) ** 2).values[a < 0.45]
    assert np.ptp(constant) < 1e-6


def test_it_is_told_our_verdict(frame):
    with pytest.warns(rvfl.RvflWarning):
        fit = rvfl.Model(GROUPS).fit(frame, "y", steps=3)
    with pytest.warns(rvfl.RvflWarning, match="failed its own checks"):
        data = fit.to_arviz()
    assert data.attrs["trustworthy"] == data["posterior"].attrs["trustworthy"] == 0
    assert arviz.summary(data)["r_hat"].isna().all()


@pytest.mark.parametrize("name", ["speed km/h", "row", "draw", "chain", "m"])
def test_a_target_may_have_any_name(name):
    fit = rvfl.Model("m ~ Normal(0, 1); observe y ~ Normal(m, 1);").fit({name: np.linspace(-1, 1, 20)}, name)
    data = fit.to_arviz()
    (observed,) = data["observed_data"].data_vars.values()
    assert observed.attrs["long_name"] == name
    assert elpd(data) == pytest.approx(fit.leave_one_out()["elpd"], abs=0.1)


def test_classes_have_their_labels(frame):
    model = rvfl.Model("let h = terms(x); w[h, classes] ~ Normal(0, 1); observe y ~ Categorical(logit = dot(h, w));")
    data = model.fit(frame, "site").to_arviz(count=100)
    labels = data["constant_data"]["site_classes"].values
    assert labels[data["observed_data"]["site"].values].tolist() == frame.site.tolist()

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import rvfl
from distributed import Client

ROWS = 60_000
FEATURES = "data site; let h = classic_rvfl(x, nodes = 20); w[h] ~ Normal(0, 3); u[site] ~ Normal(0, 1);"
LIKELIHOODS = {
    "gaussian": "t ~ Gamma(1, 1); observe y ~ Normal(f, precision = t);",
    "robust": "sigma ~ HalfNormal(1); observe y ~ StudentT(4, f, sigma);",
    "binary": "observe y ~ Bernoulli(logit = f);",
}


def model(name):
    return rvfl.Model(f"{FEATURES} let f = dot(h, w) + u[site]; {LIKELIHOODS[name]}")


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


@pytest.fixture(scope="module")
def rows(make_frame):
    frame = make_frame(ROWS)
    frame.loc[ROWS - 5, "site"] = "rare"
    return frame


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_a_cluster_agrees_with_one_process(client, rows, name):
    frame = rows.assign(y=rows.y + np.random.default_rng(1).logistic(size=ROWS) > 0) if name == "binary" else rows
    fit = rvfl.distributed.fit(model(name), dd.from_pandas(frame, npartitions=10), target="y")
    assert f"{ROWS} rows" in str(fit) and "u[rare]" in fit.summary().index and fit.trustworthy
    found, expected = (own.predict(frame[:300], value="f") for own in (fit, fit.update(frame, forget=1)))
    assert (abs(found["mean"] - expected["mean"]) / expected["sd"]).quantile(0.9) < 0.05
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.1)


def die_once(part, folder):
    """On the third visit to the middle partition, which is after the rows were counted and sampled."""
    if part.index[0] == ROWS // 2:
        visit = len(os.listdir(folder)) + 1
        (folder / str(visit)).touch()
        if visit == 3:
            os._exit(1)
    return part


def test_a_worker_that_dies_changes_nothing(client, rows, tmp_path):
    frame = dd.from_pandas(rows, npartitions=10)
    expected = rvfl.distributed.fit(model("robust"), frame, target="y")
    fit = rvfl.distributed.fit(model("robust"), frame.map_partitions(die_once, tmp_path, meta=frame._meta), target="y")
    assert len(os.listdir(tmp_path)) > 3
    pd.testing.assert_frame_equal(fit.summary(), expected.summary(), check_exact=True)


def test_predictions_are_lazy_and_need_no_cluster(rows):
    frame = dd.from_pandas(rows[:500], npartitions=3)
    fit = rvfl.distributed.fit(rvfl.Model.preset("gaussian"), frame, target="y")
    lazy = rvfl.distributed.predict(fit, frame, quantiles=[0.1])
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), fit.predict(rows[:500], quantiles=[0.1]))

"""A fit leaks no row, loses none, and outlives whatever its caller does next."""

import multiprocessing
import pickle
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import rvfl

pytestmark = pytest.mark.filterwarnings("ignore::rvfl.RvflWarning", "ignore:.*fork.*:DeprecationWarning")

STUDENT = "data a, b; u ~ Normal(0, 5); v ~ Normal(0, 5); observe y ~ StudentT(4, u * a + v * b, 1);"
MEAN = "m ~ Flat(); observe y ~ Normal(m, 1);"


def test_a_pickle_holds_rows_only_if_asked(frame):
    def share_found(keep_rows):
        estimator = rvfl.RVFLRegressor(STUDENT, keep_rows=keep_rows).fit(frame[["a", "b"]], frame.y)
        content, cells = pickle.dumps(estimator), frame[["a", "b", "y"]].to_numpy().ravel()
        layouts = ["<d", ">d", "<f", ">f"]
        return np.mean([any(struct.pack(layout, cell) in content for layout in layouts) for cell in cells])

    # Each column's least and greatest value are kept.
    assert share_found(False) <= 2 / len(frame)
    assert share_found(True) == 1


def test_changing_a_table_changes_no_fit():
    matrix = np.asfortranarray(np.ones((10, 2)))
    for table in (matrix, pd.DataFrame(matrix, columns=["x0", "x1"], copy=False)):
        matrix[:] = 1
        fit = rvfl.Model("m ~ Flat(); observe y ~ StudentT(4, m, 1);").fit(table, "x1", keep_rows=True)
        matrix[:] = 7
        assert set(fit.to_arviz(count=4)["observed_data"]["x1"].values) == {1}
        assert fit.update({"x1": [1.0]}).summary()["mean"]["m"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("keep_rows", [False, True])
def test_partial_fit_may_reuse_one_buffer(keep_rows):
    rng, X, y = np.random.default_rng(0), np.empty((100, 1)), np.empty(100)
    estimator = rvfl.RVFLRegressor("data x0; b ~ Flat(); observe y ~ StudentT(4, b * x0, 1);", keep_rows=keep_rows)
    for _ in range(3):
        X[:] = rng.normal(size=X.shape)
        y[:] = 3 * X[:, 0] + rng.normal(size=len(y))
        estimator.partial_fit(X, y)
        X[:], y[:] = 1, 0
    assert estimator.fit_.summary()["mean"]["b"] == pytest.approx(3, abs=0.2)


def test_a_refit_that_fails_changes_nothing(frame):
    X, y = frame[["a", "b"]], np.where(frame.y > 0, "high", "low")
    estimator = rvfl.RVFLClassifier().fit(X, y)
    expected = estimator.predict(X)
    with pytest.raises(rvfl.DataError):
        estimator.fit(frame[["site"]].assign(c=np.inf), frame.site)
    with pytest.raises(rvfl.DataError):
        estimator.partial_fit(X, y, classes=["high", "low", "neither"])
    np.testing.assert_array_equal(estimator.predict(X), expected)


def test_threads_lose_no_rows():
    estimator = rvfl.RVFLRegressor(MEAN)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda batch: estimator.partial_fit(np.zeros((50, 1)), np.full(50, batch)), range(27)))
    assert estimator.fit_.summary().loc["m", ["mean", "sd"]].tolist() == pytest.approx([13, 1350**-0.5])


def slope(frame):
    return rvfl.Model(STUDENT).fit(frame, "y", "advi").summary()["mean"]["u"]


def test_a_child_that_is_forked_during_a_fit_can_fit(frame):
    expected, is_done = slope(frame), threading.Event()

    def keep_fitting():
        while not is_done.is_set():
            slope(frame)

    thread = threading.Thread(target=keep_fitting)
    thread.start()
    try:
        for _ in range(12):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply_async(slope, [frame]).get(timeout=120) == expected
    finally:
        is_done.set()
        thread.join()


def test_threads_follow_joblib():
    with joblib.parallel_config(n_jobs=1):
        assert rvfl._settings.threads(None) == 1
        assert rvfl._settings.threads(2) == 2
    in_workers = joblib.Parallel(2)(joblib.delayed(rvfl._settings.threads)(None) for _ in range(2))
    assert in_workers == [max(joblib.cpu_count() // 2, 1)] * 2

import io
import multiprocessing
import os
import pickle
import runpy
import signal
import subprocess
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rvfl

GROUPS = """data site; let h = terms(x); w[h] ~ Normal(0, 2); s ~ HalfNormal(1); sigma ~ HalfNormal(1);
    u[site] ~ Normal(0, s); let mu = dot(h, w) + u[site]; observe y ~ Normal(mu, sigma);"""
ENDLESS = {"chains": 2, "samples": 2_000_000}


@pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
def test_every_kind_of_table_gives_the_same_fit(frame, tmp_path):
    frame["day"] = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(len(frame)) * 3 % 400, "D")
    frame["count"] = pd.array(np.arange(len(frame)) % 7, dtype="Int64")
    frame.loc[3, ["a", "count", "site", "day"]] = None
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    tables = [frame.astype({"site": "category"}), pl.from_pandas(frame), pa.table(frame), *tmp_path.iterdir()]
    expected = rvfl.Model.preset("gaussian").fit(frame, "y").predict(frame)
    assert list(expected) == ["mean", "sd", "median", "lower", "upper"]
    for table in tables:
        pd.testing.assert_frame_equal(rvfl.Model.preset("gaussian").fit(table, "y").predict(table), expected)


def test_fits_move_between_python_and_the_command(frame, tmp_path, root):
    def command(line):
        return subprocess.check_output([root / "target/release/rvfl", *line.split()], cwd=tmp_path, text=True)

    frame["y"] = np.where(frame.y > 0, "high", "low")
    frame.to_csv(tmp_path / "t.csv", index=False)
    rvfl.Model.preset("auto").fit(frame, "y").save(tmp_path / "python.fit")
    command("fit t.csv --target y --out command.fit")
    theirs = pd.read_csv(io.StringIO(command("predict python.fit t.csv")))
    pd.testing.assert_frame_equal(
        rvfl.load(tmp_path / "command.fit").predict(frame).astype({"class": theirs["class"].dtype}), theirs
    )
    assert rvfl.load(root / "tests/fixtures/format-1/nuts.fit").engine == "nuts"


def test_the_posterior_is_put_to_work(frame):
    fit = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(rvfl.Model(GROUPS))).fit(frame, "y")))
    assert list(fit.draws(10))[:3] == ["chain", "draw", "w[Intercept]"]
    assert fit.simulate(frame[5:9], 3).index.tolist() == [5, 6, 7, 8]
    west = fit.effects(frame, of="site").set_index("label").loc["west"]
    assert west.difference_lower < 1 < west.difference_upper
    typical = fit.predict(frame[["a", "b"]], typical=["site"], quantiles=[0.05], exceeds=0)
    np.testing.assert_allclose(typical["q0.05"], typical["lower"])
    assert fit.update(frame).summary()["sd"]["w[b]"] == pytest.approx(fit.summary()["sd"]["w[b]"] / 2**0.5, rel=0.1)
    with pytest.warns(rvfl.ExtrapolationWarning):
        fit.predict(frame.assign(site="east"))


def test_errors_have_their_classes(frame):
    model = rvfl.Model.preset("gaussian")
    cases = [
        (rvfl.ModelError, "Normall", lambda: rvfl.Model("a ~ Normall(0, 1);")),
        (rvfl.DataError, "no column", lambda: model.fit(frame, "z")),
        (rvfl.DataError, "infinite", lambda: model.fit(frame.assign(a=np.inf), "y")),
        (rvfl.DataError, "`a`", lambda: model.fit(frame.assign(a=[1.5, "x"] * 100), "y")),
        (rvfl.UsageError, "engine", lambda: model.fit(frame, "y", engine="fast")),
        (rvfl.UsageError, "seed", lambda: model.fit(frame, "y", seed=-1)),
        (rvfl.SavedFitError, "not a saved fit", lambda: rvfl.load(__file__)),
        (FileNotFoundError, "nowhere", lambda: rvfl.load("nowhere.fit")),
    ]
    for kind, words, call in cases:
        with pytest.raises(kind, match=words):
            call()


def test_a_long_fit_shows_progress_and_stops_at_ctrl_c(frame, capsys, monkeypatch, request):
    # A shell's background jobs start with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    monkeypatch.setattr(rvfl._settings, "QUIET_SECONDS", 0)
    shown = []

    # This thread runs only if the fit has released the GIL.
    def interrupt():
        while not any("sampling" in text for text in shown):
            time.sleep(0.05)
            shown.append(capsys.readouterr().err)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        rvfl.Model(GROUPS).fit(frame, "y", progress=True, **ENDLESS)


def first_prediction(frame):
    return rvfl.Model.preset("robust").fit(frame, "y").predict(frame)["median"][0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit(frame):
    expected = first_prediction(frame)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(first_prediction, [frame]).get(timeout=120) == expected


def test_the_tutorial_runs(root, capsys):
    runpy.run_path(str(root / "examples/python/tutorial.py"), run_name="__main__")
    assert "elpd" in capsys.readouterr().out


def test_a_side_table_ties_neighbours():
    frame = pd.DataFrame({"area": list("abc"), "y": [1.0, np.nan, -1.0]})
    borders = pd.DataFrame({"first": list("ab"), "second": list("bc")})
    model = rvfl.Model("data area; table borders; u[area] ~ ICAR(borders, 1); observe y ~ Normal(u[area], 1);")
    with pytest.warns(rvfl.DataWarning):
        fit = model.fit(frame, "y", tables={"borders": borders})
    assert fit.predict(frame)["mean"].tolist() == pytest.approx([0.5, 0, -0.5], abs=0.05)


def test_one_step_reads_the_true_past():
    y = np.cumsum(np.random.default_rng(0).normal(size=120))
    frame = pd.DataFrame({"t": np.arange(120), "y": y})
    fit = rvfl.Model("time t; s ~ HalfNormal(2); observe y ~ Normal(lag(y, first = 0), s);").fit(frame[:100], "y")
    assert fit.one_step().predict(frame[100:])["mean"].tolist() == pytest.approx(y[99:-1].tolist())
    assert fit.predict(frame[100:])["sd"].iloc[-1] > 3

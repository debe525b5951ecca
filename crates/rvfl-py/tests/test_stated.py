"""Whatever a table states about its columns reaches the fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rvfl

LINE = "data a; m ~ Flat(); b ~ Flat(); observe y ~ Normal(m + b * a, 1);"


def as_parquet(frame, folder, **options):
    frame.to_parquet(folder / "t.parquet", **options)
    return folder / "t.parquet"


@pytest.mark.parametrize("form", ["pandas", "numbers", "cut", "polars", "parquet", "classifier"])
def test_ordered_labels_keep_their_order(form, root, tmp_path):
    source, frame = (root / "tests/cases/grades.rvfl").read_text(), pd.read_csv(root / "tests/cases/grades.csv")
    order = ["low", "medium", "high"]
    y = pd.Categorical(frame.y, order, ordered=True)
    if form == "classifier":
        fit = rvfl.RVFLClassifier(source).fit(frame[["dose"]], pd.Series(y)).fit_
    else:
        table = {
            "pandas": lambda: frame.assign(y=y),
            "numbers": lambda: frame.assign(y=y.rename_categories([3, 1, 2])),
            "cut": lambda: frame.assign(y=pd.cut(6 * y.codes + 1, [0, 5, 10, 15])),
            "polars": lambda: pl.from_pandas(frame).cast({"y": pl.Enum(order)}),
            "parquet": lambda: as_parquet(frame.assign(y=y), tmp_path, row_group_size=7),
        }[form]()
        fit = rvfl.Model(source).fit(table, "y")
    assert fit.summary().loc["b", ["mean", "sd"]].tolist() == pytest.approx([0.97, 0.11], abs=0.02)


def test_narrow_floats_are_the_numbers_that_they_print_as(tmp_path):
    model = rvfl.Model("data dose; b ~ Flat(); observe y ~ Normal(b * (dose > 0.1), 1);")
    frame = pd.DataFrame({"dose": [0.1, 0.3], "y": [0.0, 4.0]})
    narrow = frame.astype("float32")
    for table in (narrow, frame.astype("float16"), pl.from_pandas(narrow), as_parquet(narrow, tmp_path)):
        assert model.fit(table, "y").predict(table)["mean"].tolist() == pytest.approx([0, 4])


@pytest.mark.filterwarnings("ignore::rvfl.RvflWarning")
def test_a_masked_value_is_missing(frame):
    X, y = frame[["a", "b"]].to_numpy(copy=True), frame.y
    X[::9, 0] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    expected = rvfl.RVFLRegressor("gaussian").fit(X, y).predict(X)
    np.testing.assert_array_equal(rvfl.RVFLRegressor("gaussian").fit(masked, y).predict(masked), expected)
    table = {"a": np.arange(4), "y": np.ma.masked_equal([1, 3, -999, 7], -999)}
    assert rvfl.Model(LINE).fit(table, "y").summary()["mean"]["b"] == pytest.approx(2)


def test_a_fit_remembers_its_zone(root, tmp_path):
    def read(name):
        frame = pd.read_csv(root / f"tests/cases/{name}.csv")
        return frame.assign(time=pd.to_datetime(frame.time, utc=True).dt.tz_convert("Europe/Berlin"))

    frame, new = read("clocks"), read("clocks-new")
    fit = rvfl.Model.preset("gaussian").fit(as_parquet(frame, tmp_path), "y")
    expected = fit.predict(new)["mean"]
    assert np.sqrt(np.mean((expected - new.y) ** 2)) < 2
    for times in (new.time.dt.tz_localize(None), new.time.dt.tz_convert("Asia/Tokyo")):
        np.testing.assert_allclose(fit.predict(new.assign(time=times))["mean"], expected)


@pytest.mark.filterwarnings("ignore:.*is constant")
def test_periods_and_distant_timestamps_are_dates(tmp_path):
    model = rvfl.Model("data a; b ~ Normal(0, 1); let day = a + 0 * b; observe y ~ Normal(b, 1);")

    def days(table):
        return model.fit(table, "y").predict(table, value="day")["mean"].tolist()

    dates = np.array(["1500-01-01", "2024-03-01", "2900-06-01"], dtype="datetime64[us]")
    expected = days({"a": dates, "y": np.zeros(3)})
    assert np.diff(expected) == pytest.approx(np.diff(dates) / np.timedelta64(1, "D"))
    table = pa.table({"a": dates, "y": np.zeros(3)})
    pq.write_table(table, tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert days(tmp_path / "spark.parquet") == pytest.approx(expected)
    for frequency in ("M", "D", "h"):
        periods = pd.DataFrame({"a": pd.DatetimeIndex(dates).to_period(frequency), "y": 0.0})
        assert days(periods) == pytest.approx(expected)
        assert days(as_parquet(periods, tmp_path)) == pytest.approx(expected)


@pytest.mark.parametrize("name", [None, "id", "__null_dask_index__"])
def test_a_stored_index_is_no_input(name, frame, tmp_path):
    frame = frame.sort_values("y").set_axis(pd.Index(np.arange(len(frame)) ** 2, name=name))
    for table in (frame, pa.Table.from_pandas(frame), as_parquet(frame, tmp_path)):
        assert sorted(rvfl.Model.preset("gaussian").fit(table, "y").columns) == ["a", "b", "site"]


def test_but_a_model_may_name_it(tmp_path):
    frame = pd.DataFrame({"a": [0, 1, 5], "y": [1.0, 3.0, 11.0]}).set_index("a")
    for table in (frame, as_parquet(frame, tmp_path)):
        assert rvfl.Model(LINE).fit(table, "y").summary()["mean"]["b"] == pytest.approx(2)


def test_a_missing_class_is_our_own_error(frame):
    with pytest.raises(rvfl.DataError, match="no class at position 1"):
        rvfl.RVFLClassifier().fit(frame[["a"]], ["p", None, "q", "q"] * 50)

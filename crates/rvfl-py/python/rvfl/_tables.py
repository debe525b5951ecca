"""Every kind of table as Arrow, which keeps its types and shares its memory where the layout allows."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from rvfl import _core
from rvfl.exceptions import DataError

Table: TypeAlias = Any
"""A pandas, Polars or Arrow table, a dict of columns, a NumPy matrix, or the path of a file."""


def is_frame(table: Table) -> bool:
    return hasattr(table, "__arrow_c_stream__") or isinstance(table, pd.DataFrame)


def positional_names(count: int) -> list[str]:
    return [f"x{column}" for column in range(count)]


def unmasked(values: Any) -> Any:
    """A NumPy masked array, or a list of such rows, with a missing value under its mask. Anything else is as it was."""
    if isinstance(values, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in values):
        values = np.ma.asarray(values)
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind in "fiub":
        return np.where(values.mask, np.nan, values.data)
    return np.where(values.mask, None, values.data)  # type: ignore[call-overload]


def _with_plain_categories(values: Any) -> Any:
    """Intervals and periods are labels as pandas prints them."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex):
        return pd.Categorical(values).rename_categories([str(category) for category in categories])
    return values


def column(name: str, values: Any) -> Any:
    values = _with_plain_categories(unmasked(values))
    if hasattr(values, "__arrow_c_stream__") and not isinstance(values, pd.Series):
        return pa.chunked_array(values)
    try:
        # NaN is already a missing value, and marking it as null would cost a copy.
        is_float = isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind == "f"
        return pa.array(values, from_pandas=not is_float)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"column `{name}` must hold numbers, labels or dates, and only one of these: {error}") from None


def to_arrow(table: Table) -> Any:
    """A matrix's columns are named `x0`, `x1` and so on."""
    if isinstance(table, pd.DataFrame | Mapping):
        names, columns = [str(name) for name in table], [values for _, values in table.items()]
    elif is_frame(table):
        return pa.table(table)
    elif (matrix := np.asarray(unmasked(table), order="F")).ndim == 2:
        names, columns = positional_names(matrix.shape[1]), list(matrix.T)
    else:
        raise DataError(f"a table must be a data frame, a dict of columns, a matrix or a path, not this {type(table)}")
    arrays = [column(name, values) for name, values in zip(names, columns, strict=True)]
    if len({len(array) for array in arrays}) > 1:
        raise DataError("the columns differ in length")
    return pa.Table.from_arrays(arrays, names=names)


def _with_index(table: Table) -> Any:
    """As `to_arrow`, with any named index of a pandas frame, which a model may then name too."""
    arrow = to_arrow(table)
    levels = table.index.names if isinstance(table, pd.DataFrame) else []
    names = [name for name in levels if isinstance(name, str) and name not in table and levels.count(name) == 1]
    for name in names:
        # An index that is no column of numbers, labels or dates is of no use to a model, and no reason to fail.
        with suppress(DataError):
            arrow = arrow.append_column(name, column(name, table.index.get_level_values(name).to_series()))
    return arrow.replace_schema_metadata({"pandas": json.dumps({"index_columns": names})}) if names else arrow


def to_data(
    table: Table, threads: int, target: str | None = None, weights: str | None = None, ignore: Sequence[str] = ()
) -> _core.Data:
    """It may share the caller's memory, so whatever outlives the call must take a `copy`."""
    if isinstance(table, str | os.PathLike):
        data = _core.Data.open(table, threads)
    else:
        data = _core.Data.from_arrow(_with_index(table), threads)
    return data.with_roles(target, weights, [ignore] if isinstance(ignore, str) else list(ignore))


def index_of(table: Table) -> Any:
    return table.index if isinstance(table, pd.DataFrame) else None

"""Every kind of table as Arrow, which keeps its types and shares its memory where the layout allows."""

import os
from collections.abc import Mapping, Sequence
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


def column(name: str, values: Any) -> Any:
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
    elif (matrix := np.asarray(table, order="F")).ndim == 2:
        names, columns = positional_names(matrix.shape[1]), list(matrix.T)
    else:
        raise DataError(f"a table must be a data frame, a dict of columns, a matrix or a path, not this {type(table)}")
    arrays = [column(name, values) for name, values in zip(names, columns, strict=True)]
    if len({len(array) for array in arrays}) > 1:
        raise DataError("the columns differ in length")
    return pa.Table.from_arrays(arrays, names=names)


def to_data(
    table: Table, threads: int, target: str | None = None, weights: str | None = None, ignore: Sequence[str] = ()
) -> _core.Data:
    if isinstance(table, str | os.PathLike):
        data = _core.Data.open(table, threads)
    else:
        data = _core.Data.from_arrow(to_arrow(table), threads)
    return data.with_roles(target, weights, [ignore] if isinstance(ignore, str) else list(ignore))


def index_of(table: Table) -> Any:
    return table.index if isinstance(table, pd.DataFrame) else None

"""Sources whose columns have types: arrays and data frames, and their columns as cells."""

from typing import Any

import numpy as np
import pyarrow as pa

from autopu_optuna.errors import InputError
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.table import Cells, Table, is_lists


def table_from_data(data: Any) -> Table:
    """A pandas frame with its names, or anything that numpy takes as a matrix."""
    if hasattr(data, "toarray"):
        check_size(*data.shape)
        data = data.toarray()
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if hasattr(data, "columns") and hasattr(data, "items"):
        check_size(*data.shape)
        columns = [_from_series(series) for _, series in data.items()]
        unordered = (at for at, t in enumerate(data.dtypes) if not getattr(t, "ordered", True))
        names = [str(name) for name in data.columns]
        return Table(names, columns, range(1, len(data) + 1), categorical=frozenset(unordered))
    matrix = _as_array(data)
    if matrix.ndim != 2:
        raise InputError(f"X must have rows and columns, but its shape is {matrix.shape}.")
    check_size(*matrix.shape)
    names = [f"x{at}" for at in range(matrix.shape[1])]
    columns = [array_cells(column) for column in matrix.T]
    return Table(names, columns, range(1, len(matrix) + 1), named=False, is_array=True)


def table_from_vector(vector: Any, name: str, beside: Table) -> Table:
    """One value for each row of another table, whose remarks it shares."""
    cells = _from_vector(vector, name, len(beside.row_numbers))
    return Table([name], [cells], beside.row_numbers, remarks=beside.remarks)


def vector_cells(vector: Any, name: str, rows: int) -> list[str]:
    """One value for each row as text, with "" where it is missing."""
    return Table([name], [_from_vector(vector, name, rows)], range(rows)).text(0).to_pylist()


def _from_vector(vector: Any, name: str, rows: int) -> Cells:
    array = _as_array(vector)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} must have one value for each of the {rows:,} rows, but its shape is "
            f"{array.shape}."
        )
    return array_cells(array.ravel())


def _as_array(data: Any) -> Any:
    if np.ma.isMaskedArray(data):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data.astype(object))
    # Left to itself, numpy would turn a list of text and numbers into text, None included.
    return np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)


def _from_series(series: Any) -> Cells:
    if isinstance(series.dtype, np.dtype):
        return array_cells(series.to_numpy())
    try:
        return arrow_cells(pa.array(series))
    except (pa.ArrowException, TypeError):  # such as sparse values, or categories of mixed types
        return array_cells(series.to_numpy(dtype=object))


def array_cells(array: Any) -> Cells:
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: give its parts as separate columns.")
    if array.dtype.kind in "biufM":
        return array.astype(np.float64) if array.dtype in (np.float16, np.longdouble) else array
    try:
        return arrow_cells(pa.array(array, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # cells of several types
        return _spelled(array)


def arrow_cells(column: Any) -> Cells:
    kind = column.type
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):  # as polars writes; pyarrow cannot decode it
            column = column.cast(pa.dictionary(kind.index_type, pa.large_string()))
        return arrow_cells(column.cast(column.type.value_type))
    if pa.types.is_duration(kind):
        return column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")
    if pa.types.is_floating(kind):
        return array_cells(column.to_numpy(zero_copy_only=False))
    is_whole = pa.types.is_integer(kind) and not column.null_count  # gaps would round long ids
    if is_whole or pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.to_numpy(zero_copy_only=False)
    if is_lists(column) and pa.types.is_primitive(kind.value_type):
        is_flags = pa.types.is_boolean(kind.value_type)
        return column.cast(pa.large_list(pa.int8() if is_flags else kind.value_type))
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, records and raw bytes
        return _spelled(column.to_pylist())


def _spelled(cells: Any) -> Cells:
    return pa.array(["" if cell is None else str(cell) for cell in cells], pa.string())

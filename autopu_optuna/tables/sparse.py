"""A sparse matrix as a table of one column, whose cells refer to the matrix's rows."""

import io
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError
from autopu_optuna.tables.contents import Contents, references
from autopu_optuna.tables.schema import Column, Schema

_NAME = "X"


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def sparse_schema(width: int) -> Schema:
    return Schema((Column(_NAME, "sparse"),), (_NAME,), named=False, sparse_width=width)


def sparse_values(data: Any, width: int) -> tuple[Floats, Contents]:
    """`data` is a sparse or a dense matrix of numbers. NaN counts as 0, as an absent entry does."""
    from scipy.sparse import csr_array

    try:
        matrix = csr_array(data if is_sparse(data) else np.asarray(data, float), copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model needs a matrix of numbers ({error}).") from None
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"X has the shape {matrix.shape}, but needs {width:,} columns.")
    matrix = matrix.astype(np.float64)
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    return references(np.arange(matrix.shape[0]))[:, None], {0: matrix}


def matrix_to_bytes(matrix: Any) -> bytes:
    """The same bytes for the same entries."""
    content = io.BytesIO()
    for array, stored in ((matrix.indptr, "<i8"), (matrix.indices, "<i4"), (matrix.data, "<f8")):
        np.save(content, array.astype(stored), allow_pickle=False)
    return content.getvalue()


def matrix_from_bytes(stored: bytes, width: int) -> Any:
    """Raises ValueError if they are damaged."""
    from scipy.sparse import csr_array

    content = io.BytesIO(stored)
    starts, columns, entries = (np.load(content, allow_pickle=False) for _ in range(3))
    matrix = csr_array((entries, columns, starts), shape=(len(starts) - 1, width))
    matrix.check_format()
    return matrix

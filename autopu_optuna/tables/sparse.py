"""A sparse matrix as a table of one column, whose cells refer to the matrix's rows."""

import hashlib
import io
from collections.abc import Mapping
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
    return Schema((Column(_NAME, "sparse", width=width),), (_NAME,), named=False)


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


def matrix_arrays(matrix: Any) -> dict[str, np.ndarray]:
    """The same arrays for the same entries."""
    return {
        "indptr": np.asarray(matrix.indptr, "<i8"),
        "indices": np.asarray(matrix.indices, "<i4"),
        "data": np.asarray(matrix.data, "<f8"),
    }


def matrix_from_arrays(arrays: Mapping[str, np.ndarray], width: int) -> Any:
    """Raises ValueError if they make no matrix of that width."""
    from scipy.sparse import csr_array

    shape = len(arrays["indptr"]) - 1, width
    matrix = csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape=shape)
    matrix.check_format()
    return matrix


def matrix_digest(matrix: Any) -> str:
    """Of the arrays as .npy files, which is what stored studies hold."""
    content = io.BytesIO()
    for array in matrix_arrays(matrix).values():
        np.save(content, array, allow_pickle=False)
    return hashlib.sha256(content.getbuffer()).hexdigest()

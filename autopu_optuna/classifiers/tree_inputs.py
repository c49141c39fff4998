"""Features, weights and settings in the form that the tree kernels take."""

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.validation import whole_number

if TYPE_CHECKING:  # The kernels load numba, which scoring a few rows does without.
    from autopu_optuna.classifiers.kernels.tree_nodes import GrowthLimits

Array: TypeAlias = NDArray[Any]

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_NO_DEPTH_LIMIT = 1 << 31


def kernel_array(array: Array, dtype: Any = None) -> Array:
    """C-ordered, aligned and writable, since anything else would compile a kernel again."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.behaved else array.copy()


def single_precision(X: Floats) -> Array:
    return X.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)


def training_columns(X: Floats) -> Array:
    """One feature a row, in the single precision that scikit-learn's trees work in."""
    with np.errstate(over="ignore"):
        columns = np.array(X.T, np.float32, order="C")
    if not np.isfinite(columns).all():
        raise ImpossibleFit("trees need values within single precision: rescale the features")
    return columns


def row_weights(weights: Floats | None, n_rows: int) -> Floats:
    if weights is None:
        return np.ones(n_rows)
    weights = np.array(weights, float)
    if weights.shape != (n_rows,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError("bad sample weights: give one finite, non-negative number for each row")
    if not weights.any():
        raise ImpossibleFit("every sample weight is zero")
    return weights


def prior_log_odds(y: Flags, weights: Floats, margin: float) -> float:
    share = min(max(np.average(y, weights=weights), margin), 1 - margin)
    if 0.3 <= share <= 0.65:  # The ratio would lose digits near one half.
        return math.log1p(2 * share - 1) - math.log1p(1 - 2 * share)
    return math.log(share / (1 - share))


def tree_limits(
    n_features: int, max_features: str | float | None, min_samples_leaf: int, max_depth: int | None
) -> "GrowthLimits":
    from autopu_optuna.classifiers.kernels.tree_nodes import GrowthLimits

    if max_features is None:
        count = n_features
    elif max_features == "sqrt":
        count = int(n_features**0.5)
    elif isinstance(max_features, float) and 0 < max_features <= 1:
        count = max(1, int(max_features * n_features))
    else:
        raise InputError(f"max_features is {max_features!r}: give 'sqrt', a fraction or None")
    depth = _NO_DEPTH_LIMIT if max_depth is None else whole_number("max_depth", max_depth)
    return GrowthLimits(count, whole_number("min_samples_leaf", min_samples_leaf), depth)

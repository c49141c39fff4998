"""A random forest regressor with scikit-learn's default settings, for surrogate models."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.kernels.tree_nodes import Array, empty_nodes, random_state
from autopu_optuna.classifiers.kernels.tree_regression import Levels, grow_and_predict, new_work
from autopu_optuna.classifiers.tree_inputs import kernel_array, single_precision
from autopu_optuna.errors import InputError

_TREES = 100


def _levels(columns: Array) -> Levels:
    falling = np.argsort(-columns, axis=1)
    values = np.take_along_axis(columns, falling, axis=1)
    listed = values > values[:, -1:]
    opens = listed.copy()
    opens[:, 1:] &= values[:, 1:] < values[:, :-1]
    level, rows = np.cumsum(opens[listed]) - 1, falling[listed]
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=columns.shape[1]))])
    entries = level[np.argsort(rows, kind="stable")].astype(np.uint32)
    return Levels(starts.astype(np.uint64), entries, np.nonzero(opens)[0].copy(), values[opens])


def tree_predictions(X: Floats, y: Floats, X_new: Floats, *, seed: int) -> Floats:
    """Fit on (X, y) and return each tree's predictions for `X_new`, one tree a row."""
    if not (X.size and len(X) == len(y) and X.shape[1] == X_new.shape[1]):
        raise InputError("a regression forest needs a target for each row, and matching columns")
    if not all(np.isfinite(array).all() for array in (X, y, X_new)):
        raise InputError("a regression forest needs finite numbers: replace the others")
    columns = kernel_array(single_precision(np.asarray(X, float)).T)
    new = kernel_array(single_precision(np.asarray(X_new, float)))
    # Gains are compared in single precision, and scaling by a power of two loses nothing.
    exponent = np.frexp(np.abs(y).max())[1]
    target, levels = np.ldexp(kernel_array(y, float), -exponent), _levels(columns)
    predictions, new_rows = np.zeros((_TREES, len(new))), np.arange(len(new), dtype=np.uint32)
    work, nodes = new_work(len(y), len(levels.value)), empty_nodes(2 * len(y))
    state = random_state(seed)
    grow_and_predict(columns, levels, target, new, new_rows, state, work, nodes, predictions)
    return np.ldexp(predictions, exponent)

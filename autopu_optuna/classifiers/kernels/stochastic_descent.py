"""Stochastic gradient descent on the log loss, with scikit-learn's default settings."""

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import prefetch
from autopu_optuna.classifiers.kernels.vector_math import inner, vector_kernel

_ALPHA, _TOLERANCE, _PATIENCE, _EPOCHS = 1e-4, 1e-3, 5, 1000
_FIRST_STEP = _ALPHA**-0.75  # Bottou's schedule: the rate is 1 / (alpha * step)
_AHEAD = 6


@vector_kernel
def descend(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, shuffle: np.ndarray, slopes: np.ndarray
) -> float:
    """Move `slopes` from zeros, and return the intercept. Each epoch applies `shuffle` again."""
    n, d = X.shape
    order, previous = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        order[i] = i
    intercept, norm, step, best, stale = 0.0, 0.0, _FIRST_STEP, np.inf, 0
    for _ in range(_EPOCHS):
        order, previous, objective, likelihood = previous, order, 0.0, 1.0
        for place in range(n):
            order[place] = previous[shuffle[place]]
        for place in range(n):
            # In shuffled order each row would be a cache miss, so ask for its start early.
            ahead = d * order[min(place + _AHEAD, n - 1)]
            for column in range(0, 64, 8):
                prefetch(X, ahead + column)
            i = order[place]
            row, sign = X[i], 1.0 if y[i] else -1.0
            pace, shrink = sign * weights[i] / (_ALPHA * step), 1.0 - 1.0 / step
            margin = sign * (inner(slopes, row) + intercept)
            objective += 0.5 * _ALPHA * norm
            miss = 0.0
            if margin < 37.0:  # beyond that, loss and gradient are below rounding
                odds = np.exp(-abs(margin))
                objective -= min(margin, 0.0)
                likelihood *= 1.0 + odds  # one logarithm then serves many rows
                miss = (odds if margin > 0.0 else 1.0) / (1.0 + odds)
            if likelihood > 1e100 or place == n - 1:
                objective, likelihood = objective + np.log(likelihood), 1.0
            update, norm = pace * miss, 0.0
            for k in range(d):
                slopes[k] = shrink * slopes[k] + update * row[k]
                norm += slopes[k] * slopes[k]
            intercept += update
            step += 1.0
        stale = 0 if objective / n <= best - _TOLERANCE else stale + 1
        best = min(best, objective / n)
        if stale >= _PATIENCE:
            break
    return intercept

"""Stochastic gradient descent on the log loss, with scikit-learn's default settings."""

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import inner, vector_kernel

_ALPHA, _TOLERANCE, _PATIENCE, _EPOCHS = 1e-4, 1e-3, 5, 1000
_FIRST_STEP = _ALPHA**-0.75  # Bottou's schedule: the rate is 1 / (alpha * step)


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
        order, previous, objective = previous, order, 0.0
        for place in range(n):
            i = order[place] = previous[shuffle[place]]
            row, sign = X[i], 1.0 if y[i] else -1.0
            margin = sign * (inner(slopes, row) + intercept)
            objective += 0.5 * _ALPHA * norm
            miss = 0.0
            if margin < 37.0:  # beyond that, loss and gradient are below rounding
                odds = np.exp(-abs(margin))
                objective += np.log(1.0 + odds) - min(margin, 0.0)
                miss = (odds if margin > 0.0 else 1.0) / (1.0 + odds)
            update = sign * miss * weights[i] / (_ALPHA * step)
            shrink, norm = 1.0 - 1.0 / step, 0.0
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

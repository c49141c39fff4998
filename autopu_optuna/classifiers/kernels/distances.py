"""From matrix products to distances, radial kernels and nearest neighbours."""

import numpy as np

from autopu_optuna.classifiers.kernels.vector_math import decay64, vector_kernel, vector_step


@vector_step
def _squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


@vector_kernel
def products_to_distances(
    products: np.ndarray, X: np.ndarray, rows: np.ndarray, norms: np.ndarray
) -> None:
    """Overwrite X @ rows.T with squared distances, given the rows' squared norms."""
    for i in range(len(X)):
        line, own_norm = products[i], 0.0
        for k in range(X.shape[1]):
            own_norm += X[i, k] * X[i, k]
        first, last = len(line), -1
        for j in range(len(line)):
            size = own_norm + norms[j]
            distance = size - 2.0 * line[j]
            cancelled = distance < 1e-6 * size
            line[j] = -1.0 if cancelled else distance
            first = min(first, j if cancelled else len(line))
            last = max(last, j if cancelled else -1)
        # The subtraction lost most of its digits for these pairs.
        for j in range(first, last + 1):
            if line[j] < 0.0:
                line[j] = _squared_distance(X[i], rows[j])


@vector_kernel
def distances_to_kernel(distances: np.ndarray, gamma: float) -> None:
    for i in range(len(distances)):
        line = distances[i]
        for j in range(len(line)):
            line[j] = decay64(gamma * line[j])


@vector_kernel
def keep_nearest(
    floors: np.ndarray, X: np.ndarray, rows: np.ndarray, nearest: np.ndarray, distances: np.ndarray
) -> None:
    """Fill in each row's neighbours, nearest first. Of tied rows the earliest wins.

    `floors` are lower bounds on the squared distances, and rule out most pairs. The others are
    measured exactly, so rounding in the bounds never changes the answer.
    """
    last = nearest.shape[1] - 1
    for i in range(len(X)):
        line, query, worst = floors[i], X[i], np.inf
        for j in range(len(line)):
            if line[j] >= worst:
                continue
            distance = _squared_distance(query, rows[j])
            if distance >= worst:
                continue
            place = last
            while place > 0 and distances[i, place - 1] > distance:
                distances[i, place] = distances[i, place - 1]
                nearest[i, place] = nearest[i, place - 1]
                place -= 1
            distances[i, place], nearest[i, place] = distance, j
            worst = distances[i, last]
            if worst == 0.0:
                break

"""Distances and radial kernels, for the SVM and the Gaussian process."""

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.kernels.distances import distances_to_kernel, products_to_distances

_BAND = 96


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def between(X: Floats, rows: Floats, norms: Floats, gamma: float | None) -> Floats:
    """exp(-gamma * squared distance) from X to `rows`; without gamma, the squared distance."""
    values = X @ rows.T
    products_to_distances(values, X, rows, norms)
    if gamma is not None:
        distances_to_kernel(values, gamma)
    return values


def among(rows: Floats, gamma: float | None, floor: float = 0.0) -> NDArray[np.float32]:
    """`between` the rows and themselves, in single precision, computing one triangle."""
    norms = squared_norms(rows)
    matrix = np.empty((len(rows), len(rows)), np.float32)
    for start in range(0, len(rows), _BAND):
        end = start + _BAND
        band = between(rows[start:end], rows[:end], norms[:end], gamma)
        matrix[start:end, :end] = band.clip(floor, 1e38, out=band)
        matrix[:start, start:end] = matrix[start:end, :start].T
    return matrix

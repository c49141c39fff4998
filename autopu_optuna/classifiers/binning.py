"""Percentile bins, as a matrix of edges: one row a feature, padded with infinity."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.kernels.tree_bins import MAX_BINS, fill_bins, use_midpoints
from autopu_optuna.classifiers.kernels.tree_nodes import EPSILON, Array
from autopu_optuna.classifiers.tree_inputs import kernel_array

_SHARES = np.linspace(0, 100, MAX_BINS + 1)[1:-1] / 100


def _sorted_columns(X: Floats) -> Floats:
    ordered = np.array(X.T, float, order="C")
    ordered.sort(axis=1)
    return ordered


def _edges(ordered: Floats, lower: Array, upper: Array) -> Floats:
    """Edges halfway between two positions of each sorted column."""
    edges = np.full((len(ordered), MAX_BINS), np.inf)
    if ordered.shape[1] > MAX_BINS:
        features = np.arange(len(ordered))[:, None]
        edges[:, :-1] = ordered[features, lower] / 2 + ordered[features, upper] / 2
    use_midpoints(ordered, edges)
    return edges


def midpoint_edges(X: Floats) -> Floats:
    """Percentiles by NumPy's "midpoint" method, which the cascade uses."""
    positions = _SHARES * (len(X) - 1)
    return _edges(
        _sorted_columns(X), np.floor(positions).astype(int), np.ceil(positions).astype(int)
    )


def inverted_cdf_edges(X: Floats, weights: Floats | None) -> Floats:
    """Percentiles by the "averaged_inverted_cdf" method, which histogram boosting uses."""
    if weights is None:
        positions = _SHARES * len(X) - 1
        lower, upper = np.ceil(positions).astype(int), np.floor(positions).astype(int) + 1
        return _edges(_sorted_columns(X), lower, upper)
    X, weights = X[weights > 0], weights[weights > 0]
    totals = np.cumsum(weights[np.argsort(X.T, axis=1)], axis=1)
    targets = totals[:, -1:] * _SHARES
    lower = np.array([np.searchsorted(*pair) for pair in zip(totals, targets, strict=True)])
    on_step = np.take_along_axis(totals, lower, axis=1) - targets <= EPSILON
    return _edges(_sorted_columns(X), lower, np.minimum(lower + on_step, len(X) - 1))


def binned_columns(X: Floats, edges: Floats) -> Array:
    """The bin of every value, one feature a row."""
    if X.shape[1] != len(edges):
        raise ValueError(f"expected {len(edges)} columns, not {X.shape[1]}")
    bins = np.empty(X.shape[::-1], np.uint8)
    fill_bins(kernel_array(X, float), kernel_array(edges), bins)
    return bins

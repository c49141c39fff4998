"""Cut features into at most 255 bins."""

import numpy as np

from autopu_optuna.classifiers.kernels.tree_nodes import Array, ix, kernel

MAX_BINS = 255


@kernel
def use_midpoints(ordered: Array, edges: Array) -> None:
    """Give each sorted column that has few enough values one bin for each of them."""
    for feature in range(len(ordered)):
        values, gaps = ordered[feature], 0
        for i in range(len(values) - 1):
            gaps += values[i] != values[i + 1]
        if gaps >= MAX_BINS:
            continue
        edge = 0
        for i in range(len(values) - 1):
            edges[feature, ix(edge)] = values[i] / 2 + values[i + 1] / 2
            edge += values[i] != values[i + 1]
        for unused in range(edge, MAX_BINS):
            edges[feature, unused] = np.inf


@kernel
def fill_bins(X: Array, edges: Array, bins: Array) -> None:
    """`bins[feature, row]` is the number of the feature's edges below the row's value."""
    for start in range(0, len(X), 256):
        for feature in range(len(edges)):
            for row in range(ix(start), ix(min(start + 256, len(X)))):
                below = ix(0)
                for level in range(8):
                    span = ix(128 >> level)
                    below += span * ix(edges[feature, below + span - ix(1)] < X[row, feature])
                bins[feature, row] = below

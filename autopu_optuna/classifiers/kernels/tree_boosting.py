"""The loops of gradient boosting and AdaBoost, on presorted columns."""

from typing import Any

import numpy as np

from autopu_optuna.classifiers.kernels.tree_nodes import (
    EPSILON,
    Array,
    Limits,
    Nodes,
    add_tree,
    draw_next,
    inlined,
    integer,
    kernel,
)
from autopu_optuna.classifiers.kernels.tree_presorted import Presorted, grow_tree


@inlined
def _subsample(data: Presorted, in_bag: int, state: Array) -> None:
    """Take the weight from all but `in_bag` rows."""
    for drawn in range(len(data.rows) - in_bag):
        data.sums[draw_next(state, data.rows, drawn, len(data.rows)), 0] = 0.0


@kernel
def boost_gradients(
    data: Presorted,
    y: Array,
    weights: Array,
    raw: Array,
    limits: Limits,
    rate: float,
    in_bag: int,
    state: Array,
    nodes: Nodes,
    roots: Array,
) -> int:
    """Friedman's boosting of the log loss from the log odds in `raw`. Returns the node count."""
    used = integer(0)
    for tree in range(len(roots)):
        for row in range(len(y)):
            odds = np.exp(min(-raw[row], 700.0))
            residual = (y[row] * odds - (1 - y[row])) / (1 + odds)
            chance = y[row] - residual
            data.sums[row, 0] = weights[row]
            data.sums[row, 1] = weights[row] * residual
            data.sums[row, 2] = weights[row] * (chance * (1 - chance))
        _subsample(data, in_bag, state)
        roots[tree] = root = used
        used = grow_tree(data, limits, np.bool_(False), state, nodes, root)
        for node in range(root, used):
            nodes.value[node] *= rate
        add_tree(nodes, root, data.columns.T, data.rows, raw)
    return used


@inlined
def _misses(data: Presorted, y: Array, nodes: Nodes, root: int) -> float:
    """Mark the rows that a stump gets wrong in `goes_left`, and return their share of weight."""
    column, wrong, weight = data.columns[nodes.feature[root]], 0.0, 0.0
    for row in range(len(y)):
        leaf = root + nodes.step[root] + (column[row] > nodes.threshold[root])
        data.goes_left[row] = (nodes.value[leaf] > 0.5) != (y[row] > 0)
        wrong += data.sums[row, 0] * data.goes_left[row]
        weight += data.sums[row, 0]
    return wrong / weight


@kernel
def boost_stumps(
    data: Presorted, y: Array, weights: Array, state: Array, nodes: Nodes, roots: Array, says: Array
) -> Any:
    """SAMME. Leaves hold the share of positives; returns the numbers of stumps and of nodes."""
    limits, used = Limits(len(data.columns), integer(1), integer(1)), integer(0)
    for tree in range(len(roots)):
        total = 0.0
        for weight in weights:
            total += weight
        for row in range(len(y)):
            weights[row] = max(weights[row] / total, EPSILON)
            data.sums[row, 0] = data.sums[row, 2] = weights[row]
            data.sums[row, 1] = weights[row] * y[row]
        roots[tree] = root = used
        used = grow_tree(data, limits, np.bool_(True), state, nodes, root)
        error = _misses(data, y, nodes, root)
        if error >= 0.5:
            return tree, root
        if error <= 0:
            says[tree] = 1.0
            return tree + 1, used
        says[tree] = np.log((1 - error) / error)
        for row in range(len(y)):
            weights[row] *= (1 - error) / error if data.goes_left[row] else 1.0
    return len(roots), used

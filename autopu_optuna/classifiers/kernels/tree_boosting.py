"""The loops of gradient boosting and AdaBoost, on presorted columns."""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import Vector, lane, load, splat, store
from autopu_optuna.classifiers.kernels.tree_nodes import (
    EPSILON,
    Array,
    GrowthLimits,
    Nodes,
    add_tree,
    draw_next,
    inlined,
    integer,
    ix,
    kernel,
)
from autopu_optuna.classifiers.kernels.tree_presorted import Presorted, grow_tree


class LeafWork(NamedTuple):
    """Working memory for a tree's Newton steps."""

    leaf: Array
    ends: Array
    terms: Array
    partial: Array


def new_leaf_work(n_rows: int) -> LeafWork:
    ends = np.empty(2 * n_rows + 1, np.int64)
    return LeafWork(np.empty(n_rows), ends, np.empty((n_rows, 4)), np.empty((64, 4)))


@inlined
def _strided_sum(terms: Array, first: int, end: int) -> Vector:
    total = splat(np.float64(0))
    for row in range(first, end, 8):
        total = total + load(terms, 4 * row)
    return total


@inlined
def _block_sum(terms: Array, start: int, end: int) -> Vector:
    whole = end - (end - start) % 8
    total = splat(np.float64(0))
    for half in range(start, start + 8, 4):
        first = _strided_sum(terms, half, whole) + _strided_sum(terms, half + 1, whole)
        second = _strided_sum(terms, half + 2, whole) + _strided_sum(terms, half + 3, whole)
        total = total + (first + second)
    for row in range(whole, end):
        total = total + load(terms, 4 * row)
    return total


@inlined
def _pairwise_sum(terms: Array, partial: Array) -> Vector:
    """Column sums in NumPy's order of additions: halves, down to blocks of 128 rows.

    Many cuts tie but for rounding, so the last bit of a leaf decides later trees' features.
    """
    done, total = 0, splat(np.float64(0))
    while done < len(terms):
        start, end, depth, turns = 0, len(terms), 0, 0
        while end - start > 128:
            middle = start + ((end - start) >> 4 << 3)
            start, end = (middle, end) if done >= middle else (start, middle)
            depth, turns = depth + 1, 2 * turns + (done >= middle)
        done, total = end, _block_sum(terms, start, end)
        while turns & 1:
            total = load(partial, 4 * depth) + total
            depth, turns = depth - 1, turns >> 1
        store(partial, 4 * depth, total)
    return total


@inlined
def _group_by_leaf(data: Presorted, nodes: Nodes, root: int, size: int, work: LeafWork) -> None:
    """Sort the sums of the rows in the bag by leaf, in row order within each."""
    for node in range(size):
        nodes.value[root + node], work.ends[node + 1] = node, 0
    for row in range(len(work.leaf)):
        work.leaf[row] = 0
    add_tree(nodes, root, data.columns.T, data.rows, work.leaf)
    for row in range(len(work.leaf)):
        work.ends[ix(work.leaf[row] + 1)] += data.sums[row, 0] > 0
    work.ends[0] = 0
    for node in range(size):
        work.ends[node + 1] += work.ends[node]
    for row in range(len(work.leaf)):
        if data.sums[row, 0] > 0:
            store(work.terms, 4 * work.ends[ix(work.leaf[row])], load(data.sums, 4 * row))
            work.ends[ix(work.leaf[row])] += 1


@inlined
def _newton_step(terms: Array, partial: Array) -> float:
    sums = _pairwise_sum(terms, partial)
    residual, curvature = lane(sums, 1) / lane(sums, 0), lane(sums, 2) / lane(sums, 0)
    return residual / curvature if abs(curvature) >= 1e-150 else 0.0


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
    limits: GrowthLimits,
    rate: float,
    in_bag: int,
    state: Array,
    work: LeafWork,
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
        _group_by_leaf(data, nodes, root, used - root, work)
        for node in range(used - root):
            terms = work.terms[work.ends[node - 1] if node else 0 : work.ends[node]]
            nodes.value[root + node] = rate * _newton_step(terms, work.partial)
        for row in range(len(y)):
            raw[row] += nodes.value[root + integer(work.leaf[row])]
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
    limits, used = GrowthLimits(len(data.columns), integer(1), integer(1)), integer(0)
    for tree in range(len(roots)):
        total = 0.0
        for weight in weights:
            total += weight
        for row in range(len(y)):
            weights[row] = max(weights[row] / total, EPSILON)
            data.sums[row, 0] = weights[row]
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

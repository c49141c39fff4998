"""Trees on real weights and targets from columns sorted once: boosting's and the single tree's."""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_nodes import (
    EPSILON,
    MIN_GAP,
    Array,
    GrowthLimits,
    Nodes,
    draw_next,
    inlined,
    integer,
    ix,
    kernel,
    random_below,
    set_leaf,
    set_split,
)


class Presorted(NamedTuple):
    """A table and a tree's working memory.

    `orders[0]` lists the rows in each feature's order and is never changed; the nodes of odd and
    even depth use the other two. Each row of `sums` is a weight, that weight times the target,
    and two numbers for the caller's use.
    """

    columns: Array
    orders: Array
    sums: Array
    features: Array
    rows: Array
    goes_left: Array
    stack: Array


def presort(columns: Array) -> Presorted:
    n_features, n_rows = columns.shape
    orders = np.empty((3, n_features, n_rows), np.uint32)
    orders[0] = np.argsort(columns, axis=1)
    return Presorted(
        columns,
        orders,
        sums=np.zeros((n_rows, 4)),
        features=np.arange(n_features),
        rows=np.arange(n_rows, dtype=np.uint32),
        goes_left=np.empty(n_rows, np.uint8),
        stack=np.empty((n_rows + 1, 5), np.int64),
    )


@inlined
def _weighted_gini(weight: float, positive: float) -> float:
    negative = weight - positive
    return weight * (1.0 - (negative * negative + positive * positive) / (weight * weight))


@inlined
def _merit(weight: float, total: float, left_weight: float, left: float, gini: bool) -> float:
    """Both criteria rank splits alike, but round differently, which settles near ties."""
    right_weight, right = weight - left_weight, total - left
    if gini:
        return -_weighted_gini(right_weight, right) - _weighted_gini(left_weight, left)
    return left * left / left_weight + right * right / right_weight


@inlined
def _scan(
    column: Array, rows: Array, sums: Array, node: Any, min_leaf: int, gini: bool, best: Any
) -> Any:
    """Improve on `best`: a merit, the bar for a closer look, and the rows on the left or 0."""
    weight, total, slack = node
    merit, bar, count = best[0], best[1], 0
    mean, left_weight, left = total / weight, 0.0, 0.0
    for i in range(len(rows) - min_leaf):
        row = rows[i]
        left_weight += sums[row, 0]
        left += sums[row, 1]
        excess, spread = left - mean * left_weight, left_weight * (weight - left_weight)
        # This test needs no division, and few cuts pass it.
        if excess * excess >= bar * spread and column[rows[i + 1]] > column[row] + MIN_GAP:
            exact = _merit(weight, total, left_weight, left, gini)
            if exact > merit and spread > 0 and i + 1 >= min_leaf:
                merit, bar, count = exact, excess * excess / spread - slack, i + 1
    return merit, bar, count


@inlined
def _best_split(
    data: Presorted,
    order: Array,
    span: Any,
    node: Any,
    limits: GrowthLimits,
    gini: bool,
    state: Array,
) -> Any:
    """The feature and the number of rows on its left, which is 0 if no split is allowed."""
    merit, bar, best_feature, best_count, varies = -np.inf, -1.0, 0, 0, False
    for drawn in range(len(order)):
        if drawn >= limits.max_features and varies:
            break
        feature = draw_next(state, data.features, drawn, len(order))
        column, rows = data.columns[feature], order[feature][span[0] : span[1]]
        if column[rows[-1]] > column[rows[0]] + MIN_GAP:
            varies = True
            merit, bar, count = _scan(
                column, rows, data.sums, node, limits.min_leaf, gini, (merit, bar)
            )
            if count:
                best_feature, best_count = feature, count
    return best_feature, best_count


@inlined
def _distribute(source: Array, target: Array, goes_left: Array, span: Any, middle: int) -> None:
    """A stable partition of every feature's rows, without branches."""
    for feature in range(len(source)):
        rows, out = source[feature], target[feature]
        low, high = ix(span[0]), ix(middle)
        for i in range(ix(span[0]), ix(span[1])):
            row = rows[i]
            side = ix(goes_left[row])
            out[high + ((low - high) & (ix(0) - side))] = row
            low += side
            high += ix(1) - side


@inlined
def _summarise(sums: Array, rows: Array) -> Any:
    weight = total = squares = 0.0
    for row in rows:
        weight += sums[row, 0]
        total += sums[row, 1]
        squares += sums[row, 1] * (sums[row, 1] / sums[row, 0])
    return weight, total, squares / weight, total / weight


@inlined
def _push(stack: Array, top: int, entry: Any) -> int:
    for field in range(5):
        stack[top, field] = entry[field]
    return top + 1


@kernel
def grow_tree(
    data: Presorted, limits: GrowthLimits, gini: bool, state: Array, nodes: Nodes, root: int
) -> int:
    """Grow on the rows of positive weight, with means as leaves. Returns the next node."""
    n_rows, size, stack = len(data.sums), 0, data.stack
    for row in range(n_rows):
        data.goes_left[row] = data.sums[row, 0] > 0
        size += data.goes_left[row]
    if size < n_rows:
        _distribute(data.orders[0], data.orders[2], data.goes_left, (integer(0), n_rows), size)
    top, used = _push(stack, integer(0), (root, 0, size, 0, 2 * (size < n_rows))), root + 1
    while top:
        top -= 1
        node, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        order, other = data.orders[stack[top, 4]], 1 + (depth & 1)
        # Sum as scikit-learn does, a whole table in row order and a part in a random feature's.
        rows = order[random_below(state, len(order))][start:end]
        weight, total, square, value = _summarise(
            data.sums, data.rows if len(rows) == n_rows else rows
        )
        set_leaf(nodes, node, value)
        pure = square - value * value <= EPSILON
        if pure or depth >= limits.max_depth or end - start < 2 * limits.min_leaf:
            continue
        summary = (weight, total, 1e-12 * square)
        feature, count = _best_split(data, order, (start, end), summary, limits, gini, state)
        if count == 0:
            continue
        rows, column, middle = order[feature], data.columns[feature], start + count
        threshold = np.float64(column[rows[middle - 1]]) / 2 + np.float64(column[rows[middle]]) / 2
        set_split(nodes, node, feature, threshold, used)
        if depth + 1 == limits.max_depth:
            set_leaf(nodes, used, _summarise(data.sums, rows[start:middle])[3])
            set_leaf(nodes, used + 1, _summarise(data.sums, rows[middle:end])[3])
        else:
            for i in range(start, end):
                data.goes_left[rows[i]] = i < middle
            _distribute(order, data.orders[other], data.goes_left, (start, end), middle)
            top = _push(stack, top, (used + 1, middle, end, depth + 1, other))
            top = _push(stack, top, (used, start, middle, depth + 1, other))
        used += 2
    return used

"""A fully grown regression tree on all features, for tables that are mostly zeros and ones.

Each row lists the levels that it has above its features' lowest values. Levels are numbered by
feature, then by falling value, so one ordered walk sums the right side of every cut.
"""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import lowest_bit
from autopu_optuna.classifiers.kernels.tree_nodes import (
    EPSILON,
    Array,
    Nodes,
    add_tree,
    inlined,
    ix,
    kernel,
    random_below,
    random_bits,
    set_leaf,
    set_split,
)


class Levels(NamedTuple):
    """Row r has `entries[starts[r]:starts[r + 1]]`; a level has a feature and a least value."""

    starts: Array
    entries: Array
    feature: Array
    value: Array


class Work(NamedTuple):
    """`sums` and `words` are all zero between nodes. A sum is weight + target * 1j."""

    draws: Array
    rows: Array
    stack: Array
    sums: Array
    words: Array


def new_work(n_rows: int, n_levels: int) -> Work:
    return Work(
        draws=np.empty(n_rows, complex),
        rows=np.empty((2, n_rows), np.uint32),
        stack=np.empty((n_rows + 1, 4), np.int64),
        sums=np.zeros(n_levels, complex),
        words=np.zeros(n_levels // 64 + 1, np.int64),
    )


@inlined
def _best_level(levels: Levels, rows: Array, total: complex, state: Array, work: Work) -> int:
    """The lowest level that goes right in the best cut, or -1."""
    # With more entries than levels, walking every level is cheaper than marking those in use.
    dense = len(rows) * len(levels.entries) > len(work.sums) * len(work.draws)
    for row in rows:
        draw = work.draws[row]
        for entry in range(levels.starts[row], levels.starts[row + ix(1)]):
            level = levels.entries[entry]
            work.sums[level] += draw
            if not dense:
                work.words[level >> 6] |= 1 << (level & 63)
    mean, salt = total.imag / total.real, np.int64(random_bits(state))
    best, best_level, previous, weight, target = -1, -1, -1, 0.0, 0.0
    for word in range(len(work.words)):
        bits, work.words[word] = work.words[word], 0
        if dense:
            bits = -1 if word < len(work.words) - 1 else (1 << (len(work.sums) & 63)) - 1
        while bits:
            level = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            feature, part = levels.feature[ix(level)], work.sums[ix(level)]
            work.sums[ix(level)] = 0
            same = np.float64(feature == previous)
            weight, target, previous = weight * same + part.real, target * same + part.imag, feature
            gain = np.float32((target - mean * weight) ** 2 / (weight * (total.real - weight)))
            # Rounding makes equal gains equal; then a random order of the features decides.
            luck = (feature + salt) * 0x2545F4914F6CDD1D
            luck = (((luck ^ (luck >> 29)) * 0x2545F4914F6CDD1D) >> 32) & 0xFFFFFFFF
            key = (np.int64(np.float32(gain).view(np.int32)) << 32) | luck
            key = key if (part.real > 0) & (weight < total.real) else -2
            best_level, best = (level if key >= best else best_level), max(key, best)
    return best_level


@inlined
def _partition(column: Array, least_right: float, rows: Array, target: Array) -> Any:
    """The number of rows that go left, and the midpoint between the two sides."""
    low, high, below = 0, len(rows) - 1, -np.inf
    for row in rows:
        goes_left = column[row] < least_right
        target[ix(low)] = target[ix(high)] = row
        low, high = low + goes_left, high - 1 + goes_left
    for row in target[:low]:
        below = max(below, column[row])
    return low, below / 2 + np.float64(least_right) / 2


@inlined
def _bootstrap(y: Array, state: Array, work: Work) -> int:
    for row in range(len(y)):
        work.draws[row] = 0
    for _ in range(len(y)):
        row = random_below(state, len(y))
        work.draws[row] += complex(1, y[row])
    count = 0
    for row in range(len(y)):
        work.rows[0, count] = row
        count += work.draws[row].real > 0
    return count


@inlined
def _push(stack: Array, top: int, node: int, start: int, end: int, side: int) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = node, start, end, side
    return top + 1


@kernel
def grow_and_predict(
    columns: Array,
    levels: Levels,
    y: Array,
    X_new: Array,
    new_rows: Array,
    state: Array,
    work: Work,
    nodes: Nodes,
    predictions: Array,
) -> None:
    """Add one bootstrapped tree's predictions to each row of `predictions`."""
    stack, zero = work.stack, np.int64(0)
    for tree in range(len(predictions)):
        top, used = _push(stack, zero, zero, zero, _bootstrap(y, state, work), zero), 1
        while top:
            top -= 1
            node, start, end, side = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            rows, target = work.rows[side][start:end], work.rows[1 - side][start:end]
            total, squares = 0j, 0.0
            for row in rows:
                total += work.draws[row]
                squares += work.draws[row].imag * y[row]
            mean = total.imag / total.real
            set_leaf(nodes, node, mean)
            if len(rows) == 1 or squares / total.real - mean * mean <= EPSILON:
                continue
            level = _best_level(levels, rows, total, state, work)
            if level < 0:
                continue
            feature = levels.feature[level]
            count, threshold = _partition(columns[feature], levels.value[level], rows, target)
            set_split(nodes, node, feature, threshold, used)
            top = _push(stack, top, used + 1, start + count, end, 1 - side)
            top = _push(stack, top, used, start, start + count, 1 - side)
            used += 2
        add_tree(nodes, zero, X_new, new_rows, predictions[tree])

"""Grow a whole classification forest, with its out-of-bag sums, in one call."""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import WIDTH, as_bits, gather, load, store
from autopu_optuna.classifiers.kernels.tree_nodes import (
    MIN_GAP,
    Array,
    GrowthLimits,
    Nodes,
    add_tree,
    inlined,
    integer,
    ix,
    kernel,
    random_below,
    random_bits,
    set_leaf,
    set_split,
)
from autopu_optuna.classifiers.kernels.tree_random_splits import random_split
from autopu_optuna.classifiers.kernels.tree_splits import (
    LOW,
    Ranks,
    Scratch,
    best_split,
)

# For each way that eight rows can fall: the order that puts the left ones first, and their number.
_GOES_LEFT = (np.arange(1 << WIDTH)[:, None] >> np.arange(WIDTH)) & 1
_LEFT_FIRST = np.argsort(-_GOES_LEFT, axis=1, kind="stable").astype(np.int32)
_LEFT_COUNT = _GOES_LEFT.sum(axis=1)


class RowDraws(NamedTuple):
    """How each tree weighs the rows.

    `unit` is the mass of one draw of a row, or its whole mass without a bootstrap. `cumulative`
    holds the running share of the draws, and is empty when rows are equally likely.
    """

    bootstrap: bool
    unit: Array
    cumulative: Array


class Growth(NamedTuple):
    """Working memory of a tree. Children's rows lie in the other half of `rows` to the parent's."""

    mass: Array
    rows: Array
    stack: Array


def new_growth(n_rows: int) -> Growth:
    stack = np.empty((n_rows + 1, 5), np.int64)
    return Growth(np.empty(n_rows, np.int64), np.empty((2, n_rows), np.uint32), stack)


@kernel
def fill_ranks(columns: Array, order: Array, ranks: Ranks) -> None:
    for feature in range(len(columns)):
        code, previous = -1, np.float32(-np.inf)
        for row in order[feature]:
            value = columns[feature, ix(row)]
            code += value > previous + MIN_GAP
            ranks.codes[feature, ix(row)] = code
            ranks.tops[feature, ix(code)] = previous = value
        ranks.counts[feature] = code + 1
        run = code // WIDTH + 1
        for row in range(len(order[feature])):
            stripe, place = divmod(ranks.codes[feature, row], np.uint32(run))
            ranks.slots[feature, row] = place * WIDTH + stripe


@inlined
def _weighted_row(cumulative: Array, state: Array) -> int:
    share = random_bits(state) * 2.0**-32
    row, span = 0, len(cumulative)
    while span > 1:
        row += (span >> 1) * (cumulative[ix(row + (span >> 1) - 1)] <= share)
        span -= span >> 1
    return row


@inlined
def _draw_masses(sampling: RowDraws, state: Array, mass: Array) -> None:
    for row in range(len(mass)):
        mass[row] = 0 if sampling.bootstrap else sampling.unit[row]
    for _ in range(len(mass) if sampling.bootstrap else 0):
        if len(sampling.cumulative):
            row = _weighted_row(sampling.cumulative, state)
        else:
            row = random_below(state, len(mass))
        mass[ix(row)] += sampling.unit[ix(row)]


@inlined
def _list_rows(mass: Array, rows: Array, in_bag: bool) -> Any:
    count = total = 0
    for row in range(len(mass)):
        rows[ix(count)] = row
        count += (mass[row] != 0) == in_bag
        total += mass[row]
    return count, total


@inlined
def _partition(column: Array, cut: float, rows: Array, target: Array) -> int:
    """Without branches: write rows to both ends, and move on at the end that they belong to."""
    low, high, odd = 0, len(rows), len(rows) % WIDTH
    for row in rows[:odd]:
        goes_left = integer(column[row] <= cut)
        target[ix(low)] = target[ix(high - 1)] = row
        low, high = low + goes_left, high - 1 + goes_left
    for start in range(odd, len(rows), WIDTH):
        sides = as_bits(gather(column, load(rows, start), 0) <= cut)
        group = gather(rows, load(_LEFT_FIRST, sides * WIDTH), start)
        store(target, low, group)
        store(target, high - WIDTH, group)
        low, high = low + _LEFT_COUNT[ix(sides)], high - WIDTH + _LEFT_COUNT[ix(sides)]
    return low


@inlined
def _left_mass(rows: Array, count: int, mass: Array, total: int) -> int:
    left_is_smaller, smaller = 2 * count < len(rows), 0
    for row in rows[:count] if left_is_smaller else rows[count:]:
        smaller += mass[row]
    return smaller if left_is_smaller else total - smaller


@inlined
def _midpoint(column: Array, cut: float, right_rows: Array) -> Any:
    above = np.float32(np.inf)
    for row in right_rows:
        above = min(above, column[row])
    return np.float64(cut) / 2 + np.float64(above) / 2


@inlined
def _queue(nodes: Nodes, stack: Array, top: int, limits: GrowthLimits, entry: Any) -> int:
    """Make a node a leaf, and leave it on the stack if it may still be split."""
    node, start, end, depth, total = entry
    weight, positive = total & LOW, total >> 32
    set_leaf(nodes, node, positive / weight)
    for field in range(5):
        stack[ix(top), field] = entry[field]
    mixed = (positive > 0) & (positive < weight)
    return top + (mixed & (depth < limits.max_depth) & (end - start >= 2 * limits.min_leaf))


@kernel
def grow_forest(
    columns: Array,
    ranks: Ranks,
    sampling: RowDraws,
    limits: GrowthLimits,
    state: Array,
    growth: Growth,
    work: Scratch,
    nodes: Nodes,
    roots: Array,
    out_of_bag: Array,
) -> int:
    """Fill `roots` and return the number of nodes. Empty `ranks` ask for random cuts.

    Unless it has no columns, `out_of_bag` gains each row's sum of votes and number of voters.
    """
    mass, stack, used = growth.mass, growth.stack, 0
    random_cuts = len(ranks.counts) == 0
    for tree in range(len(roots)):
        _draw_masses(sampling, state, mass)
        count, total = _list_rows(mass, growth.rows[0], np.bool_(True))
        roots[tree] = used
        top = _queue(nodes, stack, integer(0), limits, (used, 0, count, 0, total))
        used += 1
        while top:
            top -= 1
            node, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            total, rows = stack[top, 4], growth.rows[depth & 1][start:end]
            if random_cuts:
                feature, cut = random_split(columns, rows, mass, total, limits, state, work)
            else:
                feature, cut = best_split(ranks, rows, mass, total, limits, state, work)
            if feature < 0:
                continue
            column, target = columns[feature], growth.rows[~depth & 1][start:end]
            count = _partition(column, cut, rows, target)
            left = _left_mass(target, count, mass, total)
            threshold = cut if random_cuts else _midpoint(column, cut, target[count:])
            set_split(nodes, node, feature, threshold, used)
            middle = start + count
            top = _queue(
                nodes, stack, top, limits, (used + 1, middle, end, depth + 1, total - left)
            )
            top = _queue(nodes, stack, top, limits, (used, start, middle, depth + 1, left))
            used += 2
        if out_of_bag.shape[1]:
            rows = growth.rows[0][: _list_rows(mass, growth.rows[0], np.bool_(False))[0]]
            add_tree(nodes, roots[tree], columns.T, rows, out_of_bag[0])
            for row in rows:
                out_of_bag[1, row] += 1
    return used

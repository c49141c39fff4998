"""Leaf-wise boosting on histograms.

A bin is four numbers: the sums of gradients and of hessians, a count of rows, and padding. Small
nodes occupy few bins, so a 256-bit map marks those that are in use, and the rest are never read.
"""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import (
    Vector,
    gather,
    lane,
    load,
    lowest_bit,
    prefetch,
    splat,
    store,
)
from autopu_optuna.classifiers.kernels.tree_nodes import (
    Array,
    Nodes,
    inlined,
    integer,
    ix,
    kernel,
    set_leaf,
    set_split,
)

_MIN_HESSIAN = 1e-3
_BINS = 256
_INTEGERS = ("node", "start", "end", "slot", "feature", "bin", "left_size")
_REALS = ("gradient", "hessian", "value", "gain", "left_gradient", "left_hessian")
_LEAF = np.dtype([(name, np.int64) for name in _INTEGERS] + [(name, float) for name in _REALS])


class BoostingRules(NamedTuple):
    rate: float
    min_leaf: int
    l2: float


class Binned(NamedTuple):
    """A table and a tree's working memory.

    `pool` and `maps` hold a histogram and a map for each slot and feature. `tally` is all zero
    between uses, and row b of `bits` is the map of bin b alone.
    """

    bins: Array
    edges: Array
    terms: Array
    rows: Array
    spare: Array
    tally: Array
    pool: Array
    maps: Array
    bits: Array
    leaves: Array


def new_binned(bins: Array, edges: Array, max_leaves: int) -> Binned:
    n_features, n_rows = bins.shape
    bits = np.packbits(np.eye(_BINS, dtype=bool), axis=1, bitorder="little").view("<i8")
    return Binned(
        bins,
        edges,
        terms=np.zeros((n_rows, 4)),
        rows=np.empty(n_rows, np.uint32),
        spare=np.empty(n_rows, np.uint32),
        tally=np.zeros((_BINS, 4)),
        pool=np.empty((max_leaves, n_features, _BINS, 4)),
        maps=np.empty((max_leaves, n_features, 4), np.int64),
        bits=bits.astype(np.int64),
        leaves=np.zeros(max_leaves, _LEAF),
    )


@inlined
def _newton_step(gradient: float, hessian: float, l2: float) -> float:
    return -gradient / (hessian + l2 + 1e-15)


@inlined
def _count_row(data: Binned, row: int, level: int) -> Vector:
    at = 4 * integer(level)
    store(data.tally, at, load(data.tally, at) + load(data.terms, 4 * integer(row)))
    return load(data.bits, at)


@inlined
def _tally(data: Binned, feature: int, rows: Array) -> Vector:
    """Sum rows into `tally`, and return their map."""
    bins, whole, used = data.bins[feature], len(rows) & -8, splat(integer(0))
    for start in range(0, whole, 8):
        # Loading eight addresses before any store keeps the loads from waiting for the stores.
        levels = gather(bins, load(rows, start), 0)
        for k in range(8):
            used = used | _count_row(data, rows[ix(start + k)], lane(levels, k))
    for row in rows[whole:]:
        used = used | _count_row(data, row, bins[row])
    return used


@inlined
def _histogram(data: Binned, feature: int, rows: Array, slot: int, parent: int) -> None:
    """Put rows in `slot` and take them out of slot `parent`. Either may be -1 for none."""
    own, rest = data.pool[slot, feature], data.pool[parent, feature]
    used = _tally(data, feature, rows)
    if slot >= 0:
        store(data.maps[slot, feature], 0, used)
    for word in range(4):
        bits, emptied = lane(used, word), 0
        while bits:
            at, bit = 4 * (64 * word + lowest_bit(bits)), bits & -bits
            bits &= bits - 1
            sums = load(data.tally, at)
            store(data.tally, at, splat(np.float64(0)))
            if slot >= 0:
                store(own, at, sums)
            if parent >= 0:
                left_over = load(rest, at) - sums
                store(rest, at, left_over)
                emptied |= bit & -integer(lane(left_over, 2) < 1)
        data.maps[parent, feature, word] &= ~emptied


@inlined
def _scan(data: Binned, leaf: Any, feature: int, settings: BoostingRules) -> None:
    """Improve a leaf's best split with one feature. The first of equal gains wins."""
    sums, l2, least = data.pool[leaf.slot, feature], settings.l2, float(settings.min_leaf)
    gradient, hessian, most = leaf.gradient, leaf.hessian, leaf.end - leaf.start - least
    loss, left_g, left_h, size = gradient * leaf.value, 0.0, 0.0, 0.0
    bar = (leaf.gain - loss) * (1 - 1e-10)
    for word in range(4):
        bits = data.maps[leaf.slot, feature, word]
        while bits:
            level = ix(64 * word + lowest_bit(bits))
            bits &= bits - 1
            left_g, left_h = left_g + sums[level, 0], left_h + sums[level, 1]
            size += sums[level, 2]
            prefetch(sums, 4 * (integer(level) + _BINS))  # The next feature's bins.
            if size < least:
                continue
            if size > most:
                return
            right_g, right_h = gradient - left_g, hessian - left_h
            a, b = left_h + l2, right_h + l2
            # This test needs no division, and few cuts pass it.
            if left_g * left_g * b + right_g * right_g * a < bar * a * b:
                continue
            gain = loss - left_g * _newton_step(left_g, left_h, l2)
            gain -= right_g * _newton_step(right_g, right_h, l2)
            if gain > leaf.gain and min(left_h, right_h) >= _MIN_HESSIAN:
                leaf.gain, leaf.feature, leaf.bin = gain, feature, level
                leaf.left_gradient, leaf.left_hessian, leaf.left_size = left_g, left_h, size
                bar = (gain - loss) * (1 - 1e-10)


@inlined
def _open(leaf: Any, node: int, span: Any, gradient: float, hessian: float, l2: float) -> None:
    leaf.node, leaf.start, leaf.end, leaf.gain = node, span[0], span[1], 0.0
    leaf.gradient, leaf.hessian, leaf.value = gradient, hessian, _newton_step(gradient, hessian, l2)


@inlined
def _open_root(data: Binned, root: int, settings: BoostingRules) -> None:
    leaf, n_rows, total = data.leaves[0], len(data.rows), splat(np.float64(0))
    for row in range(n_rows):
        data.rows[row] = row
        total = total + load(data.terms, 4 * row)
    _open(leaf, root, (integer(0), n_rows), lane(total, 0), lane(total, 1), settings.l2)
    # As in scikit-learn, a root that is never split adds nothing.
    leaf.value, leaf.slot = 0.0, 0
    for feature in range(len(data.bins)):
        _histogram(data, feature, data.rows, leaf.slot, integer(-1))
        _scan(data, leaf, feature, settings)


@inlined
def _partition(data: Binned, leaf: Any) -> None:
    bins, low, high = data.bins[leaf.feature], leaf.start, 0
    for row in data.rows[leaf.start : leaf.end]:
        data.rows[ix(low)] = data.spare[ix(high)] = row
        low += bins[row] <= leaf.bin
        high += bins[row] > leaf.bin
    for i in range(high):
        data.rows[low + i] = data.spare[i]


@inlined
def _split(data: Binned, large: int, small: int, child: int, l2: float) -> None:
    """Replace leaf `large` by its larger child, and put the other at `small`."""
    leaf = data.leaves[large]
    _partition(data, leaf)
    start, middle, end = leaf.start, leaf.start + leaf.left_size, leaf.end
    left_g, left_h = leaf.left_gradient, leaf.left_hessian
    right_g, right_h = leaf.gradient - left_g, leaf.hessian - left_h
    left, right = (small, large) if middle - start < end - middle else (large, small)
    _open(data.leaves[left], child, (start, middle), left_g, left_h, l2)
    _open(data.leaves[right], child + 1, (middle, end), right_g, right_h, l2)


@inlined
def _set_terms(terms: Array, y: Array, weights: Array, raw: Array) -> None:
    """The log loss's derivatives, in single precision like scikit-learn's."""
    for row in range(len(terms)):
        odds = np.exp(min(-raw[row], 300.0))
        terms[row, 0] = np.float32(weights[row] * (((1 - y[row]) - y[row] * odds) / (1 + odds)))
        terms[row, 1] = np.float32(weights[row] * (odds / (1 + odds) ** 2))
        terms[row, 2] = 1.0


@kernel
def boost_once(
    data: Binned,
    y: Array,
    weights: Array,
    raw: Array,
    settings: BoostingRules,
    nodes: Nodes,
    root: int,
) -> int:
    """Add one tree to the log odds in `raw`, and return the next free node."""
    _set_terms(data.terms, y, weights, raw)
    _open_root(data, root, settings)
    leaves, count, free_slot = data.leaves, 1, 1
    while count < len(leaves):
        large, small, child = 0, count, root + 2 * count - 1
        for index in range(count):
            large = index if leaves[index].gain > leaves[large].gain else large
        leaf, other = leaves[large], leaves[small]
        if leaf.gain <= 0:
            break
        set_split(nodes, leaf.node, leaf.feature, data.edges[leaf.feature, leaf.bin], child)
        _split(data, large, small, child, settings.l2)
        count += 1
        if count == len(leaves) or leaf.end - leaf.start < 2 * settings.min_leaf:
            continue
        rows = data.rows[other.start : other.end]
        small_can_split = len(rows) >= 2 * settings.min_leaf
        other.slot = free_slot if small_can_split else -1
        free_slot += small_can_split
        for feature in range(len(data.bins)):
            _histogram(data, feature, rows, other.slot, leaf.slot)
            for side in range(1 + small_can_split):
                _scan(data, leaves[small if side else large], feature, settings)
    for index in range(count):
        leaf = leaves[index]
        set_leaf(nodes, leaf.node, leaf.value * settings.rate)
        for row in data.rows[leaf.start : leaf.end]:
            raw[row] += leaf.value * settings.rate
    return root + 2 * count - 1

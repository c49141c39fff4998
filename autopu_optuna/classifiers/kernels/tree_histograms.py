"""Leaf-wise boosting on histograms that list only their occupied bins.

A histogram entry is four numbers: the sums of gradients and of hessians, a count of rows, and
the bin. Small nodes occupy few bins, so the work follows the rows and not the 255 bins.
"""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_bins import MAX_BINS
from autopu_optuna.classifiers.kernels.tree_lanes import lane, load, splat, store
from autopu_optuna.classifiers.kernels.tree_nodes import (
    Array,
    Nodes,
    inlined,
    ix,
    kernel,
    set_leaf,
    set_split,
)

_MIN_HESSIAN = 1e-3
_INTEGERS = ("node", "start", "end", "offset", "stride", "feature", "bin", "left_size")
_REALS = ("gradient", "hessian", "value", "gain", "left_gradient", "left_hessian")
_LEAF = np.dtype([(name, np.int64) for name in _INTEGERS] + [(name, float) for name in _REALS])


class Settings(NamedTuple):
    rate: float
    min_leaf: int
    l2: float


class Binned(NamedTuple):
    """A table and a tree's working memory.

    A leaf's histogram of feature f starts at entry `offset + f * stride` of `pool`, and has
    `lengths[leaf, f]` entries. `tally` is all zero between uses.
    """

    bins: Array
    edges: Array
    terms: Array
    rows: Array
    spare: Array
    tally: Array
    pool: Array
    lengths: Array
    leaves: Array


def new_binned(bins: Array, edges: Array, max_leaves: int) -> Binned:
    n_features, n_rows = bins.shape
    # Only the smaller child of a split needs new entries, which bounds their sum.
    entries = min(max_leaves * (MAX_BINS + 1), n_rows * (n_rows.bit_length() + 2))
    return Binned(
        bins,
        edges,
        terms=np.zeros((n_rows, 4)),
        rows=np.empty(n_rows, np.uint32),
        spare=np.empty(n_rows, np.uint32),
        tally=np.zeros((MAX_BINS, 4)),
        pool=np.empty((entries * n_features, 4)),
        lengths=np.empty((max_leaves, n_features), np.int64),
        leaves=np.zeros(max_leaves, _LEAF),
    )


@inlined
def _newton_step(gradient: float, hessian: float, l2: float) -> float:
    return -gradient / (hessian + l2 + 1e-15)


@inlined
def _tally(data: Binned, feature: int, rows: Array) -> None:
    bins = data.bins[feature]
    for row in rows:
        at = 4 * np.int64(bins[row])
        store(data.tally, at, load(data.tally, at) + load(data.terms, 4 * np.int64(row)))


@inlined
def _scan(data: Binned, index: int, feature: int, settings: Settings) -> None:
    """Improve a leaf's best split with one feature. The first of equal gains wins."""
    leaf, pool, l2 = data.leaves[index], data.pool, settings.l2
    gradient, hessian, best = leaf.gradient, leaf.hessian, leaf.gain
    loss, most = gradient * leaf.value, float(leaf.end - leaf.start - settings.min_leaf)
    first, bar = leaf.offset + feature * leaf.stride, (best - loss) * (1 - 1e-10)
    left_g = left_h = size = 0.0
    for entry in range(ix(first), ix(first + data.lengths[index, feature])):
        left_g, left_h, size = (
            left_g + pool[entry, 0],
            left_h + pool[entry, 1],
            size + pool[entry, 2],
        )
        if size > most:
            break
        right_g, right_h = gradient - left_g, hessian - left_h
        a, b = left_h + l2, right_h + l2
        # This test needs no division, and few cuts pass it.
        if left_g * left_g * b + right_g * right_g * a < bar * a * b or size < settings.min_leaf:
            continue
        gain = loss - left_g * _newton_step(left_g, left_h, l2)
        gain -= right_g * _newton_step(right_g, right_h, l2)
        if gain > best and min(left_h, right_h) >= _MIN_HESSIAN:
            best, bar = gain, (gain - loss) * (1 - 1e-10)
            leaf.gain, leaf.feature, leaf.bin = gain, feature, pool[entry, 3]
            leaf.left_gradient, leaf.left_hessian, leaf.left_size = left_g, left_h, size


@inlined
def _open(leaf: Any, node: int, span: Any, gradient: float, hessian: float, l2: float) -> None:
    leaf.node, leaf.start, leaf.end, leaf.gain = node, span[0], span[1], 0.0
    leaf.gradient, leaf.hessian, leaf.value = gradient, hessian, _newton_step(gradient, hessian, l2)


@inlined
def _open_root(data: Binned, root: int, settings: Settings) -> None:
    leaf, n_rows, total = data.leaves[0], len(data.rows), splat(np.float64(0))
    for row in range(n_rows):
        data.rows[row] = row
        total = total + load(data.terms, 4 * row)
    _open(leaf, root, (np.int64(0), n_rows), lane(total, 0), lane(total, 1), settings.l2)
    # As in scikit-learn, a root that is never split adds nothing.
    leaf.value, leaf.offset, leaf.stride = 0.0, 0, min(n_rows, MAX_BINS) + 1
    for feature in range(len(data.bins)):
        _tally(data, feature, data.rows)
        entry = first = feature * leaf.stride
        for level in range(MAX_BINS):
            sums = load(data.tally, 4 * level)
            store(data.tally, 4 * level, splat(np.float64(0)))
            store(data.pool, 4 * entry, sums)
            data.pool[ix(entry), 3] = level
            entry += lane(sums, 2) > 0
        data.lengths[0, feature] = entry - first
        _scan(data, np.int64(0), feature, settings)


@inlined
def _divide_histogram(data: Binned, large: int, small: int, feature: int) -> None:
    """Move the tallied rows out of the parent's histogram, which becomes the larger child's."""
    kept = first = data.leaves[large].offset + feature * data.leaves[large].stride
    moved = first_moved = data.leaves[small].offset + feature * data.leaves[small].stride
    for entry in range(first, first + data.lengths[large, feature]):
        level = data.pool[ix(entry), 3]
        part = load(data.tally, 4 * np.int64(level))
        rest = load(data.pool, 4 * entry) - part
        store(data.tally, 4 * np.int64(level), splat(np.float64(0)))
        store(data.pool, 4 * kept, rest)
        store(data.pool, 4 * moved, part)
        data.pool[ix(moved), 3] = level
        kept += lane(rest, 2) > 0
        moved += lane(part, 2) > 0
    data.lengths[large, feature], data.lengths[small, feature] = kept - first, moved - first_moved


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
    data: Binned, y: Array, weights: Array, raw: Array, settings: Settings, nodes: Nodes, root: int
) -> int:
    """Add one tree to the log odds in `raw`, and return the next free node."""
    _set_terms(data.terms, y, weights, raw)
    _open_root(data, root, settings)
    leaves, count, n_features = data.leaves, 1, len(data.bins)
    free = leaves[0].stride * n_features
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
        other.offset, other.stride = free, min(len(rows), MAX_BINS) + 1
        small_can_split = len(rows) >= 2 * settings.min_leaf
        free += other.stride * n_features * small_can_split
        for feature in range(n_features):
            _tally(data, feature, rows)
            _divide_histogram(data, large, small, feature)
            for side in range(1 + small_can_split):
                _scan(data, small if side else large, feature, settings)
    for index in range(count):
        leaf = leaves[index]
        set_leaf(nodes, leaf.node, leaf.value * settings.rate)
        for row in data.rows[leaf.start : leaf.end]:
            raw[row] += leaf.value * settings.rate
    return root + 2 * count - 1

"""Gini split searches for forests, none of which sorts.

A row's weight is a whole number, such as its bootstrap count. Its `mass` holds that weight in
the low 32 bits and again in the high ones if it is positive, so one addition keeps both sums.
"""

from typing import Any, NamedTuple

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import (
    WIDTH,
    Vector,
    as_floats,
    gather,
    lane,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    running_sum,
    splat,
    store,
    where,
)
from autopu_optuna.classifiers.kernels.tree_nodes import (
    Array,
    GrowthLimits,
    draw_next,
    inlined,
    ix,
)

LOW = 0xFFFFFFFF
# Gains are never negative, so these rank below any real one.
CONSTANT = np.float32(-2)
LEAF_TOO_SMALL = np.float32(-1)
_PAIRWISE_ROWS = 128
_DENSE_LEVELS_PER_ROW = 24


class Ranks(NamedTuple):
    """Each value's rank among its feature's distinct values, and each rank's largest value.

    `slots` are the ranks' places in a histogram where each lane holds one run of ranks, so that
    adding whole vectors makes prefix sums.
    """

    codes: Array
    slots: Array
    tops: Array
    counts: Array


class Scratch(NamedTuple):
    """Working memory of the searches. The last five are all zero between searches."""

    features: Array
    packed: Array
    codes: Array
    values: Array
    dense: Array
    masses: Array
    sizes: Array
    words: Array
    groups: Array


def new_scratch(n_rows: int, n_features: int) -> Scratch:
    padded = n_rows + WIDTH
    return Scratch(
        features=np.arange(n_features + WIDTH, dtype=np.int32),
        packed=np.empty(padded, np.int32),
        codes=np.zeros(_PAIRWISE_ROWS + 2 * WIDTH, np.int32),
        values=np.empty(n_rows * WIDTH, np.float32),
        dense=np.zeros(padded, np.int32),
        masses=np.zeros(n_rows, np.int64),
        sizes=np.zeros(n_rows, np.int32),
        words=np.zeros(n_rows // 64 + 1, np.int64),
        groups=np.zeros(n_rows // 4096 + 1, np.int64),
    )


@inlined
def split_gains(weight: Vector, positive: Vector, total: int) -> Vector:
    """A multiple of the fall in impurity, from the left side's sums; NaN if a side is empty."""
    left, right = as_floats(weight), as_floats(splat(np.int32(total & LOW)) - weight)
    contrast = (
        as_floats(positive) * right - as_floats(splat(np.int32(total >> 32)) - positive) * left
    )
    return contrast * contrast / (left * right)


@inlined
def limit_leaves(gains: Vector, sizes: Vector, size: int, min_leaf: int) -> Vector:
    allowed = (sizes >= min_leaf) & (sizes <= size - min_leaf)
    return where(allowed, gains, where(gains >= 0, LEAF_TOO_SMALL, gains))


@inlined
def _packed_gains(sums: Vector, total: int, size: int, min_leaf: int) -> Vector:
    if min_leaf == 1:
        return split_gains(sums & 0xFFFF, sums >> 16, total)
    gains = split_gains(sums & 0x3FF, (sums >> 10) & 0x3FF, total)
    return limit_leaves(gains, sums >> 20, size, min_leaf)


@inlined
def _pack(rows: Array, mass: Array, min_leaf: int, packed: Array) -> None:
    """Masses in 32 bits, with a count of rows when leaves have a least size."""
    shift, one_row = (16, 0) if min_leaf == 1 else (10, 1 << 20)
    for i in range(len(rows)):
        packed[i] = mass[rows[i]] | (mass[rows[i]] >> (32 - shift)) | one_row


@inlined
def first_best(gains: Vector, codes: Vector) -> Any:
    best = largest(gains)
    return best, LOW // 2 - largest(where(gains >= best, codes ^ (LOW // 2), 0))


@inlined
def _search_pairs(codes: Array, rows: Array, total: int, min_leaf: int, work: Scratch) -> Any:
    """For few rows: try each row's code as the cut, against every row."""
    for i in range(len(rows)):
        work.codes[i] = codes[rows[i]]
    best, best_codes = splat(CONSTANT), splat(np.int32(0))
    for start in range(0, len(rows), WIDTH):
        cuts = where(lane_numbers() < len(rows) - start, load(work.codes, start), -1)
        sums = splat(np.int32(0))
        for i in range(len(rows)):
            sums = sums + where(cuts < work.codes[i], 0, splat(work.packed[i]))
        gains = _packed_gains(sums, total, len(rows), min_leaf)
        best_codes = where((gains >= best) & (cuts < best_codes), cuts, best_codes)
        best_codes, best = where(gains > best, cuts, best_codes), where(gains > best, gains, best)
    return first_best(best, best_codes)


@inlined
def _search_dense(
    slots: Array, levels: int, rows: Array, total: int, min_leaf: int, work: Scratch
) -> Any:
    """For rows that fill many of the feature's levels: prefix sums of a histogram."""
    whole = len(rows) & -WIDTH
    for start in range(0, whole, WIDTH):
        at = ix(start)
        # Loading eight addresses before any store keeps the loads from waiting for the stores.
        group = gather(slots, load(rows, start), 0)
        for k in range(WIDTH):
            work.dense[lane(group, k)] += work.packed[at + ix(k)]
    for i in range(ix(whole), ix(len(rows))):
        work.dense[slots[rows[i]]] += work.packed[i]
    zero = runs = splat(np.int32(0))
    for start in range(0, levels, WIDTH):
        runs = runs + load(work.dense, start)
    sums, cuts = running_sum(runs) - runs, lane_numbers() * ((levels - 1) // WIDTH + 1)
    best, best_codes = splat(CONSTANT), zero
    for start in range(0, levels, WIDTH):
        sums = sums + load(work.dense, start)
        store(work.dense, start, zero)
        gains = _packed_gains(sums, total, len(rows), min_leaf)
        best_codes, best = where(gains > best, cuts, best_codes), where(gains > best, gains, best)
        cuts = cuts + 1
    return first_best(best, best_codes)


@inlined
def _search_sparse(
    codes: Array, levels: int, rows: Array, mass: Array, total: int, min_leaf: int, work: Scratch
) -> Any:
    """For any node: visit the occupied levels in order, through a two-level bitmap."""
    for row in rows:
        code = np.int64(codes[row])
        work.masses[code] += mass[row]
        work.sizes[code] += 1
        work.words[code >> 6] |= 1 << (code & 63)
        work.groups[code >> 12] |= 1 << ((code >> 6) & 63)
    best, best_code, left, size = CONSTANT, 0, 0, 0
    for group in range((levels >> 12) + 1):
        words, work.groups[group] = work.groups[group], 0
        while words:
            word = group * 64 + lowest_bit(words)
            words &= words - 1
            bits, work.words[ix(word)] = work.words[ix(word)], 0
            while bits:
                code = word * 64 + lowest_bit(bits)
                bits &= bits - 1
                left, work.masses[ix(code)] = left + work.masses[ix(code)], 0
                size, work.sizes[ix(code)] = size + work.sizes[ix(code)], 0
                right = total - left
                contrast = np.float32((left >> 32) * (right & LOW) - (right >> 32) * (left & LOW))
                gain = contrast * contrast / np.float32((left & LOW) * (right & LOW))
                if gain > best:
                    if min(size, len(rows) - size) >= min_leaf:
                        best, best_code = gain, code
                    else:
                        best = max(best, LEAF_TOO_SMALL)
    return best, best_code


@inlined
def best_split(
    ranks: Ranks,
    rows: Array,
    mass: Array,
    total: int,
    limits: GrowthLimits,
    state: Array,
    work: Scratch,
) -> Any:
    """The feature (-1 for none) and the largest value that goes left."""
    n_features, min_leaf = len(ranks.counts), limits.min_leaf
    packable = (total & LOW) < (1 << 16 if min_leaf == 1 else 1 << 10)
    if packable:
        _pack(rows, mass, min_leaf, work.packed)
    perfect = np.float32((total >> 32) * ((total & LOW) - (total >> 32)))
    best, best_feature, best_code = CONSTANT, 0, 0
    for drawn in range(n_features):
        # Constant features count as drawn, but the draws go on until one feature varies.
        if best >= perfect or (drawn >= limits.max_features and best > CONSTANT):
            break
        feature = draw_next(state, work.features, drawn, n_features)
        codes, levels = ranks.codes[ix(feature)], ranks.counts[ix(feature)]
        if packable and len(rows) <= _PAIRWISE_ROWS and len(rows) ** 2 < 6 * levels:
            gain, code = _search_pairs(codes, rows, total, min_leaf, work)
        elif packable and levels <= _DENSE_LEVELS_PER_ROW * len(rows):
            slots = ranks.slots[ix(feature)]
            gain, code = _search_dense(slots, levels, rows, total, min_leaf, work)
        else:
            gain, code = _search_sparse(codes, levels, rows, mass, total, min_leaf, work)
        better = gain > best
        best_feature = feature if better else best_feature
        best_code = code if better else best_code
        best = gain if better else best
    return (best_feature if best >= 0 else -1), ranks.tops[ix(best_feature), ix(best_code)]

"""The split search of extra trees: eight features at a time, one in each lane."""

from typing import Any

import numpy as np

from autopu_optuna.classifiers.kernels.tree_lanes import (
    WIDTH,
    Vector,
    as_floats,
    gather,
    lane,
    lane_numbers,
    load,
    splat,
    store,
    where,
)
from autopu_optuna.classifiers.kernels.tree_nodes import (
    MIN_GAP,
    Array,
    GrowthLimits,
    draw_next,
    inlined,
    random_bits,
)
from autopu_optuna.classifiers.kernels.tree_splits import (
    CONSTANT,
    Scratch,
    first_best,
    limit_leaves,
    split_gains,
)


@inlined
def _uniform_lanes(state: Array) -> Vector:
    """Eight numbers in [0, 1), by MurmurHash3's finaliser."""
    bits = lane_numbers() * 0x9E3779B9 + random_bits(state)
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return as_floats(bits >> 8) * 2.0**-24


@inlined
def _random_cuts(columns: Array, features: Vector, rows: Array, state: Array, values: Array) -> Any:
    """A uniform cut in each feature's range, NaN if it is constant. Fills `values`."""
    low, high = splat(np.float32(np.inf)), splat(np.float32(-np.inf))
    for i in range(len(rows)):
        x = gather(columns, features, rows[i])
        store(values, i * WIDTH, x)
        low, high = where(x < low, x, low), where(x > high, x, high)
    share = _uniform_lanes(state)
    cuts = (low - low * share) + high * share
    return where(high > low + MIN_GAP, where((cuts > low) & (cuts < high), cuts, low), np.nan)


@inlined
def _cut_gains(
    cuts: Vector, values: Array, rows: Array, mass: Array, total: int, min_leaf: int
) -> Vector:
    weight = positive = sizes = splat(np.int32(0))
    for i in range(len(rows)):
        left = load(values, i * WIDTH) <= cuts
        weight = weight + where(left, splat(np.int32(mass[rows[i]])), 0)
        positive = positive + where(left, splat(np.int32(mass[rows[i]] >> 32)), 0)
        sizes = sizes + where(left, np.int32(1), 0)
    gains = limit_leaves(split_gains(weight, positive, total), sizes, len(rows), min_leaf)
    return where(gains > CONSTANT, gains, CONSTANT)


@inlined
def random_split(
    columns: Array,
    rows: Array,
    mass: Array,
    total: int,
    limits: GrowthLimits,
    state: Array,
    work: Scratch,
) -> Any:
    """The best of one random cut a feature, as (feature or -1, cut)."""
    n_features, drawn = len(columns), 0
    best, best_feature, best_cut = CONSTANT, 0, np.float32(0)
    while drawn < limits.max_features or (best == CONSTANT and drawn < n_features):
        extra = drawn >= limits.max_features
        count = min(WIDTH, (n_features if extra else limits.max_features) - drawn)
        features = splat(np.int32(0))
        for k in range(count):
            feature = draw_next(state, work.features, drawn + k, n_features)
            features = where(lane_numbers() >= k, feature, features)
        drawn += count
        cuts = _random_cuts(columns, features, rows, state, work.values)
        cuts = where(lane_numbers() < count, cuts, np.nan)
        gains = _cut_gains(cuts, work.values, rows, mass, total, limits.min_leaf)
        # Past the quota, the first feature that varies is taken, however good the others are.
        merit = where(gains > CONSTANT, 0, gains) if extra else gains
        winner = first_best(merit, lane_numbers())[1]
        if lane(gains, winner) > best:
            best, best_cut = lane(gains, winner), lane(cuts, winner)
            best_feature = lane(features, winner)
    return (best_feature if best >= 0 else -1), best_cut

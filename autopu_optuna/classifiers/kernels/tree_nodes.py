"""What every tree kernel shares: the node layout, prediction and random draws."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from autopu_optuna.classifiers.kernels.caching import cached

Array: TypeAlias = NDArray[Any]

# Callers allocate everything, so the kernels run without numba's reference counting, which
# would otherwise cost more than a small node does.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
kernel = cached(no_cfunc_wrapper=True, **_OPTIONS)
inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)

# An unsigned index spares numba's test for a negative one.
ix: Any = np.uint64
# Numba compiles a function again for each literal argument, unless it is passed through this.
integer: Any = np.int64

# Like scikit-learn, trees do not cut between values that are this close.
MIN_GAP = np.float32(1e-7)
EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_ROWS = 512


class Nodes(NamedTuple):
    """A row at node i moves to i + step[i], or one further when its feature is over the threshold.

    A leaf has step 0 and an infinite threshold, so a row that has arrived stays put.
    """

    feature: Array
    threshold: Array
    step: Array
    value: Array


class GrowthLimits(NamedTuple):
    max_features: int
    min_leaf: int
    max_depth: int


def empty_nodes(count: int) -> Nodes:
    # One block, which the allocator keeps for the next fit; it would hand back four smaller ones.
    block = np.empty(3 * count)
    indices = block[2 * count :].view(np.uint32)
    return Nodes(indices[:count], block[:count], indices[count:], block[count : 2 * count])


def random_state(seed: int) -> Array:
    return np.array([seed], np.uint64)


@inlined
def set_leaf(nodes: Nodes, node: int, value: float) -> None:
    set_split(nodes, node, 0, np.inf, node)
    nodes.value[ix(node)] = value


@inlined
def set_split(nodes: Nodes, node: int, feature: int, threshold: float, left: int) -> None:
    nodes.feature[ix(node)] = feature
    nodes.threshold[ix(node)] = threshold
    nodes.step[ix(node)] = left - node
    nodes.value[ix(node)] = 0.0


@inlined
def random_bits(state: Array) -> Any:
    """32 bits from SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = state[0] + ix(0x9E3779B97F4A7C15)
    state[0] = bits
    bits = (bits ^ (bits >> ix(30))) * ix(0xBF58476D1CE4E5B9)
    return ((bits ^ (bits >> ix(27))) * ix(0x94D049BB133111EB)) >> ix(32)


@inlined
def random_below(state: Array, bound: int) -> Any:
    return np.int64((random_bits(state) * ix(bound)) >> ix(32))


@inlined
def draw_next(state: Array, pool: Array, drawn: int, size: int) -> Any:
    """One step of a shuffle: move a random item of `pool[drawn:size]` to `pool[drawn]`."""
    other = ix(drawn + random_below(state, size - drawn))
    item = pool[other]
    pool[other] = pool[ix(drawn)]
    pool[ix(drawn)] = item
    return np.int64(item)


@inlined
def _descend(nodes: Nodes, X: Array, row: int, node: int) -> int:
    return node + nodes.step[node] + ix(X[row, nodes.feature[node]] > nodes.threshold[node])


@inlined
def add_tree(nodes: Nodes, root: int, X: Array, rows: Array, total: Array) -> None:
    """Add one tree's values to `total[rows]`. Eight rows descend abreast to hide load latency."""
    last = len(rows) - 1
    for i in range(0, len(rows), 8):
        r0, r1 = rows[i], rows[min(i + 1, last)]
        r2, r3 = rows[min(i + 2, last)], rows[min(i + 3, last)]
        r4, r5 = rows[min(i + 4, last)], rows[min(i + 5, last)]
        r6, r7 = rows[min(i + 6, last)], rows[min(i + 7, last)]
        a = b = c = d = e = f = g = h = ix(root)
        before = ix(1)
        while a + b + c + d + e + f + g + h != before:
            before = a + b + c + d + e + f + g + h
            a, b = _descend(nodes, X, r0, a), _descend(nodes, X, r1, b)
            c, d = _descend(nodes, X, r2, c), _descend(nodes, X, r3, d)
            e, f = _descend(nodes, X, r4, e), _descend(nodes, X, r5, f)
            g, h = _descend(nodes, X, r6, g), _descend(nodes, X, r7, h)
        leaves = (a, b, c, d, e, f, g, h)
        for k in range(min(8, len(rows) - i)):
            total[rows[ix(i + k)]] += nodes.value[leaves[k]]


@kernel
def add_trees(nodes: Nodes, roots: Array, X: Array, rows: Array, total: Array) -> None:
    for start in range(0, len(rows), _BLOCK_ROWS):
        for root in roots:
            add_tree(nodes, root, X, rows[start : start + _BLOCK_ROWS], total)

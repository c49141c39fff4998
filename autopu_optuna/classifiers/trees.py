"""Any fitted tree ensemble as plain arrays, and the input handling that tree learners share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.checks import whole_number
from autopu_optuna.classifiers.kernels.tree_nodes import Array, GrowthLimits, Nodes, add_trees
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.errors import ImpossibleFit, InputError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_CHUNK_CELLS = 1 << 21
_NO_DEPTH_LIMIT = 1 << 31


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """Trees that start at `roots`, in the layout of `Nodes`.

    With `link` "mean" the probability is the mean of the leaves. With "logistic" their sum plus
    `offset` is the log odds. `precision` is the number of bits that features are rounded to.
    """

    kind: ClassVar[str] = "trees"

    feature: Array
    threshold: Array
    step: Array
    value: Array
    roots: Array
    link: str = "mean"
    offset: float = 0.0
    precision: int = 32

    def probability(self, X: Floats) -> Floats:
        nodes = Nodes(*map(kernel_array, (self.feature, self.threshold, self.step, self.value)))
        total = np.full(len(X), float(self.offset))
        size = max(512, _CHUNK_CELLS // X.shape[1])
        for start in range(0, len(X), size):
            chunk = X[start : start + size]
            chunk = kernel_array(single_precision(chunk) if self.precision == 32 else chunk, float)
            rows = np.arange(len(chunk), dtype=np.uint32)
            add_trees(nodes, kernel_array(self.roots), chunk, rows, total[start : start + size])
        if self.link == "mean":
            return total / len(self.roots)
        return 1 / (1 + np.exp(np.minimum(-total, 700)))

    def check(self, n_features: int) -> None:
        for name in ("feature", "threshold", "step", "value", "roots"):
            array = getattr(self, name)
            dtype = float if name in ("threshold", "value") else np.uint32
            is_vector = isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype == dtype
            require(is_vector and len(array) > 0, f"{name} is not a vector of {np.dtype(dtype)}")
        count = len(self.step)
        require(
            len(self.feature) == len(self.threshold) == len(self.value) == count, "ragged nodes"
        )
        require(self.feature.max() < n_features, "a node reads a column that is not there")
        # Steps only go forward, so there is no cycle.
        leaf = self.step == 0
        farthest = (np.arange(count) + self.step + ~leaf).max()
        require(max(farthest, self.roots.max()) < count, "a node is out of range")
        sound = np.where(leaf, self.threshold == np.inf, ~np.isnan(self.threshold))
        require(sound.all(), "a threshold is invalid")
        require(np.isfinite(self.value).all(), "a leaf is not finite")
        self._check_link()

    def _check_link(self) -> None:
        require(isinstance(self.link, str) and self.link in ("mean", "logistic"), "unknown link")
        require(isinstance(self.precision, int) and self.precision in (32, 64), "unknown precision")
        require(isinstance(self.offset, int | float) and abs(self.offset) < 1e300, "bad offset")
        if self.link == "mean":
            shares = self.offset == 0 and self.value.min() >= 0 and self.value.max() <= 1
            require(shares, "a leaf is not a probability")


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"invalid tree model: {problem}")


def join(parts: Sequence[tuple[Nodes, Array]], **fields: Any) -> Trees:
    """One ensemble from pairs of nodes and their roots."""
    if len(parts) == 1:
        nodes, roots = parts[0]
        feature, threshold, step, value = (array.copy() for array in nodes)
        return Trees(feature, threshold, step, value, roots, **fields)
    starts = np.cumsum([0] + [len(nodes.step) for nodes, _ in parts[:-1]])
    roots = np.concatenate([part[1] + start for part, start in zip(parts, starts, strict=True)])
    feature, threshold, step, value = map(np.concatenate, zip(*(p[0] for p in parts), strict=True))
    return Trees(feature, threshold, step, value, roots.astype(np.uint32), **fields)


def first_nodes(nodes: Nodes, count: int) -> Nodes:
    return Nodes(*(array[:count] for array in nodes))


def kernel_array(array: Array, dtype: Any = None) -> Array:
    """C-ordered, aligned and writable, since anything else would compile a kernel again."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.behaved else array.copy()


def single_precision(X: Floats) -> Array:
    return X.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)


def training_columns(X: Floats) -> Array:
    """One feature a row, in the single precision that scikit-learn's trees work in."""
    with np.errstate(over="ignore"):
        columns = np.array(X.T, np.float32, order="C")
    if not np.isfinite(columns).all():
        raise ImpossibleFit("trees need values within single precision: rescale the features")
    return columns


def row_weights(weights: Floats | None, n_rows: int) -> Floats:
    if weights is None:
        return np.ones(n_rows)
    weights = np.array(weights, float)
    if weights.shape != (n_rows,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError("bad sample weights: give one finite, non-negative number for each row")
    if not weights.any():
        raise ImpossibleFit("every sample weight is zero")
    return weights


def prior_log_odds(y: Flags, weights: Floats, margin: float) -> float:
    share = min(max(np.average(y, weights=weights), margin), 1 - margin)
    if 0.3 <= share <= 0.65:  # The ratio would lose digits near one half.
        return math.log1p(2 * share - 1) - math.log1p(1 - 2 * share)
    return math.log(share / (1 - share))


def tree_limits(
    n_features: int, max_features: str | float | None, min_samples_leaf: int, max_depth: int | None
) -> GrowthLimits:
    if max_features is None:
        count = n_features
    elif max_features == "sqrt":
        count = int(n_features**0.5)
    elif isinstance(max_features, float) and 0 < max_features <= 1:
        count = max(1, int(max_features * n_features))
    else:
        raise InputError(f"max_features is {max_features!r}: give 'sqrt', a fraction or None")
    depth = _NO_DEPTH_LIMIT if max_depth is None else whole_number("max_depth", max_depth)
    return GrowthLimits(count, whole_number("min_samples_leaf", min_samples_leaf), depth)

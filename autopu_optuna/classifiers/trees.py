"""Any fitted tree ensemble as plain arrays."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.tree_inputs import Array, kernel_array, single_precision

if TYPE_CHECKING:
    from autopu_optuna.classifiers.kernels.tree_nodes import Nodes

_CHUNK_CELLS = 1 << 21
# Loading numba takes as long as numpy does for about two million descents of one row through one
# tree. So a process starts with numpy, and changes over once it has been asked for half as many.
_NUMPY_DESCENTS, _DESCENTS_PER_CALL = 1_000_000, 1_000  # The second is numpy's overhead.
_descents = 0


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
        add = self._add_with_kernel if _kernel_pays(len(X) * len(self.roots)) else self._add
        total = np.full(len(X), float(self.offset))
        size = max(512, _CHUNK_CELLS // X.shape[1])
        for start in range(0, len(X), size):
            chunk = X[start : start + size]
            chunk = kernel_array(single_precision(chunk) if self.precision == 32 else chunk, float)
            add(chunk, total[start : start + size])
        if self.link == "mean":
            return total / len(self.roots)
        return 1 / (1 + np.exp(np.minimum(-total, 700)))

    def _add_with_kernel(self, X: Floats, total: Floats) -> None:
        from autopu_optuna.classifiers.kernels.tree_nodes import Nodes, add_trees

        nodes = Nodes(*map(kernel_array, (self.feature, self.threshold, self.step, self.value)))
        add_trees(nodes, kernel_array(self.roots), X, np.arange(len(X), dtype=np.uint32), total)

    def _add(self, X: Floats, total: Floats) -> None:
        """Add each row's leaves to `total`, in the kernel's order, so that they round alike."""
        rows, nodes = np.arange(len(X)), self.roots.astype(np.intp)[:, None].repeat(len(X), axis=1)
        while (steps := self.step[nodes]).any():
            nodes += steps + (X[rows, self.feature[nodes]] > self.threshold[nodes])
        total[:] = np.vstack([total, self.value[nodes]]).cumsum(axis=0)[-1]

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


def _kernel_pays(descents: int) -> bool:
    global _descents
    _descents += descents + _DESCENTS_PER_CALL
    return _descents > _NUMPY_DESCENTS or "numba" in sys.modules


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"invalid tree model: {problem}")


def join(parts: Sequence[tuple["Nodes", Array]], **fields: Any) -> Trees:
    """One ensemble from pairs of nodes and their roots."""
    if len(parts) == 1:
        nodes, roots = parts[0]
        feature, threshold, step, value = (array.copy() for array in nodes)
        return Trees(feature, threshold, step, value, roots, **fields)
    starts = np.cumsum([0] + [len(nodes.step) for nodes, _ in parts[:-1]])
    roots = np.concatenate([part[1] + start for part, start in zip(parts, starts, strict=True)])
    feature, threshold, step, value = map(np.concatenate, zip(*(p[0] for p in parts), strict=True))
    return Trees(feature, threshold, step, value, roots.astype(np.uint32), **fields)


def first_nodes(nodes: "Nodes", count: int) -> "Nodes":
    return type(nodes)(*(array[:count] for array in nodes))

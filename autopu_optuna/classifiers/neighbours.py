"""k nearest neighbours. Which of several equally near rows counts is not specified."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import guards
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.kernels.distances import keep_nearest
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.radial import squared_norms
from autopu_optuna.classifiers.spec import ClassifierSpec, FitSize
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.validation import whole_number


def _lifted(X: Floats, query: bool) -> NDArray[np.float32]:
    """Rows such that query @ stored.T is just below their squared distance, despite rounding."""
    X = X.clip(-guards.LARGEST_SINGLE, guards.LARGEST_SINGLE)  # which lengthens no distance
    lifted = np.ones((len(X), X.shape[1] + 2), np.float32)
    lifted[:, :-2] = -2 * X if query else X
    lifted[:, -1 if query else -2] = squared_norms(X) * (1 - 2e-7 * (X.shape[1] + 6)) - 1e-30
    return lifted


@dataclass(frozen=True, eq=False)
class Neighbours(Predictor):
    kind: ClassVar[str] = "neighbours"
    rows: Floats
    positive: Flags
    n_neighbors: int

    def probability(self, X: Floats) -> Floats:
        return in_blocks(self._score, X, len(self.rows))

    @cached_property
    def _stored(self) -> NDArray[np.float32]:
        return _lifted(self.rows, query=False)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.rows)

    def _nearest(self, X: Floats) -> NDArray[np.int64]:
        n, d = self.rows.shape
        if d <= 15 and n > max(1000, 16 << d):  # a tree pays once rows outnumber the orthants
            return self._tree.query(X, range(1, self.n_neighbors + 1))[1]
        shape = (len(X), self.n_neighbors)
        distances, nearest = np.full(shape, np.inf), np.zeros(shape, np.int64)
        keep_nearest(_lifted(X, query=True) @ self._stored.T, X, self.rows, nearest, distances)
        return nearest

    def _score(self, X: Floats) -> Floats:
        return self.positive[self._nearest(X)].sum(axis=1) / self.n_neighbors

    def check(self, n_features: int) -> None:
        guards.check_rows(self.rows, n_features)
        if not (
            isinstance(self.positive, np.ndarray)
            and self.positive.dtype == np.bool_
            and self.positive.shape == (len(self.rows),)
        ):
            raise ValueError("positive must hold one flag for each row")
        if type(self.n_neighbors) is not int or not 1 <= self.n_neighbors <= len(self.rows):
            raise ValueError("n_neighbors must be from 1 to the number of rows")


def _fit_fast(
    X: Floats, y: Flags, seed: int, weights: Floats | None, *, n_neighbors: int = 5
) -> Neighbours:
    whole_number("n_neighbors", n_neighbors)
    guards.require_moderate("knn", X)
    if len(y) < n_neighbors:
        raise ImpossibleFit(f"knn needs {n_neighbors} rows, and has {len(y)}")
    return Neighbours(X.copy(), y.copy(), int(n_neighbors))


def _fit_sklearn(
    X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any
) -> Predictor:
    from sklearn.neighbors import KNeighborsClassifier

    plain = _fit_fast(X, y, seed, weights, **params)  # fitting only remembers the rows
    estimator = KNeighborsClassifier(plain.n_neighbors)
    return fit_stock(estimator, plain.rows, y, None, lambda _: plain)


def _tuned(params: Params, size: FitSize) -> dict[str, Any]:
    return {"n_neighbors": int(np.clip(params["knn_reach"] * size.rows**0.5, 1, size.rows))}


KNN = ClassifierSpec(
    "a nearest-neighbour vote",
    _fit_fast,
    _fit_sklearn,
    (Gene("knn_reach", Range(0.2, 3, log=True)),),
    _tuned,
    {"knn_reach": "reach {:.2g}"},
    takes_weights=False,
    row_limit=10_000,
)

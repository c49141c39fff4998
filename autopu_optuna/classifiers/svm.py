"""An RBF support vector machine, Platt-scaled on five-fold held-out scores."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import guards, radial
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.kernels import lbfgs, smo
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, Range
from autopu_optuna.validation import positive_number

_FOLDS = 5
_ALL_PAIRS_ROWS = 3000  # beyond it, distances are computed when first needed
_CACHE_CELLS = 1 << 26


@dataclass(frozen=True, eq=False)
class SupportVectors(Predictor):
    """The log odds are `rbf(X, rows) @ dual + intercept`, with Platt's scaling folded in."""

    kind: ClassVar[str] = "support_vectors"
    rows: Floats
    dual: Floats
    intercept: float
    gamma: float

    def probability(self, X: Floats) -> Floats:
        return in_blocks(partial(self._score, radial.squared_norms(self.rows)), X, len(self.rows))

    def _score(self, norms: Floats, X: Floats) -> Floats:
        return expit(radial.between(X, self.rows, norms, self.gamma) @ self.dual + self.intercept)

    def check(self, n_features: int) -> None:
        guards.check_rows(self.rows, n_features)
        guards.check_floats("dual", self.dual, len(self.rows))
        guards.check_numbers(intercept=self.intercept, gamma=self.gamma)
        positive_number("gamma", self.gamma)


def _require_fittable(X: Floats, y: Flags, C: float, gamma: float | str) -> None:
    positive_number("C", C)
    if gamma != "scale":
        positive_number("gamma", gamma)
    guards.require_moderate("svm", X, guards.LARGEST_SINGLE)
    rarer = min(np.count_nonzero(y), np.count_nonzero(~y))
    if rarer < _FOLDS:
        raise ImpossibleFit(f"svm needs {_FOLDS} rows of each class to calibrate, and has {rarer}")


def _stratified_folds(y: Flags) -> NDArray[np.int64]:
    """The folds of scikit-learn's unshuffled StratifiedKFold."""
    folds, dealt = np.empty(len(y), np.int64), np.arange(len(y)) % _FOLDS
    first = y == y[0]
    count = np.count_nonzero(first)
    folds[first], folds[~first] = np.sort(dealt[:count]), np.sort(dealt[count:])
    return folds


def _gammas(X: Floats, used: Flags, gamma: float | str) -> list[float]:
    """The kernel's rate for each set of rows: "scale" depends on the rows trained on."""
    if gamma != "scale":
        return [float(gamma)] * len(used)
    shifted, cells = X - X[0, 0], used.sum(axis=1) * X.shape[1]
    means = used @ shifted.sum(axis=1) / cells
    variances = used @ radial.squared_norms(shifted) / cells - means**2
    return [float(1 / (X.shape[1] * v)) if v > 1e-30 else 1.0 for v in variances]


def _distance_cache(X: Floats) -> smo.DistanceCache:
    n, cursor = len(X), np.zeros(1, np.int64)
    if n <= _ALL_PAIRS_ROWS:
        unused = np.empty((0, n), np.float32)
        return smo.DistanceCache(unused, radial.among(X, None), np.arange(n), np.arange(n), cursor)
    columns = np.ascontiguousarray((X - X.mean(axis=0)).T, np.float32)
    lines = np.empty((min(n, max(_CACHE_CELLS // n, 1)), n), np.float32)
    return smo.DistanceCache(columns, lines, np.full(n, -1), np.full(len(lines), -1), cursor)


def _platt(scores: Floats, y: Flags, weights: Floats) -> tuple[float, float]:
    """The slope and offset from scores to log odds, fitted to Platt's softened targets."""
    positives, negatives = weights[y].sum(), weights[~y].sum()
    targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    point = np.array([0.0, np.log((positives + 1) / (negatives + 1))])
    lbfgs.minimise(scores.reshape(-1, 1), targets, weights / weights.sum(), 0.0, 1e-8, point)
    return float(point[0]), float(point[1])


def _fit_fast(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    C: float = 1.0,
    gamma: float | str = "scale",
) -> Predictor:
    _require_fittable(X, y, C, gamma)
    weights = np.ones(len(y)) if weights is None else weights
    # The first set is every row; each other leaves out one fold.
    used = _stratified_folds(y) != np.arange(-1, _FOLDS)[:, None]
    gammas, cache, signs = _gammas(X, used, gamma), _distance_cache(X), np.where(y, 1.0, -1.0)
    low, high = used * (-C * weights * ~y), used * (C * weights * y)
    dual, held_out = np.zeros(len(y)), np.empty(len(y))
    intercept = smo.solve(cache, gammas[0], low[0], high[0], dual, signs.copy())
    for k in range(1, _FOLDS + 1):
        gradient = signs.copy()
        own_intercept = smo.solve(cache, gammas[k], low[k], high[k], dual.copy(), gradient)
        np.copyto(held_out, signs - gradient + own_intercept, where=~used[k])
    guards.require_finite("svm", held_out, intercept)
    slope, offset = _platt(held_out, y, weights)
    support = dual != 0
    return SupportVectors(X[support], slope * dual[support], slope * intercept + offset, gammas[0])


def _from_stock(gamma: float, estimator: Any) -> Predictor:
    (calibrated,) = estimator.calibrated_classifiers_
    machine, (sigmoid,) = calibrated.estimator, calibrated.calibrators
    intercept = float(-sigmoid.a_ * machine.intercept_[0] - sigmoid.b_)
    dual = -sigmoid.a_ * machine.dual_coef_[0]
    return SupportVectors(machine.support_vectors_, dual, intercept, gamma)


def _fit_sklearn(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    C: float = 1.0,
    gamma: float | str = "scale",
) -> Predictor:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC

    _require_fittable(X, y, C, gamma)
    (rate,) = _gammas(X, np.ones((1, len(y)), np.bool_), gamma)
    estimator = CalibratedClassifierCV(SVC(C=C, gamma=gamma), ensemble=False)
    return fit_stock(estimator, X, y, weights, partial(_from_stock, rate))


SVM = ClassifierSpec(
    "a support vector machine",
    _fit_fast,
    _fit_sklearn,
    (Gene("svm_c", Range(0.1, 10, log=True)), Gene("svm_gamma", Range(0.1, 5, log=True))),
    lambda params, size: {"C": params["svm_c"], "gamma": params["svm_gamma"] / size.features},
    {"svm_c": "C = {:.2g}"},
    row_limit=5_000,
)

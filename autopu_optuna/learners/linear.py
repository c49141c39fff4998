"""Logistic regression on sparse indicators of categories and terms."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.classifiers.guards import check_floats, check_numbers
from autopu_optuna.features.factored import Factored
from autopu_optuna.genes import FLAG, Gene, Params, Range
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Training
from autopu_optuna.learners.tuning import lightened

_RATIO, _MOST_ROWS, _STEPS = 40, 200_000, 40
_CURVATURE = 0.1  # Of the log loss, for a typical row.


@dataclass(frozen=True, eq=False)
class SparseLinear(Predictor):
    kind: ClassVar[str] = "sparse linear"
    slopes: Floats
    intercept: float

    def probability(self, X: Any) -> Floats:
        """`X` is `Factored`."""
        return expit(X.times(self.slopes) + self.intercept)

    def check(self, n_features: int) -> None:
        check_floats("slopes", self.slopes, n_features)
        check_numbers(intercept=self.intercept)


def _regress(training: Training, c: float) -> SparseLinear:
    from scipy.optimize import minimize  # Slow to load, and other spaces never need it.

    positives, others = training.some_rows(_RATIO, _MOST_ROWS)
    X = cast(Factored, training.X)[np.concatenate([positives, others])]
    y, weights = np.arange(len(X)) < len(positives), lightened(len(positives), len(others))
    # In these units, common and rare inputs curve alike, and a few dozen steps are enough.
    curvatures = _CURVATURE * np.append(X.squared().sums(weights), weights.sum())
    units = (curvatures + 1 / c) ** -0.5

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        slopes = (point := point * units)[:-1]
        log_odds = X.times(slopes) + point[-1]
        chances = expit(log_odds)
        errors = weights * (chances - y)
        loss = -weights @ np.log(np.where(y, chances, 1 - chances) + 1e-300)
        gradient = np.append(X.sums(errors) + slopes / c, errors.sum())
        return loss + slopes @ slopes / (2 * c), gradient * units

    options = {"maxiter": _STEPS, "ftol": 1e-5, "maxcor": 5}
    found = minimize(loss_and_gradient, 0 * units, jac=True, method="L-BFGS-B", options=options)
    point = found.x * units
    return SparseLinear(point[:-1], float(point[-1]))


def _fit(training: Training, params: Params) -> Learned:
    return Learned(training.defer(lambda: _regress(training, params["linear_c"]), None))


def _cost(params: Params, size: Size) -> float:
    rows = min(size.rows, _MOST_ROWS, size.positives * (1 + _RATIO))
    return _STEPS * rows * (15 + 2.5 * size.width) * 1e-9


LINEAR = LearnerSpec(
    _fit,
    lambda params: f"class-weighted logistic regression (C = {params['linear_c']:.2g})",
    (Gene("linear_c", Range(0.03, 10, log=True)), Gene("steps", FLAG)),
    encodes="sparse",
    cost=_cost,
)

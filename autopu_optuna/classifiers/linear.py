"""The fitted form of logistic regression, SGD and linear discriminant analysis."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.blocks import in_blocks
from autopu_optuna.classifiers.guards import check_floats, check_numbers, require_finite
from autopu_optuna.classifiers.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Linear(Predictor):
    """The log odds are `X @ slopes + intercept`."""

    kind: ClassVar[str] = "linear"
    slopes: Floats
    intercept: float

    def probability(self, X: Floats) -> Floats:
        return in_blocks(self._score, X)

    def _score(self, X: Floats) -> Floats:
        # Unlike BLAS, einsum rounds a row the same way wherever it stands.
        return expit(np.einsum("ij,j->i", X, self.slopes) + self.intercept)

    def check(self, n_features: int) -> None:
        check_floats("slopes", self.slopes, n_features)
        check_numbers(intercept=self.intercept)


def fitted_linear(name: str, slopes: Floats, intercept: float) -> Linear:
    require_finite(name, slopes, intercept)
    return Linear(np.array(slopes, dtype=np.float64), float(intercept))


def from_stock(estimator: Any) -> Linear:
    return fitted_linear(type(estimator).__name__, estimator.coef_[0], estimator.intercept_[0])

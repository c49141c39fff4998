"""The reference engine: a stock scikit-learn estimator seen as a predictor."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.guards import require_defined
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.errors import ImpossibleFit

# How scikit-learn's MLP and SGD report weights that diverged.
_DIVERGED = ("non-finite parameter weights", "under-/overflow")


@dataclass(frozen=True)
class Stock(Predictor):
    """Predicts with scikit-learn itself; `convert` turns the estimator into plain arrays."""

    estimator: Any
    convert: Callable[[Any], Predictor]

    def probability(self, X: Floats) -> Floats:
        if len(X) == 0:
            return np.empty(0)
        return require_defined(self.estimator.predict_proba(X)[:, 1]).clip(0.0, 1.0)

    def check(self, n_features: int) -> None:
        self.plain().check(n_features)

    def plain(self) -> Predictor:
        return self.convert(self.estimator)


def fit_stock(
    estimator: Any,
    X: Floats,
    y: Flags,
    weights: Floats | None,
    convert: Callable[[Any], Predictor],
) -> Stock:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # The published method keeps the default iteration limits, converged or not.
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            estimator.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
        except ValueError as error:
            if not any(sign in str(error) for sign in _DIVERGED):
                raise
            name = type(estimator).__name__
            raise ImpossibleFit(f"{name} diverged: its weights are not finite") from error
    return Stock(estimator, convert)

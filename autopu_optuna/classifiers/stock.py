"""The reference engine: a stock scikit-learn estimator seen as a predictor."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autopu_optuna.classifiers.predictor import Flags, Floats, Predictor


@dataclass(frozen=True)
class Stock(Predictor):
    """Predicts with scikit-learn itself; `convert` turns the estimator into plain arrays."""

    estimator: Any
    convert: Callable[[Any], Predictor]

    def probability(self, X: Floats) -> Floats:
        return self.estimator.predict_proba(X)[:, 1]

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
        estimator.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    return Stock(estimator, convert)

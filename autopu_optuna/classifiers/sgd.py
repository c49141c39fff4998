"""A linear model fitted by stochastic gradient descent on the log loss."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.guards import require_moderate
from autopu_optuna.classifiers.kernels.stochastic_descent import descend
from autopu_optuna.classifiers.linear import fitted_linear, from_stock
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock


def _fit_fast(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    require_moderate("sgd", X)
    slopes = np.zeros(X.shape[1])
    shuffle = np.random.default_rng(seed).permutation(len(y))
    intercept = descend(X, y, np.ones(len(y)) if weights is None else weights, shuffle, slopes)
    return fitted_linear("sgd", slopes, intercept)


def _fit_sklearn(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    from sklearn.linear_model import SGDClassifier

    require_moderate("sgd", X)
    return fit_stock(SGDClassifier(loss="log_loss", random_state=seed), X, y, weights, from_stock)


SGD = ClassifierSpec(
    "a linear model fitted by gradient descent", _fit_fast, _fit_sklearn, in_auto=False
)

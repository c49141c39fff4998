"""The base classifiers by name, behind one `fit_classifier`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Final

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.checks import check_choice
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.errors import ImpossibleFit, InputError

ENGINES = ("fast", "sklearn")
_LAYOUT: Final = ("C", "ALIGNED", "WRITEABLE")

# Name -> the module whose upper-case attribute of that name declares it. The order is the
# gene's order, which seeded searches depend on. Modules load on first use.
_MODULES = {
    "gaussian_nb": "naive_bayes",
    "bernoulli_nb": "naive_bayes",
    "random_forest": "forests",
    "decision_tree": "forests",
    "mlp": "mlp",
    "svm": "svm",
    "sgd": "sgd",
    "logistic_regression": "logistic",
    "knn": "neighbours",
    "deep_forest": "cascade",
    "adaboost": "adaboost",
    "gradient_boosting": "gradient_boosting",
    "lda": "lda",
    "extra_tree": "forests",
    "extra_trees": "forests",
    "bagging": "forests",
    "gaussian_process": "gaussian_process",
    "hist_gradient_boosting": "hist_boosting",
}
CLASSIFIER_NAMES = tuple(_MODULES)


@dataclass(frozen=True)
class Classifier:
    """One algorithm under both engines.

    Each engine is called as `fit(X, y, seed, weights, **params)`, with scikit-learn's names for
    the parameters. `weights` is None or one sample weight a row.
    """

    fast: Callable[..., Predictor]
    sklearn: Callable[..., Predictor]


@cache
def _declaration(name: str) -> Classifier:
    check_choice("classifier", name, _MODULES)
    return getattr(import_module(f"{__package__}.{_MODULES[name]}"), name.upper())


def load_all() -> None:
    """Import every classifier, which registers the kinds of predictor that it makes."""
    for name in CLASSIFIER_NAMES:
        _declaration(name)


def fit_classifier(
    name: str,
    X: Floats,
    y: Flags,
    *,
    seed: int,
    engine: str = "fast",
    params: Mapping[str, Any] | None = None,
    weights: Floats | None = None,
) -> Predictor:
    """Fit on a finite, C-ordered matrix. The result depends on the arguments alone.

    A row of weight 0 is left out.
    """
    check_choice("engine", engine, ENGINES)
    fit = getattr(_declaration(name), engine)
    # Any other layout, or a read-only array, would compile every kernel a second time.
    X, y = np.require(X, np.float64, _LAYOUT), np.require(y, np.bool_, _LAYOUT)
    if X.ndim != 2 or X.shape[1] == 0 or y.shape != (len(X),):
        raise InputError(f"{name} needs a matrix of features and one label for each row")
    if weights is not None:
        weights = np.require(weights, np.float64, _LAYOUT)
        if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("weights must be one finite number, at least 0, for each row")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    if y.all() or not y.any():
        raise ImpossibleFit(f"{name} needs rows of both classes")
    return fit(X, y, seed, weights, **(params or {}))

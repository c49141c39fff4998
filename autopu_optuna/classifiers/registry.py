"""The base classifiers by name, behind one `fit_classifier`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from autopu_optuna.classifiers.predictor import Flags, Floats, Predictor
from autopu_optuna.errors import ImpossibleFit, InputError

ENGINES = ("fast", "sklearn")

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
    if name not in _MODULES:
        raise InputError(f"unknown classifier {name!r}: choose from {', '.join(_MODULES)}")
    return getattr(import_module(f"{__package__}.{_MODULES[name]}"), name.upper())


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
    """Fit on a finite, C-ordered matrix. The result depends on the arguments alone."""
    if engine not in ENGINES:
        raise InputError(f"unknown engine {engine!r}: choose from {', '.join(ENGINES)}")
    fit = getattr(_declaration(name), engine)
    if y.all() or not y.any():
        raise ImpossibleFit(f"{name} needs rows of both classes")
    return fit(X, y, seed, weights, **(params or {}))

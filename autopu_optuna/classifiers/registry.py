"""The base classifiers by name, behind one `fit_classifier`."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, Final

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.validation import check_choice

ENGINES = ("fast", "sklearn")
_LAYOUT: Final = ("C", "ALIGNED", "WRITEABLE")

# Name -> the module whose upper-case attribute of that name declares it. Modules load on first
# use. Add at the end: the order is that of the choices in a new `auto` study.
_MODULES = {
    "logistic_regression": "logistic",
    "lda": "lda",
    "gaussian_nb": "naive_bayes",
    "svm": "svm",
    "knn": "neighbours",
    "mlp": "mlp",
    "random_forest": "forests",
    "extra_trees": "forests",
    "gradient_boosting": "gradient_boosting",
    "bernoulli_nb": "naive_bayes",
    "decision_tree": "forests",
    "sgd": "sgd",
    "deep_forest": "cascade",
    "adaboost": "adaboost",
    "extra_tree": "forests",
    "bagging": "forests",
    "gaussian_process": "gaussian_process",
    "hist_gradient_boosting": "hist_boosting",
}
CLASSIFIER_NAMES = tuple(_MODULES)
# A kind of predictor -> the module that declares it.
_KIND_MODULES = {
    "linear": "linear",
    "network": "network",
    "trees": "trees",
    "gaussian_nb": "naive_bayes",
    "bernoulli_nb": "naive_bayes",
    "support_vectors": "svm",
    "neighbours": "neighbours",
    "cascade": "cascade",
    "gaussian_process": "gaussian_process",
}


def classifier_spec(name: str, plugins: Plugins = NO_PLUGINS) -> ClassifierSpec:
    return plugins[name].spec if name in plugins else _built_in(name)


@cache
def _built_in(name: str) -> ClassifierSpec:
    check_choice("classifier", name, _MODULES)
    return getattr(import_module(f"{__package__}.{_MODULES[name]}"), name.upper())


def load_kind(kind: str) -> None:
    """Register a built-in kind of predictor, without the others, which may load numba."""
    if kind in _KIND_MODULES:
        import_module(f"{__package__}.{_KIND_MODULES[kind]}")


def fit_classifier(
    name: str,
    X: Floats,
    y: Flags,
    *,
    seed: int,
    engine: str = "fast",
    settings: Mapping[str, Any] | None = None,
    weights: Floats | None = None,
    plugins: Plugins = NO_PLUGINS,
) -> Predictor:
    """Fit on a finite, C-ordered matrix. The result depends on the arguments alone.

    A row of weight 0 is left out.
    """
    check_choice("engine", engine, ENGINES)
    spec = classifier_spec(name, plugins)
    # Any other layout, or a read-only array, would compile every kernel a second time.
    X, y = np.require(X, np.float64, _LAYOUT), np.require(y, np.bool_, _LAYOUT)
    if X.ndim != 2 or X.shape[1] == 0 or y.shape != (len(X),):
        raise InputError(f"{name} needs a matrix of features and one label for each row")
    if weights is not None:
        if not spec.takes_weights:
            raise InputError(f"{name} takes no sample weights: leave them out")
        weights = np.require(weights, np.float64, _LAYOUT)
        if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("weights must be one finite number, at least 0, for each row")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    if y.all() or not y.any():
        raise ImpossibleFit(f"{name} needs rows of both classes")
    return getattr(spec, engine)(X, y, seed, weights, **(settings or {}))

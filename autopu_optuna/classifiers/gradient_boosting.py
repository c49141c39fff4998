"""Gradient boosting of the log loss, with exact splits."""

from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import tree_inputs, trees
from autopu_optuna.classifiers.forests import TREE_GENES, tree_settings
from autopu_optuna.classifiers.kernels.tree_boosting import boost_gradients, new_leaf_work
from autopu_optuna.classifiers.kernels.tree_nodes import EPSILON, empty_nodes, random_state
from autopu_optuna.classifiers.kernels.tree_presorted import presort
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import TREES, ClassifierSpec, FitSize
from autopu_optuna.classifiers.stock_trees import fit_stock_trees, from_gradient_boosting
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.validation import positive_number, whole_number


def _checked_weights(y: Flags, weights: Floats | None) -> Floats:
    weights = tree_inputs.row_weights(weights, len(y))
    if not (weights[y].any() and weights[~y].any()):
        raise ImpossibleFit("gradient_boosting needs weight on rows of both classes")
    return weights


def _fit_fast(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    n_estimators: int = 100,
    learning_rate: float = 0.1,
    max_depth: int | None = 3,
    min_samples_leaf: int = 1,
    subsample: float = 1.0,
    max_features: str | float | None = None,
) -> Predictor:
    positive_number("learning_rate", learning_rate)
    if not 0 < subsample <= 1:
        raise InputError(f"subsample is {subsample!r}: give a fraction above 0 and up to 1")
    limits = tree_inputs.tree_limits(X.shape[1], max_features, min_samples_leaf, max_depth)
    data, weights = presort(tree_inputs.training_columns(X)), _checked_weights(y, weights)
    offset = tree_inputs.prior_log_odds(y, weights, EPSILON)
    roots = np.empty(whole_number("n_estimators", n_estimators), np.uint32)
    nodes = empty_nodes(len(roots) * 2 * min(len(y), 2 ** min(limits.max_depth, 32)))
    raw, in_bag = np.full(len(y), offset), max(1, int(subsample * len(y)))
    rate, state, work = float(learning_rate), random_state(seed), new_leaf_work(len(y))
    used = boost_gradients(
        data, y.astype(float), weights, raw, limits, rate, in_bag, state, work, nodes, roots
    )
    return trees.join([(trees.first_nodes(nodes, used), roots)], link="logistic", offset=offset)


def _fit_stock(X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any) -> Predictor:
    from sklearn.ensemble import GradientBoostingClassifier

    _checked_weights(y, weights)
    estimator = GradientBoostingClassifier(random_state=seed, **params)
    return fit_stock_trees(estimator, X, y, weights, from_gradient_boosting)


def _tuned(params: Params, size: FitSize) -> dict[str, Any]:
    return tree_settings(params, size) | {
        "n_estimators": TREES,
        "max_depth": params["boosting_depth"],
        "learning_rate": params["boosting_rate"],
        "subsample": 0.5,
    }


GRADIENT_BOOSTING = ClassifierSpec(
    "gradient boosting",
    _fit_fast,
    _fit_stock,
    (
        *TREE_GENES,
        Gene("boosting_depth", Range(1, 5, whole=True)),
        Gene("boosting_rate", Range(0.02, 0.2, log=True)),
    ),
    _tuned,
    {"boosting_depth": "depth {}", "leaf_rows": "leaf size {}"},
)

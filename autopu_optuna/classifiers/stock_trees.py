"""Stock scikit-learn tree ensembles: fitting them, and reading them into plain arrays.

Histogram boosting has no public view of its trees. Its private attributes are read only here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.kernels.tree_nodes import EPSILON, Array, Nodes
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.stock import Stock, fit_stock
from autopu_optuna.classifiers.tree_inputs import single_precision, training_columns
from autopu_optuna.classifiers.trees import Trees, join


@dataclass(frozen=True)
class _SinglePrecisionStock(Stock):
    def probability(self, X: Floats) -> Floats:
        # A value past single precision is past every threshold, which is no reason to refuse it.
        with np.errstate(invalid="ignore"):  # scikit-learn's finiteness test sums the values.
            return super().probability(single_precision(X))


def fit_stock_trees(
    estimator: Any, X: Floats, y: Flags, weights: Floats | None, convert: Callable[[Any], Predictor]
) -> Stock:
    training_columns(X)  # Refuses what the fast engine refuses.
    return _SinglePrecisionStock(fit_stock(estimator, X, y, weights, convert).estimator, convert)


def _relaid(
    left: Array, right: Array, inner: Array, feature: Array, threshold: Array, value: Array
) -> tuple[Nodes, Array]:
    """Make siblings neighbours. Parents come before their children, so every step is forward."""
    order = np.concatenate([[0], np.column_stack([left, right])[inner].ravel()]).astype(np.intp)
    step = (2 * np.cumsum(inner) - 1)[order] - np.arange(len(order))
    inner = inner[order]
    nodes = Nodes(
        np.where(inner, feature[order], 0).astype(np.uint32),
        np.where(inner, threshold[order], np.inf),
        np.where(inner, step, 0).astype(np.uint32),
        np.where(inner, 0.0, value[order]),
    )
    return nodes, np.zeros(1, np.uint32)


def _tree(estimator: Any, value: Array) -> tuple[Nodes, Array]:
    tree = estimator.tree_
    left, right = tree.children_left, tree.children_right
    return _relaid(left, right, left >= 0, tree.feature, tree.threshold, value)


def from_forest(estimator: Any) -> Trees:
    """A single tree, a forest, or bagged trees that each see every feature."""
    trees = getattr(estimator, "estimators_", [estimator])
    return join([_tree(tree, tree.tree_.value[:, 0, 1]) for tree in trees])


def from_adaboost(estimator: Any) -> Trees:
    says = 2 * estimator.estimator_weights_ / estimator.estimator_weights_.sum()
    stumps = [
        _tree(stump, np.where(stump.tree_.value[:, 0].argmax(axis=1), say, -say))
        for stump, say in zip(estimator.estimators_, says, strict=False)
    ]
    return join(stumps, link="logistic")


def from_gradient_boosting(estimator: Any) -> Trees:
    share = np.clip(estimator.init_.class_prior_[1], EPSILON, 1 - EPSILON)
    rate = estimator.learning_rate
    trees = [_tree(tree, rate * tree.tree_.value[:, 0, 0]) for tree in estimator.estimators_[:, 0]]
    return join(trees, link="logistic", offset=float(np.log(share / (1 - share))))


def from_hist_boosting(estimator: Any) -> Trees:
    trees = [
        _relaid(
            n["left"],
            n["right"],
            n["is_leaf"] == 0,
            n["feature_idx"],
            n["num_threshold"],
            n["value"],
        )
        for n in (predictor.nodes for (predictor,) in estimator._predictors)
    ]
    return join(trees, link="logistic", offset=estimator._baseline_prediction.item(), precision=64)

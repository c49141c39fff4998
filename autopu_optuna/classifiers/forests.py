"""Single trees, random forests, extra trees and bagged trees."""

from functools import partial
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.kernels import tree_forest, tree_presorted, tree_splits
from autopu_optuna.classifiers.kernels.tree_nodes import (
    Array,
    GrowthLimits,
    empty_nodes,
    random_state,
)
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec, FitSize
from autopu_optuna.classifiers.stock_trees import fit_stock_trees, from_forest
from autopu_optuna.classifiers.tree_inputs import row_weights, training_columns, tree_limits
from autopu_optuna.classifiers.trees import Trees, first_nodes, join
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.validation import whole_number

_NODES_PER_CALL = 1 << 21
_WHOLE_WEIGHT = 1 << 30


def rank(columns: Array, order: Array) -> tree_splits.Ranks:
    codes, counts = np.empty(columns.shape, np.uint32), np.empty(len(columns), np.int64)
    ranks = tree_splits.Ranks(codes, np.empty_like(codes), np.empty_like(columns), counts)
    tree_forest.fill_ranks(columns, order, ranks)
    return ranks


def sampling(y: Flags, weights: Floats | None, bootstrap: bool) -> tree_forest.RowDraws:
    """As in scikit-learn, weights steer a bootstrap's draws, and otherwise weigh the rows."""
    unit, cumulative = np.where(y, (1 << 32) + 1, 1), np.empty(0)
    if weights is not None:
        weights = row_weights(weights, len(y))
        if bootstrap:
            cumulative = np.cumsum(weights)
            cumulative /= cumulative[-1]
        else:
            unit *= np.ceil(weights / weights.sum() * _WHOLE_WEIGHT).astype(np.int64)
    return tree_forest.RowDraws(bootstrap, unit, cumulative)


def grow(
    columns: Array,
    ranks: tree_splits.Ranks | None,
    rows: tree_forest.RowDraws,
    limits: GrowthLimits,
    n_trees: int,
    seed: int,
    out_of_bag: Array | None = None,
) -> Trees:
    """Best cuts given `ranks`, else random ones. See `grow_forest` for `out_of_bag`."""
    n_features, n_rows = columns.shape
    if ranks is None:
        ranks = rank(columns[:0], np.empty((0, n_rows), np.intp))
    if out_of_bag is None:
        out_of_bag = np.empty((2, 0))
    state, batch, parts = random_state(seed), max(1, _NODES_PER_CALL // (2 * n_rows)), []
    memory = tree_forest.new_growth(n_rows), tree_splits.new_scratch(n_rows, n_features)
    for done in range(0, n_trees, batch):
        roots = np.empty(min(batch, n_trees - done), np.uint32)
        nodes = empty_nodes(2 * n_rows * len(roots))
        used = tree_forest.grow_forest(
            columns, ranks, rows, limits, state, *memory, nodes, roots, out_of_bag
        )
        parts.append((first_nodes(nodes, used), roots))
    return join(parts)


def _fit_forest(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    extra: bool,
    n_estimators: int = 100,
    max_features: str | float | None = "sqrt",
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
) -> Trees:
    columns, n_trees = training_columns(X), whole_number("n_estimators", n_estimators)
    limits = tree_limits(len(columns), max_features, min_samples_leaf, max_depth)
    rows = sampling(y, weights, bootstrap=not extra)
    ranks = None if extra else rank(columns, np.argsort(columns, axis=1))
    return grow(columns, ranks, rows, limits, n_trees, seed)


def _fit_tree(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    max_features: str | float | None = None,
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
) -> Trees:
    limits = tree_limits(X.shape[1], max_features, min_samples_leaf, max_depth)
    data, weights = tree_presorted.presort(training_columns(X)), row_weights(weights, len(y))
    data.sums[:, 0], data.sums[:, 1] = weights, weights * y
    nodes = empty_nodes(2 * len(y))
    used = tree_presorted.grow_tree(data, limits, True, random_state(seed), nodes, 0)
    return join([(first_nodes(nodes, used), np.zeros(1, np.uint32))])


def _fit_stock(
    name: str, X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any
) -> Predictor:
    from sklearn import ensemble, tree

    estimator = getattr(tree if name.endswith("TreeClassifier") else ensemble, name)
    return fit_stock_trees(estimator(random_state=seed, **params), X, y, weights, from_forest)


TREE_GENES = (
    Gene("leaf_rows", Range(1, 30, log=True, whole=True)),
    Gene("split_breadth", Range(0.5, 3, log=True)),
)


def tree_settings(params: Params, size: FitSize) -> dict[str, Any]:
    return {
        "n_estimators": size.trees,
        "min_samples_leaf": params["leaf_rows"],
        "max_features": min(1.0, params["split_breadth"] / size.features**0.5),
    }


DECISION_TREE = ClassifierSpec(
    "a decision tree", _fit_tree, partial(_fit_stock, "DecisionTreeClassifier"), in_auto=False
)
EXTRA_TREE = ClassifierSpec(
    "one randomised tree",
    partial(_fit_forest, extra=True, n_estimators=1),
    partial(_fit_stock, "ExtraTreeClassifier"),
    in_auto=False,
)
RANDOM_FOREST = ClassifierSpec(
    "a random forest",
    partial(_fit_forest, extra=False),
    partial(_fit_stock, "RandomForestClassifier"),
    TREE_GENES,
    tree_settings,
    {"leaf_rows": "leaf size {}"},
)
EXTRA_TREES = ClassifierSpec(
    "a forest of randomised trees",
    partial(_fit_forest, extra=True),
    partial(_fit_stock, "ExtraTreesClassifier"),
    TREE_GENES,
    tree_settings,
    {"leaf_rows": "leaf size {}"},
)
BAGGING = ClassifierSpec(
    "a bag of decision trees",
    partial(_fit_forest, extra=False, n_estimators=10, max_features=None),
    partial(_fit_stock, "BaggingClassifier"),
    in_auto=False,
)

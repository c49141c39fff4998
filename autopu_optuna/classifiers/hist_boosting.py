"""Histogram gradient boosting, which stops early on tables of over 10,000 rows."""

from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import tree_inputs, trees
from autopu_optuna.classifiers.binning import binned_columns, inverted_cdf_edges
from autopu_optuna.classifiers.kernels.tree_histograms import BoostingRules, boost_once, new_binned
from autopu_optuna.classifiers.kernels.tree_nodes import (
    EPSILON,
    Array,
    Nodes,
    add_trees,
    empty_nodes,
)
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.classifiers.stock_trees import from_hist_boosting
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.validation import positive_number, whole_number

_EARLY_STOPPING_ROWS = 10_000
_VALIDATION_SHARE = 0.1
_PATIENCE = 10
_TOLERANCE = 1e-7


class _Validation:
    """The loss on held-out rows, tree by tree."""

    def __init__(self, X: Floats, y: Flags, weights: Floats, offset: float) -> None:
        self._X, self._signs, self._weights = (
            tree_inputs.kernel_array(X, float),
            1 - 2.0 * y,
            weights,
        )
        self._raw, self._rows = np.full(len(y), offset), np.arange(len(y), dtype=np.uint32)
        self._losses = [self._loss()]

    def _loss(self) -> float:
        return float(np.average(np.logaddexp(0, self._signs * self._raw), weights=self._weights))

    def stalls_with(self, nodes: Nodes, roots: Array) -> bool:
        add_trees(nodes, roots, self._X, self._rows, self._raw)
        self._losses.append(self._loss())
        reference, *recent = self._losses[-_PATIENCE - 1 :]
        return len(recent) == _PATIENCE and min(recent) >= reference - _TOLERANCE


def _stops_early(y: Flags) -> bool:
    if len(y) > _EARLY_STOPPING_ROWS and min(y.sum(), (~y).sum()) < 2:
        raise ImpossibleFit("hist_gradient_boosting needs two rows of each class to stop early")
    return len(y) > _EARLY_STOPPING_ROWS


def _held_out(y: Flags, seed: int) -> Flags:
    """A stratified tenth of the rows."""
    rng, held = np.random.default_rng(seed), np.zeros(len(y), bool)
    size = int(np.ceil(_VALIDATION_SHARE * len(y)))
    positives = round(size * float(y.mean()))
    for members, count in ((y, positives), (~y, size - positives)):
        held[rng.choice(np.flatnonzero(members), count, replace=False)] = True
    return held


def _fit_fast(
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
    *,
    max_iter: int = 100,
    learning_rate: float = 0.1,
    max_leaf_nodes: int | None = 31,
    min_samples_leaf: int = 20,
    l2_regularization: float = 0.0,
) -> Predictor:
    positive_number("learning_rate", learning_rate)
    if not 0 <= l2_regularization < np.inf:
        raise InputError(f"l2_regularization is {l2_regularization!r}: give a number from 0")
    min_leaf = whole_number("min_samples_leaf", min_samples_leaf)
    settings = BoostingRules(float(learning_rate), min_leaf, float(l2_regularization))
    max_leaves = max(1, len(y) // min_leaf)
    if max_leaf_nodes is not None:
        max_leaves = min(max_leaves, whole_number("max_leaf_nodes", max_leaf_nodes, 2))
    weighted, weights, held_out = (
        weights is not None,
        tree_inputs.row_weights(weights, len(y)),
        None,
    )
    if _stops_early(y):
        held = _held_out(y, seed)
        held_out = X[held], y[held], weights[held]
        X, y, weights = X[~held], y[~held], weights[~held]
    offset = tree_inputs.prior_log_odds(y, weights, 10 * EPSILON)
    validation = None if held_out is None else _Validation(*held_out, offset)
    edges = inverted_cdf_edges(X, weights if weighted else None)
    data = new_binned(binned_columns(X, edges), edges, max_leaves)
    roots = np.empty(whole_number("max_iter", max_iter), np.uint32)
    nodes, used = empty_nodes(2 * max_leaves * len(roots)), 0
    target, raw = y.astype(float), np.full(len(y), offset)
    for tree in range(len(roots)):
        roots[tree] = used
        used = boost_once(data, target, weights, raw, settings, nodes, used)
        if validation and validation.stalls_with(nodes, roots[tree : tree + 1]):
            break
    grown = trees.first_nodes(nodes, used), roots[: tree + 1]
    return trees.join([grown], link="logistic", offset=offset, precision=64)


def _fit_stock(X: Floats, y: Flags, seed: int, weights: Floats | None, **params: Any) -> Predictor:
    from sklearn.ensemble import HistGradientBoostingClassifier

    _stops_early(y)  # Refuses what the fast engine refuses.
    estimator = HistGradientBoostingClassifier(random_state=seed, **params)
    return fit_stock(estimator, X, y, weights, from_hist_boosting)


HIST_GRADIENT_BOOSTING = ClassifierSpec(
    "histogram gradient boosting", _fit_fast, _fit_stock, in_auto=False
)

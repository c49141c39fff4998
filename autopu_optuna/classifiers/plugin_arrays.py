"""Check a stored scikit-learn estimator's arrays before it predicts.

Its compiled code follows their indices without bounds checks, so a bad one ends the process, or
loops for ever. skops checks only types.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.neighbors import BallTree, KDTree
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from sklearn.tree import BaseDecisionTree, DecisionTreeRegressor

from autopu_optuna.classifiers.fitted_plugin import held_objects


def check_arrays(estimator: Any) -> None:
    """Raise ValueError if this estimator, or anything that it holds, has an index out of range."""
    for value in held_objects(estimator):
        if not _is_sound(value):
            raise ValueError(f"the arrays of its {type(value).__name__} do not fit together")


def _is_sound(value: Any) -> bool:
    """Estimators hold unfitted ones too, as settings. Those refuse to predict."""
    if isinstance(value, BaseDecisionTree) and hasattr(value, "tree_"):
        return _is_sound_tree(value)
    if isinstance(value, GradientBoostingClassifier | GradientBoostingRegressor):
        return not hasattr(value, "estimators_") or _is_sound_boosting(value)
    if isinstance(value, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return not hasattr(value, "_predictors") or _is_sound_hist_boosting(value)
    if isinstance(value, SVC | NuSVC | SVR | NuSVR | OneClassSVM):
        return not hasattr(value, "support_") or _is_sound_svm(value)
    if isinstance(value, KDTree | BallTree):
        return _is_sound_neighbour_tree(value)
    if sparse.issparse(value) and hasattr(value, "check_format"):
        value.check_format(full_check=True)  # Raises ValueError.
    return True


def _are_within(indices: Any, low: Any, stop: int) -> bool:
    return bool(((low <= indices) & (indices < stop)).all())


def _are_sound_splits(is_split: Any, left: Any, right: Any, feature: Any, width: int) -> bool:
    """A child comes after its parent, so every path ends."""
    count, splits = len(is_split), np.flatnonzero(is_split)
    return (
        count > 0
        and _are_within(left[splits], splits + 1, count)
        and _are_within(right[splits], splits + 1, count)
        and _are_within(feature[splits], 0, width)
    )


def _is_sound_tree(model: Any) -> bool:
    tree = model.tree_
    if not 0 < tree.node_count == tree.capacity or tree.value.size == 0:
        return False
    left, right = tree.children_left, tree.children_right
    return _are_sound_splits(left != -1, left, right, tree.feature, model.n_features_in_)


def _is_sound_boosting(model: Any) -> bool:
    """It walks its trees itself, without their own checks of the input."""
    n_classes = getattr(model, "n_classes_", 1)
    per_stage = 1 if n_classes <= 2 else n_classes
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    return model.estimators_.shape[1] == start.shape[1] == per_stage and all(
        isinstance(tree, DecisionTreeRegressor)
        and hasattr(tree, "tree_")
        and tree.n_features_in_ == model.n_features_in_
        for tree in model.estimators_.flat
    )


def _is_sound_hist_boosting(model: Any) -> bool:
    if getattr(model, "_in_fit", False):
        return False
    width, is_category = model.n_features_in_, model._bin_mapper.is_categorical_
    for predictor in (each for stage in model._predictors for each in stage):
        nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
        is_split = nodes["is_leaf"] == 0
        by_category = nodes[is_split & (nodes["is_categorical"] != 0)]
        if not (
            _are_sound_splits(is_split, nodes["left"], nodes["right"], nodes["feature_idx"], width)
            and _are_within(by_category["bitset_idx"], 0, len(bitsets))
            and is_category[by_category["feature_idx"]].all()
        ):
            return False
    return True


def _is_sound_svm(model: Any) -> bool:
    vectors, per_class = len(model.support_), model.n_support_
    classes = len(model._n_support)
    pairs = classes * (classes - 1) // 2
    if model.kernel == "precomputed" or callable(model.kernel):
        has_vectors = _are_within(model.support_, 0, model.shape_fit_[0])
    else:
        has_vectors = model.support_vectors_.shape == (vectors, model.n_features_in_)
    return (
        has_vectors
        and classes >= 2
        and per_class.min() >= 0
        and per_class.sum() == vectors
        and model._dual_coef_.shape == (classes - 1, vectors)
        and model._intercept_.shape == (pairs,)
        and model._probA.shape == model._probB.shape
        and model._probA.shape in ((0,), (pairs,))
    )


def _is_sound_neighbour_tree(tree: Any) -> bool:
    rows, order, nodes, bounds = map(np.asarray, tree.get_arrays())
    sides = 2 if isinstance(tree, KDTree) else 1
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    return (
        len(nodes) > 0
        and len(order) == len(rows)
        and bounds.shape == (sides, len(nodes), rows.shape[1])
        and _are_within(order, 0, len(rows))
        and _are_within(nodes["idx_start"], 0, len(rows) + 1)
        and _are_within(nodes["idx_end"], 0, len(rows) + 1)
        and _are_within(2 * splits + 2, 0, len(nodes))  # Where a node's second child is.
    )

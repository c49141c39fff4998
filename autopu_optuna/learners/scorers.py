"""Scorers for scikit-learn's model selection that allow for hidden positives."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer

from autopu_optuna.arrays import Flags
from autopu_optuna.errors import InputError
from autopu_optuna.learners.base import labelled_rows
from autopu_optuna.metrics.scores import auc
from autopu_optuna.validation import check_choice


def _is_positive(classes: ArrayLike, y: ArrayLike) -> Flags:
    """Whether each of an estimator's classes, or predictions, stands for the positives of `y`."""
    classes, labels = np.asarray(classes), np.asarray(y).ravel()
    if labels.dtype.kind in "biuf":
        # Where labels are blank, our estimators have the classes 0 and 1.
        return classes == (np.nanmax(labels) if np.isin(classes, labels).all() else 1)
    # Words go by their meaning. They are read with `y`, because predictions may hold one class.
    together = np.concatenate([labels.astype(object), classes.astype(object)])
    return labelled_rows(together)[len(labels) :]


def _auc(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """Not from `make_scorer`, which scores the class that sorts last, such as "unlabeled"."""
    labelled = labelled_rows(y)
    if not hasattr(estimator, "classes_"):  # A one-class model scores likeness to its rows.
        return auc(labelled, estimator.decision_function(X))
    positive = _is_positive(estimator.classes_, y)
    if hasattr(estimator, "predict_proba"):
        return auc(labelled, np.asarray(estimator.predict_proba(X))[:, positive].sum(axis=1))
    margins = np.asarray(estimator.decision_function(X))
    if margins.ndim == 1:  # With two classes, it is the second one's.
        return auc(labelled, margins if positive[1] else -margins)
    return auc(labelled, margins[:, positive].max(axis=1) - margins[:, ~positive].max(axis=1))


def _by_recall(y: ArrayLike, predicted: ArrayLike, prior: float | None) -> float:
    labelled, called = labelled_rows(y), _is_positive(predicted, y)
    recall, share_called = float(called[labelled].mean()), float(called.mean())
    if prior is None:
        return recall**2 / share_called if share_called else 0.0
    return 2 * prior * recall / (prior + share_called)


def pu_scorer(metric: str = "auc", prior: float | None = None) -> Callable[..., float]:
    """A `scoring` argument for `GridSearchCV` and `cross_val_score`, on positive-unlabelled labels.

    Each assumes that the labelled positives are a random sample of the positives.

    Parameters
    ----------
    metric : {"auc", "lee_liu", "f1"}
        ``"auc"`` is that of labelled against unlabelled rows, which orders models as the true AUC
        does. It ignores the threshold, which the other two judge. With r the recall of labelled
        rows and q the share of rows called positive, ``"lee_liu"`` is r * r / q. ``"f1"`` is
        2 * prior * r / (prior + q), an estimate of the true F-measure that noise can lift above 1.
    prior : float, optional
        The share of positives in all rows, which ``"f1"`` needs.

    References
    ----------
    Lee and Liu, "Learning with positive and unlabeled examples using weighted logistic
    regression", ICML 2003.
    """
    check_choice("metric", metric, ("auc", "lee_liu", "f1"))
    if prior is None and metric == "f1":
        raise InputError('"f1" needs prior, the share of positives: give it, or use "lee_liu"')
    if prior is not None and not (isinstance(prior, Real) and 0 < prior < 1):
        raise InputError(f"prior is {prior!r}: give a share between 0 and 1")
    if metric == "auc":
        return _auc
    return make_scorer(_by_recall, prior=prior if metric == "f1" else None)

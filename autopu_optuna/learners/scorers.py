"""Scorers for scikit-learn's model selection that allow for hidden positives."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from autopu_optuna.checks import check_choice
from autopu_optuna.errors import InputError
from autopu_optuna.learners.base import labelled_rows
from autopu_optuna.metrics.scores import auc


@dataclass(frozen=True)
class _Scorer:
    metric: str
    prior: float | None

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        labelled = labelled_rows(y)
        if self.metric == "auc":
            if hasattr(estimator, "predict_proba"):
                return auc(labelled, estimator.predict_proba(X)[:, -1])
            return auc(labelled, estimator.decision_function(X))
        called = np.asarray(estimator.predict(X)) == estimator.classes_[-1]
        recall, share_called = float(called[labelled].mean()), float(called.mean())
        if self.prior is None:
            return recall**2 / share_called if share_called else 0.0
        return 2 * self.prior * recall / (self.prior + share_called)


def pu_scorer(metric: str = "auc", prior: float | None = None) -> _Scorer:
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
    return _Scorer(metric, prior if metric == "f1" else None)

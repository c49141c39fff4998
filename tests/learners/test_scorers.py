"""Scorers and fitted attributes, whatever the labels and columns are called."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import OneClassSVM

from autopu_optuna import SEMClassifier, TwoStepClassifier, pu_scorer
from tests.made_up import blobs

X, S, _ = blobs(gap=3.0)
SCORERS = [pu_scorer("auc"), pu_scorer("lee_liu"), pu_scorer("f1", prior=0.3)]
SPELLINGS = [
    *[("pos", "unlabeled"), ("positive", "unlabelled"), ("P", "U"), ("yes", "no"), ("+", "-")],
    *[("Yes", "no"), ("1", "0"), ("x", ""), (True, False), (1, -1), (2, 1), (1.0, 0.0)],
]


def ours():
    return TwoStepClassifier(classifier_1a="lda", classifier_2="lda")


def scores(make, y):
    fitted = make().fit(X, y)
    return [scorer(fitted, X, y) for scorer in SCORERS]


@pytest.mark.parametrize("make", [ours, LogisticRegression, RidgeClassifier])
def test_every_spelling_of_the_labels_scores_as_1_and_0_do(make):
    expected = scores(make, S)
    assert expected[0] > 0.8
    assert min(expected) > 0
    for spelling in SPELLINGS:
        assert scores(make, np.where(S, *spelling)) == pytest.approx(expected), spelling


@pytest.mark.parametrize("spelling", [("pos", None), (1.0, np.nan)])
def test_blank_labels_are_unlabelled(spelling):
    y = pd.Series([spelling[0] if known else spelling[1] for known in S])
    assert scores(ours, y) == pytest.approx(scores(ours, S))


@pytest.mark.parametrize("make", [LogisticRegression, RidgeClassifier])
def test_classes_that_are_spellings_of_positive_count_together(make):
    y = np.where(S, np.where(X[:, 1] > 0, "pos", "Pos"), "unlabeled")
    fitted = make(class_weight="balanced").fit(X, y)
    called = fitted.predict(X) != "unlabeled"
    assert pu_scorer("auc")(fitted, X, y) > 0.8
    assert pu_scorer("lee_liu")(fitted, X, y) == called[S == 1].mean() ** 2 / called.mean()


def test_a_one_class_model_is_scored_by_its_decision_function():
    fitted = OneClassSVM().fit(X[S == 1])
    expected = roc_auc_score(S, fitted.decision_function(X))
    assert pu_scorer("auc")(fitted, X, np.where(S, "pos", "u")) == pytest.approx(expected)


def test_a_grid_search_on_words_picks_the_better_model():
    grid = {"C": [1e-6, 1]}
    search = GridSearchCV(LogisticRegression(l1_ratio=1, solver="liblinear"), grid, cv=3)
    search.set_params(scoring=pu_scorer("auc")).fit(X, np.where(S, "pos", "unlabeled"))
    assert search.best_params_ == {"C": 1}


@pytest.mark.parametrize("make", [ours, SEMClassifier])
def test_a_refit_on_numbered_columns_forgets_the_names(make):
    model = make().fit(pd.DataFrame(X).add_prefix("x"), S)
    assert model.feature_names_in_[0] == "x0"
    assert not hasattr(model.fit(pd.DataFrame(X), S), "feature_names_in_")

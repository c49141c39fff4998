"""Cases in which estimates are known to mislead. Each gets a right answer or a caution."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from autopu_optuna import AutoPUClassifier
from autopu_optuna.report.advice import advice

X, BENIGN = load_breast_cancer(return_X_y=True)
Y = BENIGN == 0
SHUFFLED = np.random.default_rng(0).permutation(np.flatnonzero(Y))


def summary(labelled_rows, features=X, n_trials=10):
    s = np.isin(np.arange(len(Y)), labelled_rows).astype(int)
    return AutoPUClassifier(n_trials=n_trials).fit(features, s).summary_


def covers(figure, truth):
    return figure["low"] <= truth <= figure["high"]


def test_hidden_at_random():
    found = summary(SHUFFLED[85:])
    assert found["hidden_positives"]["estimate"] == pytest.approx(85, abs=25)
    assert next(top for top in found["top"] if top["length"] == 50)["hits"]["estimate"] >= 45
    assert "biased_labels" not in found["cautions"]


def test_only_fifteen_labelled():
    found = summary(SHUFFLED[:15])
    assert covers(found["hidden_positives"], 197)


def test_the_obvious_positives_were_labelled_first():
    obviousness = LogisticRegression().fit(scale(X), Y).decision_function(scale(X))
    found = summary([row for row in np.argsort(-obviousness) if Y[row]][:127])
    assert covers(found["hidden_positives"], 85)
    assert "perhaps up to" in advice(found).paragraphs["What to expect"]


def test_two_weak_features():
    found = summary(SHUFFLED[85:], X[:, [1, 4]])
    assert covers(found["hidden_positives"], 85)


def test_noise_gives_no_count_even_after_a_search():
    found = summary(SHUFFLED, np.random.default_rng(0).normal(size=(len(Y), 10)), 43)
    assert found["signal"] is False
    assert found["checks"]["next"]["rows"] == 30
    assert found["hidden_positives"] is found["precision"] is found["top"][0]["hits"] is None
    assert advice(found).headline.startswith("No signal")
    assert list(found["cautions"]) == ["no_signal"]


def test_nothing_hidden():
    assert summary(SHUFFLED)["hidden_positives"]["estimate"] <= 10


def test_it_says_when_a_plain_classifier_does_as_well():
    found = summary(SHUFFLED[85:], X[:, [22]])
    assert "no_gain" in found["cautions"]


def test_a_prior_that_the_data_contradict_draws_a_caution():
    s = np.isin(np.arange(len(Y)), SHUFFLED[85:])
    for prior, expected in ((0.9, True), (Y.mean(), False)):
        found = AutoPUClassifier(n_trials=2, prior=prior).fit(X, s).summary_
        assert ("odd_prior" in found["cautions"]) == expected


def test_a_background_sample_says_little_of_prevalence_and_disputes_no_prior():
    s = np.isin(np.arange(len(Y)), SHUFFLED[85:])
    free, given = (
        AutoPUClassifier(n_trials=2, case_control=True, prior=prior).fit(X, s).summary_["cautions"]
        for prior in (None, 0.6)
    )
    assert "barely show" in free["unknown_prevalence"]
    assert not {"unknown_prevalence", "odd_prior", "biased_labels"} & given.keys()

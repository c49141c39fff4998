"""Bias columns, late labels, negatives and checks, through the estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from autopu_optuna import AutoPUClassifier
from autopu_optuna.data.sample import Sampling, draw_sample, held_out_folds
from autopu_optuna.data.task import Task
from autopu_optuna.ensemble.model import Model
from autopu_optuna.explain.probe import Probe
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.training import Training
from autopu_optuna.project import project
from autopu_optuna.tables import Dataset
from tests.made_up import blobs, late_labels


def test_with_a_visited_column_the_model_learns_the_habitat_and_not_the_roads():
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["warmth", "roads"])
    present = sites.warmth + 0.5 * rng.normal(size=3000) > 0.7
    sites["visited"] = sites.roads + 0.3 * rng.normal(size=3000) > 0.8
    seen = (present & sites.visited & (rng.random(3000) < 0.7)).astype(int)
    features = sites.drop(columns="visited")
    plain = AutoPUClassifier(n_trials=3).fit(features, seen)
    told = AutoPUClassifier(n_trials=3, bias="visited").fit(sites, seen)
    before, after = (roc_auc_score(present, m.predict_proba(features)[:, 1]) for m in (plain, told))
    assert before < 0.85 < 0.92 < after
    assert sites.visited.to_numpy()[told.shortlist_[:100]].mean() < 0.1
    hidden = (present & (seen == 0)).sum()
    assert told.summary_["hidden_positives"]["estimate"] == pytest.approx(hidden, rel=0.3)
    assert "apart from 'visited'" in told.summary_["assumption"]


def test_with_few_records_the_quick_learners_do_not_learn_the_roads_either():
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["warmth", "roads"])
    present = sites.warmth + 0.5 * rng.normal(size=3000) > 0.7
    visited = sites.roads + 0.3 * rng.normal(size=3000) > 1.2
    seen = present & visited & ((present & visited).cumsum() <= 15)
    model = AutoPUClassifier(n_trials=3, bias="visited").fit(sites.assign(visited=visited), seen)
    assert roc_auc_score(present, model.predict_proba(sites)[:, 1]) > 0.88


def test_late_labels_draw_a_caution_until_the_date_is_given_as_the_time():
    past, labelled, future, y = late_labels(0)
    truth = y[future.index]
    assert (
        "'day'"
        in AutoPUClassifier(n_trials=1).fit(past, labelled).summary_["cautions"]["dated_labels"]
    )
    model = AutoPUClassifier(n_trials=3, time="day").fit(past, labelled)
    summary, called = model.summary_, model.predict(future.drop(columns="day")) == 1
    assert "dated_labels" not in summary["cautions"]
    assert "measured on the latest rows" in summary["assumption"]
    assert 0.5 < summary["recall"]["high"] >= called[truth].mean() >= summary["recall"]["low"]
    assert summary["precision"]["low"] <= truth[called].mean() <= summary["precision"]["high"]
    assert past.day.iloc[model.shortlist_[:20]].median() > pd.Timestamp("2024-10-15")


def test_a_year_is_a_date_too():
    past, labelled, *_ = late_labels(0)
    yearly = past.assign(day=past.day.dt.month + 2010)
    assert "dated_labels" in AutoPUClassifier(n_trials=1).fit(yearly, labelled).summary_["cautions"]


def test_checks_correct_the_recall_across_time_too():
    X, _, y = blobs(rows=1500, positives=500, gap=1.8)
    obvious = X[:, :2].sum(axis=1) > 3.6
    X = np.column_stack([X, np.arange(1500) % 100])
    checked = np.where((np.arange(1500) % 9 == 0) & ~(y & obvious), y, np.nan)
    model = AutoPUClassifier(n_trials=2, time=4).fit(X, y & obvious, checked=checked)
    recall = model.summary_["recall"]
    assert recall["low"] <= model.predict(X[y]).mean() <= recall["high"] < 0.99


def test_a_date_of_no_meaning_draws_no_caution():
    past, labelled, *_ = late_labels(1)
    shuffled = past.assign(day=np.random.default_rng(0).permutation(past.day))
    assert (
        "dated_labels"
        not in AutoPUClassifier(n_trials=1).fit(shuffled, labelled).summary_["cautions"]
    )


def test_quality_across_time_sees_a_change_that_cross_validation_misses():
    past, labelled, *_ = late_labels(2)
    changed = (past.day > "2024-08-20") & (labelled == 1)
    past.loc[changed, ["x0", "x1", "x3"]] += [-2.0, -1.2, 3.0]
    across = (
        AutoPUClassifier(n_trials=2, time="day", random_labels=True).fit(past, labelled).summary_
    )
    undated = past.drop(columns="day")
    mixed = AutoPUClassifier(n_trials=2, random_labels=True).fit(undated, labelled).summary_
    assert across["recall"]["high"] < mixed["recall"]["low"]


def test_checking_the_top_rows_raises_no_lift():
    X, s, y = blobs(rows=600, positives=240, hidden=140, gap=0.9)
    model, checked = AutoPUClassifier(n_trials=2).fit(X, s), np.full(600, np.nan)
    before, rows = model.summary_, model.shortlist_[:40]
    checked[rows] = y[rows]
    after = model.fit(X, s, checked=checked).summary_
    for old, new in zip(before["top"][3:], after["top"][3:], strict=True):
        assert new["lift"]["estimate"] == pytest.approx(old["lift"]["estimate"], rel=0.25)


def test_checks_add_up_without_another_search(monkeypatch):
    X, s, y = blobs(rows=300, positives=120, hidden=100)
    model, checked = AutoPUClassifier(n_trials=4).fit(X, s), np.full(300, np.nan)
    monkeypatch.delattr(project, "run")
    for number in (1, 2):
        rows = model.to_check_.index
        assert np.isnan(checked[rows]).all()
        checked[rows] = y[rows]
        checks = model.fit(X, s, checked=checked).summary_["checks"]
        assert (len(checks["rounds"]), checks["rounds"][-1]["found"]) == (number, y[rows].sum())
    assert sorted(model.shortlist_) == np.flatnonzero(np.isnan(checked) & (s == 0)).tolist()
    assert (model.scores_.status == "checked positive").tolist() == (checked == 1).tolist()
    assert model.summary_["labelled"] == 20


def test_checked_positives_of_a_new_kind_join_the_training():
    X, s, y = blobs(rows=400, positives=120, hidden=90, gap=3.0)
    X[60:120] += [-3, -3, 3, 3]
    checked = np.where((np.arange(400) >= 60) & (np.arange(400) % 2 == 0), y, np.nan)
    model = AutoPUClassifier(n_trials=2).fit(X, s, checked=checked)
    assert model.summary_["checks"]["in_training"]
    assert model.predict(X[61:120:2]).mean() > 0.7


def test_a_two_step_learner_takes_confirmed_negatives_as_reliable():
    X, s, _ = blobs(gap=3.0)
    params = {"iteration_count_1a": 1, "threshold_1a": 0.05, "flag_1b": False}
    params |= {"classifier_1a": "lda", "classifier_2": "lda"}
    labels = np.where((s == 0) & (np.arange(120) < 40), -1, s)  # These look like positives.
    told, plain = (learn(Training(X, each, seed=(0, 0)), params) for each in (labels, s))
    assert told.reliable_negatives >= plain.reliable_negatives + 15


def test_a_row_outside_the_sample_is_held_out_with_its_group():
    X, s, _ = blobs(rows=600, positives=100, hidden=50)
    dataset = Dataset.from_arrays(X, s, np.arange(600) // 3)
    sample = draw_sample(Task.of(dataset), Sampling(unlabelled=100), 0)
    folds = held_out_folds(dataset, sample).reshape(-1, 3)
    assert (folds == folds[:, :1]).all()
    assert np.flatnonzero(folds[:, 0] >= 0).tolist() == np.unique(sample.rows // 3).tolist()
    probe = Probe.for_fitted_rows(Model(dataset.schema, (None,) * 5), dataset, sample)
    assert probe.branches.tolist() == folds.ravel().tolist()  # Its reasons are held out too.

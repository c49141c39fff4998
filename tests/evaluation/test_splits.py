from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.running import measures
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.splits import COLUMN_USES, Predictions, split
from autopu_optuna.tables import Dataset
from tests.made_up import blobs

X = np.random.default_rng(0).normal(size=(100, 2))
TABLE = Dataset.from_arrays(X, X[:, 0] > np.quantile(X[:, 0], 0.6))


def cut(share=0.4, hiding="random", seed=0, fold=0):
    return split(TABLE, share=share, hiding=hiding, seed=seed, fold=fold, folds=5)


def test_test_folds_are_stratified_and_cover_each_row_once():
    tests = [cut(fold=fold).test for fold in range(5)]
    assert sorted(np.concatenate(tests)) == list(range(100))
    assert [TABLE.labelled[rows].sum() for rows in tests] == [8] * 5
    assert not set(cut().training) & set(cut().test)


@given(st.floats(0, 0.7), st.sampled_from(["random", "biased"]), st.integers(0, 2**32 - 1))
def test_a_larger_share_hides_the_same_positives_and_more(share, hiding, seed):
    fewer, more = cut(share, hiding, seed), cut(share + 0.2, hiding, seed)
    assert fewer.labelled.sum() == 32 - round(32 * share)
    assert (more.labelled <= fewer.labelled).all()
    assert (fewer.labelled <= TABLE.labelled[fewer.training]).all()


def test_bias_leaves_the_obvious_positives_labelled():
    rows = cut(hiding="biased")
    hidden = TABLE.labelled[rows.training] & ~rows.labelled
    signal = X[rows.training, 0]
    assert signal[hidden].mean() < np.quantile(signal[rows.labelled], 0.1)


def test_folds_do_not_share_a_search_seed():
    assert len({cut(fold=fold).exercise(TABLE, 0, fold).seed for fold in range(5)}) == 5


def test_test_fold_and_hidden_labels_change_no_search():
    rows, search = cut(), Search.of({"preset": "bo-1", "population": 3, "trials": 4})

    def predict(table, rows):
        return search.predict(rows.exercise(table, 0, 0), RunOptions())

    flipped = ~TABLE.labelled
    flipped[rows.training[rows.labelled]] = True
    first, second = predict(TABLE, rows), predict(replace(TABLE, labelled=flipped), rows)
    assert first.details == second.details
    assert np.array_equal(first.scores, second.scores)
    assert predict(TABLE, cut(share=0)).details["curve"] != first.details["curve"]


def test_an_answer_is_measured_against_the_true_classes():
    rows = cut(share=0.25)
    row = measures(TABLE, rows, Predictions(X[rows.test, 0], np.ones(20, bool), 1.0))
    assert [row[name] for name in ("tp", "fp", "fn", "tn", "average_precision")] == [8, 12, 0, 0, 1]
    assert (row["share_of_positives"], row["hidden_positives"]) == (0.4, 8)
    assert row["share_in_unlabelled"] == round(8 / 56, 4)


@pytest.mark.parametrize("hiding", ["soft", "feature", "column"])
def test_a_soft_bias_favours_some_positives_and_spares_none(hiding):
    X, _, y = blobs(rows=3000, features=2, positives=1500, gap=1.0)
    table = Dataset.from_arrays(X, y)
    rows = split(table, share=0.4, hiding=hiding, seed=0, fold=0, folds=5)
    positive = y[rows.training]
    keys = np.column_stack([X, X.sum(axis=1), X[:, 0] if rows.column is None else rows.column])
    aucs = [roc_auc_score(rows.labelled[positive], key[rows.training][positive]) for key in keys.T]
    assert rows.labelled.sum() == 720
    assert 0.7 < max(max(aucs), 1 - min(aucs)) < 0.93


def test_true_classes_reach_a_method_only_for_the_rows_that_it_asks_about():
    exercise, asked = cut().exercise(TABLE, 0, 0), []
    spied = replace(exercise, check=lambda rows: asked.append(rows) or exercise.check(rows))
    search = Search.of({"preset": "auto", "trials": 2, "checks": 9, "rounds": 2})
    predictions = search.predict(spied, RunOptions())
    assert [len(rows) for rows in asked] == [5, 4]
    assert sorted(predictions.checked) == sorted({*np.concatenate(asked)})
    row = measures(TABLE, cut(), predictions)
    assert (row["checked"], row["found"]) == (9, exercise.check(predictions.checked).sum())


def test_the_made_up_column_is_a_bias_a_feature_or_gone():
    rows = split(TABLE, share=0.4, hiding="column", seed=0, fold=0, folds=5)
    uses = [rows.exercise(TABLE, 0, 0).with_column_as(use) for use in COLUMN_USES]
    extra = [use.test_values.shape[1] - TABLE.values.shape[1] for use in uses]
    assert extra == [use.training.values.shape[1] - TABLE.values.shape[1] for use in uses]
    assert (extra, [use.training.bias is None for use in uses]) == ([0, 0, 1], [False, True, True])

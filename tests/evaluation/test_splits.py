from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.evaluation.means import Means
from autopu_optuna.evaluation.running import measures
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.splits import Predictions, split
from autopu_optuna.tables import Dataset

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
        return search.predict(rows.exercise(table, 0, 0), Means())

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

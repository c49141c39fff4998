import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import auc, auc_interval, retrieval
from tests.inference.worlds import covers


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_scores_equal_scikit_learns_even_with_ties(rows):
    labels, scores = (np.array(column) for column in zip((True, 1), (False, 2), *rows, strict=True))
    expected = precision_recall_fscore_support(
        labels, scores > 2, average="binary", zero_division=0
    )
    assert retrieval(labels, scores > 2) == pytest.approx(expected[:3])
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


def test_jeffreys_interval_for_five_of_ten():
    assert vars(Interval.of_proportion(5, 10)) == pytest.approx(
        {"estimate": 0.5, "low": 0.262, "high": 0.738}, abs=1e-3
    )


@pytest.mark.parametrize("labelled_share", [0.1, 0.5, 0.9])
def test_the_aucs_interval_covers_whichever_kind_of_row_is_scarce(labelled_share):
    rng, labelled = np.random.default_rng(0), np.arange(400) < 400 * labelled_share
    covered = []
    for _ in range(200):
        scores, rival = rng.normal(size=(2, 400)) + np.outer([1.0, 0.5], labelled)
        truth, gain = ndtr(1 / 2**0.5), ndtr(1 / 2**0.5) - ndtr(0.5 / 2**0.5)
        own, over = auc_interval(labelled, scores), auc_interval(labelled, scores, minus=rival)
        covered.append((covers(own, truth), covers(over, gain)))
    assert np.mean(covered, axis=0) == pytest.approx(0.9, abs=0.06)

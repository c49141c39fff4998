import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from autopu_optuna.metrics.scores import auc, retrieval


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_scores_equal_scikit_learns_even_with_ties(rows):
    labels, scores = (np.array(column) for column in zip((True, 1), (False, 2), *rows, strict=True))
    expected = precision_recall_fscore_support(
        labels, scores > 2, average="binary", zero_division=0
    )
    assert retrieval(labels, scores > 2) == pytest.approx(expected[:3])
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))

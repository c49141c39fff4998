import numpy as np
import pytest

from autopu_optuna.classifiers import classifier_spec
from autopu_optuna.learners import training as module
from autopu_optuna.learners.memo import Memo, Scored
from autopu_optuna.learners.nas_genes import layer_widths
from autopu_optuna.learners.training import Choice, Training
from tests.made_up import blobs


def test_the_memo_drops_the_least_recently_used_entry():
    entry = Scored(np.zeros(100), 0, 0)
    memo = Memo(2 * entry.size)
    memo.put(b"a", entry)
    memo.put(b"b", entry)
    memo.get(b"a")
    memo.put(b"c", entry)
    assert [memo.get(key) is not None for key in (b"a", b"b", b"c")] == [True, False, True]
    assert set(memo.take_news()) == {b"a", b"c"}
    memo.put(b"too large", Scored(np.zeros(1_000), 0, 0))
    assert memo.take_news() == {}
    assert memo.get(b"c") is entry


def test_a_row_limit_thins_the_common_class_first(monkeypatch):
    monkeypatch.setitem(vars(classifier_spec("knn")), "row_limit", 60)
    X, s, _ = blobs()
    training = Training(X, s == 1, seed=(0, 0))
    seen = []
    monkeypatch.setattr(module, "fit_classifier", lambda name, X, y, **_: seen.append(y))
    training.fit(Choice("knn"), training.positives, training.unlabelled)._fit()
    assert (len(seen[0]), seen[0].sum()) == (60, 25)
    assert training.tally.limited == {"knn"}


@pytest.mark.parametrize(
    ("formula", "widths"),
    [(1, (18, 18, 18)), (2, (35, 18, 11)), (3, (15, 8, 4)), (4, (21, 15, 11)), (5, (5, 2, 1))],
)
def test_layer_widths_for_thirty_features(formula, widths):
    assert layer_widths(3, formula, 30) == widths

import numpy as np
import optuna
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from autopu_optuna.learners.memo import Memo
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.objective import evaluate
from autopu_optuna.search.spaces import SPACES
from tests import made_up
from tests.made_up import blobs, dataset

GENES = {
    "iteration_count_1a": 1,
    "threshold_1a": 0.3,
    "classifier_1a": "lda",
    "flag_1b": False,
    "classifier_2": "lda",
}


def problem(memo=None, engine="fast", **shape):
    return made_up.problem(dataset(**shape), memo=memo, engine=engine)


def test_the_objective_equals_the_method_written_out_with_scikit_learn():
    (X, s, _), ours, expected, counts = blobs(), problem(), [], []
    for fold in range(5):
        held = ours.folds == fold
        Z = StandardScaler().fit(X[~held]).transform(X)
        first = LinearDiscriminantAnalysis().fit(Z[~held], s[~held])
        negatives = ~held & (s == 0) & (first.predict_proba(Z)[:, 1] < 0.3)
        rows = negatives | (~held & (s == 1))
        last = LinearDiscriminantAnalysis().fit(Z[rows], s[rows])
        expected.append(f1_score(s[held], last.predict(Z[held])))
        counts.append(negatives.sum())
    result = evaluate(ours, GENES)
    assert result.attrs["fold_scores"] == pytest.approx(expected)
    assert result.value == pytest.approx(np.mean(expected))
    assert result.attrs["reliable_negatives"] == pytest.approx(np.mean(counts))
    assert {"precision", "recall", "seconds"} <= result.attrs.keys()


def test_an_impossible_fit_scores_zero_with_its_reason():
    genes = GENES | {"iteration_count_1a": 10, "classifier_1a": "svm"}
    result = evaluate(problem(rows=30, positives=10, hidden=0), genes)
    assert result.value == 0
    assert "svm" in result.attrs["impossible"]


def test_any_other_exception_is_not_scored():
    with pytest.raises(KeyError):
        evaluate(problem(), {"iteration_count_1a": 1})


@pytest.mark.parametrize("space", ["extended", "nas", "wide"])
def test_the_memo_changes_no_score(space):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    cached, plain = problem(Memo(), rows=60), problem(rows=60)
    configurations = [suggest(SPACES[space], study.ask()) for _ in range(5)]
    configurations += [genes | {"threshold_1a": 0.45} for genes in configurations]
    for genes in configurations:
        first, second = evaluate(cached, genes), evaluate(plain, genes)
        assert (first.value, first.attrs["auc"]) == (second.value, second.attrs["auc"])


@pytest.mark.parametrize(("engine", "new_fits"), [("fast", 5), ("sklearn", 0)])
def test_only_the_fast_engine_keeps_phase_1a_for_another_threshold(engine, new_fits):
    shared = problem(memo := Memo(), engine)
    evaluate(shared, GENES)
    memo.take_news()
    evaluate(shared, GENES | {"threshold_1a": 0.05})
    assert len(memo.take_news()) == new_fits

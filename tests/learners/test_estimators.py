import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from autopu_optuna import DFPUClassifier, InputError, SEMClassifier, TwoStepClassifier
from tests.made_up import blobs, frame

X, S, Y = blobs(gap=3.0)


@pytest.mark.parametrize(
    "estimator",
    [TwoStepClassifier(iteration_count_1a=3), TwoStepClassifier(spy_flag=True), SEMClassifier()],
    ids=repr,
)
def test_finds_hidden_positives(estimator):
    predicted = estimator.fit(X, S).predict(X) == 1
    assert predicted[Y & (S == 0)].mean() > 0.5
    assert predicted[~Y].mean() < 0.15


@pytest.mark.parametrize("estimator", [SEMClassifier(), DFPUClassifier()], ids=repr)
def test_a_baselines_reliable_negatives_are_unlabelled_true_negatives(estimator):
    negatives = estimator.fit(X, S).reliable_negatives_
    assert not S[negatives].any()
    assert Y[negatives].mean() < 0.1


def test_df_pu_takes_its_share_from_each_part():
    negatives = DFPUClassifier(n_parts=2, negative_share=0.1).fit(X, S).reliable_negatives_
    assert 10 <= len(negatives) <= 20


@pytest.mark.parametrize(
    "marks", [(1, -1), (True, False), (1, np.nan), ("yes", ""), ("yes", None), ("true", "false")]
)
def test_every_way_of_marking_gives_one_ranking(marks):
    labels = pd.Series([marks[0] if label else marks[1] for label in S])
    model = TwoStepClassifier(classifier_1a="lda", classifier_2="lda")
    expected = model.fit(X, S).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, labels).predict_proba(X), expected)


def test_reordered_columns_change_nothing():
    table = frame().drop(columns=["name", "known"])
    model = TwoStepClassifier().fit(table, frame().known)
    np.testing.assert_array_equal(
        model.predict_proba(table.iloc[:, ::-1]), model.predict_proba(table)
    )


def test_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), TwoStepClassifier())
    grid = {"twostepclassifier__classifier_2": ["lda", "knn"]}
    assert is_classifier(pipeline)
    assert GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3).fit(X, S).best_score_ > 0.8


def test_the_reference_engine_agrees_where_classifiers_are_deterministic():
    genes = {"classifier_1a": "lda", "classifier_2": "gaussian_nb", "spy_flag": True}
    fast, stock = (TwoStepClassifier(**genes, engine=e).fit(X, S) for e in ("fast", "sklearn"))
    np.testing.assert_allclose(fast.predict_proba(X), stock.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    "bad",
    [
        {"threshold_1a": 2},
        {"spy_flag": "no"},
        {"iteration_count_1a": 0},
        {"classifier_1b": "xgboost"},
    ],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        TwoStepClassifier(**bad).fit(X, S)


def test_score_takes_the_labels_that_fit_took():
    labels = pd.Series(["yes" if label else np.nan for label in S])
    model = TwoStepClassifier().fit(X, labels)
    assert model.score(X, labels) == (model.predict(X) == S).mean()


def test_labels_in_another_order_than_the_frame_draw_a_warning():
    table = frame().drop(columns=["name", "known"])
    with pytest.warns(UserWarning, match="different orders"):
        TwoStepClassifier().fit(table.sample(frac=1, random_state=0), frame().known)


def test_an_unseen_category_draws_a_warning_when_predicting():
    table = frame().drop(columns=["name", "known"]).assign(tissue=["liver", "gut"] * 60)
    model = TwoStepClassifier().fit(table, frame().known)
    with pytest.warns(UserWarning, match="has not seen"):
        model.predict(table.assign(tissue="brain"))


@pytest.mark.parametrize("kind", [TwoStepClassifier, SEMClassifier, DFPUClassifier])
def test_a_single_learner_passes_on_the_readers_warnings(kind):
    X, s, _ = blobs(gap=4.0)
    X[3, 2] = np.inf
    with pytest.warns(UserWarning, match="Read infinities as missing"):
        kind().fit(X, s)


def test_the_number_of_blas_threads_changes_no_digit():
    rows, known, _ = blobs(rows=700, features=300, positives=300, hidden=50)

    def probabilities(threads):
        with threadpool_limits(threads):
            model = TwoStepClassifier(classifier_1a="gaussian_nb", classifier_2="lda")
            return model.fit(rows, known).predict_proba(rows)

    np.testing.assert_array_equal(probabilities(1), probabilities(2))

"""Parameters, sample weights and table shapes of the classifiers without trees."""

import numpy as np
import pytest

from autopu_optuna.classifiers import ENGINES, fit_classifier, svm
from autopu_optuna.errors import ImpossibleFit, InputError


def table(rows=80, features=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 40, features))
    return X[:rows], X[:rows, 0] + rng.normal(size=rows) > 0.4, X[rows - 10 :]


def assert_engines_agree(name, X, y, unseen, tolerance, **options):
    fast, stock = (fit_classifier(name, X, y, seed=3, engine=e, **options) for e in ENGINES)
    expected = stock.probability(unseen)
    np.testing.assert_allclose(fast.probability(unseen), expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(stock.plain().probability(unseen), expected, rtol=0, atol=1e-6)


SETTINGS = [
    ("logistic_regression", {"C": 0.01}, 2e-3),
    ("logistic_regression", {"C": 10}, 1e-2),
    ("logistic_regression", {"l1_ratio": 1}, 5e-3),
    ("logistic_regression", {"l1_ratio": 1, "C": 0.001}, 1e-9),
    ("svm", {"C": 30, "gamma": 0.02}, 3e-3),
    ("svm", {"C": 0.05, "gamma": 0.1}, 1e-2),
    ("knn", {"n_neighbors": 1}, 0),
    ("knn", {"n_neighbors": 15}, 1e-6),
    ("lda", {}, 1e-9),
    ("lda", {"shrinkage": 0.3}, 1e-9),
    ("lda", {"shrinkage": 1}, 1e-9),
    ("gaussian_process", {}, 1e-6),
]


@pytest.mark.parametrize(("name", "params", "tolerance"), SETTINGS)
@pytest.mark.parametrize("shape", [(110, 5), (40, 60)], ids=["tall", "wide"])
def test_parameters_mean_what_they_do_in_scikit_learn(name, params, tolerance, shape):
    assert_engines_agree(name, *table(*shape), tolerance, settings=params)


@pytest.mark.parametrize(
    ("name", "params", "tolerance"),
    [
        ("gaussian_nb", {}, 1e-9),
        ("bernoulli_nb", {}, 1e-9),
        ("logistic_regression", {}, 2e-3),
        ("logistic_regression", {"l1_ratio": 1}, 2e-3),
        ("svm", {}, 2e-3),
        ("mlp", {"max_iter": 40, "alpha": 1.0}, 1e-3),
    ],
)
def test_weights_mean_what_they_do_in_scikit_learn(name, params, tolerance):
    X, y, unseen = table()
    weights = np.where(y, 4.0, 0.5) * (np.arange(len(y)) % 7)
    assert_engines_agree(name, X, y, unseen, tolerance, settings=params, weights=weights)


@pytest.mark.parametrize("engine", ENGINES)
def test_sgd_leans_to_the_heavier_class(engine):
    X, y, unseen = table()
    heavy, light = (
        fit_classifier("sgd", X, y, seed=0, engine=engine, weights=np.where(y == side, 1, 0.02))
        for side in (True, False)
    )
    assert heavy.probability(unseen).mean() > light.probability(unseen).mean() + 0.4


@pytest.mark.parametrize("shape", [(80, 5), (30, 60)], ids=["tall", "wide"])
def test_lda_ignores_repeated_rows_and_columns(shape):
    X, y, unseen = table(*shape)
    X[1], y[1], X[:, 1] = X[0], y[0], X[:, 0]
    assert_engines_agree("lda", X, y, unseen, 1e-8)


def test_lda_without_shrinking_a_singular_covariance():
    X, y, unseen = table()
    assert_engines_agree("lda", X * [1, 1, 1, 1, 0], y, unseen, 1e-9, settings={"shrinkage": 0.0})


def test_lda_shrinks_a_column_that_is_constant_within_a_class():
    X, y, unseen = table()
    X[y, 1] = 0.1
    assert_engines_agree("lda", X, y, unseen, 1e-9, settings={"shrinkage": 0.2})


def test_svm_with_a_cache_that_holds_few_rows(monkeypatch):
    monkeypatch.setattr(svm, "_ALL_PAIRS_ROWS", 0)
    monkeypatch.setattr(svm, "_CACHE_CELLS", 500)
    assert_engines_agree("svm", *table(), 2e-3)


def test_knn_on_a_long_narrow_table():
    assert_engines_agree("knn", *table(1200, 2), 1e-9)


@pytest.mark.parametrize("name", ["knn", "gaussian_process"])
def test_distances_survive_a_large_offset(name):
    X, y, unseen = table()
    assert_engines_agree(name, X + 1e8, y, unseen + 1e8, 1e-6)


def test_gaussian_process_on_crowded_rows():
    X, y, unseen = table(250, 1)
    assert_engines_agree("gaussian_process", X, y, unseen, 1e-4)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("name", "scale", "options", "reason"),
    [
        ("knn", 1, {"settings": {"n_neighbors": 81}}, "needs 81 rows"),
        ("svm", 1, {"weights": np.arange(80) < 8}, "rows of each class"),
        ("lda", 1e200, {}, "overflows"),
        ("mlp", 1e20, {}, "overflows"),
        ("mlp", 1, {"settings": {"learning_rate_init": 1e300, "max_iter": 5}}, "diverged"),
        ("mlp", 1, {"settings": {"early_stopping": True, "validation_fraction": 0.01}}, "too few"),
        ("sgd", 1e10, {"weights": np.full(80, 1e300)}, "diverged"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_impossible_fit_gives_its_reason(engine, name, scale, options, reason):
    X, y, _ = table()
    with pytest.raises(ImpossibleFit, match=reason):
        fit_classifier(name, X * scale, y, seed=0, engine=engine, **options)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("logistic_regression", {"l1_ratio": 0.5}),
        ("logistic_regression", {"C": 0}),
        ("svm", {"gamma": "wide"}),
        ("knn", {"n_neighbors": 0}),
        ("lda", {"shrinkage": 2}),
        ("mlp", {"hidden_layer_sizes": (4, 0)}),
        ("mlp", {"activation": "swish"}),
        ("mlp", {"alpha": -1}),
    ],
)
def test_bad_parameter_is_named(engine, name, params):
    with pytest.raises(InputError, match=next(iter(params))):
        fit_classifier(name, *table()[:2], seed=0, engine=engine, settings=params)


@pytest.mark.parametrize(
    ("name", "weights"),
    [("sgd", np.ones(3)), ("sgd", -np.ones(80)), ("knn", np.ones(80)), ("lda", np.ones(80))],
)
def test_unusable_weights_are_refused(name, weights):
    with pytest.raises(InputError, match="weights"):
        fit_classifier(name, *table()[:2], seed=0, weights=weights)


def test_labels_of_another_length_are_refused():
    X, y, _ = table()
    with pytest.raises(InputError, match="one label for each row"):
        fit_classifier("sgd", X, y[1:], seed=0)

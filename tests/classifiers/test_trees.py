"""The tree classifiers against scikit-learn, and on awkward data."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from autopu_optuna.classifiers import ENGINES, fit_classifier, forests
from autopu_optuna.errors import ImpossibleFit, InputError

HIST = "hist_gradient_boosting"
EXACT_CUTS = ["decision_tree", "adaboost", "gradient_boosting"]
SINGLE_PRECISION = [*EXACT_CUTS, "extra_tree", "random_forest", "extra_trees", "bagging"]
ALL = [*SINGLE_PRECISION, HIST, "deep_forest"]


def table(n_rows, n_features=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, 0] - X[:, -1] ** 2 + rng.normal(size=n_rows) > -0.5


def both_engines(name, X, y, X_new, **options):
    models = (fit_classifier(name, X, y, seed=0, engine=engine, **options) for engine in ENGINES)
    return [model.probability(X_new) for model in models]


def some_weights(n_rows):
    return np.random.default_rng(1).choice([0, 0.3, 1, 4.5], n_rows)


@pytest.mark.parametrize("name", EXACT_CUTS)
@pytest.mark.parametrize("decimals", [1, 9])
def test_one_feature_leaves_nothing_to_chance(name, decimals):
    X, y = table(200, 1)
    fast, stock = both_engines(name, X.round(decimals), y, table(500, 1, seed=1)[0])
    np.testing.assert_allclose(fast, stock, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("decision_tree", {"max_depth": 3, "min_samples_leaf": 40}),
        ("gradient_boosting", {"n_estimators": 9, "min_samples_leaf": 40, "learning_rate": 0.3}),
        (HIST, {"max_iter": 9, "max_leaf_nodes": 7, "l2_regularization": 2, "learning_rate": 0.3}),
        (HIST, {"max_iter": 5, "max_leaf_nodes": None, "min_samples_leaf": 9}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_settings_and_weights_match_stock(name, params, weighted):
    X, y = table(400, 3)
    weights = some_weights(400) if weighted else None
    fast, stock = both_engines(name, X, y, table(99, 3, 1)[0], settings=params, weights=weights)
    np.testing.assert_allclose(fast, stock, atol=1e-7)


@pytest.mark.parametrize("n_rows", [7, 100, 1100])
def test_gradient_boosting_rounds_its_leaves_as_stock_does(n_rows):
    X, y = table(n_rows, 1)
    options = {"seed": 0, "settings": {"n_estimators": 3, "max_depth": 1}}
    fast, stock = (fit_classifier("gradient_boosting", X, y, engine=e, **options) for e in ENGINES)
    np.testing.assert_array_equal(fast.value, stock.plain().value)


@pytest.mark.parametrize("n_rows", [30, 255, 256, 510])
def test_histogram_boosting_matches_stock_around_the_number_of_bins(n_rows):
    X, y = table(n_rows)
    X[:, 1] = X[:, 1].round()
    fast, stock = both_engines(HIST, X, y, table(200, seed=1)[0], settings={"max_iter": 20})
    np.testing.assert_allclose(fast, stock, atol=1e-7)


@pytest.mark.parametrize(("n_rows", "stops"), [(10_000, False), (10_001, True)])
def test_histogram_boosting_stops_early_only_on_large_tables(n_rows, stops):
    X, y = table(n_rows, 1)
    model = fit_classifier(HIST, X, y[::-1].copy(), seed=0, settings={"max_iter": 40})
    assert (len(model.roots) < 40) == stops
    assert len(model.roots) >= 10


@pytest.mark.parametrize("engine", ENGINES)
def test_early_stopping_is_impossible_with_a_one_row_class(engine):
    with pytest.raises(ImpossibleFit, match="two rows"):
        fit_classifier(HIST, np.zeros((10_001, 1)), np.arange(10_001) == 0, seed=0, engine=engine)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("random_forest", {"max_features": 0.5, "min_samples_leaf": 4}),
        ("random_forest", {"max_depth": 2}),
        ("extra_trees", {"max_features": None, "min_samples_leaf": 4}),
        ("extra_trees", {"max_depth": 3}),
        ("gradient_boosting", {"subsample": 0.6, "max_features": "sqrt"}),
    ],
)
def test_random_learners_stay_as_close_to_stock_as_its_own_seeds(name, params):
    X, y = table(200, 12)
    X[:, 3:9] = 1.0  # Constant features use up draws.
    X_new, options = X[::-1] * 0.9, {"settings": params | {"n_estimators": 12}}
    options["weights"] = some_weights(200)
    fast, stock = (
        np.array(
            [
                fit_classifier(name, X, y, seed=seed, engine=engine, **options).probability(X_new)
                for seed in range(10)
            ]
        )
        for engine in ENGINES
    )
    among_stock = np.abs(stock[:, None] - stock).mean() * 10 / 9
    assert np.abs(fast[:, None] - stock).mean() <= 1.25 * among_stock


@pytest.mark.parametrize(
    ("n_rows", "min_leaf", "depth"),
    [(25, 1, 1), (300, 1, 3), (300, 9, 5), (3000, 20, 9), (70_000, 1, 2)],
)
def test_every_search_of_the_forest_finds_the_best_cut(n_rows, min_leaf, depth):
    X, y = table(n_rows, 1)
    columns = X.T.astype(np.float32)
    ranks, rows = forests.rank(columns, np.argsort(columns)), forests.sampling(y, None, False)
    tree = forests.grow(columns, ranks, rows, forests.GrowthLimits(1, min_leaf, depth), 1, 0)
    params = {"min_samples_leaf": min_leaf, "max_depth": depth}
    stock = fit_classifier("decision_tree", X, y, seed=0, engine="sklearn", settings=params)
    np.testing.assert_allclose(tree.probability(X * 0.9), stock.probability(X * 0.9))


def test_out_of_bag_votes_come_from_trees_that_never_saw_the_row():
    X, y = table(300)
    y, columns, sums = y[::-1].copy(), np.array(X.T, np.float32, order="C"), np.zeros((2, 300))
    forests.grow(
        columns, None, forests.sampling(y, None, True), forests.GrowthLimits(2, 1, 99), 100, 0, sums
    )
    assert sums[1].mean() == pytest.approx(100 / np.e, abs=1)
    assert np.mean((sums[0] / sums[1] > 0.5) == y) < 0.65


def test_a_forest_grown_in_several_calls_is_the_same_forest(monkeypatch):
    X, y = table(100)
    whole = fit_classifier("random_forest", X, y, seed=3).probability(X)
    monkeypatch.setattr(forests, "_NODES_PER_CALL", 1500)
    np.testing.assert_array_equal(
        fit_classifier("random_forest", X, y, seed=3).probability(X), whole
    )


@pytest.mark.parametrize("name", ["decision_tree", "extra_tree", "bagging"])
def test_values_closer_than_the_least_gap_are_not_separated(name):
    X, y = np.repeat([[0.0], [5e-8]], 20, axis=0), np.arange(40) < 20
    for probability in both_engines(name, X, y, X):
        assert np.ptp(probability) == 0


@pytest.mark.parametrize("name", ["random_forest", "extra_trees"])
def test_draws_go_on_past_constant_features(name):
    X, y = np.zeros((40, 30)), np.arange(40) < 20
    X[:, 17] = y
    np.testing.assert_array_equal(fit_classifier(name, X, y, seed=0).probability(X), y)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", SINGLE_PRECISION)
def test_values_past_single_precision_can_be_predicted_but_not_fitted(name, engine):
    X, y = table(12)
    with pytest.raises(ImpossibleFit, match="single precision"):
        fit_classifier(name, X * 1e300, y, seed=0, engine=engine)
    model = fit_classifier(name, X, y, seed=0, engine=engine)
    np.testing.assert_array_equal(model.probability(X * 1e300), model.probability(X * 1e30))


@pytest.mark.parametrize("name", [HIST, "deep_forest"])
def test_binned_learners_ignore_a_huge_scale(name):
    X, y = table(60)
    small, huge = (fit_classifier(name, Z, y, seed=0).probability(Z) for Z in (X, X * 2.0**1000))
    np.testing.assert_array_equal(small, huge)


@pytest.mark.parametrize("engine", ENGINES)
def test_adaboost_is_impossible_when_no_stump_beats_chance(engine):
    with pytest.raises(ImpossibleFit, match="chance"):
        fit_classifier("adaboost", np.ones((4, 2)), np.arange(4) < 2, seed=0, engine=engine)


@pytest.mark.parametrize("name", ALL)
@given(data=st.data())
def test_any_small_table_gives_a_sound_model(name, data):
    n_rows = data.draw(st.integers(1, 35)) * 2 + 1
    values = st.sampled_from([0.0, 1e-9, 1.0, 1.0 + 1e-7, -2.0, 3e38, -3e38]) | st.floats(-9, 9)
    X = data.draw(arrays(float, (n_rows, data.draw(st.integers(1, 10))), elements=values))
    y = np.arange(n_rows) < data.draw(st.integers(1, n_rows - 1))
    model = fit_classifier(name, X, y, seed=data.draw(st.integers(0, 2**32 - 1)))
    model.check(X.shape[1])
    assert np.all(np.abs(model.probability(X) - 0.5) <= 0.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("random_forest", {"settings": {"max_features": 1.5}}),
        ("random_forest", {"settings": {"n_estimators": 0}}),
        ("extra_trees", {"settings": {"min_samples_leaf": 0}}),
        ("extra_trees", {"weights": np.ones(3)}),
        ("gradient_boosting", {"settings": {"subsample": 0}}),
        ("gradient_boosting", {"settings": {"learning_rate": np.nan}}),
        (HIST, {"settings": {"max_leaf_nodes": 1}}),
        (HIST, {"settings": {"l2_regularization": -1}}),
        (HIST, {"weights": -np.ones(20)}),
        ("deep_forest", {"weights": np.ones(20)}),
        ("adaboost", {"weights": np.ones(20)}),
    ],
)
def test_bad_settings_never_reach_a_kernel(name, options):
    with pytest.raises(InputError):
        fit_classifier(name, *table(20), seed=0, **options)


def test_the_fast_engine_does_not_import_scikit_learn():
    code = f"""
import sys, numpy as np
from autopu_optuna.classifiers import fit_classifier
for name in {ALL}:
    fit_classifier(name, np.eye(5), np.arange(5) < 2, seed=0).probability(np.eye(5))
sys.exit("sklearn" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

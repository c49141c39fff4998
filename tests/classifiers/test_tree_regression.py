import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from autopu_optuna.classifiers.regression_forest import tree_predictions
from autopu_optuna.errors import InputError

RNG = np.random.default_rng(0)
X = np.column_stack(
    [np.eye(9)[RNG.integers(9, size=160)], RNG.integers(5, size=160), RNG.random(160)]
)
Y = X @ RNG.normal(size=11) + RNG.normal(size=160)


def test_mean_and_spread_are_as_close_to_stock_as_its_own_seeds():
    stock = [RandomForestRegressor(random_state=seed).fit(X[:80], Y[:80]) for seed in range(4)]
    stock = np.array([[tree.predict(X[80:]) for tree in forest] for forest in stock])
    fast = np.array([tree_predictions(X[:80], Y[:80], X[80:], seed=seed) for seed in range(4)])
    assert fast.shape == stock.shape
    for summary in (np.mean, np.std):
        ours, theirs = summary(fast, axis=1), summary(stock, axis=1)
        among_stock = np.abs(theirs[:, None] - theirs).mean() * 4 / 3
        assert np.abs(ours[:, None] - theirs).mean() <= 1.25 * among_stock


def test_a_step_is_cut_at_its_midpoint():
    steps = np.repeat([[-2.0], [4.0]], 30, axis=0)
    predictions = tree_predictions(steps, steps[:, 0], np.array([[1.0], [1.001]]), seed=0)
    assert (predictions == [-2.0, 4.0]).all()


def test_equal_features_are_chosen_equally_often():
    steps = np.repeat([[0.0, 0.0], [1.0, 1.0]], 30, axis=0)
    row = np.array([[0.0, 1.0]])
    votes = [tree_predictions(steps, steps[:, 0], row, seed=seed) for seed in range(20)]
    assert np.mean(votes) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_targets_scale_changes_no_tree(scale):
    expected = tree_predictions(X, Y, X, seed=0) * scale
    np.testing.assert_array_equal(tree_predictions(X, Y * scale, X, seed=0), expected)


@pytest.mark.parametrize("n_rows", [1, 50])
def test_constant_columns_give_each_samples_mean(n_rows):
    predictions = tree_predictions(np.ones((n_rows, 3)), Y[:n_rows], X[:5, :3], seed=0)
    assert np.ptp(predictions, axis=1).max() == 0
    assert predictions.mean() == pytest.approx(Y[:n_rows].mean(), abs=0.1)


@pytest.mark.parametrize("arrays", [(X, Y[:9], X), (X, Y, X[:, :2]), (X, Y * np.inf, X)])
def test_mismatched_or_infinite_input_is_refused(arrays):
    with pytest.raises(InputError):
        tree_predictions(*arrays, seed=0)

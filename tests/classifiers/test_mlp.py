from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from autopu_optuna.classifiers import ENGINES, fit_classifier
from autopu_optuna.classifiers.mlp import fit_nnpu
from autopu_optuna.errors import ImpossibleFit, InputError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 5))
Y = X[:, 0] + 0.5 * RNG.normal(size=len(X)) > 0.3


def scores(engine, seed=0, rows=150, **params):
    labels = Y[:rows] | (np.arange(rows) == 0)
    labels[1] = False
    model = fit_classifier("mlp", X[:rows], labels, seed=seed, engine=engine, settings=params)
    return model.probability(X)


@given(
    widths=st.lists(st.integers(1, 13), max_size=5),
    activation=st.sampled_from(["identity", "logistic", "tanh", "relu"]),
    rows=st.integers(2, 70),
    alpha=st.sampled_from([0.0, 0.1]),
)
def test_whole_batch_training_follows_scikit_learn_step_by_step(widths, activation, rows, alpha):
    params = {"hidden_layer_sizes": tuple(widths), "activation": activation, "alpha": alpha}
    fast, stock = (
        scores(engine, rows=rows, max_iter=12, learning_rate_init=0.01, **params)
        for engine in ENGINES
    )
    np.testing.assert_allclose(fast, stock, rtol=0, atol=1e-4)


def test_training_stops_at_the_same_epoch_as_scikit_learn():
    params = {"hidden_layer_sizes": (6,), "learning_rate_init": 0.02, "n_iter_no_change": 3}
    fast, stock = (scores(engine, tol=0.01, **params) for engine in ENGINES)
    np.testing.assert_allclose(fast, stock, rtol=0, atol=1e-4)
    assert np.abs(fast - scores("fast", tol=0.0, **params)).max() > 0.05


@pytest.mark.parametrize(
    "params",
    [{"max_iter": 15}, {"early_stopping": True, "validation_fraction": 0.3, "n_iter_no_change": 4}],
    ids=["small batches", "early stopping"],
)
def test_shuffled_training_is_as_near_scikit_learn_as_it_is_to_itself(params):
    shared = {"hidden_layer_sizes": (8, 4), "batch_size": 32, "learning_rate_init": 0.02}
    fast = [scores("fast", seed, **shared, **params) for seed in range(10)]
    stock = [scores("sklearn", seed, **shared, **params) for seed in range(10, 20)]
    across = np.mean([np.abs(a - b) for a, b in product(fast, stock)])
    assert across <= 1.25 * np.mean([np.abs(a - b) for a, b in combinations(stock, 2)])


def test_early_stopping_returns_the_best_epoch_not_the_last():
    params = {"early_stopping": True, "learning_rate_init": 0.05, "n_iter_no_change": 500}
    short, long = (scores("fast", hidden_layer_sizes=4, max_iter=n, **params) for n in (100, 150))
    np.testing.assert_array_equal(short, long)


def pu_table(labelled_rows, unlabelled_rows, prior, features=2):
    rng = np.random.default_rng(1)
    labelled = np.arange(labelled_rows + unlabelled_rows) < labelled_rows
    positive = labelled | (rng.random(len(labelled)) < prior)
    rows = rng.normal(size=(len(labelled), features))
    rows[:, 0] += np.where(positive, 1.0, -1.0)
    return rows, labelled


@pytest.mark.parametrize("widths", [(), (8,)])
def test_nnpu_recovers_the_true_posterior(widths):
    rows, labelled = pu_table(600, 1500, prior=0.3)
    model = fit_nnpu(
        rows, labelled, 0.3, 0, hidden_layer_sizes=widths, learning_rate_init=0.01, max_iter=40
    )
    truth = expit(2 * rows[~labelled, 0] + np.log(0.3 / 0.7))
    assert np.abs(model.probability(rows[~labelled]) - truth).mean() < 0.05


def test_nnpu_keeps_the_negative_risk_from_running_below_zero():
    rows, labelled = pu_table(20, 60, prior=0.4, features=30)
    model = fit_nnpu(rows, labelled, 0.4, 0, hidden_layer_sizes=(20,), max_iter=600)
    loss = -np.log1p(-model.probability(rows))
    assert abs(loss[~labelled].mean() - 0.4 * loss[labelled].mean()) < 0.05


@pytest.mark.parametrize("counts", [(1, 700), (700, 2), (3, 700)])
def test_nnpu_batches_hold_both_kinds_however_rare_one_is(counts):
    rows, labelled = pu_table(*counts, prior=0.3)
    first, second = (fit_nnpu(rows, labelled, 0.3, 5, max_iter=3) for _ in range(2))
    first.check(2)
    np.testing.assert_array_equal(first.probability(rows), second.probability(rows))


def test_nnpu_needs_labelled_rows():
    with pytest.raises(ImpossibleFit, match="both"):
        fit_nnpu(X, np.zeros(len(X), bool), 0.3, 0)


def test_nnpu_refuses_a_prior_that_is_no_share():
    with pytest.raises(InputError, match="prior"):
        fit_nnpu(X, Y, 1.5, 0)

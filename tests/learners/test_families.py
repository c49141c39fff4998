import numpy as np
import optuna
import pytest
from sklearn.metrics import roc_auc_score

from autopu_optuna.classifiers.state import from_state, to_state
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.training import Training
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.portfolio import PORTFOLIO
from autopu_optuna.search.spaces import SPACES
from tests.made_up import blobs


def training(X, s):
    return Training((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300), s == 1, seed=(0, 0))


@pytest.mark.parametrize("genes", PORTFOLIO, ids=lambda genes: "-".join(map(str, genes.values())))
def test_a_portfolio_learner_finds_hidden_positives_and_survives_saving(genes):
    X, s, y = blobs(rows=200, positives=70, hidden=25, gap=3.0)
    rows = training(X, s)
    predictor = learn(rows, genes).predictor
    scores = predictor.probability(rows.X)
    assert roc_auc_score(y[s == 0], scores[s == 0]) > 0.85
    np.testing.assert_array_equal(from_state(*to_state(predictor), 4).probability(rows.X), scores)


def test_a_mixture_finds_positives_that_no_line_separates():
    rng = np.random.default_rng(0)
    corners = rng.choice([-2.0, 2.0], size=(400, 2))
    X, y = corners + rng.normal(size=(400, 2)), corners[:, 0] == corners[:, 1]
    rows = training(X, s := y & (np.arange(400) % 2 == 0))
    genes = {"family": "mixture", "clusters": 2, "components": 3, "mixture_shrinkage": 1.0}
    assert roc_auc_score(y[~s], learn(rows, genes).predictor.probability(rows.X)[~s]) > 0.95


@pytest.mark.parametrize("kind", ["flags", "constant", "one column", "wide", "four positives"])
def test_random_configurations_fit_awkward_rows_or_say_why_not(kind):
    X, s, _ = blobs(rows=40, features=60 if kind == "wide" else 3, positives=12, hidden=0)
    X = {"flags": (X > 1).astype(float), "constant": 0 * X, "one column": X[:, :1]}.get(kind, X)
    rows = training(X, s * (np.arange(40) < (4 if kind == "four positives" else 40)))
    study, fitted = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), 0
    for _ in range(60):
        try:
            predictor = learn(rows, suggest(SPACES["wide"], study.ask())).predictor
            scores = predictor.probability(rows.X)
        except ImpossibleFit:
            continue
        fitted += 1
        assert ((scores >= 0) & (scores <= 1)).all()
    assert fitted >= 30

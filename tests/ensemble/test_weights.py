import numpy as np

from autopu_optuna.ensemble.weights import vote_shares
from autopu_optuna.metrics.scores import auc


def test_unlike_candidates_are_joined_and_noise_is_ignored():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.1
    labelled = y & (rng.random(len(y)) < 0.4)
    scores = rng.normal(size=(3, len(y))) + np.outer([2, 1.2, 0], y)
    weights = vote_shares(scores, labelled, np.ones(3, bool))
    assert weights[0] > weights[1] > 0.2 > 0.06 > weights[2]
    assert auc(y, weights @ scores) > auc(y, scores[0]) + 0.02


def test_the_vote_is_nearly_even_with_few_positives_and_a_choice_with_many():
    def top_share(rows):
        rng, labelled = np.random.default_rng(0), np.arange(rows) % 4 == 0
        shared = rng.normal(size=rows) + 1.5 * labelled
        scores = shared + rng.normal(size=(5, rows)) * np.array([[0], [1], [1], [1], [1]])
        return vote_shares(scores, labelled, np.ones(5, bool))[0]

    assert top_share(40) < 0.35
    assert top_share(8000) > 0.7

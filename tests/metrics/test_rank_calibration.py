import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from autopu_optuna.metrics.rank_calibration import RankPosterior
from autopu_optuna.metrics.scores import auc
from autopu_optuna.metrics.stacking import stacked_weights


def world(seed, rate, gap=3.0, rows=20_000):
    """Scores as a good learner gives them: the log odds of a label, which never reach 1."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.1
    positive = expit(gap * (rng.normal(size=rows) + gap * y) - gap**2 / 2 + logit(0.1))
    return logit(rate * positive), y & (rng.random(rows) < rate), y


def hidden_counts(scores, labelled):
    linked = RankPosterior(scores, labelled).link()(scores)
    curves = RankPosterior(linked, labelled).draw(90, np.random.default_rng(0))
    return curves.each(linked[~labelled]).sum(axis=1)


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
def test_the_count_is_found_from_scores_that_level_off(rate):
    scores, labelled, y = world(0, rate)
    low, middle, high = np.quantile(hidden_counts(scores, labelled), [0.05, 0.5, 0.95])
    assert low < (y & ~labelled).sum() < high
    assert middle == pytest.approx((y & ~labelled).sum(), rel=0.2)


def test_the_order_of_tied_rows_tells_nothing():
    scores, labelled, _ = world(0, 0.5, rows=3_000)
    scores, by_label = scores.round(0), np.argsort(labelled)
    expected = hidden_counts(scores, labelled)
    np.testing.assert_allclose(hidden_counts(scores[by_label], labelled[by_label]), expected, 1e-6)


@given(st.integers(10, 200), st.integers(1, 50), st.integers(0, 99))
def test_a_link_keeps_any_ranking(rows, levels, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=rows) / 10
    link = RankPosterior(scores, rng.permutation(rows) < rng.integers(5, rows - 4)).link()
    assert (np.diff(link(np.linspace(-20, 20, 400))) > 0).all()


def test_a_stack_joins_unlike_candidates_and_ignores_noise():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.1
    labelled = y & (rng.random(len(y)) < 0.4)
    scores = rng.normal(size=(3, len(y))) + np.outer([2, 1.2, 0], y)
    weights = stacked_weights(scores, labelled, np.ones(3, bool))
    assert weights[0] > weights[1] > 0.2 > 0.06 > weights[2]
    assert auc(y, weights @ scores) > auc(y, scores[0]) + 0.02

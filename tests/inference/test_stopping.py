import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from autopu_optuna.inference.estimates import hidden_counts
from autopu_optuna.inference.posterior import Posterior
from autopu_optuna.inference.stopping import hypergeometric_p_value, progress
from tests.inference.worlds import with_checks, world


def progress_of(evidence, target=0.95):
    posterior = Posterior(evidence)
    return progress(evidence, hidden_counts(posterior, [])[:, -1], posterior.weights, target)


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.integers(1, 30), st.integers(1, 90))
def test_the_p_value_is_the_published_one(results, known, unread):
    found, p_values = known + sum(results), []
    for length in range(1, len(results) + 1):
        hits = sum(results[-length:])
        too_many = int(np.floor(found / 0.9 + 1e-9 + 1 - (found - hits)))
        is_possible = too_many - hits <= unread
        p_values.append(
            hypergeom.cdf(hits, unread + length, too_many, length) if is_possible else 0
        )
    found = hypergeometric_p_value(np.array(results), known, unread, 0.9)
    assert found == pytest.approx(min(p_values), abs=1e-9)


@pytest.mark.parametrize("unlike", [0, 0.1])
def test_a_review_that_asks_after_every_batch_stops_early_but_seldom_too_early(unlike):
    """`unlike` is the share of the positives that look just like the negatives."""
    recalls, shares_read = [], []
    for seed in range(6):
        evidence, y = world(rows=1500, share=0.08, rate=0.05, gap=3.0, seed=seed)
        evidence.scores[y & (np.random.default_rng(seed).random(1500) < unlike)] -= 3.0
        order = np.flatnonzero(evidence.unchecked)[np.argsort(-evidence.scores[evidence.unchecked])]
        for read in np.geomspace(100, len(order), 14).astype(int):
            if progress_of(with_checks(evidence, y, order[:read])).can_stop:
                break
        recalls.append(1 - y[order[read:]].sum() / y.sum())
        shares_read.append(read / 1500)
    assert min(recalls) >= 0.88
    if not unlike:
        assert min(recalls) >= 0.95
        assert np.mean(shares_read) < 0.5


def test_labels_alone_never_say_stop():
    evidence = world(rate=1.0, gap=10.0, random_labels=True)[0]
    found = progress_of(evidence, target=0.5)
    assert found.recall.low > 0.5
    assert (found.can_stop, found.checked, found.p_value) == (False, 0, 1.0)


def test_recall_counts_the_known_positives_too():
    evidence, y = world(rows=300)
    found = progress_of(with_checks(evidence, y, np.flatnonzero(evidence.unchecked)))
    assert (found.can_stop, found.recall.low, found.left.high, found.p_value) == (True, 1, 0, 0)
    assert found.found == y.sum() - evidence.labelled.sum()

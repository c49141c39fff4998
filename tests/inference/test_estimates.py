"""What the labels alone say."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from autopu_optuna.ensemble.model import Calibration
from autopu_optuna.inference.aims import Aims
from autopu_optuna.inference.estimates import calibration_and_cut, hidden_counts, quality
from autopu_optuna.inference.evidence import Evidence, rank_edges
from autopu_optuna.inference.posterior import Posterior
from autopu_optuna.inference.sampling import sample_posterior
from autopu_optuna.inference.signal import has_signal
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import retrieval
from tests.inference.worlds import covers, covers_count, cut, f_measure, hidden, world


def for_new_rows(evidence):
    return Calibration(*calibration_and_cut(Posterior(evidence))[:2])


def test_the_sampler_finds_a_posterior_that_is_known_exactly():
    centre, error = np.array([2.0, -1.0, 0.0]), np.array([0.1, 1.0, 0.02])
    draws = sample_posterior(
        lambda points: -(((points - centre) / error) ** 2).sum(axis=1) / 2,
        (2000, 3),
        np.random.default_rng(0),
    )
    np.testing.assert_allclose(draws.mean(axis=0), centre / (1 + error**2), atol=0.06)
    np.testing.assert_allclose(draws.std(axis=0), error / (1 + error**2) ** 0.5, rtol=0.1)


@pytest.mark.parametrize("rate", [0.15, 0.5, 0.85])
def test_under_random_labels_the_ranges_cover_the_count_and_the_f_measure(rate):
    covered = []
    for seed in range(10):
        evidence, y = world(rows=800, rate=rate, seed=seed, random_labels=True)
        called = evidence.scores > cut(evidence)
        found = quality(Posterior(evidence), called).f_measure
        covered.append((covers_count(evidence, y), covers(found, retrieval(y, called).f_measure)))
    assert (np.mean(covered, axis=0) >= 0.7).all()


@pytest.mark.parametrize("how", ["soft", "hard"])
def test_the_default_range_covers_the_count_when_the_obvious_were_labelled_first(how):
    worlds = [world(how, rows=800, seed=seed) for seed in range(10)]
    assert sum(covers_count(*each) for each in worlds) >= 8
    as_random = [(replace(e, aims=Aims(random_labels=True)), y) for e, y in worlds]
    assert sum(covers_count(*each) for each in as_random) <= 2


def test_the_range_allows_for_a_label_rate_of_a_tenth_of_a_percent():
    evidence, y = world(rows=100_000, share=0.1, rate=0.001, gap=4.0)
    assert evidence.labelled.sum() < 20
    assert covers_count(evidence, y)


def test_scores_that_are_noise_do_not_make_most_rows_positive():
    worlds = [world(rows=1000, share=0.05, rate=0.3, gap=0.0, seed=seed) for seed in range(5)]
    assert all(covers_count(*each) for each in worlds)


def test_a_weak_ranking_of_rare_positives_gives_a_floor_that_holds():
    worlds = [world(rows=17_000, share=0.003, rate=0.6, gap=1.2, seed=seed) for seed in range(12)]
    assert sum(covers_count(*each) for each in worlds) >= 9


def test_the_range_for_the_top_holds_when_the_classes_part_cleanly():
    for seed in range(8):
        evidence, y = world(share=0.05, rate=0.4, gap=20.0, seed=seed)
        posterior = Posterior(evidence)
        stated = Interval.of_draws(hidden_counts(posterior, [50])[:, 0], posterior.weights)
        assert covers(stated, y[posterior.ranked(evidence.unchecked)[:50]].sum())


def test_saying_that_the_labels_are_random_narrows_the_range():
    default, told = (hidden(world(random_labels=is_told)[0]) for is_told in (False, True))
    assert told.high - told.low < 0.6 * (default.high - default.low)


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
def test_the_count_is_found_from_scores_that_level_off(rate):
    """A good learner gives the log odds of a label, which never reach certainty."""
    evidence, y = world(rows=20_000, share=0.1, rate=rate, random_labels=True)
    evidence = replace(evidence, scores=logit(rate * expit(3 * evidence.scores - 6.7)))
    assert covers_count(evidence, y)
    assert hidden(evidence).estimate == pytest.approx(y[evidence.unchecked].sum(), rel=0.25)


def test_the_order_of_tied_rows_tells_nothing():
    evidence = world()[0]
    tied, order = replace(evidence, scores=evidence.scores.round()), np.argsort(evidence.labels)
    assert hidden(tied) == hidden(
        replace(tied, scores=tied.scores[order], labels=tied.labels[order])
    )


def test_a_figure_does_not_depend_on_those_asked_for_before():
    evidence = world()[0]
    busy, called = Posterior(evidence), evidence.scores > 1.5
    hidden_counts(busy, [10])
    assert quality(busy, called) == quality(busy, called) == quality(Posterior(evidence), called)


def test_the_cut_is_nearly_as_good_as_one_chosen_with_the_true_classes():
    evidence, y = world()
    best = max(retrieval(y, evidence.scores > each).f_measure for each in np.linspace(0, 3, 100))
    assert f_measure(evidence, y) > best - 0.015


def test_a_goal_of_precision_cuts_higher_and_of_recall_lower():
    cuts = [cut(world(goal=goal)[0]) for goal in ("precision", "f1", "recall")]
    assert cuts[0] > cuts[1] > cuts[2]


def test_probabilities_add_up_to_the_positives():
    evidence, y = world(random_labels=True)
    listed = Posterior(evidence).probabilities[evidence.unchecked]
    assert listed.sum() == pytest.approx(y[evidence.unchecked].sum(), rel=0.2)
    assert for_new_rows(evidence)(evidence.scores).sum() == pytest.approx(y.sum(), rel=0.1)


def test_a_prior_fixes_the_count():
    evidence = world(prior=0.25)[0]
    count = 500 - evidence.labelled.sum()
    assert hidden(evidence) == Interval(count, count, count)
    listed = Posterior(evidence).probabilities[evidence.unchecked]
    assert listed.sum() == pytest.approx(count, rel=0.01)


def test_case_control_positives_are_no_part_of_the_population():
    evidence, y = world(case_control=True)
    assert covers_count(evidence, y)
    scores, listed = evidence.scores[evidence.unchecked], Posterior(evidence).probabilities
    np.testing.assert_allclose(
        for_new_rows(evidence)(scores), listed[evidence.unchecked], atol=0.03
    )


def test_clear_negatives_stay_negative_when_nothing_is_hidden():
    evidence, y = world(rows=400, share=0.6, rate=1.0, gap=12.0, random_labels=True)
    assert ((evidence.scores > cut(evidence)) == y).mean() > 0.99
    assert np.median(for_new_rows(evidence)(evidence.scores[~y])) < 0.05


@settings(max_examples=15)
@given(st.lists(st.integers(-3, 3), min_size=10, max_size=40), st.integers(1, 35))
def test_any_scores_give_ordered_probabilities_and_ranges(values, known):
    scores = np.array(values, dtype=float)
    evidence = Evidence(scores, (np.arange(len(scores)) < min(known, len(scores) - 5)).astype("i1"))
    posterior = Posterior(evidence)
    assert (np.diff([0, *for_new_rows(evidence)(np.linspace(-50, 50, 30)), 1]) >= 0).all()
    assert (np.diff(posterior.probabilities[np.argsort(scores)]) >= 0).all()
    assert (np.diff(hidden_counts(posterior, [1, 3]), axis=1) >= 0).all()
    for figure in vars(quality(posterior, scores > 0)).values():
        assert 0 <= figure.low <= figure.estimate <= figure.high <= 1


@given(st.integers(0, 10**6))
def test_the_runs_of_a_ranking_hold_every_row_once(rows):
    edges = rank_edges(rows, 20)
    assert (edges[0], edges[-1]) == (0, rows)
    assert (np.diff(edges) > 0).all()


def test_signal_is_true_or_false_only_on_evidence():
    def signals(gap, known):
        shape = {"rows": 3000, "gap": gap, "rate": known / 900}
        return [has_signal(world(**shape, seed=seed)[0], None) for seed in range(40)]

    assert set(signals(3.0, 30)) == {True}
    assert signals(0.0, 400).count(False) >= 38
    assert False not in signals(0.8, 8)
    assert signals(0.0, 8).count(None) >= 38

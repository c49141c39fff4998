"""Estimates on scores whose truth is known: positives and negatives are two normal curves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from autopu_optuna.metrics.blending import soft_weights
from autopu_optuna.metrics.calibration import Curves, with_mean
from autopu_optuna.metrics.class_posterior import Census, ClassPosterior
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import auc_interval, retrieval


def world(rows=2000, share=0.3, rate=0.5, gap=3.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < share
    scores = rng.normal(size=rows) + gap * y
    return (scores - scores.mean()) / scores.std(), y & (rng.random(rows) < rate), y


def estimates(scores, labelled, **known):
    return ClassPosterior.of_sample(
        scores, labelled, Census(labelled.sum(), (~labelled).sum(), **known), 0
    )


def covers(figure, truth):
    return figure.low <= truth <= figure.high


@pytest.mark.parametrize("rate", [0.15, 0.5, 0.85])
def test_intervals_cover_the_hidden_count_and_the_f_measure(rate):
    covered = []
    for seed in range(20):
        scores, labelled, y = world(800, rate=rate, seed=seed)
        found = estimates(scores, labelled)
        cut = found.best_cut(1.0)
        f_measure = retrieval(y, scores > cut).f_measure
        hidden = covers(found.hidden_positives(), (y & ~labelled).sum())
        covered.append((hidden, covers(found.quality(cut).f_measure, f_measure)))
    assert (np.mean(covered, axis=0) >= 0.75).all()


def test_the_f_measures_interval_covers_a_model_that_averages_noisy_folds():
    covered = []
    for seed in range(20):
        rng, y = np.random.default_rng(seed), np.arange(5000) < 1500
        held_out, new = (
            rng.normal(size=5000) + 3 * y + rng.normal(0, 0.5, (models, 5000)).mean(axis=0)
            for models in (1, 5)
        )
        centre, spread = held_out.mean(), held_out.std()
        found = estimates((held_out - centre) / spread, y & (rng.random(5000) < 0.6))
        cut = found.best_cut(1.0)
        truth = retrieval(y, (new - centre) / spread > cut).f_measure
        covered.append(covers(found.quality(cut).f_measure, truth))
    assert np.mean(covered) >= 0.9


def test_a_figure_does_not_depend_on_those_asked_for_before():
    scores, labelled, _ = world()
    busy = estimates(scores, labelled)
    busy.hits(np.sort(scores)[::-1], [10])
    assert busy.quality(0.5) == busy.quality(0.5) == estimates(scores, labelled).quality(0.5)


def test_the_cut_is_nearly_as_good_as_one_chosen_with_the_true_classes():
    scores, labelled, y = world()
    best = max(retrieval(y, scores > cut).f_measure for cut in np.linspace(-1, 2, 100))
    assert retrieval(y, scores > estimates(scores, labelled).best_cut(1.0)).f_measure > best - 0.01


def test_a_goal_of_precision_cuts_higher_and_of_recall_lower():
    found = estimates(*world()[:2])
    assert found.best_cut(0.5) > found.best_cut(1.0) > found.best_cut(2.0)


def test_probabilities_add_up_to_the_positives():
    scores, labelled, y = world()
    found = estimates(scores, labelled)
    hidden = (y & ~labelled).sum()
    assert found.calibration.for_unlabelled(scores[~labelled]).sum() == pytest.approx(
        hidden, rel=0.15
    )
    assert found.calibration.for_new_rows(scores).sum() == pytest.approx(y.sum(), rel=0.1)


def test_a_sample_of_the_unlabelled_rows_speaks_for_the_whole_table():
    scores, labelled, y = world(40_000, share=0.05)
    kept = labelled | (np.arange(len(y)) % 8 == 0)
    found = ClassPosterior.of_sample(
        scores[kept], labelled[kept], Census(labelled.sum(), (~labelled).sum()), 0
    )
    assert covers(found.hidden_positives(), (y & ~labelled).sum())
    assert found.calibration.for_new_rows(scores).sum() == pytest.approx(y.sum(), rel=0.15)


def test_a_prior_fixes_the_count():
    scores, labelled, _ = world()
    found = estimates(scores, labelled, prior=0.25)
    hidden = 500 - labelled.sum()
    assert found.hidden_positives() == Interval(hidden, hidden, hidden)
    assert found.calibration.for_unlabelled(scores[~labelled]).sum() == pytest.approx(
        hidden, rel=0.001
    )


def test_case_control_positives_are_no_part_of_the_population():
    scores, labelled, y = world()
    found = estimates(scores, labelled, case_control=True)
    assert found.share_of_positives().estimate == pytest.approx(y[~labelled].mean(), abs=0.04)
    np.testing.assert_array_equal(
        found.calibration.for_new_rows(scores), found.calibration.for_unlabelled(scores)
    )


@given(st.lists(st.integers(-3, 3), min_size=10, max_size=40), st.integers(5, 35))
def test_any_scores_give_ordered_probabilities_and_intervals(values, labelled_count):
    scores = np.array(values, dtype=float)
    found = estimates(scores, np.arange(len(scores)) < min(labelled_count, len(scores) - 5))
    probabilities = found.calibration.for_new_rows(np.linspace(-50, 50, 30))
    assert (np.diff([0, *probabilities, 1]) >= 0).all()
    for figure in (found.share_of_positives(), *vars(found.quality(found.best_cut(1.0))).values()):
        assert 0 <= figure.low <= figure.estimate <= figure.high <= 1


def test_jeffreys_interval_for_five_of_ten():
    assert vars(Interval.of_proportion(5, 10)) == pytest.approx(
        {"estimate": 0.5, "low": 0.262, "high": 0.738}, abs=1e-3
    )


def test_weights_average_with_few_positives_and_choose_with_many():
    def top_weight(rows):
        rng, labelled = np.random.default_rng(0), np.arange(rows) % 4 == 0
        scores = rng.normal(size=(5, rows)) + np.outer([1.3, 1, 1, 1, 1], labelled)
        return soft_weights(scores, labelled, np.ones(5, bool), 5).max()

    assert top_weight(40) < 0.6
    assert top_weight(8000) == 1


def test_clear_negatives_stay_negative_when_nothing_is_hidden():
    scores, labelled, y = world(400, share=0.6, rate=1.0, gap=12.0)
    found = estimates(scores, labelled)
    assert ((scores > found.best_cut(1.0)) == y).all()
    assert found.calibration.for_new_rows(scores[~y]).max() < 0.1


@given(st.floats(0.5, 30), st.floats(0.001, 0.999), st.integers(0, 99))
def test_a_curve_is_moved_to_any_mean_however_far_apart_the_groups_lie(slope, mean, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 0.1, 300) + 3 * (np.arange(300) < 90)
    curves = Curves(np.full(3, 1 / 3), slope * np.array([0.5, 1, 2]), rng.normal(0, 20, 3))
    assert with_mean(curves, scores, mean).each(scores).mean(axis=1) == pytest.approx(mean, 1e-4)


@pytest.mark.parametrize("labelled_share", [0.1, 0.5, 0.9])
def test_the_aucs_interval_covers_whichever_kind_of_row_is_scarce(labelled_share):
    rng, labelled = np.random.default_rng(0), np.arange(400) < 400 * labelled_share
    covered = []
    for _ in range(200):
        scores, rival = rng.normal(size=(2, 400)) + np.outer([1.0, 0.5], labelled)
        truth, gain = ndtr(1 / 2**0.5), ndtr(1 / 2**0.5) - ndtr(0.5 / 2**0.5)
        own, over = auc_interval(labelled, scores), auc_interval(labelled, scores, minus=rival)
        covered.append((covers(own, truth), covers(over, gain)))
    assert np.mean(covered, axis=0) == pytest.approx(0.9, abs=0.06)

"""Each phase on rows whose only feature is the probability that a stand-in classifier gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.training import Choice, Training
from autopu_optuna.learners.two_step import (
    Expansion,
    Spies,
    Threshold,
    TwoStep,
    draw_spies,
    spy_threshold,
)


class Echo:
    def probability(self, X):
        return X[:, 0]


class Recording(Training):
    def __init__(self, positives, unlabelled):
        X = np.array([*positives, *unlabelled], dtype=float)[:, None]
        super().__init__(X, np.arange(len(X)) < len(positives), seed=(0, 0))
        self.fits = []

    def fit(self, choice, positives, negatives, *stage):
        self.fits.append((choice.name, sorted(positives), sorted(negatives)))
        return Echo()


def learner(rule, parts=1, phase_1b=None):
    return TwoStep(parts, Choice("first"), rule, phase_1b, Choice("last"))


def test_phase_1a_takes_rows_strictly_below_the_threshold():
    training = Recording([0.9, 0.1], [0.1, 0.3, 0.29, 0.8])
    assert learner(Threshold(0.3)).reliable_negatives(training).tolist() == [2, 4]


@given(st.integers(1, 10), st.integers(1, 30))
def test_phase_1a_fits_all_positives_against_each_of_even_parts(parts, rows):
    training = Recording([1, 1], [0] * rows)
    learner(Threshold(0.5), parts).reliable_negatives(training)
    cut = [negatives for _, _, negatives in training.fits]
    assert len(cut) == min(parts, rows)
    assert max(map(len, cut)) - min(map(len, cut)) <= 1
    assert sorted(row for part in cut for row in part) == list(range(2, rows + 2))
    assert all(positives == [0, 1] for _, positives, _ in training.fits)


def test_spies_set_the_threshold_and_never_become_negatives():
    training = Recording([0.4] * 10, [0.1, 0.39, 0.4, 0.7])
    assert learner(Spies(0.2, 0.0)).reliable_negatives(training).tolist() == [10, 11]


def test_spies_move_to_the_parts_side_and_return_afterwards():
    training = Recording([0.9] * 20, [0.1] * 6)
    learner(Spies(0.25, 0.0), parts=3).reliable_negatives(training)
    spies = [[row for row in negatives if row < 20] for _, _, negatives in training.fits]
    for own, (_, positives, _) in zip(spies, training.fits, strict=True):
        assert len(own) == 5
        assert sorted(own + positives) == list(range(20))
    assert spies[0] != spies[1]


@pytest.mark.parametrize(("rate", "expected"), [(0.05, 1), (0.99, 2)])
def test_there_is_always_a_spy_and_a_remaining_positive(rate, expected):
    assert len(draw_spies(Recording([1, 1, 1], [0]), rate, 0)[0]) == expected


@pytest.mark.parametrize(("tolerance", "below"), [(0, 0), (0.019, 1), (0.07, 7), (0.29, 29)])
def test_the_spy_threshold_leaves_the_tolerated_share_below(tolerance, below):
    scores = np.linspace(1, 0, 100)
    assert (scores < spy_threshold(scores, tolerance)).sum() == below


def test_phase_1b_fits_once_on_the_negatives_so_far_and_adds_to_them():
    training = Recording([0.9], [0.05, 0.2, 0.45, 0.6])
    two_step = learner(Threshold(0.1), phase_1b=Expansion(Choice("middle"), 0.45))
    assert two_step.reliable_negatives(training).tolist() == [1, 2]
    assert training.fits[1:] == [("middle", [0], [1])]


def test_phase_1b_is_skipped_when_no_unlabelled_row_is_left():
    training = Recording([0.9], [0.05])
    learner(Threshold(0.1), phase_1b=Expansion(Choice("middle"), 0.5)).reliable_negatives(training)
    assert [name for name, _, _ in training.fits] == ["first"]


def test_phase_2_fits_the_positives_against_the_reliable_negatives_alone():
    training, two_step = Recording([0.9, 0.8], [0.1, 0.7]), learner(Threshold(0.5))
    two_step.phase_2(training, two_step.reliable_negatives(training))
    assert training.fits[-1] == ("last", [0, 1], [2])


def test_without_reliable_negatives_there_is_no_model():
    training = Recording([0.9], [0.6])
    two_step = learner(Threshold(0.5), phase_1b=Expansion(Choice("middle"), 0.9))
    with pytest.raises(ImpossibleFit, match="no reliable negatives"):
        two_step.phase_2(training, two_step.reliable_negatives(training))

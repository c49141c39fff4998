import numpy as np
import pytest

from autopu_optuna.samplers.surrogate import expected_gain, finite_targets


def test_expected_gain_on_worked_cases():
    gains = expected_gain(np.array([0.0, 1, 2, -2]), np.array([1.0, 1, 0, 0]))
    assert gains == pytest.approx([0.398942, 1.083315, 2, 0], abs=1e-6)


def test_failures_and_infinities_take_the_extreme_finite_scores():
    targets = finite_targets(np.array([0.25, 0.75, np.nan, -np.inf, np.inf]))
    assert targets.tolist() == [0.25, 0.75, 0.25, 0.25, 0.75]


def test_a_failure_stays_worse_than_equal_successes():
    assert finite_targets(np.array([3, 3, np.nan, np.inf])).tolist() == [0, 0, -1, 1]


def test_huge_scores_keep_their_ratios_and_cannot_overflow():
    targets = finite_targets(np.array([-1e308, 5e307]))
    assert np.abs(targets).max() <= 1
    assert targets[0] == -2 * targets[1]

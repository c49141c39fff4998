import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.evaluation.statistics import average_ranks, holm, pearson, strength, wilcoxon


def test_tied_methods_share_their_ranks():
    # Ranks (1, 2, 3) and (2.5, 2.5, 1).
    assert average_ranks([[0.9, 0.8, 0.7], [0.1 + 0.2, 0.3, 0.6]]).tolist() == [1.75, 2.25, 2]


def test_wilcoxon_counts_the_sign_patterns_that_are_as_extreme():
    # The one loss has rank 2. Of 64 patterns, {}, {1} and {2} sum to at most 2, on each side.
    assert wilcoxon([1, -2, 3, 4, 5, 6], np.zeros(6)) == pytest.approx(6 / 64)


def test_wilcoxon_matches_darwins_maize():
    # Fisher's paired differences in height: the two losses have ranks 10 and 14.
    differences = [49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48]
    assert wilcoxon(differences, np.zeros(15)) == pytest.approx(0.04126, abs=1e-5)


def test_wilcoxon_drops_ties_that_rounding_hides():
    assert wilcoxon([0.1 + 0.2, 1, 2, 3], [0.3, 0, 0, 0]) == pytest.approx(2 / 8)


def test_equal_methods_do_not_differ():
    assert wilcoxon([0.5, 0.7], [0.5, 0.7]) == 1


def test_holm_steps_down():
    # Sorted: 0.005 x 4, 0.01 x 3, 0.03 x 2, and 0.04 x 1, which is raised to the one before it.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_lies_between_no_correction_and_bonferroni(p):
    assert (p <= holm(p)).all()
    assert (holm(p) <= np.minimum(np.multiply(p, len(p)), 1)).all()


def test_pearson_by_hand():
    # The products of deviations sum to 6, and the squares to 10 and 6.
    assert pearson([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]) == pytest.approx(6 / 60**0.5)


@pytest.mark.parametrize(("x", "y"), [([], []), ([1, 2], [1, 2]), ([1, 2, 3], [4, 4, 4])])
def test_pearson_is_undefined(x, y):
    assert pearson(x, y) is None


def test_strength_changes_at_its_bounds():
    named = [strength(r) for r in (0.09, -0.1, 0.4, 0.7, -0.9)]
    assert named == ["negligible", "weak", "moderate", "strong", "very strong"]

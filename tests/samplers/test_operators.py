import numpy as np
import pytest

from autopu_optuna.samplers.layout import GenomeLayout
from autopu_optuna.samplers.operators import Operators, best_first
from tests.samplers.problems import FLAG

PUBLISHED = Operators(crossover_rate=0.9, swap_rate=0.5, mutation_rate=0.1, tournament_size=2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_ties_go_to_the_earlier_row_and_failures_come_last():
    assert best_first(np.array([np.nan, 1, -np.inf, np.inf, 1])).tolist() == [3, 1, 4, 2, 0]


def test_tournament_of_two_picks_each_rank_at_its_rate(rng):
    winners = PUBLISHED.select(np.array([0.2, 0.9, np.nan, 0.5]), 32_000, rng)
    assert np.bincount(winners) / 2000 == pytest.approx([3, 7, 1, 5], abs=0.2)


def test_nine_pairs_in_ten_cross_and_swap_half_their_genes(rng):
    children = PUBLISHED.cross(np.tile([[0.0], [1.0]], (5000, 30)), rng)
    first, second = children[::2], children[1::2]
    crossed = first.any(axis=1)
    assert (first + second == 1).all()
    assert crossed.mean() == pytest.approx(0.9, abs=0.015)
    assert first[crossed].mean() == pytest.approx(0.5, abs=0.01)


def test_genes_mutate_independently_one_time_in_ten(rng):
    mutants = PUBLISHED.mutate(GenomeLayout({"a": FLAG, "b": FLAG}), np.zeros((20_000, 2)), rng)
    assert mutants.mean(axis=0) == pytest.approx([0.1, 0.1], abs=0.007)
    assert mutants.all(axis=1).mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("count", [0, 1, 7, 10])
def test_breeding_gives_exactly_the_count(count, rng):
    children = PUBLISHED.breed(GenomeLayout({"a": FLAG}), np.zeros((3, 1)), np.zeros(3), count, rng)
    assert children.shape == (count, 1)

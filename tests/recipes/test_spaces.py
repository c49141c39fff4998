import math

import optuna
import pytest
from optuna.distributions import CategoricalDistribution

from autopu_optuna.search.distributions import distributions, suggest
from autopu_optuna.search.presets import PRESETS
from autopu_optuna.search.request import Request
from autopu_optuna.search.settings import CHOICES
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.search.strategies import Strategy

BASE = {"iteration_count_1a": 3, "classifier_1a": "lda", "classifier_2": "knn", "flag_1b": False}


def size(distribution):
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    return round((distribution.high - distribution.low) / distribution.step) + 1


@pytest.mark.parametrize(("name", "genomes"), [("base", 11_664_000), ("extended", 1_796_256_000)])
def test_a_published_space_has_the_published_size(name, genomes):
    assert math.prod(map(size, distributions(SPACES[name]).values())) == genomes


def test_the_neural_space_has_forty_genes():
    assert len(SPACES["nas"].genes) == 40


def test_every_space_that_the_settings_offer_exists():
    assert set(CHOICES["space"]) == set(SPACES)


@pytest.mark.parametrize(
    "genes",
    [
        BASE | {"spy_flag": False, "threshold_1a": 0.2},
        BASE | {"spy_flag": True, "spy_rate": 0.2, "spy_tolerance": 0.0},
        BASE | {"spy_flag": False, "threshold_1a": 0.2, "flag_1b": True}
        | {"threshold_1b": 0.4, "classifier_1b": "svm"},
    ],
)  # fmt: skip
def test_a_trial_holds_only_the_genes_in_use(genes):
    # A fixed trial refuses a gene that it was not given.
    assert suggest(SPACES["extended"], optuna.trial.FixedTrial(genes)) == genes


def test_grid_values_are_rounded():
    trial = optuna.trial.FixedTrial(BASE | {"threshold_1a": 0.05 * 3})
    assert suggest(SPACES["base"], trial)["threshold_1a"] == 0.15


@pytest.mark.parametrize(
    ("preset", "batches"),
    [("ga-1", [101] * 50), ("bo-2", [101] + [1] * 50), ("ebo-1", [101] + [11] * 50)],
)
def test_a_presets_budget_is_the_published_batches(preset, batches):
    strategy, sizes = Strategy(Request.of(preset).recipe), []
    while sum(sizes) < PRESETS[preset].trials:
        sizes.append(len(strategy.batch(sum(sizes))))
    assert sizes == batches


@pytest.mark.parametrize(("sampler", "count"), [("ebo", 20), ("random", 32), ("tpe", 10)])
def test_only_trials_that_no_score_guided_count_as_planned(sampler, count):
    assert Request.of("auto", sampler=sampler).recipe.planned == range(count)

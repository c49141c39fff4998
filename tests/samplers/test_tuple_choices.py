"""A database keeps choices as JSON, and so returns tuples as lists."""

import optuna
import pytest
from optuna.distributions import CategoricalDistribution

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler

pytestmark = pytest.mark.filterwarnings("ignore:Choices for a categorical")
CHOICES = [(1, 2), (3, (4, 5)), [6], {"layers": (7, 8)}, None]


def search(sampler, storage):
    given = []

    def objective(trial):
        choice = trial.suggest_categorical("shape", CHOICES)
        given.append((choice, x := trial.suggest_float("x", 0, 1)))
        return CHOICES.index(choice) + x

    study = optuna.create_study(storage=storage, sampler=sampler)
    study.optimize(objective, n_trials=9)
    return given


@pytest.mark.parametrize("kind", [GASampler, BOSampler, EBOSampler])
@pytest.mark.parametrize("is_declared", [False, True])
def test_sqlite_gives_the_trials_that_memory_gives(kind, is_declared):
    space = {"shape": CategoricalDistribution(CHOICES)} if is_declared else None
    options = {"seed": 0, "population_size": 4, "search_space": space}
    assert search(kind(**options), "sqlite://") == search(kind(**options), None)


def test_the_elite_keeps_its_tuple():
    given = search(GASampler(seed=0, population_size=4), "sqlite://")
    best = min(given[:4], key=lambda each: CHOICES.index(each[0]) + each[1])
    assert given[4] == best
    assert isinstance(best[0], tuple)

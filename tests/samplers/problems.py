"""A small conditional problem, shared by the samplers' tests."""

import math

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler

FLAG = CategoricalDistribution((False, True))
KINDS = {"a": 0.0, "b": 1.0, "c": 0.3, "d": -1.0, "e": 0.5}
SPACE = {
    "count": IntDistribution(1, 10),
    "kind": CategoricalDistribution(tuple(KINDS)),
    "rate": FloatDistribution(1e-5, 1.0, log=True),
    "refine": FLAG,
    "level": FloatDistribution(0.05, 0.5, step=0.05),
    "shift": FloatDistribution(-1.0, 1.0),
}

each_sampler = pytest.mark.parametrize("make", [GASampler, BOSampler, EBOSampler])
each_space = pytest.mark.parametrize("space", [SPACE, None], ids=["declared", "learnt"])


def objective(trial):
    """At most 2, with `level` and `shift` used only under `refine`."""
    value = -abs(trial.suggest_int("count", 1, 10) - 7) / 3
    value += KINDS[trial.suggest_categorical("kind", tuple(KINDS))]
    value -= abs(math.log10(trial.suggest_float("rate", 1e-5, 1.0, log=True)) + 2) / 2
    if trial.suggest_categorical("refine", (False, True)):
        value += 1 - 3 * abs(trial.suggest_float("level", 0.05, 0.5, step=0.05) - 0.2)
        value -= abs(trial.suggest_float("shift", -1.0, 1.0) - 0.3)
    return value


def search(sampler, n_trials, function=objective, *, direction="maximize", **options):
    study = optuna.create_study(sampler=sampler, direction=direction, **options)
    study.optimize(function, n_trials=n_trials, catch=(ArithmeticError,))
    return study


def params(study):
    return [trial.params for trial in study.get_trials(deepcopy=False)]

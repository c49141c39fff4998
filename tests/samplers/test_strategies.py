"""What each search method tries."""

import doctest
import subprocess
import sys
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler, bo, ebo, ga
from tests.samplers.problems import FLAG, SPACE, each_space, params, search

UNIT = FloatDistribution(0, 1)


def identity(trial):
    return trial.suggest_float("x", 0, 1)


@pytest.mark.parametrize(
    ("make", "batches", "trials"),
    [(GASampler, 50, 5050), (BOSampler, 51, 151), (EBOSampler, 51, 651)],
)
def test_published_trial_counts(make, batches, trials):
    sampler, number = make(), 0
    assert sampler.batch_bounds(100) == range(101)
    for _ in range(batches):
        batch = sampler.batch_bounds(number)
        assert batch.start == number
        assert sampler.batch_bounds(batch[-1]) == batch
        number = batch.stop
    assert number == trials


@each_space
def test_all_three_share_the_random_start(space):
    first, second, third = (
        params(search(make(seed=3, search_space=space), 101))
        for make in (GASampler, BOSampler, EBOSampler)
    )
    assert first == second == third
    assert len({str(each) for each in first}) == 101


@each_space
def test_each_generation_opens_with_the_best_so_far(space):
    trials = search(GASampler(seed=0, search_space=space, population_size=10), 60).trials
    for first in range(10, 60, 10):
        assert trials[first].params == max(trials[:first], key=lambda trial: trial.value).params


def test_elite_survives_losing_its_slot_to_an_enqueued_trial():
    study = search(GASampler(seed=0, population_size=4, mutation_rate=1), 4, identity)
    study.enqueue_trial({"x": 0.0})
    study.optimize(lambda trial: identity(trial) - 5, n_trials=5)
    assert study.trials[8].params == study.best_params


def test_parents_come_from_the_last_generation_only():
    study = search(GASampler(seed=0, population_size=4, mutation_rate=0), 4, identity)
    for _ in range(4):
        study.enqueue_trial({"x": 0.0})
    study.optimize(identity, n_trials=8)
    assert params(study)[9:] == [{"x": 0.0}] * 3


@pytest.mark.parametrize("make", [GASampler, EBOSampler])
def test_unused_gene_is_inherited_and_wakes_with_its_value(make):
    def gated(trial):
        return identity(trial) if trial.suggest_categorical("on", (False, True)) else 0

    start = [{"on": False, "x": 0.123}] * 10
    space = {"on": FLAG, "x": UNIT}
    sampler = make(seed=0, search_space=space, population_size=10, start=start)
    trials = params(search(sampler, 10, gated))
    assert not any("x" in each for each in trials)
    woken = [each["x"] for each in params(search(sampler, 21, gated)) if each["on"]]
    assert 0.123 in woken


@each_space
def test_conditional_parameters_are_crossed_not_redrawn(space):
    start = [{"refine": True}] * 20
    sampler = GASampler(
        seed=0, search_space=space, population_size=20, mutation_rate=0, start=start
    )
    pairs = [(each["shift"], each["level"]) for each in params(search(sampler, 40))]
    parents, children = pairs[:20], pairs[20:]
    assert {shift for shift, _ in children} <= {shift for shift, _ in parents}
    assert set(children) - set(parents)


def test_bo_batch_holds_the_candidates_predicted_best():
    study = search(BOSampler(seed=0, population_size=40, batch_size=5), 45, identity)
    batch = {each["x"] for each in params(study)[40:]}
    assert len(batch) == 5
    assert min(batch) > 0.85


def test_expected_improvement_changes_the_choice():
    plain, expected = (
        params(search(BOSampler(seed=0, population_size=10, expected_improvement=option), 20))
        for option in (False, True)
    )
    assert plain[:10] == expected[:10]
    assert plain[10:] != expected[10:]


def test_ebo_batch_opens_with_the_favourite_and_has_twice_selected_explorers():
    study = search(EBOSampler(seed=0, n_explorers=400, mutation_rate=0), 502, identity)
    favourite, *explorers = (each["x"] for each in params(study)[101:])
    assert favourite > 0.95
    # The best of two uniform numbers averages 2/3, and the best of four 4/5.
    assert np.mean(explorers) == pytest.approx(0.8, abs=0.06)


@each_space
@pytest.mark.parametrize(
    ("make", "budget"),
    [
        (GASampler, 160),
        (BOSampler, 50),
        (partial(BOSampler, expected_improvement=True), 50),
        (EBOSampler, 108),
    ],
    ids=["ga", "bo", "bo-ei", "ebo"],
)
@pytest.mark.slow
def test_beats_random_search_at_an_equal_budget(make, budget, space):
    def mean_best(sampler_for):
        return np.mean([search(sampler_for(seed=seed), budget).best_value for seed in range(8)])

    ours = mean_best(partial(make, search_space=space, population_size=20))
    assert ours > mean_best(optuna.samplers.RandomSampler) + 0.1


def test_order_of_declaration_does_not_matter():
    forward, backward = (
        params(search(GASampler(seed=0, search_space=space, population_size=5), 15))
        for space in (SPACE, dict(reversed(SPACE.items())))
    )
    assert forward == backward


def test_genetic_algorithm_does_not_load_numba():
    code = "import sys, autopu_optuna.samplers; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("module", [ga, bo, ebo])
def test_docstring_example(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed

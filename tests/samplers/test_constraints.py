import math
from functools import partial

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import create_trial

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler
from autopu_optuna.samplers.constraints import constrained_scores, violation_of
from tests.samplers.problems import each_sampler, objective, params, search


def square(trial, at_least=2):
    x = trial.suggest_float("x", -5, 5)
    trial.set_constraint("low", at_least - x)
    trial.set_user_attr("fold_scores", [x**2])
    trial.set_user_attr("fold_recalls", [0.5])
    return x**2


def limited(trial):
    value = objective(trial)
    trial.set_constraint("count", trial.params["count"] - 4)
    return value


def test_slack_in_one_constraint_does_not_offset_another():
    assert violation_of(create_trial(value=0, constraints={"a": 1, "b": -9, "c": 0.5})) == 1.5


SCORES = st.sampled_from([math.nan, -math.inf, -1e300, -0.0, 0.0, 1.0, math.inf])


@settings(derandomize=True)
@given(st.lists(st.tuples(SCORES, st.sampled_from([0.0, 1e-300, 2.0, math.inf])), min_size=1))
def test_trials_are_ordered_by_violation_and_then_by_score(trials):
    scores, violations = np.array(trials).T
    combined = constrained_scores(scores, violations)
    assert np.array_equal(np.isnan(combined), np.isnan(scores))
    completed = np.flatnonzero(~np.isnan(scores))
    for a in completed:
        for b in completed:
            is_better = (-violations[a], scores[a]) > (-violations[b], scores[b])
            assert (combined[a] > combined[b]) == is_better


@pytest.mark.parametrize(
    "make",
    [
        GASampler,
        partial(GASampler, lexicographic=True),
        BOSampler,
        EBOSampler,
    ],
    ids=["ga", "ga-lexicographic", "bo", "ebo"],
)
def test_search_settles_on_the_feasible_side_of_the_bound(make):
    study = search(make(seed=0, population_size=20), 200, square, direction="minimize")
    last = np.array([each["x"] for each in params(study)[-60:]])
    assert (last >= 2).mean() > 0.8  # Random draws give 0.3.
    assert np.median(last) < 3  # Random feasible draws give 3.5.


def test_expected_improvement_explores_around_the_bound():
    sampler = BOSampler(seed=0, population_size=20, expected_improvement=True)
    study = search(sampler, 80, square, direction="minimize")
    is_near = [abs(each["x"] - 2) < 0.5 for each in params(study)[20:]]
    assert np.mean(is_near) > 0.3  # Random draws give 0.1.


@each_sampler
def test_search_moves_towards_a_region_that_no_trial_has_reached(make):
    unreachable = partial(square, at_least=6)
    study = search(make(seed=0, population_size=20), 100, unreachable, direction="minimize")
    assert np.median([each["x"] for each in params(study)[-20:]]) > 4


@pytest.mark.parametrize("lexicographic", [False, True])
def test_each_generation_opens_with_the_best_feasible_trial(lexicographic):
    sampler = GASampler(seed=0, population_size=10, lexicographic=lexicographic)
    xs = [each["x"] for each in params(search(sampler, 50, square, direction="minimize"))]
    for first in range(10, 50, 10):
        assert xs[first] == min(x for x in xs[:first] if x >= 2)


@each_sampler
def test_constraints_that_always_hold_change_no_trial(make):
    def slack(trial):
        trial.set_constraint("slack", -trial.number)
        return objective(trial)

    new = partial(make, seed=0, population_size=6)
    assert params(search(new(), 30, slack)) == params(search(new(), 30))


@each_sampler
def test_a_constrained_study_resumes_from_a_file_with_the_same_trials(make, tmp_path):
    new = partial(make, seed=0, population_size=6)
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / 'study.db'}")
    for count in (15, 10):
        study = search(new(), count, limited, storage=storage, study_name="s", load_if_exists=True)
    assert params(study) == params(search(new(), 25, limited))
    assert params(study) != params(search(new(), 25))


@each_sampler
def test_a_sampler_tells_apart_studies_that_differ_only_in_constraints(make):
    new = partial(make, seed=0, population_size=6)
    used = search(new(), 7).sampler
    study = search(new(), 6, limited)
    study.sampler = used
    study.optimize(limited, n_trials=12)
    assert params(study) == params(search(new(), 18, limited))

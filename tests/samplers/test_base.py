"""The promise that a batch depends only on the seed and on earlier batches."""

import math
import pickle

import optuna
import pytest
from optuna.trial import TrialState, create_trial

from autopu_optuna.errors import InputError
from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler
from tests.samplers.problems import SPACE, each_sampler, each_space, objective, params, search


def troubled(trial):
    value = objective(trial)
    if trial.number % 7 == 1:
        raise ArithmeticError
    if trial.number % 7 == 3:
        trial.report(100, step=0)
        raise optuna.TrialPruned
    return {5: -math.inf, 19: math.inf}.get(trial.number, value)


def bare_copy(trial):
    return create_trial(
        state=trial.state, value=trial.value, params=trial.params, distributions=trial.distributions
    )


@pytest.fixture
def new(make, space):
    return lambda seed=0: make(seed=seed, search_space=space, population_size=6)


@each_sampler
@each_space
class TestSameTrials:
    @pytest.mark.parametrize("stop", [4, 6, 21])
    def test_when_resumed_with_a_fresh_sampler(self, new, stop):
        study = search(new(), stop, troubled)
        study.sampler = new()
        study.optimize(troubled, n_trials=32 - stop, catch=(ArithmeticError,))
        assert params(study) == params(search(new(), 32, troubled))

    def test_when_whole_batches_are_asked_of_a_mirror(self, new):
        expected = search(new(), 45, troubled).trials
        for number in (0, 6, 20):
            sampler = new()
            batch = sampler.batch_bounds(number)
            mirror = optuna.create_study(sampler=sampler, direction="maximize")
            mirror.add_trials(map(bare_copy, expected[: batch.start]))
            for trial in reversed([mirror.ask() for _ in batch]):
                objective(trial)
            assert params(mirror) == [trial.params for trial in expected[: batch.stop]]

    def test_when_an_unseeded_sampler_is_pickled_midway(self, new):
        study = search(new(seed=None), 9)
        copy = pickle.loads(pickle.dumps(study))
        for each in (study, copy):
            each.optimize(objective, n_trials=12)
        assert params(copy) == params(study)

    def test_when_the_sampler_has_served_another_study(self, new):
        used = search(new(), 20, direction="minimize", study_name="same").sampler
        assert params(search(used, 20, study_name="same")) == params(search(new(), 20))

    def test_when_the_negated_objective_is_minimised(self, new):
        minimised = search(new(), 30, lambda trial: -troubled(trial), direction="minimize")
        assert params(minimised) == params(search(new(), 30, troubled))

    def test_under_hyperband(self, new):
        def reporting(trial):
            trial.should_prune()
            return objective(trial)

        pruner = optuna.pruners.HyperbandPruner(max_resource=9)
        assert params(search(new(), 24, reporting, pruner=pruner)) == params(search(new(), 24))


@each_sampler
def test_second_study_of_an_sqlite_file_resumes_like_one_in_memory(make, tmp_path):
    def new():
        return make(seed=0, search_space=SPACE, population_size=4)

    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / 'studies.db'}")
    search(new(), 2, storage=storage)
    search(new(), 6, storage=storage, study_name="second")
    study = search(new(), 10, storage=storage, study_name="second", load_if_exists=True)
    assert params(study) == params(search(new(), 16))


@each_sampler
def test_resuming_without_unused_genes_gives_the_same_trials(make):
    def plain(trial):
        return trial.suggest_float("x", 0, 1) * trial.suggest_int("y", 1, 5)

    study = search(make(seed=0, population_size=4), 28, plain)
    study.sampler = make(seed=0, population_size=4)
    study.optimize(plain, n_trials=12)
    assert params(study) == params(search(make(seed=0, population_size=4), 40, plain))


def test_each_batch_is_planned_once_even_for_a_rebuilt_mirror():
    sizes = []

    class Counting(GASampler):
        def _plan(self, archive, count, rng):
            sizes.append(len(archive.scores))
            return super()._plan(archive, count, rng)

    study = search(Counting(seed=0, search_space=SPACE, population_size=10), 30)
    mirror = optuna.create_study(sampler=study.sampler, direction="maximize")
    mirror.add_trials(map(bare_copy, study.trials))
    mirror.optimize(objective, n_trials=10)
    assert sizes == [10, 20, 30]


@each_sampler
def test_seeds_differ(make):
    assert params(search(make(seed=0), 3)) != params(search(make(seed=1), 3))


@each_sampler
@each_space
def test_threads_finish_every_trial(new):
    study = optuna.create_study(sampler=new())
    study.optimize(objective, n_trials=40, n_jobs=4)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 40


@each_sampler
@each_space
def test_search_stays_random_while_every_trial_fails(new):
    study = search(new(), 20, lambda trial: objective(trial) / 0)
    assert len({each["rate"] for each in params(study)}) == 20


def test_a_trial_that_finishes_late_joins_the_next_generation():
    study = optuna.create_study(sampler=GASampler(seed=0, population_size=4), direction="maximize")
    late = study.ask(SPACE)
    study.optimize(objective, n_trials=7)
    assert params(study)[4] != late.params
    study.tell(late, 100)
    assert study.ask(SPACE).params == late.params


@each_space
def test_enqueued_trial_takes_a_slot_and_can_become_the_elite(space):
    best = {"count": 7, "kind": "b", "rate": 0.01, "refine": True, "level": 0.2, "shift": 0.3}
    study = search(GASampler(seed=0, search_space=space, population_size=4), 2)
    study.enqueue_trial(best)
    study.optimize(objective, n_trials=3)
    assert params(study)[2] == params(study)[4] == best


def test_parameters_missing_from_the_declared_space_are_learnt():
    sampler = GASampler(seed=0, search_space={"count": SPACE["count"]}, population_size=4)
    study = search(sampler, 5)
    assert params(study)[4] == study.best_params
    assert study.best_trial.number < 4


@each_sampler
@each_space
def test_start_takes_the_first_slots_and_leaves_the_rest_random(make, space):
    start = [{"kind": "d", "count": 2}, {"refine": True, "level": 0.15}]
    started = params(search(make(seed=0, search_space=space, start=start), 4))
    plain = params(search(make(seed=0, search_space=space), 4))
    assert started[0] == plain[0] | start[0]
    assert started[1].items() >= start[1].items()
    assert started[2:] == plain[2:]


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (GASampler, {"seed": -1}, "seed is -1"),
        (GASampler, {"population_size": 1}, "population_size is 1"),
        (GASampler, {"mutation_rate": math.nan}, "mutation_rate is nan"),
        (GASampler, {"tournament_size": 1.5}, "tournament_size is 1.5"),
        (EBOSampler, {"n_explorers": -1}, "n_explorers is -1"),
        (BOSampler, {"batch_size": 200}, "n_candidates is 101.*at least 200"),
        (BOSampler, {"search_space": {"x": [1, 2]}}, "use Optuna's"),
        (BOSampler, {"population_size": 2, "start": [{}] * 3}, "larger population"),
        (BOSampler, {"search_space": SPACE, "start": [{"knid": "a"}]}, "add it to search_space"),
        (BOSampler, {"search_space": SPACE, "start": [{"kind": "z"}]}, "'kind' to 'z'"),
        (BOSampler, {"search_space": SPACE, "start": [{"level": 0.17}]}, "'level' to 0.17"),
        (BOSampler, {"search_space": SPACE, "start": [{"shift": 2}]}, "'shift' to 2"),
    ],
)
def test_bad_setting_is_named(make, settings, message):
    with pytest.raises(InputError, match=message):
        make(**settings)

"""The same settings give the same study, however it is run."""

from functools import partial

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.spaces import SPACES
from autopu_optuna.search.strategies import own_sampler
from autopu_optuna.workers import queue
from autopu_optuna.workers.planner import Capacity, Planner
from tests.service.harness import (
    dashboard,
    fetch,
    fingerprint,
    opened,
    submit,
    trials,
    wait_for,
    work,
    work_together,
    working,
)
from tests.service.objectives import cheap, logged

SAMPLERS = {
    "ga": {},
    "bo": {"batch_size": 3},
    "ebo": {},
    "random": {"batch_size": 4},
    "tpe": {"batch_size": 3},
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_one_worker_on_sqlite_equals_several_on_a_second_study_in_postgres(
    sampler, sqlite_url, postgres_url
):
    submit(postgres_url, "first", trials=2)
    work(postgres_url, "first")
    for url in (sqlite_url, postgres_url):
        submit(url, preset="ga-2", sampler=sampler, trials=31, **SAMPLERS[sampler])
    work(sqlite_url)
    work_together(postgres_url, count=3)
    assert [trial.number for trial in trials(postgres_url)] == list(range(31))
    assert fingerprint(trials(postgres_url)) == fingerprint(trials(sqlite_url))


def test_four_workers_and_a_dashboard_evaluate_each_slot_once(url, gate, tmp_path):
    for storage in (url, alone := str(tmp_path / "alone")):
        submit(storage, population=10, trials=47)
    work(alone)
    objective = partial(logged, gate.log)
    with dashboard(url) as address, working(url, count=4, objective=objective) as workers:
        wait_for(lambda: len(gate.evaluations()) == 4)
        gate.open()
        while not all(worker.done() for worker in workers):
            assert fetch(f"{address}/api/studies/1")[0] == 200
    originals = [trial for trial in trials(url) if "repeat_of" not in trial.attrs]
    assert sorted(gate.evaluations()) == sorted(str(sorted(t.params.items())) for t in originals)
    assert fingerprint(trials(url)) == fingerprint(trials(alone))


def test_a_repeat_takes_the_first_score(sqlite_url):
    submit(sqlite_url, trials=30)
    work(sqlite_url)
    stored = trials(sqlite_url)
    pairs = [(t, stored[t.attrs["repeat_of"]]) for t in stored if "repeat_of" in t.attrs]
    assert pairs
    assert all((a.params, a.value) == (b.params, b.value) for a, b in pairs)


@pytest.mark.parametrize("sampler", ["ga", "bo", "ebo"])
def test_plain_optimize_gives_the_same_trials(sampler, sqlite_url):
    submit(sqlite_url, sampler=sampler, trials=20, **SAMPLERS[sampler])
    work(sqlite_url)
    with opened(sqlite_url) as study:
        plain = optuna.create_study(sampler=own_sampler(study.recipe), direction="maximize")
    plain.optimize(lambda trial: cheap(None, suggest(SPACES["base"], trial)).value, n_trials=20)
    assert [trial.value for trial in plain.trials] == [t.value for t in trials(sqlite_url)]


@settings(max_examples=4)
@given(
    sampler=st.sampled_from(list(SAMPLERS)),
    stops=st.lists(st.integers(1, 24), min_size=1, max_size=3),
)
def test_a_study_given_more_trials_equals_an_uninterrupted_one(tmp_path_factory, sampler, stops):
    url, options = str(tmp_path_factory.mktemp("study")), {"sampler": sampler, **SAMPLERS[sampler]}
    for name, budget in [("whole", 25), *(("pieces", stop) for stop in [*stops, 25])]:
        submit(url, name, trials=budget, **options)
        work(url, name)
    assert fingerprint(trials(url, "pieces")) == fingerprint(trials(url, "whole"))


def test_a_sampler_sees_its_own_trials_as_other_planners_read_them(sqlite_url):
    submit(sqlite_url, sampler="tpe", batch_size=10, trials=11)
    with opened(sqlite_url) as study:
        database, planner = study.database, Planner(study, Capacity())
        while claim := database.write(lambda c: queue.claim(c, study, 30)):
            if claim.number == queue.PLAN:
                planner.advance(claim)
            else:
                database.write(partial(queue.finish, done=claim, value=0.5, attrs={}))
        stored = study.trials()[:10]
    assert [trial.params for trial in planner._mirror.trials[:10]] == [t.params for t in stored]


def test_a_planner_that_comes_back_late_adds_nothing(url):
    submit(url)
    with opened(url) as study:
        database, late = study.database, Planner(study, Capacity())
        claim = database.write(lambda c: queue.claim(c, study, lease=0))
        batch = late._plan(range(6))
        work(url, stop=lambda: len(study.trials()) == 12)
        before = fingerprint(study.trials())
        late._step(claim, batch)
        assert fingerprint(study.trials()) == before

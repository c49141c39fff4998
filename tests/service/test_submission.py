from functools import partial

import pytest

from autopu_optuna import AutoPUClassifier, environment
from autopu_optuna.errors import InputError
from tests.service.harness import (
    arrays,
    fingerprint,
    opened,
    status,
    submit,
    table,
    trials,
    wait_for,
    wait_until_finished,
    work,
    working,
)
from tests.service.objectives import logged


def everything(url):
    with opened(url) as study:
        return study.database.read(study.record), study.trials()


def test_a_rerun_of_a_finished_study_adds_nothing(url):
    submit(url, trials=8)
    work(url)
    before = everything(url)
    submit(url, trials=None)
    work(url)
    assert len(before[1]) == 8
    assert everything(url) == before


@pytest.mark.parametrize(
    ("change", "named"),
    [({"seed": 1}, "seed .stored 0, given 1."), ({"data": table(seed=1)}, "the data")],
)
def test_a_resume_that_differs_leaves_the_study_untouched(sqlite_url, change, named):
    submit(sqlite_url, trials=3)
    work(sqlite_url)
    before = everything(sqlite_url)
    with pytest.raises(InputError, match=named):
        submit(sqlite_url, trials=50, **change)
    assert everything(sqlite_url) == before


def test_a_lower_budget_reaches_a_running_worker(url, gate):
    submit(url)
    with working(url, objective=partial(logged, gate.log)) as (worker,):
        wait_for(gate.evaluations)
        submit(url, trials=2)
        gate.open()
        worker.result()
    assert (status(url)["state"], status(url)["complete"]) == ("finished", 2)


def test_a_time_budget_starts_with_the_first_worker_and_ends_a_running_trial(url, gate):
    submit(url, time_budget=0.3)
    assert everything(url)[0]["limits"]["deadline"] is None
    work(url, objective=partial(logged, gate.log), lease=2)
    assert (status(url)["state"], status(url)["running"]) == ("out of time", 0)
    work(url)
    assert status(url)["complete"] == 0
    submit(url)
    work(url)
    assert status(url)["complete"] == 12


@pytest.mark.parametrize("name", ["", "a\nb", "x" * 201])
def test_an_unusable_name_is_refused(sqlite_url, name):
    with pytest.raises(InputError, match="give the study a name"):
        submit(sqlite_url, name)


def test_other_versions_are_refused_while_other_studies_are_served(sqlite_url, monkeypatch, caplog):
    old = environment.versions() | {"numpy": "1.0"}
    with monkeypatch.context() as patch:
        patch.setattr(environment, "versions", lambda: old)
        submit(sqlite_url, "old")
    submit(sqlite_url, "new", trials=2)
    with pytest.raises(InputError, match=r"needs numpy 1\.0 \(here"):
        work(sqlite_url, "old")
    with working(sqlite_url, None):
        wait_until_finished(sqlite_url, "new")
    assert caplog.text.count("needs numpy 1.0") == 1
    assert trials(sqlite_url, "old") == []


def test_another_cpu_joins_with_a_recorded_warning(sqlite_url, monkeypatch, caplog):
    submit(sqlite_url, trials=2)
    work(sqlite_url)
    assert status(sqlite_url)["reproducible"]
    monkeypatch.setattr(environment, "cpu_type", lambda: "abacus")
    submit(sqlite_url, trials=4)
    work(sqlite_url)
    assert "this CPU is abacus" in caplog.text
    assert status(sqlite_url)["complete"] == 4
    assert "abacus" in status(sqlite_url)["exemptions"][0]


def test_the_estimator_stores_and_resumes_the_study_that_it_runs_in_memory(postgres_url):
    def fit(count, **where):
        return AutoPUClassifier("ebo-1", count, population=4, **where).fit(*arrays())

    fit(3, storage=postgres_url, study_name="s")
    first = trials(postgres_url)
    stored, in_memory = fit(6, storage=postgres_url, study_name="s"), fit(6)
    assert trials(postgres_url)[:3] == first
    assert fingerprint(trials(postgres_url)) == fingerprint(in_memory.study_.trials)
    assert stored.best_params_ == in_memory.best_params_
    assert "s3cr3t" not in f"{stored!r} {stored.summary_} {everything(postgres_url)}"

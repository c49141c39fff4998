"""Folds that are queued apart change no result."""

from functools import partial

import numpy as np
import pytest

from autopu_optuna import Project
from autopu_optuna.ensemble.candidates import candidate_trials
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.search.objective import TrialResult, evaluate, evaluate_fold
from autopu_optuna.storage import own_tables
from autopu_optuna.workers import folds, planner, queue
from autopu_optuna.workers.planner import Capacity, Planner
from tests.service.harness import opened, status, submit, trials, work, work_together
from tests.service.objectives import cheap_fold, faulty_fold

REAL = {"objective": evaluate, "fold_objective": evaluate_fold}
TIMES = ("seconds", "uncached_seconds", "seconds_per_row")


@pytest.fixture
def _all_slow(monkeypatch):
    monkeypatch.setattr(planner, "_SLOW_SECONDS", 0.0)


def results(url):
    with opened(url) as study:
        stored = study.trials()
        scored = candidate_trials(study.recipe, stored) if study.settings.has_estimates else []
        scores = {trial.number: study.scores(trial.number).tolist() for trial in scored}
    untimed = [{k: v for k, v in t.attrs.items() if k not in TIMES} for t in stored]
    return [(t.params, t.value) for t in stored], untimed, scores


def model_scores(url):
    project = Project(url)
    with project.connected():
        result = project.result(Resources())
        probabilities = result.model.probability(result.dataset.values, resources=Resources())
    return probabilities.tolist(), result.scores.tolist()


def blobs(url, prefix):
    with opened(url) as study:
        names = study.database.read(lambda c: c.execute(own_tables.blobs.select()).all())
    return {row.name for row in names if row.name.startswith(prefix)}


@pytest.mark.usefixtures("_all_slow")
@pytest.mark.parametrize("preset", ["auto", "ebo-2"])
def test_workers_that_share_folds_give_the_same_study_and_model(
    sqlite_url, postgres_url, monkeypatch, preset
):
    finished, finish = [], folds.finish
    monkeypatch.setattr(folds, "finish", lambda *a: (finished.append(a[1]), finish(*a)))
    for url in (sqlite_url, postgres_url):
        submit(url, preset=preset, population=4, trials=9)
    work(sqlite_url, **REAL)
    assert finished == []
    alone = model_scores(sqlite_url)

    work_together(postgres_url, count=2, **REAL)
    assert len(finished) >= 5
    assert results(postgres_url) == results(sqlite_url)
    assert blobs(postgres_url, "trial") == set()
    assert model_scores(postgres_url) == alone


def queued_folds(url, capacity):
    submit(url)
    with opened(url) as study:
        claim = study.database.write(lambda connection: queue.claim(connection, study, 30))
        Planner(study, capacity).advance(claim)
        rows = study.database.read(lambda c: c.execute(own_tables.queue.select()).all())
    return sum(row.fold != queue.UNSPLIT for row in rows)


@pytest.mark.parametrize(("runners", "count"), [(1, 0), (4, 0), (12, 30)])
def test_a_first_batch_is_split_only_if_runners_would_stand_idle(sqlite_url, runners, count):
    assert queued_folds(sqlite_url, Capacity(runners, splits_trials=True)) == count


def test_a_trial_with_some_folds_done_waits_and_loses_them_with_its_budget(url):
    queued_folds(url, Capacity(12, splits_trials=True))
    with opened(url) as study:
        for _ in range(7):
            claim = study.database.write(lambda connection: queue.claim(connection, study, 30))
            assert status(url)["running"] == 1
            result = cheap_fold(None, claim.params, claim.fold)
            store = partial(folds.finish, done=claim, result=result, combine=_mean)
            study.database.write(store)
            study.database.write(store)  # A late copy is ignored.
    assert [status(url)[state] for state in ("complete", "running", "waiting")] == [1, 0, 5]
    assert len(blobs(url, "trial")) == 2
    submit(url, trials=1)
    assert blobs(url, "trial") == set()


def _mean(results):
    return TrialResult([each.auc for each in results], results, None)


def test_a_bug_in_one_fold_fails_its_trial_and_leaves_nothing(url):
    queued_folds(url, Capacity(12, splits_trials=True))
    submit(url, trials=6)
    work(url, fold_objective=partial(faulty_fold, trials(url)[1].params))
    assert "ZeroDivisionError" in trials(url)[1].attrs["error"]
    assert (status(url)["failed"], status(url)["complete"], blobs(url, "trial")) == (1, 5, set())


def test_a_folds_result_comes_back_with_every_digit():
    result = cheap_fold(None, {"gene": 1}, 0)
    back = folds.from_bytes(folds.to_bytes(result))
    np.testing.assert_equal(vars(back), vars(result))
    assert list(map(type, vars(back).values())) == list(map(type, vars(result).values()))

"""What we write with SQL, as stock Optuna and the stock dashboard read it."""

import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import optuna
import pytest
from optuna.trial import TrialState
from optuna_dashboard import get_note

from autopu_optuna.errors import InputError
from autopu_optuna.storage import own_tables
from autopu_optuna.storage.location import locate
from tests.postgres import free_port
from tests.service.harness import fetch, opened, process, submit, trials, wait_for, work, working
from tests.service.objectives import cheap, faulty, logged


@contextmanager
def stock_storage(url):
    storage = optuna.storages.RDBStorage(locate(url).optuna_url)
    yield storage
    storage.engine.dispose()


def test_optuna_reads_trials_in_every_state_as_we_do(url, gate):
    submit(url, preset="ga-2", trials=1)
    work(url, objective=partial(faulty, "bug", None))
    submit(url, preset="ga-2", trials=3)
    work(url)
    submit(url, preset="ga-2", trials=6)
    with working(url, objective=partial(logged, gate.log)), stock_storage(url) as storage:
        wait_for(gate.evaluations)
        study, ours = optuna.load_study(study_name="s", storage=storage), trials(url)
        assert {t.state for t in ours} == set(TrialState) - {TrialState.PRUNED}
        for stock, own in zip(study.trials, ours, strict=True):
            assert (stock.number, stock.state, stock.value) == (own.number, own.state, own.value)
            assert (stock.params, stock.distributions) == (own.params, own.distributions)
            assert stock.user_attrs == own.attrs
            assert (stock.datetime_start, stock.datetime_complete) == (own.started, own.finished)
        assert study.best_value == cheap(None, study.best_params).value
        assert study.direction.name == "MAXIMIZE"
        assert "60 rows" in get_note(study)


def test_a_plain_optuna_study_shares_the_database_and_keeps_its_name(postgres_url):
    url = postgres_url
    with stock_storage(url) as storage:
        plain = optuna.create_study(storage=storage, study_name="plain")
        plain.optimize(lambda trial: trial.suggest_int("x", 0, 9), n_trials=2)
        submit(url)
        work(url)
        plain.optimize(lambda trial: trial.suggest_int("x", 0, 9), n_trials=1)
        with pytest.raises(InputError, match="not made by autopu"):
            submit(url, "plain")
        assert [trial.number for trial in plain.trials] == [0, 1, 2]
        assert len(optuna.load_study(study_name="s", storage=storage).trials) == 12


def test_a_study_deleted_under_a_worker_leaves_nothing_and_stops_nothing(url, gate):
    submit(url)
    with working(url, None, objective=partial(logged, gate.log)), stock_storage(url) as storage:
        wait_for(gate.evaluations)
        optuna.delete_study(study_name="s", storage=storage)
        submit(url, seed=1, trials=3)
        gate.open()
        wait_for(lambda: sum(trial.value is not None for trial in trials(url)) == 3)
    assert all(trial.value == cheap(None, trial.params).value for trial in trials(url))
    with opened(url) as study:
        blobs = study.database.read(lambda c: c.execute(own_tables.blobs.select()).all())
        assert {blob.study_key for blob in blobs} == {study.key}


def test_the_stock_dashboard_serves_our_study(postgres_url):
    submit(postgres_url)
    work(postgres_url)
    stock, port = Path(sys.executable).with_name("optuna-dashboard"), free_port()
    with process([stock, locate(postgres_url).optuna_url, "--port", port, "--quiet"]):
        _, study = wait_for(lambda: fetch(f"http://127.0.0.1:{port}/api/studies/1"))
    assert [t["values"] for t in study["trials"]] == [[t.value] for t in trials(postgres_url)]
    assert "Positive-unlabelled search" in study["note"]["body"]

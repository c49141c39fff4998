"""Faults: of a configuration, a worker, a study and the database."""

import signal
import sys
from functools import partial

import pytest

from autopu_optuna.errors import AutoPUError
from autopu_optuna.storage import own_tables
from autopu_optuna.workers import leases, queue
from autopu_optuna.workers.runners import Pool
from autopu_optuna.workers.worker import Worker
from tests.service.harness import (
    ROOT,
    fingerprint,
    opened,
    process,
    status,
    submit,
    trials,
    wait_for,
    wait_until_finished,
    work,
    working,
)
from tests.service.objectives import deadly_warm_up, faulty, logged

_WORKER = """import functools, sys
from tests.service import harness, objectives
objective = functools.partial(objectives.logged, sys.argv[2])
harness.work(sys.argv[1], objective=objective, lease=float(sys.argv[3]))"""


def worker_process(url, gate, lease):
    return process([sys.executable, "-c", _WORKER, url, gate.log, lease], cwd=ROOT)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    submit(url := str(tmp_path_factory.mktemp("undisturbed")))
    work(url)
    return trials(url)


def test_a_killed_workers_trial_runs_again_without_waiting_for_its_lease(url, gate, undisturbed):
    submit(url)
    with worker_process(url, gate, lease=3600):
        wait_for(gate.evaluations)
    assert status(url)["running"] == 1
    work(url)
    assert fingerprint(trials(url)) == fingerprint(undisturbed)
    assert status(url)["reproducible"]


def test_a_frozen_worker_is_overtaken_and_comes_back_harmlessly(postgres_url, gate, undisturbed):
    submit(postgres_url)
    with worker_process(postgres_url, gate, lease=1) as frozen:
        wait_for(gate.evaluations)
        frozen.send_signal(signal.SIGSTOP)
        gate.open()
        work(postgres_url, lease=1)
        before = trials(postgres_url)
        frozen.send_signal(signal.SIGCONT)
        assert frozen.wait() == 0
    assert trials(postgres_url) == before
    assert fingerprint(before) == fingerprint(undisturbed)


def test_a_late_result_does_not_replace_the_first(url, undisturbed):
    submit(url)
    with opened(url) as study:
        database = study.database
        work(url, stop=study.trials)
        late = database.write(lambda c: queue.claim(c, study, lease=0))
        work(url)
        database.write(lambda connection: queue.finish(connection, late, 9.0, {}))
    assert fingerprint(trials(url)) == fingerprint(undisturbed)


def test_a_database_crash_in_mid_trial_loses_nothing(
    postgres, postgres_url, gate, undisturbed, caplog, monkeypatch
):
    monkeypatch.setattr("autopu_optuna.workers.worker._GRACE_SECONDS", 300)
    submit(postgres_url)
    with working(postgres_url, count=2, objective=partial(logged, gate.log), lease=300) as workers:
        wait_for(lambda: len(gate.evaluations()) == 2)
        postgres.crash()
        postgres.start()
        wait_for(lambda: caplog.text.count("answers again") == 2)
        gate.open()
        for worker in workers:
            worker.result()
    assert "lost its worker" not in caplog.text
    assert fingerprint(trials(postgres_url)) == fingerprint(undisturbed)


def test_a_live_worker_keeps_its_trial_past_the_lease(sqlite_url, gate):
    submit(sqlite_url, trials=1)
    with working(sqlite_url, objective=partial(logged, gate.log)), opened(sqlite_url) as study:
        wait_for(gate.evaluations)
        database = study.database

        def expiry(connection):
            return connection.execute(own_tables.queue.select().filter_by(number=0)).one().expires

        def shorten(connection):
            change = own_tables.queue.update().filter_by(number=0)
            connection.execute(change, {"expires": expiry(connection) - 15})
            return expiry(connection)

        nearly_over = database.write(shorten)
        wait_for(lambda: database.read(expiry) > nearly_over)
        assert database.write(lambda c: leases.renew_and_reap(c, database.backend, (), 30)) == []


def test_a_stopped_worker_hands_its_trial_back(sqlite_url, gate):
    submit(sqlite_url)
    work(sqlite_url, objective=partial(logged, gate.log), stop=gate.evaluations)
    assert (status(sqlite_url)["state"], status(sqlite_url)["waiting"]) == ("waiting", 6)


@pytest.mark.parametrize(
    ("fault", "timeout", "reason"),
    [("crash", None, "process died (Killed"), ("hang", 0.3, "trial timeout of 0.3 s")],
)
def test_a_deadly_configuration_fails_after_three_attempts(
    sqlite_url, undisturbed, caplog, fault, timeout, reason
):
    submit(sqlite_url, trials=1)
    work(sqlite_url)
    submit(sqlite_url, trials=2, trial_timeout=timeout)
    work(sqlite_url, objective=partial(faulty, fault, undisturbed[1].params), lease=1)
    assert reason in trials(sqlite_url)[1].attrs["abandoned"]
    assert caplog.text.count("Trial 1 of 's' gave no result") == 3
    submit(sqlite_url, trial_timeout=600)
    work(sqlite_url)
    assert status(sqlite_url)["state"] == "finished"
    assert "abandoned: [1" in status(sqlite_url)["exemptions"][0]


def test_a_trial_that_keeps_losing_its_worker_fails(url):
    submit(url, trials=1)
    with opened(url) as study:
        database, backend = study.database, study.database.backend
        work(url, stop=study.trials)
        for _ in range(queue.MAX_LOSSES):
            assert database.write(lambda c: queue.claim(c, study, 30)).number == 0
            database.write(lambda connection: leases.renew_and_reap(connection, backend, (), 30))
    assert "worker died" in trials(url)[0].attrs["abandoned"]


@pytest.mark.parametrize(("fault", "reason"), [("bug", "ZeroDivisionError"), ("nan", "was nan")])
def test_a_bug_fails_its_trial_and_no_other(sqlite_url, undisturbed, fault, reason):
    submit(sqlite_url, trials=6)
    work(sqlite_url, objective=partial(faulty, fault, undisturbed[1].params))
    assert reason in trials(sqlite_url)[1].attrs["error"]
    assert (status(sqlite_url)["failed"], status(sqlite_url)["complete"]) == (1, 5)


def test_a_worker_serves_another_study_while_one_waits_for_its_batch(postgres_url, gate):
    submit(postgres_url, "slow", trials=1)
    with working(postgres_url, "slow", objective=partial(logged, gate.log)):
        wait_for(gate.evaluations)
        with working(postgres_url, None):
            submit(postgres_url, "later")
            wait_until_finished(postgres_url, "later")
        assert status(postgres_url, "slow")["state"] == "running"
        gate.open()
        wait_until_finished(postgres_url, "slow")


def test_a_broken_study_does_not_stop_a_worker_of_all(sqlite_url, caplog):
    submit(sqlite_url, "broken")
    with opened(sqlite_url, "broken") as study:
        study.database.write(lambda c: own_tables.write_blob(c, study.key, "table", b""))
    submit(sqlite_url, "sound")
    with working(sqlite_url, None):
        wait_until_finished(sqlite_url, "sound")
    assert "lacks its table" in caplog.text
    assert status(sqlite_url, "broken")["running"] == 0


def test_runners_that_cannot_start_end_the_worker(sqlite_url):
    submit(sqlite_url)
    with (
        Pool(1, warm_up=deadly_warm_up) as pool,
        opened(sqlite_url) as study,
        pytest.raises(AutoPUError, match=r"could not start.*exit status 3"),
    ):
        Worker(study.database, pool, study).run()

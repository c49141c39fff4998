"""A real streaming replica that has fallen behind takes over in the middle of a study."""

from functools import partial

import pytest
import sqlalchemy as sa

from autopu_optuna.errors import InputError
from autopu_optuna.project.fitted_study import read_search
from autopu_optuna.workers import queue
from tests.postgres import Postgres, programs
from tests.programs import need
from tests.service.harness import (
    fingerprint,
    opened,
    status,
    submit,
    trials,
    wait_for,
    wait_until_finished,
    work,
    working,
)
from tests.service.objectives import cheap, logged

BO = {"sampler": "bo", "batch_size": 2}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    submit(url := str(tmp_path_factory.mktemp("undisturbed")), trials=30, **BO)
    work(url)
    return fingerprint(trials(url))


def test_trials_that_the_replica_lacks_are_run_again(gate, undisturbed):
    need(programs(), "PostgreSQL's server")
    with Postgres() as primary, primary.replica() as replica:
        first = primary.new_database()
        url = primary.or_else(replica, first)
        second = first.replace(f":{primary.port}/", f":{replica.port}/")

        def run_up_to(count):
            """Lets the worker finish so many trials, and holds it in the next."""
            submit(url, trials=count, **BO)
            gate.open()
            wait_until_finished(url)
            gate.close()
            submit(url, trials=30, **BO)
            wait_for(lambda: status(url)["running"])

        submit(url, trials=1, **BO)
        with working(url, None, objective=partial(logged, gate.log)):
            run_up_to(8)
            wait_for(lambda: replica.has_replayed(primary))
            replica.stop_streaming()
            run_up_to(16)
            assert status(second)["complete"] < 16
            primary.crash()
            replica.promote()
            gate.open()
            wait_until_finished(url, seconds=60)
        assert [trial.number for trial in trials(url)] == list(range(30))
        assert fingerprint(trials(url)) == undisturbed
        assert status(url)["reproducible"]


def test_a_result_is_not_written_to_the_trial_that_now_has_its_id(url):
    submit(url)
    with opened(url) as study:
        work(url, stop=study.trials)
        held = study.database.write(lambda connection: queue.claim(connection, study, 30))
        moved = sa.text("UPDATE autopu_queue SET trial_id = trial_id + 100 WHERE number >= 0")
        study.database.write(lambda connection: connection.execute(moved))
        study.database.write(lambda connection: queue.finish(connection, held, 9.0, {}))
    assert [trial.value for trial in trials(url)] == [None] * 6


def test_a_gap_that_an_earlier_version_left_is_named_and_then_filled(sqlite_url, undisturbed):
    submit(sqlite_url, trials=20, **BO)
    work(sqlite_url)
    with opened(sqlite_url) as study:
        lost = sa.text("DELETE FROM trials WHERE number BETWEEN 8 AND 11")
        study.database.write(lambda connection: connection.execute(lost))
        with pytest.raises(InputError, match="lacks trial 8"):
            read_search(study)
    submit(sqlite_url, trials=30, **BO)
    work(sqlite_url, objective=cheap)
    assert fingerprint(trials(sqlite_url)) == undisturbed

"""A storage that is opened again: by a later version, elsewhere, or with other limits."""

import time
from datetime import datetime

import optuna
import pytest

from autopu_optuna.cli.wording import status_line
from autopu_optuna.storage import own_tables
from autopu_optuna.storage.study import FORMAT, write_record
from autopu_optuna.workers.status import describe_all
from tests.service.harness import opened, submit, trials, wait_until_finished, work, working


def test_more_trials_leave_the_time_budget_standing(sqlite_url):
    submit(sqlite_url, time_budget=500)
    submit(sqlite_url, trials=20)
    with opened(sqlite_url) as study:
        assert study.database.read(study.limits).time_budget == 500


@pytest.fixture
def _in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("_in_tokyo")
def test_optuna_reads_our_times_as_local_ones(tmp_path):
    submit(tmp_path, trials=1)
    before = datetime.now()
    work(tmp_path)
    [trial] = optuna.load_study(study_name="s", storage=f"sqlite:///{tmp_path}/study.db").trials
    assert before <= trial.datetime_start == trials(tmp_path)[0].started <= datetime.now()


def test_a_damaged_or_newer_study_stops_neither_a_worker_nor_the_status(sqlite_url, caplog):
    for name in ("damaged", "newer", "sound"):
        submit(sqlite_url, name, trials=2)
    with opened(sqlite_url, "damaged") as study:
        study.database.write(lambda c: own_tables.write_blob(c, study.key, "folds", b"?"))
    with opened(sqlite_url, "newer") as study:
        study.database.write(lambda c: write_record(c, study.id, format=FORMAT + 1))
    with working(sqlite_url, None):
        wait_until_finished(sqlite_url, "sound")
    assert caplog.text.count("Refusing study") == 2
    with opened(sqlite_url, "sound") as study:
        found = describe_all(study.database)
    assert [each["state"] for each in found] == ["waiting", "unreadable", "finished"]
    assert "upgrade autopu-optuna" in status_line(found[1])

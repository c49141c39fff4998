"""A storage that is opened again: by a later version, elsewhere, or with other limits."""

import time
from datetime import datetime

import optuna
import pytest

from autopu_optuna.service import own_tables
from tests.service.harness import opened, submit, trials, work


def test_a_table_that_the_storage_lacks_is_added(url):
    submit(url, trials=2)
    with opened(url) as study:
        study.database.write(own_tables.fits.drop)
    work(url)
    assert [trial.state.is_finished() for trial in trials(url)] == [True, True]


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

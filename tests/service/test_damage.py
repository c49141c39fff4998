"""A damaged file gives the true result or says that it is damaged, and never another result."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

from autopu_optuna.cli.wording import status_line
from autopu_optuna.ensemble.candidates import candidate_trials
from autopu_optuna.errors import InputError
from autopu_optuna.project.fitted_study import read_search
from autopu_optuna.workers.status import describe_all
from tests.service.harness import opened, status, submit, trials, work
from tests.service.objectives import scored


def everything(folder):
    """All that an export is made from."""
    with opened(folder) as study:
        search, tables = read_search(study), (study.table().to_bytes(), study.rows().to_bytes())
        scored = candidate_trials(search.recipe, search.trials)
        scores = {trial.number: study.scores(trial.number).tolist() for trial in scored}
    trials = [(t.number, t.params, t.value, t.state, t.attrs) for t in search.trials]
    return trials, scores, tables, search.recipe, search.attrs, search.sample.to_bytes()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    submit(folder := tmp_path_factory.mktemp("whole"), final_model="ensemble")
    work(folder, objective=scored)
    return folder / "study.db"


def test_a_file_that_lost_its_end_is_refused(whole, tmp_path):
    for lost in (1, 1000, 4096):
        (file := tmp_path / f"{lost}.db").write_bytes(whole.read_bytes()[:-lost])
        with pytest.raises(InputError, match="damaged"):
            everything(file)


def test_zeros_anywhere_are_harmless_or_found(whole, tmp_path):
    content, truth, outcomes = whole.read_bytes(), everything(whole), []
    used = [at for at in range(512, len(content), 512) if any(content[at : at + 512])]
    for at in np.random.default_rng(0).choice(used, 60, replace=False):
        (file := tmp_path / f"{at}.db").write_bytes(content[:at] + bytes(512) + content[at + 512 :])
        try:
            outcomes.append(everything(file) == truth)
        except InputError as error:
            outcomes.append("damaged" in str(error) or str(error))
    assert outcomes == [True] * 60


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE autopu_blobs SET content = zeroblob(length(content)) WHERE name LIKE 'scores%'",
        "UPDATE trial_values SET value = value / 2 WHERE trial_id = 3",
        "UPDATE trial_params SET param_value = 0 WHERE trial_id = 3",
        "UPDATE trial_user_attributes SET value_json = '0.5' WHERE key = 'recall'",
        "UPDATE trials SET state = 'FAIL' WHERE trial_id = 3",
        "UPDATE trial_params SET distribution_json = replace(distribution_json, 'svm', 'svl')",
        "UPDATE trial_params SET distribution_json = CAST(x'ff' AS TEXT) WHERE trial_id = 3",
        "ALTER TABLE trials RENAME datetime_start TO datetime_stast",
        "UPDATE study_user_attributes SET value_json = replace(value_json, '\"f1\"', '\"recall\"')",
    ],
)
def test_a_change_that_sqlite_cannot_see_is_found(whole, tmp_path, change):
    file = Path(shutil.copy(whole, tmp_path))
    with opened(file) as study:
        study.database.write(lambda connection: connection.execute(sa.text(change)))
    with pytest.raises(InputError, match="damaged"):
        everything(file)


def run_sql(folder, name, statement):
    with opened(folder, name) as study:
        study.database.write(lambda connection: connection.exec_driver_sql(statement))


def test_a_queued_trial_that_is_damaged_stops_no_other_study(tmp_path, caplog):
    submit(tmp_path)
    work(tmp_path, stop=lambda: trials(tmp_path))
    run_sql(tmp_path, "s", "UPDATE trial_params SET distribution_json = '{'")
    submit(tmp_path, "sound", trials=2)
    work(tmp_path, None, until_idle=True)
    assert status(tmp_path, "sound")["state"] == "finished"
    assert "damaged" in status(tmp_path)["refusal"]
    assert "Traceback" not in caplog.text


def test_a_tables_definition_that_is_no_text_is_found(whole, tmp_path):
    damaged = whole.read_bytes().replace(b"CREATE TABLE trials", b"CREATE T\xc1BLE trials")
    (file := tmp_path / "study.db").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        everything(file)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE trials SET state = 'COMPLETD'",
        "UPDATE study_user_attributes SET value_json = '{' WHERE key = 'autopu:key'",
    ],
)
def test_status_names_a_damaged_study_and_others_can_be_submitted(whole, tmp_path, change):
    run_sql(file := shutil.copy(whole, tmp_path), "s", change)
    submit(file, "sound")
    with opened(file, "sound") as study:
        damaged, sound = map(status_line, describe_all(study.database))
    assert damaged.startswith("s: the storage is damaged")
    assert sound.startswith("sound: waiting")

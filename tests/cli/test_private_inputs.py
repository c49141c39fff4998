"""Results are no more open than their inputs."""

import os

import pytest

from autopu_optuna.permissions import allowed_mode
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import locate
from autopu_optuna.storage.sqlite_file import restrict_storage
from tests.made_up import frame


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return {path.name for path in folder.rglob("*") if path.stat().st_mode & 0o077}


@pytest.mark.parametrize(
    ("file", "folder", "same_group", "allowed"),
    [
        (0o644, 0o755, False, 0o777),
        (0o600, 0o755, True, 0o700),
        (0o604, 0o755, True, 0o700),
        (0o640, 0o755, True, 0o770),
        (0o640, 0o755, False, 0o700),
        (0o644, 0o700, True, 0o700),
        (0o644, 0o750, True, 0o770),
        (0o644, 0o750, False, 0o700),
    ],
)
def test_who_may_read(tmp_path, file, folder, same_group, allowed):
    (table := tmp_path / "data/table").parent.mkdir()
    table.touch()
    table.chmod(file)
    table.parent.chmod(folder)
    (link := tmp_path / "link").symlink_to(table)
    group = table.stat().st_gid + (0 if same_group else 1)
    for source in (table, link, f"sqlite:///{table}"):
        assert allowed_mode([source, "postgresql://host/db"], tmp_path, group) == allowed


def test_a_storage_that_is_in_use_is_closed_with_its_log_and_locks(tmp_path):
    (table := tmp_path / "table").touch(0o600)
    with Database(locate(tmp_path / "old"), create=True):
        assert {"study.db-wal", "study.db-shm"} <= open_to_others(tmp_path / "old")
        restrict_storage(tmp_path / "old/study.db", [table])
        assert open_to_others(tmp_path / "old") == set()
    restrict_storage(tmp_path / "new/study.db", [table])
    with Database(locate(tmp_path / "new"), create=True):
        assert open_to_others(tmp_path / "new") == set()


def test_each_command_follows_its_inputs(command, tmp_path):
    frame().to_csv(table := tmp_path / "table.csv", index=False)
    given = ("--label", "known", "--id", "name", "--trials", 1, "--workers", 1)
    fit = ("fit", table, *given, "--out", out := tmp_path / "out")
    assert command(*fit)[0] == 0
    assert {"study.db", "report.html", "model.autopu"} <= open_to_others(out)

    (checked := tmp_path / "checked.csv").write_text("name,result\n100,no\n")
    checked.chmod(0o600)
    assert command(*fit, "--checked", checked)[0] == 0
    assert command("export", "--storage", out, "--out", tmp_path / "again")[0] == 0
    assert command("predict", out, table, "--out", tmp_path / "new/p.csv")[0] == 0
    for folder in (out, tmp_path / "again", tmp_path / "new"):
        assert open_to_others(folder) == set()

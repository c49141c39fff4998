"""A results folder changes as a set, or not at all."""

import errno
import resource
import sys
from pathlib import Path

import pytest

from autopu_optuna import api
from autopu_optuna.cli import main
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import AutoPUError
from autopu_optuna.model import final
from autopu_optuna.report.export import write_results
from autopu_optuna.search.objective import evaluate
from tests.service.harness import opened, submit, work


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    submit(url := tmp_path_factory.mktemp("study"), trials=3)
    work(url, objective=evaluate)
    with opened(url) as study:
        return final.build(api.read_search(study), study.table(), Resources())


@pytest.fixture
def folder(result, tmp_path):
    """With an earlier result, and a file of the user's."""
    write_results(result, tmp_path)
    for file in [*tmp_path.iterdir(), tmp_path / "notes.txt"]:
        file.write_text("old")
    return tmp_path


def old_files(folder):
    return {file.name: file.read_bytes() == b"old" for file in folder.iterdir()}


def test_a_disk_that_fills_at_the_last_file_changes_nothing(result, folder):
    before, limits = old_files(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))  # Only the report is larger.
    try:
        with pytest.raises(AutoPUError) as failure:
            write_results(result, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {folder / 'report.html'}: File too large" in str(failure.value)
    assert old_files(folder) == before


def test_a_file_that_is_open_or_an_interrupt_at_any_step_changes_nothing(
    result, folder, monkeypatch
):
    before, replace, names = old_files(folder), Path.replace, []

    def failing(source, target):
        """Windows refuses to move a file that Excel has open."""
        if folder in (source.parent, Path(target).parent) and next(steps, None) == 0:
            names.append(source.name)
            raise fault
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    for step in range(2 * (len(before) - 1)):
        steps = iter(range(step, -1, -1))
        fault = PermissionError(errno.EACCES, "in use") if step % 2 else KeyboardInterrupt()
        with pytest.raises((AutoPUError, KeyboardInterrupt)) as failure:
            write_results(result, folder)
        assert step % 2 == 0 or f"{names[-1]}: in use; close it" in str(failure.value)
        assert old_files(folder) == before
    write_results(result, folder)
    assert old_files(folder) == {name: name == "notes.txt" for name in before}


def test_old_files_that_cannot_be_put_back_are_kept_and_named(result, folder, monkeypatch):
    count, replace = len(old_files(folder)), Path.replace

    def failing(source, target):
        if Path(target).parent == folder:
            raise OSError(errno.EIO, "broken")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(AutoPUError, match=r"missing are in .*old"):
        write_results(result, folder)
    assert sum(f.is_file() and f.read_bytes() == b"old" for f in folder.rglob("*")) == count


def test_a_folder_in_a_files_place_is_left_alone(result, folder):
    (folder / "summary.json").unlink()
    (folder / "summary.json/mine").mkdir(parents=True)
    with pytest.raises(AutoPUError, match=r"summary\.json is a folder"):
        write_results(result, folder)
    assert (folder / "summary.json/mine").exists()


def test_a_fit_does_not_replace_its_own_input(folder, monkeypatch, capsys):
    before, data = old_files(folder), folder / ".." / folder.name / "shortlist.csv"
    arguments = ["fit", str(data), "--label", "rank", "--workers", "1", "--out", str(folder)]
    monkeypatch.setattr(sys, "argv", ["autopu", *arguments])
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("autopu_optuna.cli.display.show_logs", lambda: None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "would replace the input" in capsys.readouterr().err
    assert old_files(folder) == before

"""Results change as a set or not at all, and replace nothing that is the user's."""

import errno
import json
import resource
import sys
from dataclasses import replace as replaced
from pathlib import Path

import pytest

from autopu_optuna.cli import main
from autopu_optuna.ensemble.model_file import load_model
from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.report import export
from autopu_optuna.report.export import export_model, export_report, write_results
from tests.made_up import dataset, fit_result


@pytest.fixture(scope="module")
def result():
    return fit_result(dataset(), trials=1)


@pytest.fixture
def folder(result, tmp_path):
    """With an earlier result, and a file of the user's."""
    write_results(result, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    return tmp_path


def identities(folder):
    """A file that is replaced gets another inode."""
    return {file.name: file.stat().st_ino for file in folder.iterdir() if file.suffix != ".lock"}


def test_a_disk_that_fills_at_the_last_file_changes_nothing(result, folder):
    before, limits = identities(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))  # Only the report is larger.
    try:
        with pytest.raises(AutoPUError) as failure:
            write_results(result, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {folder / 'report.html'}: File too large" in str(failure.value)
    assert identities(folder) == before


def test_a_file_that_is_open_or_an_interrupt_at_any_step_changes_nothing(
    result, folder, monkeypatch
):
    before, replace, names = identities(folder), Path.replace, []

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
        assert identities(folder) == before
    write_results(result, folder)
    assert identities(folder).keys() == before.keys()
    assert identities(folder).items() & before.items() == {("notes.txt", before["notes.txt"])}


def test_old_files_that_cannot_be_put_back_are_kept_and_named(result, folder, monkeypatch):
    before, replace = identities(folder), Path.replace

    def failing(source, target):
        if Path(target).parent == folder:
            raise OSError(errno.EIO, "broken")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(AutoPUError, match=r"missing are in .*old"):
        write_results(result, folder)
    assert {file.stat().st_ino for file in folder.rglob("*")} >= set(before.values())


def test_a_folder_in_a_files_place_is_left_alone(result, folder):
    (folder / "summary.json").unlink()
    (folder / "summary.json/mine").mkdir(parents=True)
    write_results(result, folder)
    assert (folder / "summary-2.json").is_file()
    assert (folder / "summary.json/mine").exists()


def test_a_fit_does_not_replace_its_own_input(folder, monkeypatch, capsys):
    before, data = identities(folder), folder / ".." / folder.name / "shortlist.csv"
    arguments = ["fit", str(data), "--label", "rank", "--workers", "1", "--out", str(folder)]
    monkeypatch.setattr(sys, "argv", ["autopu", *arguments])
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("autopu_optuna.cli.display.show_logs", lambda: None)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "would replace the input" in capsys.readouterr().err
    assert identities(folder) == before


def names(folder):
    return {file.name for file in folder.glob("[!.]*")}


def fill_in(file):
    header, first, *rest = file.read_text().splitlines()
    file.write_text(text := "\n".join([header, first + "yes", *rest]))
    return text


def with_threshold(result, threshold):
    other = replaced(result)
    vars(other)["model"] = replaced(result.model, threshold=threshold)
    return other


def test_changed_files_keep_their_names_and_reruns_add_no_copies(result, folder):
    usual = names(folder) - {"notes.txt"}
    for name in usual:
        (folder / name).write_text("mine")
    for _ in range(2):
        summary, warnings = write_results(result, folder)
        assert names(folder) == {"notes.txt", *usual, *(n.replace(".", "-2.") for n in usual)}
    assert {(folder / name).read_text() for name in usual} == {"mine"}
    assert json.loads((folder / "summary-2.json").read_text()) == json.loads(json.dumps(summary))
    assert any("scores.csv was left" in each and "is scores-2.csv" in each for each in warnings)
    for name in usual:
        (folder / name).unlink()
    assert write_results(result, folder)[1] == []
    assert names(folder) == {"notes.txt", *usual}


def test_somebody_elses_files_keep_their_names(result, tmp_path):
    for name in (theirs := ["summary.json", "scores.csv", "report.html", "model.autopu"]):
        (tmp_path / name).write_text("{}")
    write_results(result, tmp_path)
    assert {(tmp_path / name).read_text() for name in theirs} == {"{}"}
    assert {name.replace(".", "-2.") for name in theirs} <= names(tmp_path)


def test_a_saved_model_keeps_its_name_in_a_folder_without_results(result, tmp_path):
    export_model(with_threshold(result, 0.25).model, tmp_path / "model.autopu")
    write_results(with_threshold(result, 0.125), tmp_path)
    assert load_model(tmp_path / "model.autopu").threshold == 0.25
    assert load_model(tmp_path).threshold == 0.125


def test_results_typed_while_the_files_are_written_survive(result, folder, monkeypatch):
    write_report, typed = export.write_report, []

    def typing(*arguments):
        if not typed:
            typed.append(fill_in(folder / "to_check.csv"))
        write_report(*arguments)

    monkeypatch.setattr(export, "write_report", typing)
    summary, warnings = write_results(result, folder)
    assert [(folder / "to_check.csv").read_text()] == typed
    assert summary["checks"]["next"]["file"] == "to_check-2.csv"
    assert "to_check-2.csv" in (folder / "summary.json").read_text()
    assert warnings == [
        "to_check.csv holds results that this project lacks: give it with --checked."
    ]


def test_a_folder_without_a_record_gets_new_results_and_loses_nothing(result, folder):
    (folder / ".autopu-results.json").unlink()
    before, typed = names(folder), fill_in(folder / "to_check.csv")
    edited = (folder / "scores.csv").read_text().replace("\n", ",mine\n")
    (folder / "scores.csv").write_text(edited)
    warnings = write_results(with_threshold(result, 0.125), folder)[1]
    assert load_model(folder / "model.autopu").threshold == 0.125
    assert (folder / "scores-old.csv").read_text() == edited
    assert (folder / "to_check.csv").read_text() == typed
    assert any("is now scores-old.csv" in warning for warning in warnings)
    write_results(result, folder)
    aside = {"scores-old.csv", "summary-old.json", "model-old.autopu", "report-old.html"}
    assert names(folder) == {*before, *aside, "to_check-2.csv"}


def test_a_folder_stands_for_the_model_that_was_last_written(result, folder, caplog):
    export_model(with_threshold(result, 0.25).model, folder / "other")
    (folder / "other").replace(folder / "model.autopu")
    write_results(with_threshold(result, 0.125), folder)
    assert load_model(folder).threshold == 0.125
    assert "model-2.autopu" in caplog.text
    assert load_model(folder / "model.autopu").threshold == 0.25
    (folder / "model-2.autopu").rename(folder / "moved")
    with pytest.raises(InputError, match=r"model-2\.autopu in place of model\.autopu"):
        load_model(folder)
    (folder / "moved").replace(folder / "model.autopu")
    assert load_model(folder).threshold == 0.125


def test_a_model_or_a_report_alone_follows_the_rule(result, folder):
    summary = json.loads((folder / "summary.json").read_text())
    assert "is notes-2.txt" in export_model(result.model, folder / "notes.txt")[0]
    assert "is scores-2.csv" in export_report(summary, result, folder / "scores.csv")[0]
    assert (folder / "notes.txt").read_text() == "mine"
    for threshold in (0.25, 0.125):
        assert export_model(with_threshold(result, threshold).model, folder / "m") == []
    assert load_model(folder / "m").threshold == 0.125

"""Write a result's files, or its model or report alone. Each function returns warnings."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.ensemble.model import Model
from autopu_optuna.ensemble.model_file import MODEL_FILE, save_model
from autopu_optuna.errors import InputError
from autopu_optuna.permissions import Inputs
from autopu_optuna.report.checking import (
    CHECKS_FILE,
    TO_CHECK_FILE,
    checks_columns,
    to_check_columns,
    unrecorded_checks,
)
from autopu_optuna.report.page import REPORT_FILE, write_report
from autopu_optuna.report.scores import SCORES_FILE, score_columns
from autopu_optuna.report.sheets import add_table, id_column
from autopu_optuna.report.summary import summarise
from autopu_optuna.result import FitResult
from autopu_optuna.tables.checks import has_results
from autopu_optuna.written_files import RESULTS, FileSet, untouched_files, write_set

_SHORTLIST_FILE, _SUMMARY_FILE = "shortlist.csv", "summary.json"
_REPLACED_FILES = (MODEL_FILE, _SHORTLIST_FILE, SCORES_FILE, _SUMMARY_FILE, REPORT_FILE)


def check_is_no_result(source: str | Path, folder: Path) -> None:
    """Refuse an input that writing the results to `folder` would replace."""
    for name in (*_REPLACED_FILES, *untouched_files(folder, RESULTS)):
        if name.startswith(Path(TO_CHECK_FILE).stem):
            continue  # It may be given as checks before any is typed.
        file = folder / name
        if file.exists() and os.path.exists(source) and file.samefile(source):
            raise InputError(f"the results would replace the input {source}: give another --out")


def write_results(
    result: FitResult, folder: Path, inputs: Inputs = ()
) -> tuple[dict[str, Any], list[str]]:
    """Returns the summary, and warnings. The files are no more open than `inputs`."""
    dataset, rows = result.dataset, result.shortlist
    shortlist = id_column(dataset.schema, dataset.ids, rows) | {
        "rank": np.arange(1, len(rows) + 1),
        "probability": result.probabilities[rows],
    }

    def fill(files: FileSet) -> tuple[dict[str, Any], list[str]]:
        files.keeps_unrecorded = not _holds_results(folder)
        files.add(MODEL_FILE, lambda path: save_model(result.model, path), _is_model)
        warnings = add_table(files, _SHORTLIST_FILE, shortlist)[1]
        warnings += add_table(files, SCORES_FILE, score_columns(result))[1]
        if result.history.entries:
            warnings += add_table(files, CHECKS_FILE, checks_columns(result))[1]
        name = None
        if len(result.to_check):
            columns = to_check_columns(result, result.to_check)
            name, more = add_table(files, TO_CHECK_FILE, columns, has_results)
            warnings += more
            if name != TO_CHECK_FILE and has_results(folder / TO_CHECK_FILE):
                del files.notes[TO_CHECK_FILE]  # Every round does this, and the advice names it.
        summary = summarise(result, name)
        text = json.dumps(summary, indent=2) + "\n"
        files.add(_SUMMARY_FILE, lambda path: path.write_text(text, "utf-8"), _is_summary)
        files.add(REPORT_FILE, lambda path: write_report(path, summary, result), _is_report)
        return summary, warnings

    (summary, warnings), notes = write_set(folder, RESULTS, fill, inputs)
    return summary, [*warnings, *notes, *unrecorded_checks(folder, result)]


def export_model(model: Model, path: Path) -> list[str]:
    def fill(files: FileSet) -> None:
        files.add(path.name, lambda draft: save_model(model, draft), _is_model)

    return _write_alone(path, fill)


def export_report(summary: dict[str, Any], result: FitResult, path: Path) -> list[str]:
    def fill(files: FileSet) -> None:
        files.add(path.name, lambda draft: write_report(draft, summary, result), _is_report)

    return _write_alone(path, fill)


def _write_alone(path: Path, fill: Callable[[FileSet], None]) -> list[str]:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: name a file in a folder that exists")
    return write_set(path.parent, path.name, fill, ())[1]


def _holds_results(folder: Path) -> bool:
    """Whether a fit wrote there. One such file alone may be a copy that the user has put there."""
    tests = {MODEL_FILE: _is_model, _SUMMARY_FILE: _is_summary, REPORT_FILE: _is_report}
    found = [
        name for name, test in tests.items() if (folder / name).is_file() and test(folder / name)
    ]
    return len(found) > 1


def _is_model(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)  # A zip file starts with its first member's name.
    return start.startswith(b"PK") and b"model.json" in start


def _is_summary(path: Path) -> bool:
    return b'"trial_budget"' in path.read_bytes()


def _is_report(path: Path) -> bool:
    return b"Made by autopu-optuna" in path.read_bytes()

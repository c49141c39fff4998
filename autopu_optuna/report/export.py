"""Write a result's files. They replace an earlier result's as a set."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.ensemble.model_file import MODEL_FILE, save_model
from autopu_optuna.errors import InputError
from autopu_optuna.report.checking import to_check_columns, to_check_name
from autopu_optuna.report.page import REPORT_FILE, write_report
from autopu_optuna.report.result_set import ResultSet, replacing_results
from autopu_optuna.report.scores import SCORES_FILE, score_columns
from autopu_optuna.report.sheets import id_column, is_untouched_twin, make_folder, write_table
from autopu_optuna.report.summary import summarise
from autopu_optuna.result import FitResult
from autopu_optuna.tables import atomic_path

_SHORTLIST_FILE, _SUMMARY_FILE = "shortlist.csv", "summary.json"
_REPLACED_FILES = (MODEL_FILE, _SHORTLIST_FILE, SCORES_FILE, _SUMMARY_FILE, REPORT_FILE)


def check_is_no_result(source: str | Path, folder: Path) -> None:
    """Refuse an input that writing the results to `folder` would replace."""
    files = [folder / name for name in _REPLACED_FILES]
    twins = [file.with_suffix(".xlsx") for file in files if file.suffix == ".csv"]
    for file in (*files, *filter(is_untouched_twin, twins)):
        if file.exists() and os.path.exists(source) and file.samefile(source):
            raise InputError(f"the results would replace the input {source}: give another --out")


def write_results(result: FitResult, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Returns the summary, and warnings."""
    make_folder(folder)
    dataset, summary, rows = result.dataset, summarise(result), result.shortlist
    shortlist = id_column(dataset.schema, dataset.ids, rows) | {
        "rank": np.arange(1, len(rows) + 1),
        "probability": result.probabilities[rows],
    }
    with replacing_results(folder) as files:
        with files.writing(MODEL_FILE) as path:
            save_model(result.model, path)
        warnings = _add_table(files, _SHORTLIST_FILE, shortlist)
        warnings += _add_table(files, SCORES_FILE, score_columns(result))
        if len(result.to_check):
            name, unused = to_check_name(folder, result)
            summary["checks"]["next"]["file"] = name
            warnings += unused + _add_table(files, name, to_check_columns(result))
        with files.writing(_SUMMARY_FILE) as path, atomic_path(path) as temporary:
            temporary.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        with files.writing(REPORT_FILE) as path:
            write_report(path, summary, result)
    return summary, warnings


def _add_table(files: ResultSet, name: str, columns: dict[str, Any]) -> list[str]:
    """A CSV file, and its twin workbook if it needs one. Returns warnings."""
    twin = (files.folder / name).with_suffix(".xlsx")
    if is_ours := is_untouched_twin(twin):
        files.retire(twin.name)
    with files.writing(name) as path:
        return write_table(path, columns, twin_is_taken=twin.exists() and not is_ours)

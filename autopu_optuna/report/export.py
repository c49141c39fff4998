"""Write a result's files. Each one appears whole or not at all."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.model.model_file import MODEL_FILE, save_model
from autopu_optuna.model.result import FitResult
from autopu_optuna.report.page import REPORT_FILE, write_report
from autopu_optuna.report.sheets import id_column, make_folder, write_table
from autopu_optuna.report.summary import summarise
from autopu_optuna.tables import atomic_path


def write_results(result: FitResult, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Returns the summary, and warnings."""
    make_folder(folder)
    dataset, summary, rows = result.dataset, summarise(result), result.shortlist
    save_model(result.model, folder / MODEL_FILE)
    shortlist = id_column(dataset.schema, dataset.ids, rows) | {
        "rank": np.arange(1, len(rows) + 1),
        "probability": result.probabilities[rows],
    }
    warnings = write_table(folder / "shortlist.csv", shortlist)
    with atomic_path(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    write_report(folder / REPORT_FILE, summary, result)
    return summary, warnings

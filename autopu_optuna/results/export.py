"""Write an outcome's files. Each one appears whole or not at all."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.results.model_file import MODEL_FILE, save_model
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.results.report import REPORT_FILE, write_report
from autopu_optuna.results.sheets import id_column, make_folder, write_table
from autopu_optuna.results.summary import summarise
from autopu_optuna.service.study import Study
from autopu_optuna.tables import Dataset, atomic_path


def export(
    study: Study, table: Dataset, outcome: Outcome, folder: Path
) -> tuple[dict[str, Any], list[str]]:
    """Returns the summary, and warnings."""
    make_folder(folder)
    summary, rows = summarise(study, table, outcome), outcome.shortlist(table)
    save_model(outcome.model, folder / MODEL_FILE)
    shortlist = id_column(table.schema, table.ids, rows) | {
        "rank": np.arange(1, len(rows) + 1),
        "probability": outcome.probabilities[rows],
    }
    warnings = write_table(folder / "shortlist.csv", shortlist)
    with atomic_path(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    write_report(folder / REPORT_FILE, summary, table, outcome, study.sample())
    return summary, warnings

"""Shortlists and predictions as files for a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.errors import InputError
from autopu_optuna.results.model import Model
from autopu_optuna.tables import Schema, write_csv, write_xlsx

_OUR_COLUMNS = ("rank", "probability", "predicted")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}; give another --out") from None


def id_column(schema: Schema, ids: Sequence[str] | None, rows: Indices) -> dict[str, Any]:
    if ids is None or schema.id_name is None:
        return {"row": rows + 1}
    name = f"id {schema.id_name}" if schema.id_name in _OUR_COLUMNS else schema.id_name
    return {name: [ids[row] for row in rows.tolist()]}


def prediction_columns(
    model: Model, ids: Sequence[str] | None, probabilities: Floats
) -> dict[str, Any]:
    return id_column(model.schema, ids, np.arange(len(probabilities))) | {
        "probability": probabilities,
        "predicted": (probabilities > model.threshold).astype(int),
    }


def write_table(path: Path, columns: dict[str, Any], *, replace_twin: bool = False) -> list[str]:
    """Write a CSV and, if that altered any text, a twin xlsx with the exact text. Warnings.

    Only a twin that is known to be ours is replaced: a user's own workbook may have that name.
    """
    if path.suffix.lower() == ".xlsx":
        write_xlsx(path, columns)
        return []
    warnings, twin = write_csv(path, columns), path.with_suffix(".xlsx")
    if warnings and (replace_twin or not twin.exists()):
        write_xlsx(twin, columns)
        warnings.append(f"{twin.name} holds the exact text.")
    elif warnings:
        warnings.append("For the exact text, name an .xlsx file as the output.")
    elif replace_twin:
        twin.unlink(missing_ok=True)  # An earlier result's would mislead.
    return warnings

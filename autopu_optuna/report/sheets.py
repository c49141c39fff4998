"""Shortlists and predictions as files for a spreadsheet."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.ensemble.model import Model
from autopu_optuna.errors import InputError
from autopu_optuna.tables import Rows, Schema, atomic_path, write_csv, write_xlsx
from autopu_optuna.tables.remarks import quote

_OUR_COLUMNS = ("rank", "probability", "predicted")
# A zip comment, which a spreadsheet drops on saving. A workbook without it is the user's work.
_TWIN_MARK = b"autopu twin"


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


def prediction_columns(model: Model, rows: Rows, probabilities: Floats) -> dict[str, Any]:
    schema = replace(model.schema, id_name=rows.id_name)
    columns = id_column(schema, rows.ids, np.arange(len(probabilities))) | {
        "probability": probabilities,
        "predicted": (probabilities > model.threshold).astype(int),
    }
    kept = {name: cells for name, cells in rows.kept.items() if name != rows.id_name}
    return columns | {f"kept {name}" if name in columns else name: kept[name] for name in kept}


def write_table(path: Path, columns: dict[str, Any], *, twin_is_taken: bool = False) -> list[str]:
    """Write a CSV and, if a spreadsheet would not show it exactly, a twin xlsx. Warnings.

    The first column holds the ids.
    """
    if path.suffix.lower() == ".xlsx":
        write_xlsx(path, columns)
        return []
    warnings, twin = write_csv(path, columns), path.with_suffix(".xlsx")
    ids = next(iter(columns.values()))
    if odd := next((cell for cell in ids if isinstance(cell, str) and not cell.isascii()), None):
        warnings.append(f"{path.name} is UTF-8, and Excel may garble ids such as {quote(odd)}.")
    if is_untouched_twin(twin):
        twin.unlink()  # An earlier result's would mislead.
    return [*warnings, _write_twin(twin, columns, twin_is_taken)] if warnings else []


def is_untouched_twin(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == _TWIN_MARK


def _write_twin(twin: Path, columns: dict[str, Any], is_taken: bool) -> str:
    if is_taken or twin.exists():
        return f"{twin.name} was left as it is: move it, and run again for the exact text."
    try:
        with atomic_path(twin) as temporary:
            write_xlsx(temporary, columns)
            with zipfile.ZipFile(temporary, "a") as archive:
                archive.comment = _TWIN_MARK
    except InputError:
        return "The table is too large for a workbook with the exact text."
    return f"{twin.name} holds the exact text."

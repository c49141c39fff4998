"""Shortlists and predictions as files for a spreadsheet."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.ensemble.model import Model
from autopu_optuna.errors import InputError
from autopu_optuna.permissions import Inputs
from autopu_optuna.tables import Rows, Schema, write_csv, write_xlsx
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.sources import read_list
from autopu_optuna.tables.writing import Columns, pieces_of
from autopu_optuna.written_files import FileSet, write_set

_OUR_COLUMNS = ("rank", "probability", "predicted")


def id_column(
    schema: Schema, ids: Sequence[str] | None, rows: Indices, start: int = 0
) -> dict[str, Any]:
    if ids is None or schema.id_name is None:
        return {"row": start + rows + 1}
    name = f"id {schema.id_name}" if schema.id_name in _OUR_COLUMNS else schema.id_name
    return {name: [ids[row] for row in rows.tolist()]}


def prediction_columns(model: Model, rows: Rows, probabilities: Floats) -> dict[str, Any]:
    schema = replace(model.schema, id_name=rows.id_name)
    columns = id_column(schema, rows.ids, np.arange(len(probabilities)), rows.start) | {
        "probability": probabilities,
        "predicted": (probabilities > model.threshold).astype(int),
    }
    kept = {name: cells for name, cells in rows.kept.items() if name != rows.id_name}
    return columns | {f"kept {name}" if name in columns else name: kept[name] for name in kept}


def write_table(path: Path, columns: Columns, inputs: Inputs = ()) -> list[str]:
    """Write a table as a set of its own, no more open than `inputs`. Returns warnings."""
    (_, warnings), notes = write_set(
        path.parent, path.name, lambda files: add_table(files, path.name, columns), inputs
    )
    return warnings + notes


def add_table(
    files: FileSet,
    name: str,
    columns: Columns,
    is_filled_in: Callable[[Path], bool] | None = None,
) -> tuple[str, list[str]]:
    """Add a workbook or a CSV file. Returns the name that it gets, and warnings.

    A CSV file that a spreadsheet would not show exactly gets a twin workbook. The first column
    holds the ids. An earlier file that `is_filled_in` keeps its name even without a record.
    """

    def looks_like_ours(path: Path) -> bool:
        first = list(next(pieces_of(columns)))[:3]  # The options decide which columns follow.
        try:
            headings = read_list(path, first).headings
        except InputError:  # It is no table.
            return False
        return list(headings[:3]) == first and not (is_filled_in and is_filled_in(path))

    def add_workbook(name: str) -> str:
        return files.add(name, lambda path: write_xlsx(path, columns), looks_like_ours)

    if name.lower().endswith(".xlsx"):
        return add_workbook(name), []
    warnings: list[str] = []
    name = files.add(name, lambda path: warnings.extend(write_csv(path, columns)), looks_like_ours)
    ids = (cell for piece in pieces_of(columns) for cell in next(iter(piece.values())))
    if odd := next((cell for cell in ids if isinstance(cell, str) and not cell.isascii()), None):
        warnings.append(f"{name} is UTF-8, and Excel may garble ids such as {quote(odd)}.")
    if warnings:
        try:
            warnings.append(f"{add_workbook(f'{Path(name).stem}.xlsx')} holds the exact text.")
        except InputError:
            warnings.append("The table is too large for a workbook with the exact text.")
    return name, warnings

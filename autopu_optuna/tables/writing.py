"""Result files that appear whole or not at all, and in which text stays text."""

import csv
import math
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.errors import InputError
from autopu_optuna.tables.remarks import counted, quote

XLSX_MAX_ROWS = 1_048_575  # a sheet's rows, less the header
_XLSX_MAX_TEXT = 32_767
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# What XML cannot hold is written as _xHHHH_, and so is an underscore that would look like that.
_NEEDS_XLSX_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    target = Path(path)
    temporary = target.with_name(f".{target.stem[:40]}-{secrets.token_hex(6)}.tmp{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def defused(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def write_csv(path: str | os.PathLike[str], columns: Mapping[str, Any]) -> list[str]:
    """Write equally long columns as UTF-8, and return warnings about text that was changed."""
    changed: list[str] = []

    def defuse(cells: list[Any]) -> list[Any]:
        for at, cell in enumerate(cells):
            if isinstance(cell, str) and (safe := defused(cell)) != cell:
                changed.append(cell)
                cells[at] = safe
        return cells

    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(defuse(list(columns)))
        writer.writerows(zip(*(defuse(_cells(c)) for c in columns.values()), strict=True))
    if not changed:
        return []
    return [
        f"{Path(path).name}: put an apostrophe before {counted(len(changed), 'text cell')} that "
        f"a spreadsheet would run as a formula, such as {quote(changed[0])}."
    ]


def write_xlsx(path: str | os.PathLike[str], columns: Mapping[str, Any]) -> None:
    """Write equally long columns as one sheet, with text exactly as given and never a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    rows = [tuple(columns), *zip(*map(_cells, columns.values()), strict=True)]
    _check_fits_sheet(rows, Path(path).name)
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def stored(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _NEEDS_XLSX_ESCAPE.sub(lambda m: f"_x{ord(m[0]):04X}_", value))
        cell.data_type = "s"
        return cell

    with atomic_path(path) as temporary, temporary.open("wb") as file:
        for row in rows:
            sheet.append([stored(value) for value in row])
        book.save(file)


def _check_fits_sheet(rows: list[tuple[Any, ...]], name: str) -> None:
    too_long = (isinstance(cell, str) and len(cell) > _XLSX_MAX_TEXT for r in rows for cell in r)
    if len(rows) - 1 > XLSX_MAX_ROWS or any(too_long):
        raise InputError(
            f"{name} can hold {XLSX_MAX_ROWS:,} rows, and {_XLSX_MAX_TEXT:,} characters in a "
            "cell: write a .csv file instead."
        )


def _cells(column: Any) -> list[Any]:
    """A column as plain Python values, with None for NaN."""
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]

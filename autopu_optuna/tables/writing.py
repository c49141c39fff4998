"""Result files that appear whole or not at all, and in which text stays text."""

import csv
import math
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from autopu_optuna.errors import InputError
from autopu_optuna.tables.remarks import counted, quote

XLSX_MAX_ROWS = 1_048_575  # a sheet's rows, less the header
_XLSX_MAX_TEXT = 32_767
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
# What XML cannot hold is written as _xHHHH_, and so is an underscore that would look like that.
_NEEDS_XLSX_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

# Equally long columns by name, or pieces with the same names that can be gone through many times.
Columns: TypeAlias = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def pieces_of(columns: Columns) -> Iterator[Mapping[str, Any]]:
    return iter([columns] if isinstance(columns, Mapping) else columns)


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
    is_formula = text.startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def write_csv(path: str | os.PathLike[str], columns: Columns) -> list[str]:
    """Write the columns as UTF-8, and return warnings about text that was changed."""
    changed = 0
    firsts: dict[int, str] = {}  # By the column's place, and -1 for the header.

    def defuse(place: int, column: Any) -> list[Any]:
        nonlocal changed
        cells = _cells(column)
        for at, cell in enumerate(() if _has_only_numbers(column) else cells):
            if isinstance(cell, str) and (safe := defused(cell)) != cell:
                changed, cells[at] = changed + 1, safe
                firsts.setdefault(place, cell)
        return cells

    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(defuse(-1, list(next(pieces_of(columns)))))
        for piece in pieces_of(columns):
            writer.writerows(zip(*map(defuse, range(len(piece)), piece.values()), strict=True))
    if not changed:
        return []
    return [
        f"{Path(path).name}: put an apostrophe before {counted(changed, 'text cell')} that "
        f"a spreadsheet would run as a formula, such as {quote(firsts[min(firsts)])}."
    ]


def write_xlsx(path: str | os.PathLike[str], columns: Columns) -> None:
    """Write the columns as one sheet, with text exactly as given and never a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def rows() -> Iterator[tuple[Any, ...]]:
        yield tuple(next(pieces_of(columns)))
        for piece in pieces_of(columns):
            yield from zip(*map(_cells, piece.values()), strict=True)

    _check_fits_sheet(rows(), Path(path).name)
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
        for row in rows():
            sheet.append([stored(value) for value in row])
        book.save(file)


def _check_fits_sheet(rows: Iterable[tuple[Any, ...]], name: str) -> None:
    if any(
        at > XLSX_MAX_ROWS or any(isinstance(c, str) and len(c) > _XLSX_MAX_TEXT for c in row)
        for at, row in enumerate(rows)
    ):
        raise InputError(
            f"{name} can hold {XLSX_MAX_ROWS:,} rows, and {_XLSX_MAX_TEXT:,} characters in a "
            "cell: write a .csv file instead."
        )


def _has_only_numbers(column: Any) -> bool:
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
    return is_numeric and not np.isnan(column).any()


def _cells(column: Any) -> list[Any]:
    """A column as plain Python values, with None for NaN."""
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    if _has_only_numbers(column):
        return cells
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]

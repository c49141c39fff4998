"""Excel workbooks: the values that a sheet shows, as a grid of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape

from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.formats.grid import columns_from_rows, table_from_columns
from autopu_optuna.tables.formats.layout import HEAD_ROWS, filled, find_layout
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, listing, quote
from autopu_optuna.tables.table import Table, loose

_MERGED_DOWN = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):\1(\d+)["']""")
_CHUNK_BYTES, _TAG_BYTES = 2**20, 100


def read_workbook(path: Path, options: ReadOptions, expected: Sequence[str]) -> Table:
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            return _Workbook(path, stack).read(options, expected)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{quote(path.name)} is not a readable .xlsx workbook ({quote(str(error))}): save it "
            "as .xlsx or CSV, and unpack it if it is a zip archive."
        ) from error


class _Workbook:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        check_size(text_bytes=size)
        self._path, self._stack = path, stack
        self._book = self._load(values=False)
        self._pointed: set[int] = set()

    def _load(self, *, values: bool) -> Any:
        file = self._stack.enter_context(self._path.open("rb"))
        book = load_workbook(file, read_only=True, data_only=values, keep_links=False)
        return self._stack.enter_context(closing(book))

    def read(self, options: ReadOptions, expected: Sequence[str]) -> Table:
        remarks = Remarks()
        sheet = self._choose(options.sheet, expected)
        if len(self._book.worksheets) > 1:
            remarks.note(f"Read the sheet {quote(sheet.title)}")
        rows = self._rows(sheet)
        head = list(islice(rows, HEAD_ROWS + (options.header or 0)))
        width = max(map(len, head), default=0)

        def padded(row: list[str]) -> list[str]:
            return row + [""] * (width - len(row))

        layout = find_layout([padded(row) for row in head], options.header, expected)
        body = map(padded, chain(head[layout.start :], rows))
        table = table_from_columns(columns_from_rows(body, layout, remarks), layout, remarks)
        table.pointed = frozenset(self._pointed)
        return table

    def _choose(self, name: str | None, expected: Sequence[str]) -> Any:
        sheets = self._book.worksheets
        titles = listing([quote(sheet.title) for sheet in sheets], 8)
        if name is not None:
            for sheet in sheets:
                if sheet.title.strip().casefold() == name.strip().casefold():
                    return sheet
            raise InputError(f"{option('sheet')}: there is no sheet {quote(name)}, only {titles}.")
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        scores = [_likeness(sheet, {loose(name) for name in expected}) for sheet in visible]
        if scores.count(max(scores)) > 1 and any(max(scores)):
            raise InputError(
                f"Several sheets may hold the table: name one of {titles} with {option('sheet')}."
            )
        return visible[scores.index(max(scores))]

    def _rows(self, sheet: Any) -> Iterator[list[str]]:
        merged = _merged_downwards(self._path, sheet.title)
        spanning: dict[int, tuple[int, str]] = {}  # by column: the last row, and the text
        results: Iterator[Any] | None = None
        for number, cells in enumerate(_cell_rows(sheet)):
            if results is None and any(cell.data_type == "f" for cell in cells):
                # The workbook again, with formulas' results in their place.
                results = islice(_cell_rows(self._load(values=True)[sheet.title]), number, None)
            shown = list(cells if results is None else next(results))
            for at, (cell, result) in enumerate(zip(cells, shown, strict=True)):
                if cell.data_type == "f" and result.value is None and result.data_type == "n":
                    raise InputError(
                        f"The formula in cell {cell.coordinate} has no saved result: open the "
                        "workbook in a spreadsheet and save it again."
                    )
                if isinstance(result.value, float):
                    self._pointed.add(at)
            row = [_text(cell) for cell in shown]
            spanning = {at: span for at, span in spanning.items() if number <= span[0]}
            for at, last in merged.get(number, {}).items():
                spanning[at] = last, row[at] if at < len(row) else ""
            for at, (_, text) in spanning.items():
                row += [""] * (at + 1 - len(row))
                row[at] = text
            while row and not row[-1]:
                row.pop()
            yield row


def _cell_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
    return iter(sheet.iter_rows(min_row=1, min_col=1))


def _merged_downwards(path: Path, title: str) -> dict[int, dict[int, int]]:
    """First row -> column -> last row, all from 0. A streamed sheet does not show these."""
    merged: dict[int, dict[int, int]] = {}
    with path.open("rb") as file:
        reader = ExcelReader(file, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        part = next(rel.target for sheet, rel in reader.parser.find_sheets() if sheet.name == title)
        with reader.archive, reader.archive.open(part) as xml:
            text = b""
            while chunk := xml.read(_CHUNK_BYTES):
                text = text[-_TAG_BYTES:] + chunk
                for column, first, last in _MERGED_DOWN.findall(text):
                    at = column_index_from_string(column.decode()) - 1
                    merged.setdefault(int(first) - 1, {})[at] = int(last) - 1
    return merged


def _likeness(sheet: Any, names: set[str]) -> tuple[int, bool]:
    """How many of the names one row holds, and whether the sheet has a table at all."""
    head = [[_text(cell) for cell in row] for row in islice(_cell_rows(sheet), 30)]
    wide = [row for row in head if filled(row) > 1]
    found = max((len(names.intersection(map(loose, row))) for row in wide), default=0)
    return found, len(wide) > 1


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        return repr(value / timedelta(days=1))
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # an id such as 007
    return str(value)

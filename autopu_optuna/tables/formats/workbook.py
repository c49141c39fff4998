"""Excel and OpenDocument workbooks: the values that a sheet shows, as a grid of text."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.formats.content import ARCHIVE_FAULTS
from autopu_optuna.tables.grids.blocks import Block, table_from_blocks
from autopu_optuna.tables.grids.layout import filled
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, listing, quote
from autopu_optuna.tables.table import Table, loose

_CELL = rb"""<(?:\w+:)?c (?=[^>]*?\br=["']([A-Z]+)(\d+))"""
_FORMULA = re.compile(  # Its groups are the column, the row, the cell's attributes and the result.
    _CELL
    + rb"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


def read_workbook(data: bytes, options: ReadOptions, expected: Sequence[str]) -> Table:
    try:
        archive = None
        if data.startswith(b"PK"):
            data = _repacked(data)
            archive = zipfile.ZipFile(io.BytesIO(data))
        book = load_workbook(io.BytesIO(data))
        sheet = _load(book, archive, _choose(book, archive, options, set(map(loose, expected))))
        check_size(*np.add(sheet.end or (0, 0), (0, 1)).tolist(), are_objects=True)
        cells = sheet.to_python(skip_empty_area=False)
        _restore(cells, archive, sheet.name)
    except (CalamineError, KeyError, ParseError, *ARCHIVE_FAULTS) as error:
        raise InputError(
            f"It is not a readable .xlsx, .xls, .ods or .zip file ({quote(str(error))}): save it "
            "as .xlsx or CSV, without a password."
        ) from error
    for (first, at), (last, end) in sheet.merged_cell_ranges or ():
        for row in cells[first + 1 : last + 1] if at == end < len(cells[0]) else ():
            row[at] = cells[first][at]
    remarks = Remarks()
    if len(book.sheet_names) > 1:
        remarks.note(f"Read the sheet {quote(sheet.name)}")
    by_column = list(zip(*cells, strict=True))
    columns = [pa.chunked_array([list(map(_text, column))], pa.string()) for column in by_column]
    table = table_from_blocks(
        [Block(np.arange(len(cells)), columns)], options.header, expected, remarks
    )
    has_fractions = (any(type(c) is float and c % 1 for c in column) for column in by_column)
    table.pointed = frozenset(np.flatnonzero(list(has_fractions)).tolist())
    return table


def _repacked(data: bytes) -> bytes:
    """calamine refuses flaws in a zip that spreadsheets allow, so it gets a regular one."""
    source = zipfile.ZipFile(io.BytesIO(data))
    check_size(text_bytes=sum(part.file_size for part in source.filelist))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(source.namelist()):
            copy.writestr(name, source.read(name))
    return file.getvalue()


def _choose(book: Any, archive: Any, options: ReadOptions, names: set[str]) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = listing([quote(sheet.name) for sheet in sheets], 8)
    by_name = {sheet.name.strip().casefold(): sheet.name for sheet in sheets}
    if title := by_name.get((options.sheet or "").strip().casefold()):
        return title
    if options.sheet is not None or not sheets:
        raise InputError(
            f"{option('sheet')}: there is no sheet {quote(options.sheet or '')}, only {titles}."
        )
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets
    if len(visible) == 1:
        return visible[0].name
    scores = {s.name: _likeness(_load(book, archive, s.name), names) for s in visible}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    best = [title for title in best if title.casefold() == options.usual.sheet.casefold()] or best
    if len(best) > 1 and any(scores[best[0]]):
        advice = cure("sheet", "name one with {}", "save the right one as a file of its own")
        raise InputError(f"Several sheets may hold the table ({titles}): {advice}.")
    return best[0]


def _likeness(sheet: Any, names: set[str]) -> tuple[int, bool]:
    """How many of the names one row holds, and whether the sheet has a table at all."""
    head = [list(map(_text, row)) for row in sheet.to_python(nrows=30)]
    wide = [row for row in head if filled(row) > 1]
    found = max((len(names.intersection(map(loose, row))) for row in wide), default=0)
    return found, len(wide) > 1


def _load(book: Any, archive: Any, title: str) -> Any:
    """calamine allocates every cell up to the last, so an xlsx sheet is measured first."""
    xml, rows, columns = _sheet_xml(archive, title), 0, set()
    stated = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)', xml[:4096])
    if not stated or _column(stated[1]) * int(stated[2]) > len(xml):
        for cell in re.finditer(_CELL + rb"[^>/]*>", xml):  # those that have a value
            rows = int(cell[2])
            columns.add(cell[1])
    check_size(rows, max(map(_column, columns), default=0), are_objects=True)
    return book.get_sheet_by_name(title)


def _column(letters: bytes) -> int:
    """A column's number from 1: AA is 27."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _elements(archive: Any, part: str, path: str) -> list[dict[str, str]]:
    has_part = archive and part in archive.namelist()
    found = fromstring(archive.read(part)).findall(path) if has_part else []
    return [{key.split("}")[-1]: value for key, value in e.items()} for e in found]


def _sheet_xml(archive: Any, title: str) -> bytes:
    """Empty unless the workbook is an xlsx."""
    ids = {s["name"]: s["id"] for s in _elements(archive, "xl/workbook.xml", "*/{*}sheet")}
    parts = {r["Id"]: r["Target"] for r in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    return archive.read("xl/" + parts[ids[title]].removeprefix("/xl/")) if ids else b""


def _check_formulas(xml: bytes, archive: Any) -> None:
    """A program that cannot calculate saves no result, or saves 0 and asks for a calculation."""
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >/]", xml) else []
    settings = _elements(archive, "xl/workbook.xml", "{*}calcPr")
    is_stale = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
    calculated = {column for column, _, _, result in formulas if result != b"0"}
    for column, row, attributes, result in formulas:
        is_absent = not result.strip() and not re.search(rb"""\bt=["']str""", attributes)
        if is_absent or (is_stale and column not in calculated):
            raise InputError(
                f"The formula in cell {(column + row).decode()} has no saved result: open the "
                "workbook in a spreadsheet, recalculate it and save it again."
            )


def _restore(cells: list[list[Any]], archive: Any, title: str) -> None:
    """calamine drops the zeros that a format shows, as in 007, and formulas without a result."""
    xml = _sheet_xml(archive, title)
    _check_formulas(xml, archive)
    formats = _elements(archive, "xl/styles.xml", "{*}numFmts/*")
    codes = {form["numFmtId"]: form["formatCode"] for form in formats}
    for style, described in enumerate(_elements(archive, "xl/styles.xml", "{*}cellXfs/*")):
        if re.fullmatch("00+", code := codes.get(described.get("numFmtId", ""), "")):
            styled = rb"""[^>]*\bs=["']%d["'][^>/]*>\s*<[\w:]*(?:f|v>[^<])""" % style
            for letters, number in re.findall(_CELL + styled, xml):
                row, at = cells[int(number) - 1], _column(letters) - 1
                if isinstance(row[at], float) and row[at].is_integer():
                    row[at] = _text(row[at]).zfill(len(code))


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        return repr(value / timedelta(days=1))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if is_whole else value)

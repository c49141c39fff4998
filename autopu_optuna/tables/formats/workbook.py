"""Excel and OpenDocument workbooks: the values that a sheet shows, as a grid of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.grids.blocks import Block, table_from_blocks
from autopu_optuna.tables.grids.layout import filled
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, listing, quote
from autopu_optuna.tables.table import Table, loose

_CELL = rb"""<(?:\w+:)?c (?=[^>]*?\br=["']([A-Z]+)(\d+))"""
# A formula with no value after it, unless its result is text, which may be empty.
_UNSAVED = _CELL + rb"""(?![^>]*\bt=["']str)[^>]*>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)"""
_UNSAVED += rb"(?!\s*<(?:\w+:)?v>[^<])"


def read_workbook(data: bytes, options: ReadOptions, expected: Sequence[str]) -> Table:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        check_size(text_bytes=sum(part.file_size for part in archive.filelist) if archive else 0)
        book = load_workbook(io.BytesIO(data))
        sheet = _choose(book, options, {loose(name) for name in expected})
        check_size(*np.add(sheet.end or (0, 0), (0, 1)).tolist(), are_objects=True)
        cells = sheet.to_python(skip_empty_area=False)
        if archive and "xl/workbook.xml" in archive.namelist():
            for row, at, digits in _padded_cells(archive, sheet.name):
                cells[row][at] = _text(cells[row][at]).zfill(
                    digits * _text(cells[row][at]).isdecimal()
                )
    except (CalamineError, KeyError, ParseError, zipfile.BadZipFile, zlib.error) as error:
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


def _choose(book: Any, options: ReadOptions, names: set[str]) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = listing([quote(sheet.name) for sheet in sheets], 8)
    by_name = {sheet.name.strip().casefold(): sheet.name for sheet in sheets}
    if title := by_name.get((options.sheet or "").strip().casefold()):
        return book.get_sheet_by_name(title)
    if options.sheet is not None or not sheets:
        raise InputError(
            f"{option('sheet')}: there is no sheet {quote(options.sheet or '')}, only {titles}."
        )
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets
    scores = (
        {s.name: _likeness(book.get_sheet_by_name(s.name), names) for s in visible}
        if visible[1:]
        else {visible[0].name: (0, False)}
    )
    best = [title for title, score in scores.items() if score == max(scores.values())]
    best = [title for title in best if title.casefold() == options.usual.sheet.casefold()] or best
    if len(best) > 1 and any(scores[best[0]]):
        advice = cure("sheet", "name one with {}", "save the right one as a file of its own")
        raise InputError(f"Several sheets may hold the table ({titles}): {advice}.")
    return book.get_sheet_by_name(best[0])


def _likeness(sheet: Any, names: set[str]) -> tuple[int, bool]:
    """How many of the names one row holds, and whether the sheet has a table at all."""
    head = [list(map(_text, row)) for row in sheet.to_python(nrows=30)]
    wide = [row for row in head if filled(row) > 1]
    found = max((len(names.intersection(map(loose, row))) for row in wide), default=0)
    return found, len(wide) > 1


def _padded_cells(archive: zipfile.ZipFile, title: str) -> Iterator[tuple[int, int, int]]:
    """The row, column and digits of each number that an xlsx shows with zeros, as the id 007.

    calamine tells neither this nor which formulas lack a result, so the XML is searched for both.
    """

    def elements(part: str, path: str) -> list[dict[str, str]]:
        found = fromstring(archive.read(part)).findall(path) if part in archive.namelist() else []
        return [{key.split("}")[-1]: value for key, value in e.items()} for e in found]

    ids = {sheet["name"]: sheet["id"] for sheet in elements("xl/workbook.xml", "*/{*}sheet")}
    parts = {link["Id"]: link["Target"] for link in elements("xl/_rels/workbook.xml.rels", "*")}
    xml = archive.read("xl/" + parts[ids[title]].removeprefix("/xl/"))
    if re.search(rb"[<:]f[ >/]", xml) and (unsaved := re.search(_UNSAVED, xml)):
        raise InputError(
            f"The formula in cell {(unsaved[1] + unsaved[2]).decode()} has no saved result: open "
            "the workbook in a spreadsheet and save it again."
        )
    codes = {f["numFmtId"]: f["formatCode"] for f in elements("xl/styles.xml", "{*}numFmts/*")}
    for style, described in enumerate(elements("xl/styles.xml", "{*}cellXfs/*")):
        if re.fullmatch("00+", code := codes.get(described.get("numFmtId", ""), "")):
            styled = rb"""[^>]*\bs=["']%d["'](?![^>]*\bt=["'][^n])[^>/]*>\s*<[\w:]*(?:f|v>[^<])"""
            for letters, row in re.findall(_CELL + styled % style, xml):
                at = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
                yield int(row) - 1, at - 1, len(code)


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        return repr(value / timedelta(days=1))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if is_whole else value)

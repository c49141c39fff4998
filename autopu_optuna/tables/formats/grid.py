"""From the rows below a header to a table, without the rows that are not data."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.errors import InputError
from autopu_optuna.tables.formats.layout import Layout, Row, filled, is_quantity, is_word
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import Remarks, counted, quote
from autopu_optuna.tables.table import PADDING, Table, Text

_BATCH_CELLS = 2_000_000
_FOOTER_ROWS = 12
_COLUMNS_SEEN = 60
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median) ?:?")
_SPREAD = re.compile(r"(?i)(sd|sem|std|stdev|min|max|count|n) ?:?")  # ids, unless below a total
_UNIT_OR_RULE = re.compile(r"[-=:_\u2013\u2014]*|\(.*\)|\[.*\]")


def columns_from_rows(rows: Iterable[Row], layout: Layout, remarks: Remarks) -> list[Text]:
    """Turn rows of any length into columns, a batch at a time to spare memory."""
    width = layout.width
    even = (_to_width(row, n, width, remarks) for n, row in enumerate(rows, layout.start + 1))
    chunks: list[list[Text]] = [[] for _ in range(width)]
    count = 0
    while batch := list(islice(even, max(1, _BATCH_CELLS // width))):
        count += len(batch)
        check_size(count, width)
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _to_width(row: Row, number: int, width: int, remarks: Remarks) -> Row:
    if len(row) == width:
        return row
    if row and row[0].startswith("#") and (len(row) == 1 or row[0].startswith("# ")):
        remarks.note("Skipped comments", f"row {number}")
        return [""] * width
    if filled(row[width:]):
        raise InputError(
            f"Row {number} has {len(row)} cells but the header has {width}: name every column, "
            "and put quotes around cells that hold the separator."
        )
    if len(row) < width and filled(row) > 1:
        remarks.warn("Rows with too few cells were read as ending in empty ones", f"row {number}")
    return [*row[:width], *[""] * (width - len(row))]


def table_from_columns(columns: list[Text], layout: Layout, remarks: Remarks) -> Table:
    """Name the columns, and leave out empty rows and repeated headers."""
    headings = layout.headings or [""] * layout.width
    if layout.titles:
        remarks.note(f"Skipped {counted(layout.titles, 'title row')} above the table")
    if layout.headings is None:
        remarks.note("Found no header, so the columns go by number")
    numbers = np.arange(len(columns[0])) + layout.start + 1
    keep = ~_rows_equal(columns, [""] * len(columns))
    if layout.headings is not None:
        for row in np.flatnonzero(_rows_equal(columns, headings) & keep):
            remarks.note("Skipped repeats of the header", f"row {numbers[row]}")
            keep[row] = False
    named = layout.headings is not None
    table = Table(headings, columns, numbers, named, remarks=remarks, is_grid=True)
    table.keep_rows(keep)
    return table


def skip_asides(table: Table) -> None:
    """Leave out a row of units below the header, and totals or footnotes at the end."""
    columns, numbers = table.columns, np.asarray(table.row_numbers)
    keep = np.ones(len(numbers), dtype=bool)
    for other in _units_row(columns, np.arange(len(keep))) + _footer(columns, numbers):
        text = quote(" ".join(filter(None, _row(columns, other))))
        topic = "Skipped rows that look like units, totals or footnotes"
        table.remarks.warn(topic, f"row {numbers[other]} ({text})")
        keep[other] = False
    table.keep_rows(keep)


def _rows_equal(columns: list[Text], cells: Sequence[str]) -> np.ndarray:
    """Which rows hold just these cells. Most tables are cleared by their first column."""
    same = np.ones(len(columns[0]), dtype=bool)
    for column, cell in zip(columns, cells, strict=True):
        if not same.any():
            break
        candidates = pc.utf8_trim(column.filter(same), PADDING)
        same[same] = pc.equal(candidates, cell.strip(PADDING)).to_numpy()
    return same


def _row(columns: list[Text], row: int) -> list[str]:
    return [column[int(row)].as_py().strip(PADDING) for column in columns[:_COLUMNS_SEEN]]


def _units_row(columns: list[Text], rows: np.ndarray) -> list[int]:
    """The first row, if it has no number where the next rows have, but words or dashes."""
    if len(rows) < 3 or any(map(is_quantity, first := _row(columns, rows[0]))):
        return []
    below = zip(*(_row(columns, row) for row in rows[1:4]), strict=True)
    numeric = [any(map(is_quantity, cells)) and not any(map(is_word, cells)) for cells in below]
    above = list(compress(first, numeric))
    unit_count = sum(map(is_word, above))
    only_marks = all(
        _UNIT_OR_RULE.fullmatch(cell) or (is_numeric and is_word(cell))
        for cell, is_numeric in zip(first, numeric, strict=True)
    )
    is_units = unit_count >= max(2, len(above) / 3) or (only_marks and len(columns) > 1)
    return [rows[0]] if is_units and any(above) else []


def _footer(columns: list[Text], numbers: np.ndarray) -> list[int]:
    """The last rows, while they are totals or lone remarks."""
    rows = np.arange(len(numbers))
    start = len(rows)
    for place in range(len(rows) - 1, max(0, len(rows) - _FOOTER_ROWS), -1):
        cells = {at: cell for at, cell in enumerate(_row(columns, rows[place])) if cell}
        if not cells:
            break
        at, first = next(iter(cells.items()))
        is_apart = numbers[place] - numbers[place - 1] > 1
        is_lone = len(cells) == 1 and len(columns) > 1 and is_word(first)
        is_total = _TOTAL.fullmatch(first) and _count(columns[at], first) == 1  # not a category
        if is_total or (is_lone and (is_apart or _is_prose(first, columns[at][int(rows[0])]))):
            start = place
        elif not (is_lone or _SPREAD.fullmatch(first)):
            break
    return rows[start:].tolist()


def _is_prose(cell: str, first_in_column: Text) -> bool:
    """Whether a lone cell is unlike the ids above it."""
    is_longer = len(cell.split()) > len(first_in_column.as_py().split())
    return is_longer or not any(map(str.isalnum, cell))


def _count(column: Text, cell: str) -> int:
    return pc.sum(pc.equal(pc.utf8_trim(column, PADDING), cell)).as_py()

"""CSV and its kin. pyarrow reads an even grid; the csv module reads everything else."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from autopu_optuna.errors import InputError
from autopu_optuna.tables.formats.grid import columns_from_rows, table_from_columns
from autopu_optuna.tables.formats.layout import HEAD_ROWS, Layout, Row, filled, find_layout
from autopu_optuna.tables.formats.text import TextFile, open_bytes
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table, Text

_SEPARATORS = "\t;|,"  # a tie goes to the first, as commas are common inside cells
_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_HEAD_CHARACTERS = 2_000_000
_FEWEST_HEAD_LINES = 25
_QUICK_FROM = 200_000  # characters


def read_delimited(text: TextFile, header: int | None, expected: Sequence[str]) -> Table:
    lines = _first_lines(text, HEAD_ROWS + (header or 0))
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    separator = declared[1] if declared else _separator(lines, expected)
    with text.open() as stream:
        head = list(islice(_records(stream, separator), len(lines)))
    if declared:
        head[0] = []
    remarks = Remarks()
    layout = _with_row_names(find_layout(head, header, expected), head, remarks)
    check_size(text.lines - layout.start, layout.width, text.size)
    is_plain = separator != " " and not any(f'{separator} "' in line for line in lines)
    quick = is_plain and text.size >= _QUICK_FROM
    columns = _read_even_grid(text, separator, layout) if quick else None
    if columns is None:
        with text.open() as stream:
            rows = islice(_records(stream, separator), layout.start, None)
            columns = columns_from_rows(rows, layout, remarks)
    table = table_from_columns(columns, layout, remarks)
    table.separator = separator
    return table


def _first_lines(text: TextFile, most: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with text.open() as stream:
        for line in islice(stream, most):
            lines.append(line)
            size += len(line)
            if size > _HEAD_CHARACTERS and len(lines) >= _FEWEST_HEAD_LINES + most - HEAD_ROWS:
                break
    return lines


def _separator(lines: list[str], expected: Sequence[str]) -> str:
    """The separator that sets the expected names apart, and cuts most lines into equal parts."""
    unquoted = re.sub(r'"[^"]*"', "q", "".join(lines))
    used = [line for line in unquoted.split("\n") if line.strip() and not line.startswith("# ")]
    names = {name.casefold() for name in expected if not name.isdecimal()}
    top = [line.casefold().replace('"', "") for line in lines[:_FEWEST_HEAD_LINES]]
    top = [line for line in top if any(name in line for name in islice(names, 5))]

    def names_found(mark: str) -> int:
        cut = (line.split(mark) for line in top if mark in line)
        return max((len(names.intersection(map(str.strip, cells))) for cells in cut), default=0)

    def agreement(counts: Iterable[int]) -> int:
        return max(Counter(count for count in counts if count).values(), default=0)

    even = {mark: agreement(line.count(mark) for line in used) for mark in _SEPARATORS}
    usual = [mark for mark in _SEPARATORS if 4 * even[mark] >= max(even.values())]
    best = max(usual, key=lambda mark: (names_found(mark), even[mark]))
    if 2 * sum(best in line for line in used) >= len(used):
        return best
    spaced = agreement(len(line.split()) - 1 for line in used)
    return " " if spaced > max(1, 0.8 * len(used)) and not names_found(best) else best


def _records(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last_line = 0
    try:
        for row in reader:
            if reader.line_num > last_line + 1 and _swallowed_rows(row, separator):
                raise csv.Error("a quote is not closed")
            last_line = reader.line_num
            yield [] if row == ["\x1a"] else row  # the end-of-file mark of DOS
    except csv.Error as error:
        raise InputError(
            f"Line {last_line + 1} cannot be read ({error}): close or remove its stray quote."
        ) from error


def _swallowed_rows(row: Row, separator: str) -> bool:
    """Whether a cell of several lines holds what looks like whole rows."""
    return any(
        line.count(separator) >= max(1, len(row) - 1)
        for cell in row
        for line in cell.split("\n")[1:]
    )


def _with_row_names(layout: Layout, head: list[Row], remarks: Remarks) -> Layout:
    """R writes no heading above its row names, which leaves the header one cell short."""
    body = [row for row in head[layout.start :] if filled(row)]
    if layout.headings is None or not body or any(len(row) != layout.width + 1 for row in body):
        return layout
    are_names = layout.width > 1 and len({row[0] for row in body}) == len(body)
    if not are_names or not any(filled(row[-1:]) for row in body):
        return layout
    remarks.warn("The header is one cell short, so the first column was taken as row names")
    return replace(layout, headings=["", *layout.headings], width=layout.width + 1)


def _read_even_grid(text: TextFile, separator: str, layout: Layout) -> list[Text] | None:
    """The columns, if every line is one row of the header's width."""
    names = [str(at) for at in range(layout.width)]
    line_length = text.size // text.lines
    reading = pyarrow.csv.ReadOptions(
        column_names=names,
        skip_rows=layout.start,
        encoding=text.encoding.removesuffix("-sig"),
        block_size=min(max(1 << 22, 200 * line_length), 1 << 26),  # few chunks in wide tables
        use_threads=False,
    )
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        with open_bytes(text.path) as stream:
            grid = pyarrow.csv.read_csv(stream, reading, parsing, converting)
    except pa.ArrowInvalid:  # the careful reader copes with the fault, or names it
        return None
    pa.default_memory_pool().release_unused()
    return grid.columns if grid.num_rows == text.lines - layout.start else None

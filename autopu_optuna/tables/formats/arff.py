"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterable, Iterator

from autopu_optuna.errors import InputError
from autopu_optuna.tables.formats.grid import columns_from_rows
from autopu_optuna.tables.formats.layout import Layout
from autopu_optuna.tables.formats.text import TextFile
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

Lines = Iterator[tuple[int, str]]


def is_arff(text: TextFile) -> bool:
    with text.open() as stream:
        _, first = next(_statements(stream), (0, ""))
    return first.lower().startswith("@relation")


def read_arff(text: TextFile) -> Table:
    remarks = Remarks()
    numbers: list[int] = []
    with text.open() as stream:
        lines = _statements(stream)
        names, zeros = _attributes(lines)
        check_size(text.lines - len(names), len(names), text.size)
        rows = _rows(lines, zeros, numbers)
        columns = columns_from_rows(rows, Layout(names, 0, len(names)), remarks)
    return Table(names, columns, numbers, remarks=remarks, pointed=frozenset(range(len(names))))


def _statements(stream: Iterable[str]) -> Lines:
    stripped = enumerate(map(str.strip, stream), 1)
    return ((number, line) for number, line in stripped if line and not line.startswith("%"))


def _attributes(lines: Lines) -> tuple[list[str], list[str]]:
    """Each column's name, and the value that a sparse row means by leaving it out."""
    names: list[str] = []
    zeros: list[str] = []
    for _, line in lines:
        if line.lower().startswith("@data") and names:
            return names, zeros
        if match := _ATTRIBUTE.fullmatch(line):
            names.append(_unquote(match[1]))
            is_nominal = match[2].startswith("{")
            zeros.append(_unquote(_split(match[2].strip("{}"))[0]) if is_nominal else "0")
    raise InputError("The ARFF file lacks its @attribute lines or its @data line: save it again.")


def _rows(lines: Lines, zeros: list[str], numbers: list[int]) -> Iterator[list[str]]:
    for number, line in lines:
        is_sparse = line.startswith("{")
        row = _sparse_row(line, zeros) if is_sparse else [_unquote(c) for c in _split(line)]
        if len(row) != len(zeros):
            raise InputError(
                f"Line {number} does not fit the {len(zeros)} attributes declared: correct it."
            )
        numbers.append(number)
        yield row


def _sparse_row(line: str, zeros: list[str]) -> list[str]:
    """The full row, or an empty one if the line is malformed."""
    row = list(zeros)
    for entry in filter(None, _split(line.strip("{} "))):
        match = re.fullmatch(r"(\d+)\s+(.+)", entry)
        if match is None or int(match[1]) >= len(row):
            return []
        row[int(match[1])] = _unquote(match[2])
    return row


def _split(line: str) -> list[str]:
    return _CELL.findall(line) if "'" in line or '"' in line else re.split(r",\s*", line)


def _unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return "" if cell == "?" else cell

"""Weka's ARFF files, dense or sparse.

liac-arff is not used: it refuses dates, tabs, instance weights and trailing comments, which the
format allows, and the unquoted spaces and undeclared values that public files have.
"""

import re

import pyarrow as pa

from autopu_optuna.errors import InputError
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.table import Table

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_STATEMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=\d)%(?=,|$))*")  # up to a comment; 5% is none
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_DATE_PARTS = {"y": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_DATE_PARTS |= {
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "E": "%a",
    "Z": "%z",
    "X": "%z",
}


def read_arff(text: str) -> Table:
    cut = (_STATEMENT.findall(line)[0] if "%" in line else line for line in text.split("\n"))
    lines = ((number, line) for number, line in enumerate(map(str.strip, cut), 1) if line)
    declared = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        declared += _ATTRIBUTE.findall(line)
    if not declared:
        raise InputError("The ARFF file lacks its @attribute lines: save it again.")
    check_size(text.count("\n") - len(declared), len(declared), len(text), are_objects=True)
    # What a sparse row means by leaving a value out.
    zeros = [_cells(rest.rstrip("}"))[0] if kind == "{" else "0" for _, kind, rest in declared]
    rows = {number: _row(_WEIGHT.sub("", line), number, zeros) for number, line in lines}
    columns = [
        pa.array([row[at] for row in rows.values()], pa.string()) for at in range(len(zeros))
    ]
    table = Table([_unquote(name) for name, _, _ in declared], columns, list(rows))
    table.pointed = frozenset(range(len(columns)))
    table.nominal = table.gapless = frozenset(at for at, d in enumerate(declared) if d[1] == "{")
    for at, (_, kind, form) in enumerate(declared):
        if kind.lower() == "date" and form:
            columns[at] = _dates(table, at, _unquote(form))
    return table


def _row(line: str, number: int, zeros: list[str]) -> list[str]:
    if line.startswith("{"):
        cells = dict(enumerate(zeros))
        for at, cell in re.findall(rf"([^\s,]+)\s*({_QUOTED}|[^,]*)", line.strip("{} ")):
            cells[int(at) if at.isdecimal() else -1] = _unquote(cell)
        row = list(cells.values())
    elif len(row := _cells(line)) < len(zeros):  # Tabs and spaces separate values too.
        row = [_unquote(cell) for cell in re.findall(rf"{_QUOTED}|[^\s,]+", line)]
    if len(row) != len(zeros):
        raise InputError(
            f"Line {number} does not fit the {len(zeros)} attributes declared: correct it."
        )
    return row


def _cells(line: str) -> list[str]:
    return [
        _unquote(c) for c in re.findall(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)", line)
    ]


def _unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return "" if cell == "?" else cell


def _dates(table: Table, at: int, form: str) -> object:
    """Read a column by a date format of Java's."""
    import pandas as pd

    parts = re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", form)
    code = "".join(p[1] or _DATE_PARTS.get(p[0]) or _DATE_PARTS.get(p[0][0], p[0]) for p in parts)
    cells = pd.Series(table.columns[at].to_pylist())
    dates = pd.to_datetime(cells, format=code, errors="coerce", utc=True)
    is_read = (dates.notna() | (cells == "")).all()  # If not, the rules for cells name the fault.
    return dates.dt.tz_localize(None).to_numpy() if is_read else table.columns[at]

"""Settling 1,234 and 01/02/2024 by the other cells, or asking where those do not tell."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells.dates import parse_date
from autopu_optuna.tables.cells.numbers import parse_number
from autopu_optuna.tables.schema import Kind
from autopu_optuna.tables.table import Table

Readings = dict[str, float]  # a cell's value under each convention that it allows

_SAMPLED_CELLS = 200_000
_MAY_TELL = {"number": r"[0-9][.,][0-9]", "date": r"[0-9][-/][0-9]+[-/][0-9]"}


def _question(kind: Kind) -> str:
    if kind == "date":
        advice = cure("date_order", "say which with {} dmy or mdy", "write it as 2024-01-31")
        return f"has the day or the month first: {advice}"
    advice = cure("decimal", "name the decimal mark with {} '.' or ','", "convert it to numbers")
    return f"has a decimal or a thousands mark: {advice}"


def readings_of(cell: str, kind: Kind) -> Readings:
    if kind == "date":
        return parse_date(cell)
    number = parse_number(cell)
    return number.readings if number else {}


def is_ambiguous(readings: Readings) -> bool:
    return len(set(readings.values())) > 1


def proven(cells: Iterable[Readings]) -> set[str]:
    """The conventions that some cell cannot be read without."""
    return {next(iter(readings)) for readings in cells if len(readings) == 1}


@dataclass
class Conventions:
    """A table's decimal mark and date order, looked for only when a cell needs them."""

    table: Table
    features: Sequence[int]  # the columns that count: ids only look like numbers and dates
    decimal_comma: bool = False  # whether the comma was settled on, here or when fitting
    _proven: dict[Kind, set[str]] = field(default_factory=dict)

    def settle(self, kind: Kind, at: int, row: int, in_column: set[str]) -> str:
        """The convention for an ambiguous cell, given those that its own column proves."""
        convention = self._choose(kind, at, row, in_column)
        self.decimal_comma |= convention == ","
        return convention

    def _choose(self, kind: Kind, at: int, row: int, in_column: set[str]) -> str:
        table = self.table
        cell = str(table.columns[at][row])
        mark = None if kind == "date" else "." if "." in cell else ","
        if mark == "." and at in table.pointed:
            return "."
        # A column's word is enough, except for making a number a thousand times larger.
        if len(in_column) == 1 and (mark is None or mark in in_column):
            return next(iter(in_column))
        if chosen := table.options.date_order if kind == "date" else table.options.decimal:
            return chosen
        evidence = in_column | self._in_table(kind)
        if mark == "." and not evidence and table.separator != ";" and not self.decimal_comma:
            return "."
        if len(evidence) != 1:
            raise InputError(f"Cannot tell whether {table.cell(at, row)} {_question(kind)}.")
        (convention,) = evidence
        if mark and mark != convention:
            table.remarks.note(f"Read {mark!r} as a thousands mark, as other cells show it is")
        return convention

    def _in_table(self, kind: Kind) -> set[str]:
        if kind not in self._proven:
            self._proven[kind] = proven(self._telling_cells(kind))
        return self._proven[kind]

    def _telling_cells(self, kind: Kind) -> Iterator[Readings]:
        rows = max(20, _SAMPLED_CELLS // len(self.table.columns))
        for at in self.features:
            cells = self.table.columns[at]
            if isinstance(cells, np.ndarray) or at in self.table.pointed:
                continue
            head = cells[:rows]
            telling = head.filter(pc.match_substring_regex(head, _MAY_TELL[kind])).to_pylist()
            found = [readings_of(cell.strip(), kind) for cell in telling]
            if all(found):  # otherwise these are codes or lists, such as 1,2,3
                yield from found

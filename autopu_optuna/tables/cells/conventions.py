"""Settling 1,234 and 01/02/2024 by the other cells, or asking where those do not tell."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells.dates import WITH_POINTS, parse_date
from autopu_optuna.tables.cells.notations import are_choices
from autopu_optuna.tables.cells.numbers import parse_number
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.schema import Kind
from autopu_optuna.tables.table import Table

Readings = dict[str, float]  # a cell's value under each convention that it allows

_SAMPLED_CELLS, _GLANCE = 200_000, 20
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
    date_orders: dict[str, str] = field(default_factory=dict)  # by column, where one was found
    _pointed: dict[str, bool] = field(default_factory=dict)
    _proven: dict[tuple[Kind, str], set[str]] = field(default_factory=dict)

    def settle(self, kind: Kind, at: int, row: int, in_column: set[str]) -> str:
        """The convention for an ambiguous cell, given those that its own column proves."""
        convention = self._choose(kind, at, row, in_column)
        self.decimal_comma |= convention == ","
        if kind == "date":
            self.date_orders[self.table.names[at]] = convention
        return convention

    def saw_decimal_commas(self, at: int) -> None:
        """Warn if other columns of the same file have decimal points."""
        options = self.table.options
        is_told = "," in (options.decimal, options.usual.decimal)
        if not is_told and self._has_points(self.table.origin(at).file):
            advice = cure("categorical", "give pairs such as 18,13 to {}", "they may be pairs")
            self.table.remarks.warn(
                f"Read commas as decimal marks, though other columns have points ({advice})",
                quote(self.table.names[at]),
            )

    def _has_points(self, file: str) -> bool:
        """A glance at the first rows, as every file with decimal commas is asked."""
        if file not in self._pointed:
            self._pointed[file] = "." in proven(self._telling_cells("number", file, _GLANCE))
        return self._pointed[file]

    def _choose(self, kind: Kind, at: int, row: int, in_column: set[str]) -> str:
        table, usual = self.table, self.table.options.usual
        cell = str(table.columns[at][row])
        mark = None if kind == "date" else "." if "." in cell else ","
        if mark == "." and at in table.pointed:
            return "."
        # A column's word is enough, except for making a number a thousand times larger.
        if len(in_column) == 1 and (mark is None or mark in in_column):
            return next(iter(in_column))
        if chosen := table.options.date_order if kind == "date" else table.options.decimal:
            return chosen
        fitted = (
            usual.decimal
            if mark
            else dict(usual.date_orders).get(table.names[at], usual.date_order)
        )
        if kind == "date" and WITH_POINTS.search(cell):
            return fitted or "dmy"
        evidence = in_column | self._in_table(kind, at)
        if fitted and (fitted in evidence or not evidence):
            if mark and mark != fitted:
                table.remarks.warn(
                    f"Read {mark!r} as a thousands mark, as when the model was fitted"
                )
            return fitted
        is_plain = table.origin(at).separator != ";" and not self.decimal_comma
        if mark == "." and not evidence and is_plain:
            return "."
        if len(evidence) != 1 or (fitted and mark):
            raise InputError(f"Cannot tell whether {table.cell(at, row)} {_question(kind)}.")
        (convention,) = evidence
        if mark and mark != convention:
            table.remarks.note(f"Read {mark!r} as a thousands mark, as other cells show it is")
        return convention

    def _in_table(self, kind: Kind, at: int) -> set[str]:
        """The conventions that the file of column `at` proves."""
        key = kind, self.table.origin(at).file
        if key not in self._proven:
            rows = max(_GLANCE, _SAMPLED_CELLS // len(self.table.columns))
            self._proven[key] = proven(self._telling_cells(*key, rows))
        return self._proven[key]

    def _telling_cells(self, kind: Kind, file: str, rows: int) -> Iterator[Readings]:
        for at in self.features:
            cells = self.table.columns[at]
            is_typed = isinstance(cells, np.ndarray) or at in self.table.pointed
            if is_typed or at in self.table.categorical or self.table.origin(at).file != file:
                continue
            if self.table.reads_notations and are_choices(self.table, at):
                continue
            head = cells[:rows]
            telling = head.filter(pc.match_substring_regex(head, _MAY_TELL[kind])).to_pylist()
            found = [readings_of(cell.strip(), kind) for cell in telling]
            if all(found):  # otherwise these are codes or lists, such as 1,2,3
                yield from found

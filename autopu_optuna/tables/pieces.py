"""Reading new rows a piece at a time, so that memory does not grow with the file.

How a cell is read can depend on other rows: they show the decimal mark, the order of dates and the
unit. Each piece is read as a table is, and what it decided is compared with the others. If they
differ, or a piece has a fault, `NeedsWholeTable` says that only the whole file can tell.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells import gaps, words
from autopu_optuna.tables.cells.columns import _NO_VALUES, ColumnReader
from autopu_optuna.tables.cells.conventions import Conventions
from autopu_optuna.tables.cells.quantities import Quantities
from autopu_optuna.tables.formats import read_file_in_pieces
from autopu_optuna.tables.formats.content import ARCHIVE_FAULTS, NeedsWholeTable
from autopu_optuna.tables.grids.asides import skip_asides
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.reading import Rows, match_rows, prepare_reading
from autopu_optuna.tables.remarks import Remarks, quote
from autopu_optuna.tables.schema import Column, Kind, Schema
from autopu_optuna.tables.table import Table

PIECE_ROWS = 40_000
_COUNTED_CELL = re.compile(r"(.*?)(?: and ([\d,]+) more there)?", re.DOTALL)
_LEAST_INT32 = -(2.0**31)


def read_pieces(
    source: str, schema: Schema, reading: ReadOptions, id_column: str | None, keep: Sequence[str]
) -> Iterator[Rows]:
    """The rows of `read_rows`, from a large CSV or Parquet file. The last has all the warnings.

    Raises NeedsWholeTable for any other source, and may do so after any piece.
    """
    if reading.query is not None or not (path := Path(source).expanduser()).is_file():
        raise NeedsWholeTable
    reading, expected = prepare_reading(schema, reading, id_column, keep)
    findings, start = _Findings(), 0
    try:
        for table in read_file_in_pieces(path, reading, expected, PIECE_ROWS):
            count = len(table.row_numbers)
            if table.is_grid:
                skip_asides(table, schema.label_name, id_column or schema.id_name)
            if not 0 < count == len(table.row_numbers):  # What is a total depends on all rows.
                raise NeedsWholeTable
            piece = _Piece(**{each.name: getattr(table, each.name) for each in fields(table)})
            piece.options, piece.start = reading, start
            rows = match_rows(piece, schema, id_column, keep, reader=partial(_Reader, findings))
            findings.pieces += 1
            yield replace(rows, warnings=(*rows.warnings, *findings.warnings()), start=start)
            start += count
    except (InputError, MemoryError, *ARCHIVE_FAULTS) as error:
        raise NeedsWholeTable from error


class _Piece(Table):
    start = 0  # The number of rows in earlier pieces.

    def _scored_row(self, row: int) -> str:
        return super()._scored_row(row + self.start * self.numbers_output)


@dataclass
class _Warning:
    """About one column: its first case, if it has any, and the cells and pieces that it is for."""

    case: str
    cells: int = 0
    pieces: int = 0


@dataclass
class _Findings:
    """Of the pieces so far. `by_column` has each column's warnings, by topic."""

    pieces: int = 0
    head: Conventions | None = None
    decisions: dict[Hashable, Hashable] = field(default_factory=dict)
    by_column: dict[int, dict[str, _Warning]] = field(default_factory=dict)

    def agree(self, question: Hashable, answer: Hashable) -> None:
        if self.decisions.setdefault(question, answer) != answer:
            raise NeedsWholeTable

    def warnings(self) -> tuple[str, ...]:
        remarks = Remarks()
        for warnings in self.by_column.values():
            for topic, found in warnings.items():
                more = f" and {found.cells - 1:,} more there" if found.cells > 1 else ""
                if topic != _NO_VALUES or found.pieces == self.pieces:
                    remarks.warn(topic, *filter(None, [found.case + more]))
        return remarks.warnings


class _ColumnRemarks(Remarks):
    """Adds a piece's warnings about one column to those of the pieces before it."""

    def __init__(self, warnings: dict[str, _Warning], name: str, column: Column) -> None:
        super().__init__()
        self._merged, self._name, self._column = warnings, quote(name), column

    def warn(self, topic: str, *cases: str) -> None:
        case, more = _COUNTED_CELL.fullmatch("".join(cases)).groups("0")  # type: ignore[union-attr]
        found = self._merged.setdefault(topic, _Warning(case))
        found.pieces += 1
        if self._column.is_ordered and case not in ("", self._name):
            found.cells += 1 + int(more.replace(",", ""))


class _Conventions(Conventions):
    """Keeps what it settled. Beyond a cell's own column, it looks at the file's first rows."""

    head: Conventions
    settled: set[str]

    def settle(self, kind: Kind, at: int, row: int, in_column: set[str]) -> str:
        self.settled.add(convention := super().settle(kind, at, row, in_column))
        return convention

    def _in_table(self, kind: Kind, at: int) -> set[str]:
        return self.head._in_table(kind, at)


class _Reader(ColumnReader):
    def __init__(
        self, findings: _Findings, table: Table, features: Sequence[int], decimal_comma: bool
    ) -> None:
        super().__init__(table, features, decimal_comma)
        self._findings = findings
        if findings.head is None:
            findings.head = Conventions(replace(table, columns=[*table.columns]), features)
        self.conventions: _Conventions = _Conventions(table, features, decimal_comma)
        self.conventions.head = findings.head

    def read_as(self, at: int, column: Column) -> Floats:
        table, remarks = self._table, self._table.remarks
        warnings = self._findings.by_column.setdefault(at, {})
        table.remarks = _ColumnRemarks(warnings, table.names[at], column)
        values = super().read_as(at, column)
        table.remarks = remarks
        return values

    def _quantities(self, at: int, column: Column) -> Quantities:
        self.conventions.settled = set()
        found = super()._quantities(at, column)
        values, cells = found.values, self._table.columns[at]
        agree, known = self._findings.agree, values[np.isfinite(values)]
        if (np.abs(known) > gaps._HUGE).any():  # Beside huge numbers, the least is no gap.
            agree(("least is a gap", at), len(known) in gaps.no_data(np.r_[known, _LEAST_INT32]))
        if not len(known) and len(found.strays):  # They may be too many, taken together.
            raise NeedsWholeTable
        if not len(known):
            return found
        agree(("unit", at), found.unit)
        if isinstance(cells, np.ndarray):
            return found
        is_truth = np.isin(known, (0, 1)).all() and not len(found.strays) and self._has_truth(at)
        agree(("yes or no", at), bool(is_truth))
        conventions = found.conventions | self.conventions.settled
        # Plain numbers are read without a record of their points.
        if not conventions and column.kind == "number" and _any(pc.match_substring(cells, ".")):
            conventions = {"."}
        for convention in conventions:
            agree(column.kind, convention)
        return found

    def _has_truth(self, at: int) -> bool:
        cells = map(words.fold, self._table.text(at).unique().to_pylist())
        return not (words.TRUE | words.FALSE).isdisjoint(cells)


def _any(flags: pa.Array) -> bool:
    return bool(pc.any(flags).as_py())

"""Deciding what kind a column is, and turning its cells into values of a given kind."""

from collections.abc import Iterable, Sequence

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.cells.conventions import Conventions, readings_of
from autopu_optuna.tables.cells.dates import days
from autopu_optuna.tables.cells.quantities import Quantities, clean_numbers, read_quantities
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.schema import UNSEEN, Column, Kind
from autopu_optuna.tables.table import Table, Text, distinct

_SAMPLE = 24
_FEW_CODES = 30  # whole numbers that may be categories beside words, as chromosomes are beside X
_TRUTH = {**dict.fromkeys(words.TRUE, 1.0), **dict.fromkeys(words.FALSE, 0.0)}


class ColumnReader:
    """Reads a table's columns, and records in its remarks whatever had to be decided."""

    def __init__(self, table: Table, features: Sequence[int], decimal_comma: bool = False) -> None:
        self._table = table
        self.conventions = Conventions(table, features, decimal_comma)

    def infer(self, at: int) -> tuple[Column, Floats]:
        """Decide the column's kind from its cells."""
        name = self._table.names[at]
        if at in self._table.categorical:
            return self._categories(at, self._table.text(at))
        if typed := self._typed(at):
            return Column(name, typed[0]), self._accept(at, Quantities(typed[1]))
        text = self._table.text(at)
        sample = _sample(text)
        if _is_truth(sample) and (truth := _truth_values(text)) is not None:
            return Column(name), truth
        if kind := _likely_kind(sample):
            found = read_quantities(kind, text, at, self.conventions)
            if not _are_codes(found):
                return Column(name, kind, unit=found.unit), self._accept(at, found)
            self._table.remarks.warn(
                "Read as categories, as they mix words, units or bounds with numbers (correct the "
                "cells if they are measurements)",
                self._table.cell(at, np.append(found.strays, found.bounds)[0]),
            )
        return self._categories(at, text)

    def read_as(self, at: int, column: Column) -> Floats:
        """Read the column as one that was fitted."""
        if column.kind == "category":
            return self._codes(at, column)
        found = self._quantities(at, column)
        name, has_values = quote(self._table.names[at]), np.isfinite(found.values).any()
        if found.unit and column.unit and found.unit != column.unit:
            raise InputError(
                f"Column {name} is in {quote(found.unit)}, but was in {quote(column.unit)} when "
                "the model was fitted: convert it."
            )
        if not has_values:
            self._table.remarks.warn("Columns without any value count as missing throughout", name)
        elif found.unit != column.unit:
            topic = "A unit is written here or was when fitting, but not both (check the scale)"
            self._table.remarks.warn(topic, name)
        return self._accept(at, found)

    def rows_without_quantity(self, at: int) -> Flags:
        """Which rows hold neither a number nor a date."""
        cells, indices = distinct(self._table.text(at))
        unread = [not (readings_of(cell, "number") or readings_of(cell, "date")) for cell in cells]
        return np.array(unread, dtype=bool)[indices]

    def _quantities(self, at: int, column: Column) -> Quantities:
        typed = self._typed(at)
        if typed and typed[0] == column.kind:
            return Quantities(typed[1])
        text = self._table.text(at)
        is_truth = column.kind == "number" and _is_truth(_sample(text))
        if is_truth and (truth := _truth_values(text)) is not None:
            return Quantities(truth)
        found = read_quantities(column.kind, text, at, self.conventions)
        if len(found.strays) > max(1, int(np.isfinite(found.values).sum())):
            raise InputError(
                f"{self._table.cell(at, found.strays[0])} is not a {column.kind}, as the column "
                "was when the model was fitted: correct the column."
            )
        return found

    def _typed(self, at: int) -> tuple[Kind, Floats] | None:
        cells = self._table.columns[at]
        if not isinstance(cells, np.ndarray):
            values = clean_numbers(cells, at, self.conventions)
            return None if values is None else ("number", values)
        if cells.dtype.kind == "M":
            return "date", days(cells)
        return "number", np.asarray(cells, dtype=np.float64)

    def _accept(self, at: int, found: Quantities) -> Floats:
        values = found.values + 0.0  # a copy, in which -0.0 is 0.0
        for topic, rows in (
            ("Read text among numbers or dates as missing (correct it if it is not)", found.strays),
            ("Read bounds as the number that they name", found.bounds),
            ("Read infinities as missing", np.flatnonzero(np.isinf(values))),
        ):
            if len(rows):
                more = f" and {len(rows) - 1:,} more there" if len(rows) > 1 else ""
                self._table.remarks.warn(topic, self._table.cell(at, rows[0]) + more)
        values[~np.isfinite(values)] = np.nan  # one bit pattern, so that digests agree
        return values

    def _categories(self, at: int, text: Text) -> tuple[Column, Floats]:
        name = self._table.names[at]
        cells, indices = distinct(text)
        spell = words.tidy if words.are_genotypes(cells) else words.fold
        present = [spell(cell) for cell in cells if words.fold(cell) not in words.MISSING]
        categories = tuple(sorted(set(present)))
        if len(categories) < len(present):
            self._table.remarks.note(
                "Merged spellings that differ in case, spacing or a full stop", quote(name)
            )
        codes = _look_up(cells, _numbered(categories))
        spellings = _commonest(cells, codes, np.bincount(indices, minlength=len(cells)))
        column = Column(name, "category" if categories else "number", categories, "", spellings)
        return column, codes[indices]

    def _codes(self, at: int, column: Column) -> Floats:
        cells, indices = distinct(self._table.text(at))
        # A model's categories may be an earlier version's, with other gaps and another tidying.
        known = _numbered(map(words.tidy, column.categories)) | _numbered(column.categories)
        codes = _look_up(cells, known)[indices]
        if (unseen := codes == UNSEEN).any():
            self._table.remarks.warn(
                "Categories that the model has not seen count as none of those it knows",
                self._table.cell(at, int(unseen.argmax())),
            )
        return codes


def _numbered(categories: Iterable[str]) -> dict[str, float]:
    return {word: float(code) for code, word in enumerate(categories)}


def _look_up(cells: list[str], known: dict[str, float]) -> Floats:
    codes = dict.fromkeys(words.MISSING, np.nan) | known
    spellings = map(words.tidy, cells)
    return np.array([codes.get(s, codes.get(s.casefold(), UNSEEN)) for s in spellings], np.float64)


def _commonest(cells: list[str], codes: Floats, counts: Indices) -> tuple[str, ...]:
    """The commonest cell of each code, and the earliest among equals."""
    chosen: dict[float, str] = {}
    for at in np.argsort(-counts, kind="stable").tolist():
        if codes[at] >= 0:
            chosen.setdefault(codes[at], cells[at])
    return tuple(chosen[code] for code in sorted(chosen))


def _sample(text: Text) -> list[str]:
    """Cells that are not gaps, spread over the column and over its different values."""

    def spread(cells: Text) -> list[str]:
        rows = np.linspace(0, len(cells) - 1, min(_SAMPLE, len(cells))).astype(np.int64)
        chosen = cells.take(rows).to_pylist()
        return [cell for cell in chosen if words.fold(cell) not in words.MISSING_NUMBER]

    sample = spread(text)
    return sample if len(sample) > _SAMPLE // 2 else sample + spread(text.unique())


def _is_truth(sample: list[str]) -> bool:
    return any(words.fold(cell) in _TRUTH for cell in sample)


def _truth_values(text: Text) -> Floats | None:
    cells, indices = distinct(text)
    meanings = {**_TRUTH, "1": 1.0, "0": 0.0, **dict.fromkeys(words.MISSING, np.nan)}
    values = [meanings.get(words.fold(cell)) for cell in cells]
    return None if None in values else np.array(values, dtype=np.float64)[indices]


def _likely_kind(sample: list[str]) -> Kind | None:
    """The kind to try. A quarter of the sample is enough: the whole column then decides."""
    kinds: tuple[Kind, ...] = ("number", "date")
    for kind in kinds:
        if 4 * sum(bool(readings_of(cell, kind)) for cell in sample) > len(sample):
            return kind
    return None


def _are_codes(found: Quantities) -> bool:
    """Whether the words are too many to be slips in a column of measurements."""
    numbers = found.values[~np.isnan(found.values)]
    if len(found.bounds) == len(numbers) > 0:  # bands, such as <=50 and >50
        return True
    if not len(found.strays):
        return False
    if len(found.strays) > len(numbers):
        return True
    different = np.unique(numbers)
    like_codes = len(different) <= min(_FEW_CODES, len(numbers) / 2)
    is_common = len(found.strays) > max(1, 0.02 * len(numbers))
    return like_codes and is_common and bool((different == np.round(different)).all())

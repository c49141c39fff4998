"""Deciding what kind a column is, and turning its cells into values of a given kind."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells import gaps, kinds, words
from autopu_optuna.tables.cells.conventions import Conventions, readings_of
from autopu_optuna.tables.cells.dates import days
from autopu_optuna.tables.cells.quantities import Quantities, clean_numbers, read_quantities
from autopu_optuna.tables.contents import references
from autopu_optuna.tables.remarks import MERGED_SPELLINGS, quote
from autopu_optuna.tables.schema import UNSEEN, Column, Kind
from autopu_optuna.tables.table import Table, Text, distinct

_NO_VALUES = "Columns without any value count as missing throughout"
_TRUTH = {**dict.fromkeys(words.TRUE, 1.0), **dict.fromkeys(words.FALSE, 0.0)}


class ColumnReader:
    """Reads a table's columns, and records in its remarks whatever had to be decided."""

    def __init__(self, table: Table, features: Sequence[int], decimal_comma: bool = False) -> None:
        self._table = table
        self.conventions = Conventions(table, features, decimal_comma)
        self._missing = table.options.missing_codes
        self.texts: dict[int, tuple[str, ...]] = {}  # By position: what the values refer to.
        self.missing_count = 0  # cells that held one of the codes for a missing value
        for at in features if self._missing else ():
            self._blank_codes(at)

    def infer(self, at: int) -> tuple[Column, Floats]:
        """Decide the column's kind from its cells."""
        table, name = self._table, self._table.names[at]
        if at in table.categorical or (at in table.nominal and not self._is_binary(at)):
            return self._categories(at, table.text(at))
        typed = self._typed(at)
        if typed is None:
            text = table.text(at)
            sample = kinds.sample_of(text)
            if _is_truth(sample) and (truth := _truth_values(text)) is not None:
                return Column(name, spellings=_truth_spellings(text, truth)), truth
            if (typed := self._parsed(at, text, sample)) is None:
                return self._categories(at, text)
        kind, found = typed
        if kinds.has_long_numbers(found.values) and kinds.are_long_codes(
            found.values, table.text(at)
        ):
            return self._categories(at, table.text(at))
        values = self._accept(at, kind, found)
        if kind == "number":
            self._warn_of_numbers(at, found, values)
        elif len(found.conventions) == 1:
            [self.conventions.date_orders[name]] = found.conventions
        return Column(name, kind, unit=found.unit), values

    def _parsed(self, at: int, text: Text, sample: list[str]) -> tuple[Kind, Quantities] | None:
        """The column as numbers or dates, or None if it holds categories."""
        table, kind = self._table, kinds.likely_kind(text, sample)
        if kind is None and kinds.has_joined_unit(text, sample):
            kind, text = "number", kinds.with_spaced_units(text)
        if kind == "date" and kinds.may_be_versions(sample):
            are_dates = all("dmy" in readings_of(cell, "date") for cell in sample)
            if "version" in table.names[at].casefold() or not are_dates:
                return None
            advice = cure("categorical", " (give version numbers to {})")
            table.remarks.warn(
                f"Read cells such as 2.2.11 as dates{advice}", quote(table.names[at])
            )
        if kind is None:
            return None
        found = read_quantities(kind, text, at, self.conventions)
        if kind == "number" and kinds.are_years_among_dates(found, text):
            kind, found = "date", read_quantities("date", text, at, self.conventions)
        if not kinds.are_codes(found, text):
            return kind, found
        table.remarks.warn(
            "Read as categories, as they mix words, units or bounds with numbers (correct the "
            f"cells{cure('missing', ' or name the gaps with {}')} if they are measurements)",
            table.cell(at, np.append(found.strays, found.bounds)[0]),
        )
        return None

    def _is_binary(self, at: int) -> bool:
        cells = {words.fold(cell) for cell in self._table.text(at).unique().to_pylist()}
        return cells <= {"", "0", "1", *_TRUTH}

    def _blank_codes(self, at: int) -> None:
        """Empty the cells that spell a code. Those that only equal one go when they are numbers."""
        table = self._table
        if (
            isinstance(table.columns[at], np.ndarray)
            and at not in table.categorical | table.nominal
        ):
            return
        text = table.text(at)
        is_code = pc.is_in(pc.utf8_lower(text), pa.array([code.lower() for code in self._missing]))
        if count := pc.sum(is_code).as_py():
            self.missing_count += count
            table.columns[at] = pc.if_else(is_code, "", text)

    def _warn_of_numbers(self, at: int, found: Quantities, values: Floats) -> None:
        if "," in found.conventions and "." not in found.conventions:
            self.conventions.saw_decimal_commas(at)
        for code in () if self._table.is_array else gaps.likely_codes(values):
            advice = cure("missing", "give it to {}", "make it NaN")
            self._table.remarks.warn(
                f"A value lies far from all others (if it stands for a gap, {advice})",
                f"{code:.10g} in {quote(self._table.names[at])}",
            )

    def read_as(self, at: int, column: Column) -> Floats:
        """Read the column as one that was fitted."""
        if column.kind in ("category", "text"):
            values = self.read_text(at) if column.kind == "text" else self._codes(at, column)
            if len(values) and np.isnan(values).all():
                self._table.remarks.warn(_NO_VALUES, quote(self._table.names[at]))
            return values
        found = self._quantities(at, column)
        name, has_values = quote(self._table.names[at]), np.isfinite(found.values).any()
        if found.unit and column.unit and found.unit != column.unit:
            raise InputError(
                f"Column {name} is in {quote(found.unit)}, but was in {quote(column.unit)} when "
                "the model was fitted: convert it."
            )
        if not has_values:
            self._table.remarks.warn(_NO_VALUES, name)
        elif found.unit != column.unit:
            topic = "A unit is written here or was when fitting, but not both (check the scale)"
            self._table.remarks.warn(topic, name)
        return self._accept(at, column.kind, found)

    def read_text(self, at: int) -> Floats:
        """References to the column's different texts, which `texts` then holds."""
        cells, indices = distinct(self._table.text(at))
        return self._referring(at, cells)[indices]

    def _referring(self, at: int, cells: list[str]) -> Floats:
        tidied = [*map(words.tidy, cells)]
        texts = self.texts[at] = tuple(
            t for t in sorted({*tidied}) if t.casefold() not in words.MISSING
        )
        known = dict(zip(texts, references(np.arange(len(texts))).tolist(), strict=True))
        return np.array([known.get(text, np.nan) for text in tidied], np.float64)

    def rows_without_quantity(self, at: int) -> Flags:
        """Which rows hold neither a number nor a date."""
        cells, indices = distinct(self._table.text(at))
        unread = [not (readings_of(cell, "number") or readings_of(cell, "date")) for cell in cells]
        return np.array(unread, dtype=bool)[indices]

    def _quantities(self, at: int, column: Column) -> Quantities:
        typed = self._typed(at)
        if typed and typed[0] == column.kind:
            return typed[1]
        text = self._table.text(at)
        is_truth = column.kind == "number" and _is_truth(kinds.sample_of(text))
        if is_truth and (truth := _truth_values(text)) is not None:
            return Quantities(truth)
        text = kinds.with_spaced_units(text) if column.unit else text
        found = read_quantities(column.kind, text, at, self.conventions)
        if len(found.strays) > max(1, int(np.isfinite(found.values).sum())):
            raise InputError(
                f"{self._table.cell(at, found.strays[0])} is not a {column.kind}, as the column "
                "was when the model was fitted: correct the column."
            )
        return found

    def _typed(self, at: int) -> tuple[Kind, Quantities] | None:
        cells = self._table.columns[at]
        if not isinstance(cells, np.ndarray):
            found = clean_numbers(cells, at, self.conventions)
            return None if found is None else ("number", found)
        if cells.dtype.kind == "M":
            return "date", Quantities(days(cells))
        return "number", Quantities(np.asarray(cells, dtype=np.float64))

    def _accept(self, at: int, kind: Kind, found: Quantities) -> Floats:
        values = found.values + 0.0  # a copy, in which -0.0 is 0.0
        if self._missing:
            is_code = gaps.named_gaps(values, self._missing, kind)
            self.missing_count += int(is_code.sum())
            values[is_code] = np.nan
        no_data = gaps.no_data(values)
        for topic, rows in (
            ("Read text among numbers or dates as missing (correct it if it is not)", found.strays),
            ("Read bounds as the number that they name", found.bounds),
            ("Read infinities as missing", np.flatnonzero(np.isinf(values))),
            ("Read the usual codes for no data as missing", no_data),
        ):
            if len(rows):
                more = f" and {len(rows) - 1:,} more there" if len(rows) > 1 else ""
                self._table.remarks.warn(
                    topic, self._table.cell(at, rows[0], is_scored=True) + more
                )
        values[no_data] = np.nan
        values[~np.isfinite(values)] = np.nan  # one bit pattern, so that digests agree
        return values

    def _categories(self, at: int, text: Text) -> tuple[Column, Floats]:
        name = self._table.names[at]
        cells, indices = distinct(text)
        spell = words.tidy if words.are_genotypes(cells) else words.fold
        blanks = {""} if at in self._table.gapless else words.MISSING
        present = [spell(cell) for cell in cells if words.fold(cell) not in blanks]
        categories = tuple(sorted(set(present)))
        if len(categories) < len(present):
            self._table.remarks.note(MERGED_SPELLINGS, quote(name))
        codes = _look_up(cells, _numbered(categories))
        spellings = _commonest(cells, codes, np.bincount(indices, minlength=len(cells)))
        column = Column(name, "category" if categories else "number", categories, "", spellings)
        return column, codes[indices]

    def _codes(self, at: int, column: Column) -> Floats:
        cells, indices = distinct(self._table.text(at))
        # A model's categories may be an earlier version's, with other gaps and another tidying.
        known = _numbered(map(words.tidy, column.categories)) | _numbered(column.categories)
        codes = _look_up(cells, known)
        if column.has_words:  # A new category is still known by its words.
            new = np.flatnonzero(codes == UNSEEN)
            codes[new] = self._referring(at, [cells[place] for place in new])
        codes = codes[indices]
        if (unseen := codes <= UNSEEN).any():
            fate = "go by their words" if column.has_words else "count as none of those it knows"
            self._table.remarks.warn(
                f"Categories that the model has not seen {fate}",
                self._table.cell(at, int(unseen.argmax()), is_scored=True),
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


def _is_truth(sample: list[str]) -> bool:
    return any(words.fold(cell) in _TRUTH for cell in sample)


def _truth_spellings(text: Text, truth: Floats) -> tuple[str, ...]:
    """How the column writes no and yes, if it has both."""
    cells, indices = distinct(text)
    meanings = np.full(len(cells), np.nan)
    meanings[indices] = truth
    spellings = _commonest(cells, meanings, np.bincount(indices, minlength=len(cells)))
    return spellings if len(spellings) == 2 else ()


def _truth_values(text: Text) -> Floats | None:
    cells, indices = distinct(text)
    meanings = {**_TRUTH, "1": 1.0, "0": 0.0, **dict.fromkeys(words.MISSING, np.nan)}
    values = [meanings.get(words.fold(cell)) for cell in cells]
    return None if None in values else np.array(values, dtype=np.float64)[indices]

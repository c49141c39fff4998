"""Deciding what kind a column is, and turning its cells into values of a given kind."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells import gaps, kinds, lists, notations, words
from autopu_optuna.tables.cells.conventions import Conventions, readings_of
from autopu_optuna.tables.cells.dates import days
from autopu_optuna.tables.cells.quantities import Quantities, clean_numbers, read_quantities
from autopu_optuna.tables.contents import references
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.schema import UNSEEN, Column, Kind
from autopu_optuna.tables.table import Table, Text, distinct, is_lists

_NO_VALUES = "Columns without any value count as missing throughout"
_TRUTH = {**dict.fromkeys(words.TRUE, 1.0), **dict.fromkeys(words.FALSE, 0.0)}


class ColumnReader:
    """Reads a table's columns, and records in its remarks whatever had to be decided."""

    def __init__(self, table: Table, features: Sequence[int], decimal_comma: bool = False) -> None:
        self._table = table
        self.conventions = Conventions(table, features, decimal_comma)
        self._missing = table.options.missing_codes
        self.texts: dict[int, tuple[str, ...]] = {}  # By position: what the values refer to.
        self.merged: set[int] = set()  # the columns in which a category had several spellings
        self.missing_count = 0  # cells that held one of the codes for a missing value
        for at in features:
            if is_lists(table.columns[at]):  # They are no vectors, so they list terms.
                table.columns[at] = table.text(at)
            if self._missing:
                self._blank_codes(at)

    def infer(self, at: int) -> tuple[Column, Floats]:
        """Decide the column's kind from its cells."""
        table, name = self._table, self._table.names[at]
        if at in table.categorical or (at in table.nominal and not self._is_binary(at)):
            return self._categories(at, table.text(at))
        is_text = not isinstance(table.columns[at], np.ndarray)
        if is_text and table.options.decimal != "," and notations.are_choices(table, at):
            advice = cure("decimal", " (give {} ',' if they are decimals)")
            table.remarks.warn(f"Read cells such as 1,2 as lists of choices{advice}", quote(name))
            return self._categories(at, table.text(at))
        typed, mark = self._typed(at), ""
        if typed is None:
            text = table.text(at)
            sample = kinds.sample_of(text)
            if _is_truth(sample) and (truth := _truth_values(text)) is not None:
                return Column(name, spellings=_truth_spellings(text, truth)), truth
            mark = notations.negative_mark(text)
            if (typed := self._parsed(at, text, sample, mark)) is None:
                return self._categories(at, text)
        kind, found = typed
        if kinds.are_long_codes(found.values, partial(table.text, at)):
            return self._categories(at, table.text(at))
        if not table.is_array and kinds.are_compact_dates(found.values, partial(table.text, at)):
            kind, found = "date", self._read("date", table.text(at), at)
        if "," in found.conventions and "." not in found.conventions:
            self.conventions.saw_decimal_commas(at)
        if kind == "date" and len(found.conventions) == 1:
            [self.conventions.date_orders[name]] = found.conventions
        if mark:
            table.remarks.note(f"Read {mark} as a minus", quote(name))
        gap_words = kinds.gap_words(table.text(at), found.strays) if len(found.strays) else ()
        column = Column(name, kind, unit=found.unit, negative_mark=mark, gap_words=gap_words)
        return column, self._accept(at, kind, found)

    def _read(self, kind: Kind, text: Text, at: int, negative_mark: str = "") -> Quantities:
        if self._table.reads_notations:
            text = notations.in_plain_form(text, kind, negative_mark)
        return read_quantities(kind, text, at, self.conventions)

    def _parsed(
        self, at: int, text: Text, sample: list[str], negative_mark: str
    ) -> tuple[Kind, Quantities] | None:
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
        found = self._read(kind, text, at, negative_mark)
        if kind == "number" and kinds.are_years_among_dates(found, text):
            kind, found = "date", self._read("date", text, at)
        if not kinds.are_codes(kind, found, text):
            return kind, found
        table.remarks.warn(
            "Not read as numbers, as they mix words, units or bounds with them (correct the "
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

    def find_gap_codes(self, column: Column, values: Floats, *, is_feature: bool) -> Column:
        """Warn of values that may stand for a gap. A feature takes the sure ones as its codes."""
        if self._table.is_array or not column.is_ordered:
            return column
        sure = gaps.placeholders(values, column.kind)
        if sure and is_feature:
            column = replace(column, gap_codes=tuple(sure))
            advice = cure("missing", " (for a plain gap, give it to {})")
            topic = f"Read a far value as a gap, and added a feature that marks its rows{advice}"
        else:
            advice = cure("missing", "give it to {}", "make it NaN")
            topic = f"A value lies far from all others (if it stands for a gap, {advice})"
        for code in sure or (gaps.likely_codes(values) if column.kind == "number" else ()):
            self._table.remarks.warn(topic, f"{column.show(code)} in {quote(column.name)}")
        return column

    def read_as(self, at: int, column: Column) -> Floats:
        """Read the column as one that was fitted."""
        if column.kind == "set":
            return self.read_sets(at, column.separator)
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

    def read_sets(self, at: int, separator: str) -> Floats:
        """As `read_text`, for cells that list terms."""
        cells, indices = distinct(self._table.text(at))
        return self._referring(at, [lists.as_set(cell, separator) for cell in cells])[indices]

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
        found = self._read(column.kind, text, at, column.negative_mark)
        strays = text.take(found.strays).to_pylist()
        is_new = [words.fold(cell) not in column.gap_words for cell in strays]
        if sum(is_new) > max(1, int(np.isfinite(found.values).sum())):
            raise InputError(
                f"{self._table.cell(at, found.strays[is_new][0])} is not a {column.kind}, as the "
                "column was when the model was fitted: correct the column."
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
        spelled, keeps_case = words.spell_categories(cells, at in self._table.gapless)
        categories = tuple(sorted({category for category in spelled if category is not None}))
        if len(categories) + spelled.count(None) < len(cells):
            self.merged.add(at)
        codes = _look_up(cells, _numbered(categories), keeps_case)
        spellings = _commonest(cells, codes, np.bincount(indices, minlength=len(cells)))
        kind: Kind = "category" if categories else "number"
        return Column(name, kind, categories, "", spellings, keeps_case), codes[indices]

    def _codes(self, at: int, column: Column) -> Floats:
        cells, indices = distinct(self._table.text(at))
        # A model's categories may be an earlier version's, with other gaps and another tidying.
        known = _numbered(map(words.tidy, column.categories)) | _numbered(column.categories)
        codes = _look_up(cells, known, column.keeps_case)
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


def _look_up(cells: list[str], known: dict[str, float], keeps_case: bool) -> Floats:
    folded = dict.fromkeys(words.MISSING, np.nan) | ({} if keeps_case else known)
    spellings = map(words.tidy, cells)
    return np.array([known.get(s, folded.get(s.casefold(), UNSEEN)) for s in spellings], np.float64)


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

"""`--gather`: a file with several rows for each id, summed up as features of the table's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError, option, options_spelled
from autopu_optuna.tables.cells import kinds, lists
from autopu_optuna.tables.cells.columns import ColumnReader
from autopu_optuna.tables.cells.vectors import holds_vectors
from autopu_optuna.tables.derived import Derived
from autopu_optuna.tables.other_files import (
    RowIds,
    check_ids,
    count_matches,
    holds_dates,
    is_path,
    name_of,
    naming,
    table_of_frame,
)
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.roles import Roles
from autopu_optuna.tables.schema import Column, Derivation, Schema
from autopu_optuna.tables.screening import has_id_name, is_counter, is_id_like
from autopu_optuna.tables.sources import read_sets, read_table
from autopu_optuna.tables.summaries import NAMES, SUMMARIES, Spans, summary
from autopu_optuna.tables.table import Table, Text, loose
from autopu_optuna.tables.texts import are_free_text

_UNIQUE_SHARE = 0.9  # A column with so many different cells numbers the file's own rows.


class GatheredFile:
    """`source` is a path or a frame. Making it reads the file and matches its ids."""

    def __init__(self, rows: RowIds, source: Any, *, is_fit: bool) -> None:
        self.name, self._rows = name_of(source, "gathered rows"), rows
        with naming("gather", self.name):
            self.table = table = _read(rows, source, may_be_empty=not is_fit)
        table.options = rows.options.for_gathered_files()
        named = table.position(rows.name) if table.named else None
        self._id_at = int(np.argmax(count_matches(table, rows.ids))) if named is None else named
        check_ids("gather", self.name, rows, table.text(self._id_at).unique(), is_fit=is_fit)
        self._others = [at for at in range(len(table.names)) if at != self._id_at]
        self._cells: dict[str, Floats | Text] = {}  # By column: its numbers, dates or terms.
        self._times: Floats | None = None  # When each gathered row arose, if that matters.

    def features(self, roles: Roles, place: int, rows: RowIds) -> list[Derived]:
        """For a fit, which decides each column's kind. `place` is this file's among the gathered.

        `rows` are those that it was made with, now with their times.
        """
        self._rows = rows
        with naming("gather", self.name):
            read = list(self._columns(roles))
            dated_by = self._time_column(read)
            columns = [Column(NAMES["count"], derivation=Derivation("count"))]
            # Sums of a time in numbers would stand in for the row's own time, which is no feature.
            read = [column for column in read if column.name != dated_by or column.kind == "date"]
            columns += [each for column in read for each in self._summaries(column)]
            here: dict[str, Any] = {"file": self.name, "dated_by": dated_by, "place": place}
            return self._derive(
                [
                    replace(c, derivation=replace(c.derivation, **here))
                    for c in columns
                    if c.derivation
                ]
            )

    def features_as(self, columns: Sequence[Column]) -> list[Derived]:
        """For new rows, as these were fitted."""
        table = self.table
        with naming("gather", self.name):
            reader = ColumnReader(table, self._others)
            for column in columns:
                assert column.derivation is not None
                how, name = column.derivation.how, column.derivation.of
                if not name or name in self._cells:
                    continue
                kind = next(kind for kind, own in SUMMARIES.items() if how in own)
                at = table.find(name, "gather")
                is_words = kind in ("category", "text")
                fitted = replace(column, kind=kind, name=name)
                self._cells[name] = (
                    table.text(at)
                    if is_words
                    else fitted.without_gap_codes(reader.read_as(at, fitted))
                )
            if dated_by := _dated_by(columns):
                kind = "date" if self._rows.time_is_date else "number"
                at = table.find(dated_by, "gather")
                cells = self._cells.get(dated_by)
                is_read = isinstance(cells, np.ndarray)
                self._times = cells if is_read else reader.read_as(at, Column(dated_by, kind))
            return self._derive(columns)

    def _columns(self, roles: Roles) -> Iterator[Column]:
        """Those worth summing up. Their cells are kept."""
        table = self.table
        marked = {role: {table.position(name) for name in roles.of(role)} for role in vars(roles)}
        table.categorical |= {at for at in marked["categorical"] if at is not None}
        offered = []
        for at in self._others:
            if at in marked["drop"] | marked["label"]:
                self._rows.remarks.note(f"Left out of {self.name!r}", quote(table.names[at]))
            else:
                offered.append(at)
        if vectors := [at for at in offered if holds_vectors(table, at)]:
            raise InputError(
                f"{quote(table.names[vectors[0]])} holds vectors: average them for each id, and "
                f"give them to {option('join')}."
            )
        reader = ColumnReader(table, offered)
        for at in offered:
            column, cells = self._column(reader, at, is_text=at in marked["text"])
            if column is None:
                self._rows.remarks.note(f"Left out of {self.name!r} as ids", quote(table.names[at]))
            else:
                self._cells[column.name] = cells
                yield column

    def _column(self, reader: ColumnReader, at: int, is_text: bool) -> tuple[Column | None, Any]:
        table, name = self.table, self.table.names[at]
        is_typed = isinstance(table.columns[at], np.ndarray)
        sample = [] if is_typed else kinds.sample_of(table.text(at))
        # Millions of different words would take long to read as categories.
        if not is_text and (is_typed or kinds.likely_kind(table.text(at), sample)):
            column, values = reader.infer(at)
            if is_counter(values, column) and len(values) > 2 and not table.headings[at]:
                return None, None
            is_code = has_id_name(name) or is_id_like(column, values, is_index=False)
            if column.is_ordered and not (is_code and column.kind == "number"):
                column = reader.find_gap_codes(column, values, is_feature=True)
                return column, column.without_gap_codes(values)
        text = table.text(at)
        different = text.unique().sort()
        some = different[:: len(different) // 2_000 + 1].to_pylist()
        if not is_text and (separator := lists.separator_of([cell for cell in some if cell])):
            return Column(name, "category", separator=separator), text
        if is_text or len(different) > _UNIQUE_SHARE * pc.sum(pc.not_equal(text, "")).as_py():
            return (Column(name, "text"), text) if is_text or are_free_text(some) else (None, None)
        return Column(name, "category"), text

    def _time_column(self, columns: Sequence[Column]) -> str:
        """The one that says when a gathered row arose, or "" if all rows count.

        It need not be among `columns`: to drop it as a feature must not let the future in.
        """
        rows, table = self._rows, self.table
        if rows.times is None:
            return ""
        dates = [column.name for column in columns if column.kind == "date"]
        names = {table.names[at]: at for at in self._others}
        found = [name for name in names if loose(name) == loose(rows.time_name)] or dates
        if not (found := found or [name for name, at in names.items() if holds_dates(table, at)]):
            rows.remarks.warn(
                f"{self.name!r} has no dates and no column {quote(rows.time_name)}, so all its "
                "rows are taken to be older than the table's"
            )
            return ""
        name, kind = found[0], "date" if rows.time_is_date else "number"
        column = next((each for each in columns if each.name == name and each.is_ordered), None)
        if column is None:
            table.categorical -= {names[name]}
            column, self._times = ColumnReader(table, [names[name]]).infer(names[name])
        else:
            self._times = self._cells[name]
        if len(found) > 1 or column.kind != kind:
            raise InputError(
                f"With {option('time')}, only gathered rows up to a row's own time may count. Give "
                f"the file one column {quote(rows.time_name)} that says when each arose, as "
                f"a {kind} like the table's."
            )
        if dates and not rows.time_is_date:
            rows.remarks.warn(
                f"Dates in {self.name!r} that cannot be compared with {quote(rows.time_name)} "
                "(leave out any that may be later than a row's own time)",
                *map(quote, dates),
            )
        return name

    def _summaries(self, column: Column) -> Iterator[Column]:
        latest = None
        if column.kind == "date" and not self._rows.time_is_date:
            latest = float(np.nanmax(self._cells[column.name]))
        for how in SUMMARIES[column.kind]:
            kind: Any = how if how in ("set", "text") else "number"
            name, derivation = NAMES[how].format(column.name), Derivation(how, column.name)
            derivation = replace(derivation, latest=latest)
            yield replace(column, name=name, kind=kind, spellings=(), derivation=derivation)

    def _derive(self, columns: Sequence[Column]) -> list[Derived]:
        rows, dated_by = self._rows, _dated_by(columns)
        spans = Spans.of(rows.ids, rows.times, self.table.text(self._id_at), self._times)
        if self._times is not None and (undated := int(np.isnan(self._times).sum())):
            rows.remarks.warn(
                f"Left out {counted(undated, 'row')} of {self.name!r} without a {quote(dated_by)}"
            )
        rows.remarks.include(self.table.remarks, self.name)
        until = f", each up to its own {quote(rows.time_name)}" if dated_by else ""
        rows.remarks.note(
            f"Gathered {counted(len(spans.order), 'row')} from {self.name!r} for "
            f"{np.count_nonzero(spans.counts):,} of the table's {len(rows.ids):,}{until}"
        )
        return summary(columns, self._cells, spans, rows.times if rows.time_is_date else None)


def gathered_as(schema: Schema, rows: RowIds, sources: Sequence[Any]) -> dict[str, Derived]:
    """By feature name, for new rows. A file is known by its fitted name, or else by its columns."""
    fitted: dict[int, list[Column]] = {}
    for column in schema.columns:
        if column.derivation is not None and column.is_gathered:
            fitted.setdefault(column.derivation.place, []).append(column)
    files = [GatheredFile(rows, source, is_fit=False) for source in sources]
    found: dict[str, Derived] = {}
    if files and not fitted:
        raise InputError(f"The model gathered no rows: leave out {option('gather')}.")
    for columns in fitted.values():
        derivations = [column.derivation for column in columns if column.derivation]
        needed = list(dict.fromkeys(n for d in derivations for n in (d.of, d.dated_by) if n))
        name = derivations[0].file
        able = [f for f in files if all(f.table.position(each) is not None for each in needed)]
        if not able:
            having = f", with the columns {listing([*map(quote, needed)])}" if needed else ""
            raise InputError(
                f"The model was fitted with rows gathered from {name!r}: give {option('gather')} "
                f"such a file for the new rows{having}."
            )
        files.remove(file := next((each for each in able if each.name == name), able[0]))
        found |= {each.column.name: each for each in file.features_as(columns)}
    return found


def _dated_by(columns: Sequence[Column]) -> str:
    return columns[0].derivation.dated_by if columns[0].derivation else ""


def _read(rows: RowIds, source: Any, *, may_be_empty: bool) -> Table:
    if not is_path(source):
        return table_of_frame(source)
    options = rows.options.for_gathered_files()
    if (sets := read_sets(source, options, set(rows.ids.to_pylist()))) is not None:
        sets.rename([rows.name, "term"])
        sets.categorical = frozenset([1])
        return sets
    with options_spelled({}):  # The options for finding a table are the main file's.
        return read_table(
            source, options, [rows.name], id_name=rows.name, may_be_empty=may_be_empty
        )

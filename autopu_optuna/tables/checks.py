"""The results of checking rows: a filled-in to_check.csv, or a vector."""

import os
import re
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.dataset import Dataset
from autopu_optuna.tables.formats.frames import vector_cells
from autopu_optuna.tables.ids import IdIndex, has_lost_nothing
from autopu_optuna.tables.labels import NEGATIVE_WORDS, POSITIVE_MARKS, meaning
from autopu_optuna.tables.remarks import listing, quote
from autopu_optuna.tables.row_keys import Keys, key_of, places_of
from autopu_optuna.tables.sources import read_list
from autopu_optuna.tables.table import Table, loose

_RESULT, FINGERPRINT = "result", "fingerprint"
_FINGERPRINT_FORM = re.compile("r[0-9a-f]{16}")
# An x may be a tick or a cross, and a dash may be a minus or a gap.
_RESULTS: dict[str | float, bool | None] = {
    **dict.fromkeys(words.MISSING_NUMBER | {"??", "???", "unsure", "unclear", "pending"}),
    **dict.fromkeys(POSITIVE_MARKS - {"x"}, True),
    **dict.fromkeys(NEGATIVE_WORDS | {0.0}, False),
}
_KEEP_AS_TEXT = "import the id column as text, so that the spreadsheet leaves it as it is"


@dataclass(frozen=True)
class KnownRows:
    """The rows that a file of checks may name: the table's, and those that it no longer has.

    Attributes
    ----------
    id_name : The id column. Without one, a row goes by its fingerprint, or by its number.
    names, keys : For each row, its id or else its number from 1, and its key.
    moved : The numbers that have not stood for the same row in all of the project's tables.
    """

    id_name: str | None
    names: Sequence[str]
    keys: Keys
    moved: Container[str] = ()

    @classmethod
    def of(
        cls, table: Dataset, keys: Keys, others: Mapping[int, str], moved: Container[str] = ()
    ) -> "KnownRows":
        """`others` has, by key, the names of rows that the table may lack."""
        is_absent = places_of(keys, list(others)) < 0
        gone = [key for key, absent in zip(others, is_absent, strict=True) if absent]
        all_keys = np.append(keys, np.array(gone, np.int64))
        if table.ids is None:
            numbers = [str(row + 1) for row in range(len(keys))]
            return cls(None, [*numbers, *[""] * len(gone)], all_keys, moved)
        present = set(table.ids)
        names = ("" if others[key] in present else others[key] for key in gone)
        return cls(table.schema.id_name, [*table.ids, *names], all_keys)

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.names)


def read_checks(path: str | os.PathLike[str], known: KnownRows) -> dict[int, bool | None]:
    """By a row's place in `known`: whether it is positive, or None if its result is blank."""
    file, found = repr(str(path)), dict[int, bool | None]()
    table, id_at, result_at = _open(path, known.id_name)
    cells, results = (table.text(at).to_pylist() for at in (id_at, result_at))
    is_intact, by_content = has_lost_nothing(cells), _by_fingerprint(table, known)
    lines: dict[int, int] = {}
    for line, (cell, result, number) in enumerate(
        zip(cells, results, table.row_numbers, strict=True)
    ):
        place = f"{file}, row {number}"
        if meaning(result) not in _RESULTS:
            raise InputError(
                f"{place}: cannot tell what the result {quote(result)} means. Write yes or no, or "
                "leave it empty."
            )
        is_positive = _RESULTS[meaning(result)]
        if is_positive is None:
            # A blank can only withdraw, so it may well name a row that is unknown.
            row = by_content[line] if line in by_content else _certain_row(cell, known)
        elif line not in by_content:
            row = _row_named(cell, known, place, is_intact=is_intact)
        elif (row := by_content[line]) < 0:
            raise InputError(
                f"{place}: no row of the table is certainly the one that was checked, as it has "
                "changed, is gone or was read with other columns. Remove this line, or blank its "
                f"{FINGERPRINT} if its row number is right. With an {option('id')} column, checks "
                "follow rows that change."
            )
        if row < 0:
            continue
        if row in found and (is_positive, found[row]) != (None, None):
            raise InputError(
                f"{place}: the id {quote(known.names[row])} is repeated (row {lines[row]}, row "
                f"{number}). Keep one row."
            )
        found[row], lines[row] = is_positive, number
    return found


def source_of(file: Path) -> str:
    """Its folder and its name, under which it may later correct itself."""
    return f"{file.resolve().parent.name}/{file.name}"


def checks_from_vector(checked: Any, rows: int) -> dict[int, bool]:
    """By row from 0, whether it is positive, from 1, 0 or a missing value for each row."""
    cells = enumerate(vector_cells(checked, "checked", rows))
    results = {row: result_of(cell, f"checked[{row}]") for row, cell in cells if cell}
    return {row: result for row, result in results.items() if result is not None}


def result_of(value: Any, subject: str) -> bool | None:
    """True, False or None, from any way of writing those."""
    if value is None or isinstance(value, bool):
        return value
    if meaning(str(value)) not in _RESULTS and str(value) != "<NA>":
        raise InputError(
            f"{subject} is {quote(str(value))}: give True or 1, False or 0, or a missing value "
            "for no result."
        )
    return _RESULTS.get(meaning(str(value)))


class RowNames:
    """Finds a row by what a caller in Python names it: its id, or its number or fingerprint.

    `moved` is as in `KnownRows`.
    """

    def __init__(self, table: Dataset, keys: Keys, moved: Container[str] = ()) -> None:
        self._table, self._keys, self._moved = table, keys, moved

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self._table.ids or ())

    def find(self, label: Any, earlier: Collection[tuple[int, str]]) -> tuple[int, str]:
        """The row's key and name.

        `earlier` has those of rows that were checked or proposed, and may have left the table.
        """
        name = str(label)
        if self._table.ids is not None:
            return self._by_id(name, earlier)
        if _FINGERPRINT_FORM.fullmatch(name):
            return self._by_fingerprint(name, earlier)
        return self._by_number(name)

    def _by_id(self, name: str, earlier: Collection[tuple[int, str]]) -> tuple[int, str]:
        keys = {int(self._keys[row]) for row in self._index.rows.get(name, [])}
        keys = keys or {key for key, own in earlier if name and own == name}
        if len(keys) > 1:
            raise InputError(f"the id {quote(name)} names {len(keys)} rows: give each its own id")
        if not keys:
            why = self._index.explanation(name) or "give it as the table's id column has it"
            raise InputError(f"the table has no id {quote(name)}: {why}")
        return keys.pop(), name

    def _by_fingerprint(self, name: str, earlier: Collection[tuple[int, str]]) -> tuple[int, str]:
        key = key_of(name)
        if len(rows := np.flatnonzero(self._keys == key)):
            return key, str(rows[0] + 1)
        if key not in (names := dict(earlier)):
            raise InputError(
                f"the table has no row with the fingerprint {quote(name)}: it has changed or is "
                "gone, so leave it out"
            )
        return key, names[key]

    def _by_number(self, name: str) -> tuple[int, str]:
        if not (name.isdecimal() and 0 < int(name) <= len(self._keys)):
            raise InputError(
                f"the table has no row {quote(name)}: give a number from 1 to {len(self._keys):,}, "
                f"or the row's {FINGERPRINT}"
            )
        key, name = int(self._keys[int(name) - 1]), str(int(name))
        if name in self._moved:
            raise InputError(
                f"row {name} is not the same row in all of this project's tables, so its number "
                f"does not say which was checked: give its {FINGERPRINT}, which `propose` and "
                "`checks` have"
            )
        return key, name


def has_results(path: str | os.PathLike[str]) -> bool:
    """Whether someone may have typed in this file's `result` column. False if there is no file."""
    if not os.path.lexists(path):
        return False
    try:
        table = read_list(path, [_RESULT])
    except InputError:
        return True
    columns = [at for at, name in enumerate(table.headings) if loose(name) == _RESULT]
    return not columns or any(any(table.text(at).to_pylist()) for at in columns)


def _open(path: str | os.PathLike[str], id_name: str | None) -> tuple[Table, int, int]:
    """The file, and the positions of its ids and its results."""
    name = id_name or "row"
    # Our files say "id rank" where the id's own name is one of their other columns.
    headings = [f"id {name}"] if loose(name) == _RESULT else [f"id {name}", name]
    table = read_list(path, [*headings, _RESULT])
    heading = next((h for h in headings if table.position(h) is not None), headings[-1])
    for needed in (heading, _RESULT):
        if table.position(needed) is None or table.is_repeated(needed):
            raise InputError(
                f"{str(path)!r} needs one column {quote(headings[-1])} and one column 'result', as "
                f"to_check.csv has. Its columns are {listing([quote(n) for n in table.names], 8)}."
            )
    return table, table.find(heading, "checked"), table.find(_RESULT, "checked")


def _by_fingerprint(table: Table, known: KnownRows) -> dict[int, int]:
    """For each line that has a fingerprint, from 0: its row's place in `known`, or -1."""
    if known.id_name is not None or (at := table.position(FINGERPRINT)) is None:
        return {}
    cells = {line: cell for line, cell in enumerate(table.text(at).to_pylist()) if cell}
    keys = {line: key_of(cell) for line, cell in cells.items() if _FINGERPRINT_FORM.fullmatch(cell)}
    distinct = list({*keys.values()})
    rows = dict(zip(distinct, places_of(known.keys, distinct).tolist(), strict=True))
    # A damaged one finds no row: the number beside it may be another row's by now.
    return {line: rows[keys[line]] if line in keys else -1 for line in cells}


def _certain_row(cell: str, known: KnownRows) -> int:
    names = known.index.exact(cell) or known.index.before_damage(cell)
    rows = [row for name in names for row in known.index.rows[name] if name not in known.moved]
    return rows[0] if len(rows) == 1 else -1


def _row_named(cell: str, known: KnownRows, place: str, *, is_intact: bool) -> int:
    name = _find(cell, known.index, place, is_intact=is_intact)
    if name in known.moved:
        raise InputError(
            f"{place}: row {name} is not the same row in all of this project's tables, so its "
            "number does not say which was checked. Leave out a file that was given before, as "
            f"its checks are kept. In a new one, copy the column {FINGERPRINT!r} of to_check.csv."
        )
    if len(rows := known.index.rows[name]) > 1:
        raise InputError(
            f"{place}: the id {quote(name)} names {len(rows)} rows of the table. "
            f"Give each row an id of its own, or leave out {option('id')} to go by row number."
        )
    return rows[0]


def _find(cell: str, index: IdIndex, place: str, *, is_intact: bool) -> str:
    """The one id that a cell stands for."""
    names = index.exact(cell)
    # In a file that has been through a spreadsheet, 7 may have been 007.
    if not names or (cell.isdecimal() and not is_intact):
        names = index.before_damage(cell) or names
    if len(names) > 1:
        raise InputError(
            f"{place}: {quote(cell)} may be {' or '.join(map(quote, names[:3]))}, as a spreadsheet "
            "saves them alike. Type the id in full, with an apostrophe before it."
        )
    if not names:
        why = index.explanation(cell)
        raise InputError(
            f"{place}: the table has no id {quote(cell)}. "
            + (f"Correct it: {why}." if why else f"Correct it, or remove the row; {_KEEP_AS_TEXT}.")
        )
    return names[0]

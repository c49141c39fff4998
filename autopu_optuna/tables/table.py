"""Named columns of cells as a file or a frame holds them, before their kinds are decided."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, listing, quote

Text = Any  # a pyarrow array of strings without nulls
Cells = Any  # Text, or where the source has types: a numpy array, or arrow lists of numbers
PADDING = " \t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff"
_NAME_FILLERS = re.compile(r'^#|[\s_-]+|^="|"$')


class Origin(NamedTuple):
    """Where a column came from. `file` is "" for the main table."""

    file: str
    row_numbers: Sequence[int] | Any
    separator: str | None


@dataclass
class Table:
    """`headings` are as typed, and `row_numbers` are those that the user sees in the source."""

    headings: Sequence[str]
    columns: list[Cells]
    row_numbers: Sequence[int] | Any
    named: bool = True
    options: ReadOptions = field(default_factory=ReadOptions)
    remarks: Remarks = field(default_factory=Remarks)
    separator: str | None = None
    is_array: bool = False
    is_grid: bool = False  # laid out by hand, perhaps, with rows of units or totals
    # Columns whose numbers came typed from a workbook, so that a point is a decimal point.
    pointed: frozenset[int] = frozenset()
    categorical: frozenset[int] = frozenset()  # declared so, even if they hold numbers
    nominal: frozenset[int] = frozenset()  # categories by the file's word, unless of 0/1 or yes/no
    gapless: frozenset[int] = frozenset()  # The file marks their gaps, so NA is a category.
    origins: dict[int, Origin] = field(default_factory=dict)  # of the columns that were joined
    numbers_output: bool = False  # The output numbers the rows from 1, as they have no ids.
    reads_notations: bool = True  # False for the new rows of a model that was fitted without them.

    def __post_init__(self) -> None:
        self.rename(self.headings)

    def rename(self, headings: Sequence[str]) -> None:
        """Give each column a tidy name of its own."""
        self.headings = [" ".join(heading.strip(PADDING).split()) for heading in headings]
        vars(self).pop("_loose_positions", None)
        self.names: list[str] = []
        self._positions: dict[str, int] = {}
        self._repeats = Counter(self.headings)
        copies: Counter[str] = Counter()
        for at, heading in enumerate(self.headings):
            name = stem = heading or f"column {at + 1}"
            while name in self._positions or (name != heading and name in self._repeats):
                copies[stem] += 1
                name = f"{stem} ({copies[stem] + 1})"
            self.names.append(name)
            self._positions[name] = at

    def is_repeated(self, name: str) -> bool:
        return self._repeats[name] > 1

    @cached_property
    def _loose_positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            positions.setdefault(loose(name), []).append(at)
        return positions

    def position(self, name: str) -> int | None:
        """The column of this name, or the only one that differs from it in case or spacing."""
        if name in self._positions:
            return self._positions[name]
        near = self._loose_positions.get(loose(name), [])
        return near[0] if len(near) == 1 else None

    def find(self, name: str, role: str) -> int:
        """The column that the option `role` names, by name or by number from 1."""
        at = self.position(name)
        if at is not None and self.is_repeated(self.names[at]):
            raise InputError(
                f"{option(role)}: several columns are named {quote(name)}. Rename one, or give its "
                f"number (the first is {at + 1})."
            )
        if at is not None:
            return at
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(
            f"{option(role)}: there is no column {quote(name)}. {self.suggestion(name)}"
        )

    def suggestion(self, name: str) -> str:
        if not self.named:
            return (
                f"No header was found, so columns go by number, 1 to {len(self.names)}; "
                f"if a row holds their names, give its number with {option('header')}."
            )
        near = difflib.get_close_matches(loose(name), self._loose_positions, n=3)
        names = [self.names[at] for key in near for at in self._loose_positions[key]]
        if names:
            return f"Did you mean {' or '.join(map(quote, names[:3]))}?"
        return f"The columns are {listing([quote(name) for name in self.names], 8)}."

    def text(self, at: int) -> Text:
        """A column as text without padding, with "" for an empty cell."""
        cells = self.columns[at]
        if isinstance(cells, np.ndarray):
            cells = pa.array(cells, from_pandas=True).cast(pa.string()).fill_null("")
        if is_lists(cells):
            cells = pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()])
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        cells = pc.utf8_trim(cells, PADDING)
        if self.reads_notations and pc.any(pc.starts_with(cells, '="')).as_py():
            # Programs write ="007" so that a spreadsheet keeps the zeros.
            return pc.replace_substring_regex(cells, r'^="\s*([^"]*?)\s*"$', r"\1")
        return cells

    def keep_rows(self, keep: Flags) -> None:
        if keep.all():
            return
        mask = pa.array(keep)
        for at, cells in enumerate(self.columns):  # in place: one column at a time is doubled
            self.columns[at] = cells[keep] if isinstance(cells, np.ndarray) else cells.filter(mask)
        self.row_numbers = np.asarray(self.row_numbers)[keep]

    def finish(self, by_column: Floats) -> Floats:
        """Turn the features read from this table into rows. Its cells are freed to make room."""
        self.columns.clear()
        pa.default_memory_pool().release_unused()
        for row in np.flatnonzero(np.isnan(by_column).all(axis=0)).tolist():
            self.remarks.warn("Rows with no value in any feature", self._scored_row(row))
        return np.ascontiguousarray(by_column.T)

    def _scored_row(self, row: int) -> str:
        return (
            f"row {row + 1} of the output"
            if self.numbers_output
            else f"row {self.row_numbers[row]}"
        )

    def cell(self, at: int, row: int, *, is_scored: bool = False) -> str:
        """Where a cell is and what it holds. `is_scored` if its row goes on to the output."""
        value = self.columns[at][int(row)]
        shown = quote(str(value).strip(PADDING))
        file, numbers, _ = self.origin(at)
        place = f"row {numbers[row]} of {file!r}" if file else f"row {numbers[row]}"
        if is_scored and not file:
            place = self._scored_row(row)
        if not numbers[row]:
            place = f"row {self.row_numbers[row]}, whose id {file!r} lacks"
        return f"{shown} in column {quote(self.names[at])}, {place}"

    def origin(self, at: int) -> Origin:
        return self.origins.get(at) or Origin("", self.row_numbers, self.separator)


def is_lists(cells: Cells) -> bool:
    return hasattr(getattr(cells, "type", None), "value_field")


def loose(name: str) -> str:
    """A column's name without regard to case, spaces, hyphens, underscores or a comment mark."""
    normal = unicodedata.normalize("NFKC", name.strip(PADDING))
    return _NAME_FILLERS.sub("", normal).casefold()


def distinct(text: Text) -> tuple[list[str], Any]:
    """The different cells in order of appearance, and each row's index among them."""
    encoded = text.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

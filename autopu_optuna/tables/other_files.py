"""What files of links and of gathered rows share: where they come from, and matching their ids."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.cells import kinds
from autopu_optuna.tables.formats.frames import table_from_data
from autopu_optuna.tables.ids import IdIndex
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks, counted, listing, quote
from autopu_optuna.tables.table import Table, Text

# What may differ between two spellings of one id: a prefix such as "9606." or "HGNC:", a version
# such as ".12", and leading zeros.
_TRIMMINGS = re.compile(r"^(?:\d+\.(?=\D)|[^:]*:|0+(?=\d))|\.\d+$")
_LEAST_MATCHED, _MOST_MISSPELLED = 0.05, 0.2  # Shares of the smaller side; of those that match.
_COMPARED, _FEW_ROWS = 100_000, 20


@dataclass(frozen=True)
class RowIds:
    """The main table's `ids`, from its column `name`, and what its other files are read with.

    `times` has each row's own time, from the column `time_name`.
    """

    ids: Text
    name: str
    options: ReadOptions
    remarks: Remarks
    times: Floats | None = None
    time_name: str = ""
    time_is_date: bool = False

    @classmethod
    def of_column(cls, table: Table, at: int) -> "RowIds":
        return cls(table.text(at), table.names[at], table.options, table.remarks)

    @classmethod
    def of_index(cls, X: Any, table: Table) -> "RowIds":
        """`table` was made of the frame `X`."""
        if not (hasattr(X, "columns") and hasattr(X, "index")) or X.index.nlevels > 1:
            raise InputError(
                "gather and links match rows by id: give X as a pandas frame, with the ids as its "
                "index."
            )
        ids = table_from_data(X.index.to_frame()).text(0)
        return cls(ids, str(X.index.name or ""), table.options, table.remarks)


@contextmanager
def naming(role: str, file: str) -> Iterator[None]:
    """Say which file an error is about, unless it does."""
    try:
        yield
    except InputError as error:
        named = "" if f"{file}'" in str(error) else f"{file!r}: "
        raise InputError(f"{option(role)}: {named}{error}") from None


def sources_of(given: Any) -> list[Any]:
    """None, one path or frame, or a list of those."""
    if given is None:
        return []
    is_several = isinstance(given, list | tuple) and not any(
        isinstance(each, list | tuple) for each in given
    )
    return list(given) if is_several else [given]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any, role: str) -> str:
    return os.path.basename(source) if is_path(source) else f"the table of {role}"


def table_of_frame(frame: Any) -> Table:
    """An index with a name is a column too."""
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index(allow_duplicates=True)
    table = table_from_data(frame)
    table.is_array = False
    return table


def holds_dates(table: Table, at: int) -> bool:
    text = table.text(at)
    return kinds.likely_kind(text, kinds.sample_of(text)) == "date"


def places_in(cells: Text, among: Text) -> Indices:
    """The first place in `among` of each cell, or -1. A blank matches nothing."""
    found = pc.index_in(cells, value_set=among)
    return pc.if_else(pc.equal(cells, ""), None, found).fill_null(-1).to_numpy().astype(np.intp)


def count_matches(table: Table, ids: Text) -> list[int]:
    """For each column: how many different ids it has, among some rows from all over the file."""
    rows = np.arange(0, len(table.row_numbers), len(table.row_numbers) // _COMPARED + 1)
    some = [
        cells[rows] if isinstance(cells, np.ndarray) else cells.take(rows)
        for cells in table.columns
    ]
    sample, wanted = Table(table.headings, some, rows), ids.filter(pc.not_equal(ids, ""))
    return [
        pc.sum(pc.is_in(sample.text(at).unique(), wanted)).as_py() or 0 for at in range(len(some))
    ]


def check_ids(role: str, file: str, rows: RowIds, theirs: Text, *, is_fit: bool) -> None:
    """Refuse a file whose different ids, `theirs`, barely match the table's.

    A few new rows may well have nothing in the file.
    """
    own, theirs = (each.filter(pc.not_equal(each, "")) for each in (rows.ids.unique(), theirs))
    missed = own.filter(pc.invert(pc.is_in(own, theirs)))
    unused = theirs.filter(pc.invert(pc.is_in(theirs, own)))
    matched, pairs = len(own) - len(missed), _misspelled(missed, unused)
    summary = f"{matched:,} of the table's {counted(len(own), 'id')} are in {file!r}"
    is_scarce = matched < _LEAST_MATCHED * min(len(own), len(theirs)) or (is_fit and not matched)
    is_scarce &= is_fit or len(own) >= _FEW_ROWS
    if is_scarce or len(pairs) > _MOST_MISSPELLED * matched:
        sides = (
            zip(*pairs, strict=True) if pairs else (missed[:3].to_pylist(), unused[:3].to_pylist())
        )
        ours, others = (listing([*map(quote, side[:3])]) or "none" for side in sides)
        raise InputError(
            f"{option(role)}: only {summary}. The table has ids such as {ours}, where the file has "
            f"{others}. Ids must match exactly: write them the same way in both."
        )
    if pairs:
        shown = (f"{quote(ours)} and {quote(other)}" for ours, other in pairs)
        rows.remarks.warn(
            f"Ids in the table and in {file!r} that are alike, but do not match", *shown
        )


def _misspelled(missed: Text, unused: Text) -> list[tuple[str, str]]:
    """Pairs of ids that differ only in case, prefix or version, or by a spreadsheet's doing."""
    if not len(missed) or not len(unused):
        return []

    def bare(name: str) -> str:
        return _TRIMMINGS.sub("", name).casefold()

    ours: Sequence[str] = missed[:_COMPARED].to_pylist()
    by_bare, index = {bare(name): name for name in ours}, IdIndex(ours)
    pairs = []
    for other in unused[: 10 * _COMPARED].to_pylist():
        name = by_bare.get(bare(other))
        # "account:17" and "device:17" are two things.
        if name and not (":" in name and ":" in other and name.casefold() != other.casefold()):
            pairs.append((name, other))
        elif "-" in other and (names := index.before_damage(other)):
            pairs.append((names[0], other))
    return pairs

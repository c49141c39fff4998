"""Which rows are labelled positive, and which belong together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags
from autopu_optuna.errors import InputError
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.cells.numbers import parse_number
from autopu_optuna.tables.remarks import counted, listing, quote
from autopu_optuna.tables.table import Table, distinct

_POSITIVE = words.TRUE | {1.0, "t", "x", "+", "p", "pos", "positive", "\u2713", "\u2714"}
_UNLABELLED = (
    words.FALSE
    | words.MISSING_NUMBER
    | {0.0, -1.0, "f", "u", "neg", "negative", "unlabelled", "unlabeled"}
)


def read_labels(
    table: Table, at: int, positive: Sequence[object] | None, *, has_flags: bool = True
) -> Flags:
    """True for each labelled positive. There must be both kinds of row."""
    cells, indices = distinct(table.text(at))
    meanings = [_meaning(cell) for cell in cells]
    name = quote(table.names[at])
    holds = f"it holds {listing([quote(cell) for cell in cells], 8)}"
    cure = "mark known positives with 1 and other rows with 0"
    cure += ", or name the positive values with --positive" if has_flags else ""
    wanted = {_meaning(str(value)): str(value) for value in positive or ()}
    for meaning, value in wanted.items():
        if meaning not in meanings:
            raise InputError(f"--positive: column {name} has no {quote(value)}; {holds}.")
    unknown = [i for i, m in enumerate(meanings) if m not in _POSITIVE and m not in _UNLABELLED]
    if unknown and not wanted:
        raise InputError(
            f"Cannot tell whether {table.cell(at, int(np.argmax(indices == unknown[0])))} marks a "
            f"positive ({holds}): {cure}."
        )
    is_positive = np.array([meaning in (wanted or _POSITIVE) for meaning in meanings], dtype=bool)
    if not is_positive.any():
        raise InputError(f"Column {name} has no positives, so only one class ({holds}): {cure}.")
    if is_positive.all():
        raise InputError(
            f"Column {name} has no unlabelled rows, so only one class: add the rows to search "
            "among, marked 0."
        )
    if not wanted and 0.0 in meanings and -1.0 in meanings:
        table.remarks.warn(f"Column {name} holds both 0 and -1: both count as unlabelled")
    labelled = is_positive[indices]
    marks = listing([quote(cell) for cell, yes in zip(cells, is_positive, strict=True) if yes])
    table.remarks.note(
        f"{labelled.sum():,} of {counted(len(labelled), 'row')} are labelled positive "
        f"({name} is {marks}); the others are unlabelled"
    )
    return labelled


def check_complete(table: Table, at: int) -> None:
    cells, indices = distinct(table.text(at))
    gaps = np.flatnonzero(np.array([words.fold(cell) in words.MISSING for cell in cells])[indices])
    if len(gaps):
        raise InputError(
            f"The true class is missing in {counted(len(gaps), 'row')}, such as "
            f"{table.cell(at, gaps[0])}: give every row its class, or remove those rows."
        )


def _meaning(cell: str) -> str | float:
    """One value for the spellings of a label: 1, 1.0 and 1,0; Yes and YES."""
    number = parse_number(cell.strip())
    if number and not number.unit and not number.is_bound:
        return min(number.readings.values(), key=abs)
    return words.fold(cell)


def read_groups(table: Table, at: int) -> NDArray[np.int64]:
    """A code for each group, in order of appearance. A row without one is a group of its own."""
    cells, indices = distinct(table.text(at))
    folded = [words.fold(cell) for cell in cells]
    codes: dict[str | int, int] = {}
    keys = (row if folded[i] in words.MISSING else folded[i] for row, i in enumerate(indices))
    groups = np.array([codes.setdefault(key, len(codes)) for key in keys], dtype=np.int64)
    name = quote(table.names[at])
    if len(codes) < 2:
        raise InputError(f"--group: all rows have the same {name}, so no fold can be held out.")
    if alone := sum(isinstance(key, int) for key in codes):
        table.remarks.warn(f"No {name} in {counted(alone, 'row')}: each is a group of its own")
    table.remarks.note(f"Rows with the same {name} stay in one fold ({len(codes):,} groups)")
    return groups

"""Which rows are labelled positive, and which belong together."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags
from autopu_optuna.errors import InputError, cure, option
from autopu_optuna.tables.cells import words
from autopu_optuna.tables.cells.numbers import parse_number
from autopu_optuna.tables.remarks import MERGED_SPELLINGS, counted, listing, quote
from autopu_optuna.tables.table import Table, distinct

POSITIVE_MARKS = frozenset[str | float](
    {*words.TRUE, 1.0, "t", "x", "+", "p", "pos", "positive", "\u2713", "\u2714"}
)
NEGATIVE_WORDS = words.FALSE | {"f", "neg", "negative"}
_END_ROWS = 8  # at the top and the bottom, where headings and totals stand
_UNLABELLED = NEGATIVE_WORDS | words.MISSING_NUMBER | {0.0, -1.0, "u", "unlabelled", "unlabeled"}


class Labels(NamedTuple):
    """A flag for each row. `negative` is None if no row is a confirmed negative."""

    positive: Flags
    negative: Flags | None = None


def read_labels(
    table: Table, at: int, positive: Sequence[object] = (), negative: Sequence[object] = ()
) -> Labels:
    """Read column `at`, given any values named as positive or as negative.

    There must be both positives and unlabelled rows.
    """
    cells, indices = distinct(table.text(at))
    meanings = [meaning(cell) for cell in cells]
    name = quote(table.names[at])
    holds = f"it holds {listing([quote(cell) for cell in cells], 8)}"
    advice = "mark known positives with 1 and other rows with 0"
    advice += cure("positive", ", or name the positive values with {}")
    for role, values in (("positive", positive), ("negative", negative)):
        if absent := [str(value) for value in values if meaning(str(value)) not in meanings]:
            raise InputError(f"{option(role)}: column {name} has no {quote(absent[0])}; {holds}.")
    wanted, refuted = ({meaning(str(value)) for value in given} for given in (positive, negative))
    if wanted & refuted:
        raise InputError(f"Give no value to both {option('positive')} and {option('negative')}.")
    unknown = [i for i, m in enumerate(meanings) if m not in POSITIVE_MARKS | _UNLABELLED | refuted]
    if unknown and not wanted:
        rows = np.flatnonzero(np.isin(indices, unknown))
        is_at_end = np.minimum(rows, len(indices) - 1 - rows) < min(_END_ROWS, len(indices) // 4)
        if table.is_grid and is_at_end.all():
            advice = f"if that row is a heading or a total, remove it; otherwise {advice}"
        raise InputError(
            f"Cannot tell whether {table.cell(at, int(np.argmax(indices == unknown[0])))} marks a "
            f"positive ({holds}): {advice}."
        )
    positives = wanted or POSITIVE_MARKS - refuted
    is_positive = np.array([m in positives for m in meanings], dtype=bool)
    is_negative = np.array([m in refuted for m in meanings], dtype=bool)
    if not is_positive.any():
        raise InputError(f"Column {name} has no positives, so only one class ({holds}): {advice}.")
    if (is_positive | is_negative).all():
        raise InputError(
            f"Column {name} has no unlabelled rows: add the rows to search among with an empty "
            f"label, or leave out {option('negative')}."
            if refuted
            else f"Column {name} has no unlabelled rows, so only one class: add the rows to search "
            "among, marked 0."
        )
    if not refuted:
        _warn_of_third_kind(table, name, list(compress(cells, ~is_positive)), is_named=bool(wanted))
    labels = Labels(is_positive[indices], is_negative[indices] if refuted else None)
    marks = [listing([*map(quote, compress(cells, kind))]) for kind in (is_positive, is_negative)]
    negatives = is_negative[indices].sum()
    table.remarks.note(
        f"{labels.positive.sum():,} of {counted(len(indices), 'row')} are labelled positive "
        f"({name} is {marks[0]})"
        + (f" and {negatives:,} confirmed negative ({marks[1]})" if refuted else "")
        + "; the others are unlabelled"
    )
    return labels


def _warn_of_third_kind(table: Table, name: str, others: list[str], *, is_named: bool) -> None:
    """Warn if the cells that are not positive seem to tell negatives from unlabelled rows."""
    meanings = {meaning(cell) for cell in others}
    said_no = [cell for cell in others if meaning(cell) in NEGATIVE_WORDS | {0.0, -1.0}]
    advice = cure("negative", "; if one marks confirmed negatives, name it with {}")
    if not is_named and {0.0, -1.0} <= meanings:
        table.remarks.warn(f"Column {name} holds both 0 and -1: both count as unlabelled{advice}")
    elif said_no and meanings & (_UNLABELLED - NEGATIVE_WORDS - {0.0, -1.0}) and advice:
        table.remarks.warn(
            f"Column {name} has both {quote(said_no[0])} and rows without a label, and all count "
            f"as unlabelled; if {quote(said_no[0])} marks confirmed negatives, name it with "
            f"{option('negative')}"
        )


def check_complete(table: Table, at: int) -> None:
    cells, indices = distinct(table.text(at))
    gaps = np.flatnonzero(np.array([words.fold(cell) in words.MISSING for cell in cells])[indices])
    if len(gaps):
        raise InputError(
            f"The true class is missing in {counted(len(gaps), 'row')}, such as "
            f"{table.cell(at, gaps[0])}: give every row its class, or remove those rows."
        )


def meaning(cell: str) -> str | float:
    """One value for the spellings of a label: 1, 1.0 and 1,0; Yes and YES."""
    number = parse_number(cell.strip())
    if number and not number.unit and not number.is_bound:
        return min(number.readings.values(), key=abs)
    return words.fold(cell)


def read_groups(table: Table, at: int) -> NDArray[np.int64]:
    """A code for each group, in order of appearance. A row without one is a group of its own."""
    cells, indices = distinct(table.text(at))
    names, _ = words.spell_categories(cells)
    codes: dict[str | int, int] = {}
    keys = (names[i] or row for row, i in enumerate(indices))
    groups = np.array([codes.setdefault(key, len(codes)) for key in keys], dtype=np.int64)
    name = quote(table.names[at])
    if len(codes) < 2:
        raise InputError(
            f"{option('group')}: all rows have the same {name}, so no fold can be held out."
        )
    if len(set(names) - {None}) < len(names) - names.count(None):
        table.remarks.note(MERGED_SPELLINGS, name)
    if alone := sum(isinstance(key, int) for key in codes):
        table.remarks.warn(f"No {name} in {counted(alone, 'row')}: each is a group of its own")
    table.remarks.note(f"Rows with the same {name} stay in one fold ({len(codes):,} groups)")
    return groups

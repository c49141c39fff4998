"""Columns that should not be features: constants, ids, and those that give the label away."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.tables.contents import TERM_SEPARATOR, places
from autopu_optuna.tables.schema import FEW_CATEGORIES, Column
from autopu_optuna.tables.texts import TERM, are_free_text

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|identifier)$|^id[\W_]|^(row|index|no\.|#|unnamed: 0(\.\d+)?)$"
    r"|^(level_0|row[._ ]?names?|rowid|objectid|\.\.\.1)$)|[a-z]I[Dd]$"
    r"|^[Nn]o$|^__index_level_"  # NO is nitric oxide.
)
_FEWEST_FOR_A_PATTERN = 20
_FEWEST_IN_A_CLASS = 5
_FEW_ROWS_EACH = 10
_GIVEAWAY_AUC = 0.99
_MOST_CHECKED_ROWS = 5_000  # of each class


def is_constant(values: Floats) -> bool:
    """One value beside gaps is not constant: it may be a column of ticks."""
    return bool(np.isnan(values).all() or (values == values[0]).all())


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_id_like(column: Column, values: Floats, *, is_index: bool) -> bool:
    """Whether a column names its rows, or counts them, instead of describing them.

    `is_index` says that it stands where pandas and R save their row names.
    """
    if column.kind == "date":
        return False
    if column.kind == "number" and values[0] % 1 > 0:
        return False  # the usual case, seen quickly
    known = values[~np.isnan(values)]
    is_named_so = has_id_name(column.name)
    if column.kind == "category":
        different = len(column.categories)
        if different <= _FEWEST_FOR_A_PATTERN:
            return different == len(values) > 5
        return different > len(known) * (0.1 if is_named_so else 0.5)
    if (known != np.round(known)).any():
        return False
    if is_named_so or (is_index and known.min() >= 0):
        different = len(np.unique(known))
        return different == len(values) or different > max(_FEWEST_FOR_A_PATTERN, len(known) / 10)
    if len(known) < max(len(values), _FEWEST_FOR_A_PATTERN):
        return False
    if column.name == "column 1" and (known[1:] > known[:-1]).all():  # a saved, filtered index
        return True
    return bool(known.max() == known.min() + len(known) - 1 and len(np.unique(known)) == len(known))


def is_counter(values: Floats, column: Column) -> bool:
    """Whether it only counts the lines, so that it changes when a row is added or removed."""
    return column.kind == "number" and bool((np.diff(values) == 1).all())


def is_free_text(column: Column) -> bool:
    """For a column that `is_id_like`: whether its cells say something, and not just differ."""
    return not has_id_name(column.name) and are_free_text(column.categories)


def may_name_subjects(column: Column, values: Floats) -> bool:
    """Whether it has many categories of a few rows each, as a column of patients does."""
    different = len(column.categories)
    return different > FEW_CATEGORIES and len(values) < _FEW_ROWS_EACH * different


class GiveawayTest:
    """Finds columns whose values, categories or gaps alone all but tell the label."""

    def __init__(self, labelled: Flags) -> None:
        self._positives, self._unlabelled = (
            rows[:: len(rows) // _MOST_CHECKED_ROWS + 1]
            for rows in (np.flatnonzero(labelled), np.flatnonzero(~labelled))
        )

    def catches(self, column: Column, values: Floats, texts: tuple[str, ...] = ()) -> bool:
        """`texts` are what the values of a text column refer to."""
        positives, unlabelled = values[self._positives], values[self._unlabelled]
        if min(len(positives), len(unlabelled)) < _FEWEST_IN_A_CLASS:
            return False
        if abs(_missing_share(positives) - _missing_share(unlabelled)) >= 2 * _GIVEAWAY_AUC - 1:
            return True
        if column.has_strings:
            cut = TERM.findall if column.kind == "text" else lambda c: c.split(TERM_SEPARATOR)
            own, others = (_word_shares(side, texts, cut) for side in (positives, unlabelled))
            gaps = (abs(own.get(word, 0) - others.get(word, 0)) for word in own | others)
            return max(gaps, default=0) >= 2 * _GIVEAWAY_AUC - 1
        if column.kind == "category":
            positives, unlabelled = _label_rates(positives, unlabelled, len(column.categories))
            return _auc(positives, unlabelled) >= _GIVEAWAY_AUC
        auc = _auc(positives, unlabelled)
        return max(auc, 1 - auc) >= _GIVEAWAY_AUC


def _missing_share(values: Floats) -> float:
    return int(np.count_nonzero(np.isnan(values))) / len(values)


def _word_shares(
    values: Floats, texts: tuple[str, ...], cut: Callable[[str], list[str]]
) -> dict[str, float]:
    """The share of the rows that hold each word."""
    cells = (texts[place].casefold() for place in places(values).tolist() if place >= 0)
    counts = Counter(word for cell in cells for word in {*cut(cell)})
    return {word: count / len(values) for word, count in counts.items()}


def _label_rates(positives: Floats, unlabelled: Floats, count: int) -> tuple[Floats, Floats]:
    """Score the odd rows by the share of positives in their category among the even rows."""
    codes = [np.nan_to_num(side, nan=count).astype(np.int64) for side in (positives, unlabelled)]
    hits, misses = (np.bincount(side[::2], minlength=count + 1) for side in codes)
    rates = (hits + 0.5) / (hits + misses + 1)
    return rates[codes[0][1::2]], rates[codes[1][1::2]]


def _auc(positives: Floats, unlabelled: Floats) -> float:
    """The chance that a positive is the larger of a pair; ties and gaps count half."""
    known, ordered = (np.sort(side[~np.isnan(side)]) for side in (positives, unlabelled))
    wins = ordered.searchsorted(known, "left").sum()
    losses = (len(ordered) - ordered.searchsorted(known, "right")).sum()
    return float(0.5 + (wins - losses) / (2 * len(positives) * len(unlabelled)))

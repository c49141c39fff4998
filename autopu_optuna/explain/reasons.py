"""A row's reasons: the cells whose change to a typical value lowers its score most.

Work is counted in scorings of one row by one branch, never in seconds, so that a study always
gives the same reasons.
"""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.ensemble.column_stats import ColumnStats, category_starts
from autopu_optuna.ensemble.model import Model
from autopu_optuna.errors import InputError
from autopu_optuna.explain.link_reasons import raising_links
from autopu_optuna.explain.probe import BLOCK_CELLS, Probe
from autopu_optuna.explain.term_reasons import raising_terms
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.schema import UNSEEN

MOST_REASONS = 3
_LEAST_FALL = 0.01  # Of a score whose spread is about 1.
_MINOR = 0.1  # A fall below this share of another counts for nothing beside it.
_RARE = 0.01
_TEXTS_AT_ONCE = 500
_FEWEST_ROWS, _MOST_ROWS, _FIRST_ROWS = 1_000, 5_000, 100
_FEWEST_TRIES, _AMPLE_TRIES, NEW_ROW_TRIES = 4, 10, 16
_TEXT_COST = 30  # Naming a text's words costs about as much as so many scorings of a plain row.
_OTHER_ROWS = 200  # The best of the rows that are not on the shortlist.
_FULL_SEARCH, _SCORINGS_PER_ROW = 98, 8
_FEWEST_SCORINGS, _MOST_SCORINGS, _MOST_CELLS = 2_000, 60_000, 300_000_000


@dataclass(frozen=True)
class Reason:
    """The row's score falls by `fall` when `value` in `column` becomes `typical`.

    `share` is the share of rows with the same category. With `like_any_rare`, a category that the
    model never saw would score the same. For a text, `terms` are the words that raise it most.
    `spelling` is that of a new category which is known only by its words. For links, `terms` are
    neighbours, which `are_known` positives or not.
    """

    column: int
    value: float
    typical: float
    fall: float
    share: float | None = None
    like_any_rare: bool = False
    terms: tuple[str, ...] = ()
    spelling: str = ""
    are_known: bool = False


@dataclass(frozen=True)
class Reasons:
    """`by_row` has each explained row's reasons, strongest first, which may be none.

    `fewest_tries` is the least number of columns that a row could have tried.
    """

    by_row: dict[int, list[Reason]]
    fewest_tries: int


def seen_by(model: Model) -> ColumnStats:
    if model.column_stats is None:
        raise InputError(
            "this model is from an earlier version, and lacks the typical values that reasons "
            "need: write it again with `autopu export`, or fit it again"
        )
    return model.column_stats


def affordable_scorings(trials: int, sample_rows: int, width: int) -> int:
    """A fixed share of what the search did, which grows with its trials and its rows."""
    scorings = _SCORINGS_PER_ROW * sample_rows * min(trials / _FULL_SEARCH, 1)
    return int(np.clip(min(scorings, _MOST_CELLS / width), _FEWEST_SCORINGS, _MOST_SCORINGS))


def reasons_within(probe: Probe, shortlist: Indices, others: Indices, scorings: int) -> Reasons:
    """For the top of `shortlist` and of `others`, both best first. The very top tries most."""
    width = probe.values.shape[1]
    scorings //= 1 + _TEXT_COST * bool(probe.model.schema.is_content.any())
    ample = probe.costs(shortlist[:_MOST_ROWS]).cumsum() * (min(width, _AMPLE_TRIES) + 1)
    count = max(_FEWEST_ROWS, int((ample <= scorings).sum()))
    rows = np.concatenate([shortlist[:count], others[:_OTHER_ROWS]])
    weights = np.where(np.arange(len(rows)) < _FIRST_ROWS, 4, 1)
    tries = weights * max(scorings / (weights * probe.costs(rows)).sum(), _FEWEST_TRIES)
    return reasons_for(probe, rows, tries.astype(np.intp))


def reasons_for(probe: Probe, rows: Indices, tries: Indices) -> Reasons:
    """Each of `rows` tries as many of its most promising columns as `tries` says."""
    by_row: dict[int, list[Reason]] = {}
    width = probe.values.shape[1]
    step = max(1, BLOCK_CELLS // width)
    for start in range(0, len(rows), step):
        by_row |= _reasons(probe, rows[start : start + step], tries[start : start + step])
    return Reasons(by_row, int(tries.min(initial=width)))


def _reasons(probe: Probe, rows: Indices, tries: Indices) -> dict[int, list[Reason]]:
    schema, seen = probe.model.schema, seen_by(probe.model)
    promise = seen.promise(schema, probe.values[rows])
    columns = np.argsort(-promise, axis=1, kind="stable")[:, : tries.max()]
    tried = np.arange(columns.shape[1]) < tries[:, None]
    tried &= np.take_along_axis(promise, columns, axis=1) > -np.inf
    falls: Floats = np.zeros(columns.shape)
    falls[tried] = probe.falls(
        rows[tried.nonzero()[0]], columns[tried], seen.typical[columns[tried]]
    )

    best = np.argsort(-falls, axis=1, kind="stable")[:, :MOST_REASONS]
    falls, columns = np.take_along_axis(falls, best, 1), np.take_along_axis(columns, best, 1)
    kept = falls > np.maximum(_MINOR * falls[:, :1], _LEAST_FALL)
    owners, columns, falls = rows[kept.nonzero()[0]], columns[kept], falls[kept]
    values = probe.values[owners, columns]

    is_category = schema.categorical[columns] & ~np.isnan(values)
    shares, has_code = np.zeros(len(values)), is_category & (values >= 0)
    codes = category_starts(schema)[columns[has_code]] + values[has_code].astype(int)
    shares[has_code] = seen.shares[codes]
    rare = is_category & (shares < _RARE)
    own_part = probe.falls(owners[rare], columns[rare], np.full(rare.sum(), UNSEEN))
    like_any_rare = rare.copy()
    like_any_rare[rare] = np.abs(own_part) < _MINOR * falls[rare]

    terms: dict[int, tuple[str, ...]] = {}
    are_known = np.zeros(len(values), bool)
    for column in np.unique(columns[schema.is_content[columns]]).tolist():
        own = np.flatnonzero(columns == column)
        if schema.columns[column].kind == "links":
            found = raising_links(probe, owners[own], column, seen.known_nodes)
            terms |= zip(own.tolist(), (names for names, _ in found), strict=True)
            are_known[own] = [known for _, known in found]
            continue
        for some in np.array_split(own, len(own) // _TEXTS_AT_ONCE + 1):
            terms |= zip(some.tolist(), raising_terms(probe, owners[some], column), strict=True)

    new = places(np.where(is_category, values, 0))
    by_row: dict[int, list[Reason]] = {row: [] for row in rows.tolist()}
    for at, (row, column) in enumerate(zip(owners.tolist(), columns.tolist(), strict=True)):
        share = float(shares[at]) if is_category[at] else None
        numbers = float(values[at]), float(seen.typical[column]), float(falls[at])
        spelling = probe.contents[column][new[at]] if new[at] >= 0 else ""
        words = terms.get(at, ()), spelling, bool(are_known[at])
        by_row[row].append(Reason(column, *numbers, share, bool(like_any_rare[at]), *words))
    return by_row

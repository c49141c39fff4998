"""Summing up the gathered rows of each of a table's rows: counts, sums, recency and sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.errors import InputError, cure
from autopu_optuna.tables.cells import lists, words
from autopu_optuna.tables.contents import TERM_SEPARATOR, references
from autopu_optuna.tables.derived import Derived
from autopu_optuna.tables.limits import MAX_CELLS
from autopu_optuna.tables.other_files import places_in
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.schema import Column, Kind
from autopu_optuna.tables.table import Text

# By the kind of the gathered column. Saved models hold these names.
SUMMARIES: dict[Kind, tuple[str, ...]] = {
    "number": ("sum", "mean", "least", "greatest"),
    "date": ("since last", "since first"),
    "category": ("set", "different"),
    "text": ("text",),
}
NAMES = {
    "count": "number of rows",
    "sum": "sum of {}",
    "mean": "mean {}",
    "least": "least {}",
    "greatest": "greatest {}",
    "since last": "days since last {}",
    "since first": "days since first {}",
    "set": "{}",
    "different": "number of different {}",
    "text": "{}",
}


@dataclass(frozen=True)
class Spans:
    """Row i of the table has the gathered rows `order[starts[i]:ends[i]]`, the earliest first."""

    order: Indices
    starts: Indices
    ends: Indices
    owners: Indices  # For each of `order`, a code of its id.

    @classmethod
    def of(cls, ids: Text, own_times: Floats | None, theirs: Text, times: Floats | None) -> "Spans":
        """With `times`, a row has only the gathered rows that are certainly no later than it."""
        own, owners = places_in(ids, ids), places_in(theirs, ids)
        used, own_ranks, ranks, steps = owners >= 0, 0 * own, 0 * owners, 1
        if times is not None and own_times is not None:
            used &= ~np.isnan(times)
            if (own_times % 1).any() and not (times[used] % 1).any():
                times = times + (1 - 1e-9)  # A bare date may stand for the end of its day.
            moments = np.unique(own_times)
            own_ranks, ranks = moments.searchsorted(own_times), moments.searchsorted(times)
            steps = len(moments) + 1
        keys = (owners * steps + ranks)[used]
        by_key = np.argsort(keys, kind="stable")
        keys, order = keys[by_key], np.flatnonzero(used)[by_key]
        ends = keys.searchsorted(own * steps + own_ranks, "right")
        return cls(order, keys.searchsorted(own * steps), ends, owners[order])

    @property
    def counts(self) -> Indices:
        return self.ends - self.starts

    def reduced(self, function: np.ufunc, values: Floats, empty: float) -> Floats:
        """(rows,). `values` has one for each of the file's rows."""
        rows = np.argsort(self.starts, kind="stable")  # Or the gaps between spans would be long.
        bounds = np.column_stack([self.starts[rows], self.ends[rows]]).ravel()
        found = np.empty(len(rows))
        found[rows] = function.reduceat(np.append(values[self.order], empty), bounds)[::2]
        return np.where(self.counts > 0, found, empty)


def summary(
    columns: Sequence[Column], cells: Mapping[str, Any], spans: Spans, own_days: Floats | None
) -> list[Derived]:
    """Each of `columns`, from the file's `cells` by name. `own_days` are the rows' own dates."""

    @cache
    def terms(name: str, separator: str, is_text: bool) -> tuple[Floats, tuple[str, ...], Floats]:
        return _joined(cells[name], spans, separator, is_text)

    features = []
    for column in columns:
        assert column.derivation is not None
        how, name = column.derivation.how, column.derivation.of
        if how == "count":
            features.append(Derived(column, spans.counts.astype(np.float64)))
        elif how in SUMMARIES["number"]:
            features.append(Derived(column, _of_numbers(how, cells[name], spans)))
        elif how in SUMMARIES["date"]:
            days = _days_since(how, cells[name], spans, own_days, column.derivation.latest)
            # A second date of a gathered row, such as that of its refund, may be yet to come.
            if (days < 0).any():
                raise InputError(
                    f"{quote(name)} has dates later than the row that they are gathered for, which "
                    f"would let the future in: {cure('drop', 'give it to {}', 'remove it')}."
                )
            features.append(Derived(column, days))
        else:
            values, content, different = terms(name, column.separator, how == "text")
            is_count = how == "different"
            features.append(
                Derived(column, different) if is_count else Derived(column, values, content)
            )
    return features


def _of_numbers(how: str, values: Floats, spans: Spans) -> Floats:
    if how in ("least", "greatest"):
        return spans.reduced(np.fmin if how == "least" else np.fmax, values, np.nan)
    # In extended precision, so that the order of the file's rows changes no sum.
    total = spans.reduced(np.add, np.nan_to_num(values).astype(np.longdouble), 0)
    if how == "mean":
        counts = spans.reduced(np.add, 1.0 * ~np.isnan(values), 0)
        total /= np.where(counts > 0, counts, np.nan)
    unit = 10.0 ** (11 - np.floor(np.log10(np.abs(total) + 1e-9)))
    return np.where(np.isnan(total), np.nan, np.round(total * unit) / unit + 0.0)


def _days_since(
    how: str, days: Floats, spans: Spans, own_days: Floats | None, latest: float | None
) -> Floats:
    """Up to each row's own date, or else to the latest in this file or in the fitted one."""
    now = np.fmax.reduce(days, initial=latest or -np.inf) if own_days is None else own_days
    since = now - spans.reduced(np.fmax if how == "since last" else np.fmin, days, np.nan)
    return np.where(np.isnan(since), np.nan, since.round(6))


def _joined(
    cells: Text, spans: Spans, separator: str, is_text: bool
) -> tuple[Floats, tuple[str, ...], Floats]:
    """References to each row's set or text, those, and each row's number of different cells."""
    encoded = cells.dictionary_encode()
    different = encoded.dictionary.to_pylist()
    if is_text:
        spelled = ["" if words.fold(cell) in words.MISSING else cell for cell in different]
    else:
        spelled = [lists.as_set(cell, separator or "\0") for cell in different]
    tidy = pa.array(spelled, pa.large_string())
    vocabulary = tidy.unique().sort()
    codes = places_in(tidy, vocabulary)[encoded.indices.to_numpy()[spans.order]]
    # Only the first time that an id has a term counts.
    firsts = np.sort(np.unique(spans.owners * (len(vocabulary) + 1) + codes, return_index=True)[1])
    firsts = firsts[codes[firsts] >= 0]
    starts, ends = firsts.searchsorted(spans.starts), firsts.searchsorted(spans.ends)
    counts = ends - starts
    if counts.sum() > MAX_CELLS:
        raise InputError(f"The rows would gather over {MAX_CELLS:,} terms in all: keep fewer.")
    offsets, rows = np.append(0, counts.cumsum()), np.repeat(np.arange(len(counts)), counts)
    held = codes[firsts[np.arange(len(rows)) + (starts - offsets[:-1])[rows]]]
    held = np.sort(rows * len(vocabulary) + held) % max(len(vocabulary), 1)
    between = pa.scalar(" " if is_text else TERM_SEPARATOR, pa.large_string())
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, vocabulary.take(held)), between)
    content = joined.filter(counts > 0).unique().sort()
    places = places_in(joined, content)
    values = np.where(places < 0, np.nan, references(places))
    return values, tuple(content.to_pylist()), counts.astype(np.float64)

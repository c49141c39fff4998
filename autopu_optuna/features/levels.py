"""Every category of a column, or every pair of two columns' categories, with its counts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.tables.schema import FEW_CATEGORIES, Schema

INNER_FOLDS = 5
_PAIRED_COLUMNS, _MOST_PAIR_LEVELS = 10, 30_000
_REPEATING_COLUMNS, _REPEATS, _TESTED_ROWS = 10, 10, 20_000
_BLANK = -(2**31)


@dataclass(frozen=True, eq=False)
class Levels:
    """`sources` has one column or two. For each of `keys`: its training `rows` and `positives`."""

    sources: Indices
    keys: np.ndarray
    rows: np.ndarray
    positives: np.ndarray

    @classmethod
    def fit(cls, task: Task, sources: tuple[int, ...]) -> tuple["Levels", Indices]:
        """Also returns the training rows' `places`."""
        import pandas as pd  # Slow to load, and a small, plain table's runners never need it.

        places, keys = pd.factorize(_keys(task.values, np.array(sources)))
        rows = np.bincount(places)
        positives = np.bincount(places[task.labelled], minlength=len(keys))
        kept = np.ones(len(keys), bool)
        if len(sources) > 1 and len(keys) > _MOST_PAIR_LEVELS:
            kept = rows > np.sort(rows)[-_MOST_PAIR_LEVELS]
            places = np.where(kept, kept.cumsum() - 1, -1)[places]
        counts = (each[kept].astype(np.int32) for each in (rows, positives))
        return cls(np.array(sources, np.intp), keys[kept], *counts), places

    def seen_twice(self) -> "Levels":
        kept = self.rows > 1
        return Levels(self.sources, self.keys[kept], self.rows[kept], self.positives[kept])

    @cached_property
    def _index(self) -> Any:
        import pandas as pd

        index = pd.Index(self.keys)
        index.get_indexer(self.keys[:1])  # Builds its hash table before threads share it.
        return index

    def places(self, values: Floats) -> Indices:
        """(rows,): the place of each row's key, or -1 if it is unknown."""
        return self._index.get_indexer(_keys(values, self.sources))

    @property
    def is_many(self) -> bool:
        return len(self.keys) > FEW_CATEGORIES

    def rates(self, places: Indices, share: float) -> list[Floats]:
        """For new rows: how much their level favours the positives and, if `is_many`, its size.

        `share` is that of the positives in all training rows.
        """
        rows, positives = np.append(self.rows, 0), np.append(self.positives, 0)
        found = [leaning(positives, rows, share), np.log1p(rows)]
        return [each[places] for each in found[: 1 + self.is_many]]

    def training_rates(self, places: Indices, task: Task, inner: Indices) -> list[Floats]:
        """As `rates`. A row's own inner fold is left out, or its rate would give its label away."""
        share = float(task.labelled.mean())
        if not self.is_many:
            return self.rates(places, share)
        cells, size = (places + 1) * INNER_FOLDS + inner, (len(self.keys) + 1) * INNER_FOLDS
        rows, positives = (
            others(np.bincount(each, minlength=size).reshape(-1, INNER_FOLDS))
            for each in (cells, cells[task.labelled])
        )
        leanings = leaning(positives, rows, share)
        leanings[0] = 0
        return [leanings.ravel()[cells], np.log(np.append(self.rows, 1))[places]]


def leaning(positives: np.ndarray, rows: np.ndarray, share: float) -> Floats:
    """The log of the positives seen over those expected, drawn toward 0 where both are few."""
    return np.log((positives + 1) / (rows * share + 1))


def others(counts: np.ndarray) -> np.ndarray:
    """From counts by (level, inner fold) to those in all the other inner folds."""
    return counts.sum(axis=1, keepdims=True) - counts


def paired_columns(schema: Schema) -> list[int]:
    """The columns with the most categories. Trees combine the others without help."""
    columns = np.flatnonzero(schema.categorical).tolist()
    return sorted(columns, key=lambda at: -len(schema.columns[at].categories))[:_PAIRED_COLUMNS]


def repeating_columns(schema: Schema, values: Floats) -> list[int]:
    """Numbers whose many values each recur, as prices and codes do."""
    some = values[:: len(values) // _TESTED_ROWS + 1]
    numbers = (at for at, column in enumerate(schema.columns) if column.kind == "number")
    found = (
        at for at in numbers if FEW_CATEGORIES < len(np.unique(some[:, at])) < len(some) / _REPEATS
    )
    return list(islice(found, _REPEATING_COLUMNS))


def level_sources(task: Task, *, pairs: bool, repeats: bool) -> list[tuple[int, ...]]:
    singles = np.flatnonzero(task.schema.categorical).tolist()
    singles += repeating_columns(task.schema, task.values) if repeats else []
    both = combinations(paired_columns(task.schema), 2) if pairs else ()
    return [*((at,) for at in singles), *both]


def _keys(values: Floats, sources: Indices) -> np.ndarray:
    """One whole number for each row. A blank is a level like any other."""
    columns = [np.nan_to_num(values[:, at], nan=_BLANK) for at in sources]
    if len(columns) == 1:
        return columns[0].view(np.int64)
    return (columns[0].astype(np.int64) << 32) + columns[1].astype(np.int64)

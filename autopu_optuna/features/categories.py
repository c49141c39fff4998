"""Every category of a column, or every pair or triple of categories, with its counts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from math import comb
from typing import Any, ClassVar

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.features.column_encoder import (
    INNER_FOLDS,
    ColumnEncoder,
    Cost,
    Encoding,
    Fitting,
    Indicators,
    Inputs,
    in_other_folds,
    leaning,
)
from autopu_optuna.tables import Contents, Dataset
from autopu_optuna.tables.schema import FEW_CATEGORIES, Schema

_PAIRED_COLUMNS, _TRIPLED_COLUMNS, _MOST_PAIRS = 10, 6, 30_000
_REPEATING_COLUMNS, _REPEATS, _TESTED_ROWS = 10, 10, 20_000
_PAIR_SIZE = 0.5  # Under one penalty, a smaller input has less say.
_BLANK, _ODD_MULTIPLIER = -(2**31), 0x2545F4914F6CDD1D


@dataclass(frozen=True, eq=False)
class Categories(ColumnEncoder):
    """`sources` has one to three columns. For each of `keys`: its training `rows` and `positives`.

    `share` is that of the positives in all training rows.
    """

    example_counts: ClassVar[Mapping[str, int]] = {
        "categories": 5,
        "pairs": 10,
        "triples": 10,
        "repeats": 1,
    }
    sources: Indices
    keys: np.ndarray
    rows: np.ndarray
    positives: np.ndarray
    share: float

    def __post_init__(self) -> None:
        if not len(self.keys) == len(self.rows) == len(self.positives):
            raise ValueError("an encoder's arrays differ in length")

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["Categories", Inputs | None]]:
        import pandas as pd  # Slow to load, and a small, plain table's runners never need it.

        task, share = fitting.task, float(fitting.task.labelled.mean())
        for sources in _sources(task.schema, task.values, fitting.encoding):
            places, keys = pd.factorize(_keys(task.values, sources))
            rows = np.bincount(places).astype(np.int32)
            positives = np.bincount(places[task.labelled], minlength=len(keys)).astype(np.int32)
            kept = rows > (1 if fitting.encoding.sparse else 0)
            if len(sources) > 1 and len(keys) > _MOST_PAIRS:
                kept &= rows > np.sort(rows)[-_MOST_PAIRS]
            if not kept.all():
                places = np.where(kept, kept.cumsum() - 1, -1)[places]
            fitted = cls(sources, keys[kept], rows[kept], positives[kept], share)
            if fitting.encoding.sparse:
                yield fitted, fitted._indicators(places)
            else:
                yield fitted, fitted._training_rates(places, task.labelled, fitting.inner_folds)

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        """How much each row's category favours the positives and, if they are many, its size."""
        return self._rates(self._index.get_indexer(_keys(values, self.sources)))

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        """An indicator for each category that was seen twice, after one for all the others."""
        return self._indicators(self._index.get_indexer(_keys(values, self.sources)))

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        """The columns of categories, their pairs and triples, and those of numbers that recur."""
        paired = len(_paired_columns(dataset.schema))
        return {
            "categories": int(dataset.schema.categorical.sum()),
            "pairs": paired * (paired - 1) // 2,
            "triples": comb(min(paired, _TRIPLED_COLUMNS), 3),
            "repeats": len(_repeating_columns(dataset.schema, dataset.values)),
        }

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        groups = counts["categories"]
        groups += counts["pairs"] * encoding.pairs + counts["repeats"] * encoding.repeats
        groups += counts["triples"] * encoding.triples
        return Cost(groups if encoding.sparse else 2 * groups, nanoseconds=50 * groups)

    @cached_property
    def _index(self) -> Any:
        import pandas as pd

        index = pd.Index(self.keys)
        index.get_indexer(self.keys[:1])  # Builds its hash table before threads share it.
        return index

    def _indicators(self, places: Indices) -> Inputs:
        """`places` (rows,) are in `keys`, or -1 for an unknown category, here and below."""
        value = _PAIR_SIZE if len(self.sources) > 1 else 1.0
        return Inputs(indicators=[Indicators(places + 1, len(self.keys) + 1, value)])

    def _rates(self, places: Indices) -> Inputs:
        rows, positives = np.append(self.rows, 0), np.append(self.positives, 0)
        leanings = leaning(positives, rows, self.share)[places]
        if len(self.keys) <= FEW_CATEGORIES:
            return Inputs(unscaled=[leanings])
        return Inputs(unscaled=[leanings, np.log1p(rows)[places]])

    def _training_rates(self, places: Indices, labelled: Flags, inner: Indices) -> Inputs:
        """A row's own inner fold is left out, or its rate would give its label away."""
        if len(self.keys) <= FEW_CATEGORIES:
            return self._rates(places)
        cells, size = (places + 1) * INNER_FOLDS + inner, (len(self.keys) + 1) * INNER_FOLDS
        rows, positives = (
            in_other_folds(np.bincount(each, minlength=size).reshape(-1, INNER_FOLDS))
            for each in (cells, cells[labelled])
        )
        leanings = leaning(positives, rows, self.share)
        leanings[0] = 0
        return Inputs(unscaled=[leanings.ravel()[cells], np.log(np.append(self.rows, 1))[places]])


def _paired_columns(schema: Schema) -> list[int]:
    """The columns with the most categories. Trees combine the others without help."""
    columns = np.flatnonzero(schema.categorical).tolist()
    return sorted(columns, key=lambda at: -len(schema.columns[at].categories))[:_PAIRED_COLUMNS]


def _repeating_columns(schema: Schema, values: Floats) -> list[int]:
    """Numbers whose many values each recur, as prices and codes do."""
    some = values[:: len(values) // _TESTED_ROWS + 1]
    numbers = (at for at, column in enumerate(schema.columns) if column.kind == "number")
    found = (
        at for at in numbers if FEW_CATEGORIES < len(np.unique(some[:, at])) < len(some) / _REPEATS
    )
    return list(islice(found, _REPEATING_COLUMNS))


def _sources(schema: Schema, values: Floats, encoding: Encoding) -> list[Indices]:
    """The columns of each encoder."""
    singles = np.flatnonzero(schema.categorical).tolist()
    singles += _repeating_columns(schema, values) if encoding.repeats else []
    pairs = combinations(_paired_columns(schema), 2) if encoding.pairs else ()
    triples = (
        combinations(_paired_columns(schema)[:_TRIPLED_COLUMNS], 3) if encoding.triples else ()
    )
    return [np.array(each, np.intp) for each in (*([at] for at in singles), *pairs, *triples)]


def _keys(values: Floats, sources: Indices) -> np.ndarray:
    """One whole number for each row. A blank is a category like any other."""
    columns = [np.nan_to_num(values[:, at], nan=_BLANK) for at in sources]
    if len(columns) == 1:
        return columns[0].view(np.int64)
    pairs = (columns[0].astype(np.int64) << 32) + columns[1].astype(np.int64)
    # Three codes do not fit, so the product wraps round. Two triples then meet only by chance.
    return pairs if len(columns) == 2 else pairs * _ODD_MULTIPLIER + columns[2].astype(np.int64)

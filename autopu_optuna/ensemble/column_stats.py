"""What each column held when a model was fitted: its range, its typical value and its leaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.tables import Dataset, Schema
from autopu_optuna.tables.contents import places

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 2_000, 2_000_000  # Of each of the two groups.
_FARTHEST = 5.0  # Spreads from the typical value. Beyond, a value is no more promising.
_TAIL = 0.01


@dataclass(frozen=True, eq=False)
class ColumnStats:
    """
    Attributes
    ----------
    extremes, usual : (2, columns): the least and greatest values; the 1st and 99th percentiles.
    blanks : (columns,): the share of blank cells.
    typical : (columns,): the unlabelled rows' median or commonest category. NaN for a blank,
        and for a text.
    spreads : (columns,): the mean distance from the median.
    leans : (3, columns): how much the known positives favour higher values, lower ones, and blanks.
    shares, category_leans : For each category of each column in turn: its share of the rows, and
        how much the known positives favour it.
    known_nodes : The keys of the positives in any of the table's networks.
    """

    extremes: Floats
    usual: Floats
    blanks: Floats
    typical: Floats
    spreads: Floats
    leans: Floats
    shares: Floats
    category_leans: Floats
    known_nodes: NDArray[np.uint64]

    @classmethod
    def of(cls, dataset: Dataset, found: Sequence[int] = ()) -> "ColumnStats":
        """`found` are the rows that checks showed to be positive."""
        values, schema = dataset.values, dataset.schema
        known, others = (values[rows] for rows in reference_rows(dataset))
        ordered = np.sort(others, axis=0)  # Blanks come last.
        filled = np.count_nonzero(~np.isnan(ordered), axis=0)
        places = (np.maximum(filled - 1, 0) * np.array([[_TAIL], [0.5], [1 - _TAIL]])).astype(int)
        low, typical, high = np.take_along_axis(ordered, places, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            spreads = np.nansum(np.abs(others - typical), axis=0) / np.maximum(filled, 1)
        shares, category_leans = [np.empty(0)], [np.empty(0)]
        for at in np.flatnonzero(schema.categorical):
            count = len(schema.columns[at].categories)
            overall, among_known, among_others = (
                _shares(rows[:, at], count) for rows in (values, known, others)
            )
            typical[at] = among_others.argmax()
            shares.append(overall)
            category_leans.append((among_known - among_others) * _rarity(overall))
        typical[(2 * filled < len(others)) | schema.is_content] = np.nan
        blanks = np.isnan(values).mean(axis=0)
        with_known, with_others = (
            _departures(rows, typical, spreads).mean(axis=1) for rows in (known, others)
        )
        leans = with_known - with_others
        leans[2] *= _rarity(blanks)
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        by_category = np.concatenate(shares), np.concatenate(category_leans)
        usual, nodes = np.array([low, high]), _known_nodes(dataset, found)
        return cls(extremes, usual, blanks, typical, spreads, leans, *by_category, nodes)

    @classmethod
    def from_state(cls, arrays: Mapping[str, np.ndarray], schema: Schema) -> "ColumnStats":
        """Rebuild from the fields by name, or raise ValueError or KeyError."""
        width, counts = len(schema.names), _category_counts(schema)
        shapes = [(2, width), (2, width), *[(width,)] * 3, (3, width), *[(counts.sum(),)] * 2]
        floats = fields(cls)[:-1]
        for field, shape in zip(floats, shapes, strict=True):
            if arrays[field.name].shape != shape or arrays[field.name].dtype.kind != "f":
                raise ValueError(f"its {field.name} have the wrong shape or type")
        typical = arrays["typical"]
        if (schema.categorical & ((typical < 0) | (typical >= counts))).any():
            raise ValueError("a typical category is unknown")
        nodes = np.asarray(arrays.get("known_nodes", ()), np.uint64)  # Format 2 has no links.
        return cls(**{f.name: arrays[f.name].astype(np.float64) for f in floats}, known_nodes=nodes)

    def promise(self, schema: Schema, values: Floats) -> Floats:
        """(rows, columns): a guess at how far each cell raises its row. -inf for a typical cell."""
        departures = _departures(values, self.typical, self.spreads)
        guess = np.einsum("krc,kc->rc", departures, self.leans)
        starts = category_starts(schema)
        for at in np.flatnonzero(schema.categorical):
            known = values[:, at] >= 0
            guess[known, at] = self.category_leans[starts[at] + values[known, at].astype(int)]
        guess[:, schema.is_content] = _FARTHEST**2  # A text can only be tried.
        guess[(values == self.typical) | (np.isnan(values) & np.isnan(self.typical))] = -np.inf
        return guess


def category_starts(schema: Schema) -> Indices:
    """(columns,): where each column's categories start in `ColumnStats.shares`."""
    counts = _category_counts(schema)
    return np.cumsum(counts) - counts


def reference_rows(dataset: Dataset) -> tuple[Indices, Indices]:
    """Some known positives and some other rows, each in a random order that never changes."""
    most = int(np.clip(_MOST_CELLS // dataset.values.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    rng = np.random.default_rng(0)
    known, others = (np.flatnonzero(side) for side in (dataset.labelled, ~dataset.labelled))
    return rng.permutation(known)[:most], rng.permutation(others)[:most]


def _known_nodes(dataset: Dataset, found: Sequence[int]) -> NDArray[np.uint64]:
    rows, keys = [*np.flatnonzero(dataset.labelled), *found], [np.empty(0, np.uint64)]
    for at in dataset.schema.of_kind("links"):
        nodes = places(dataset.values[rows, at])
        keys.append(dataset.contents[at].keys[nodes[nodes >= 0]])
    return np.unique(np.concatenate(keys))


def _category_counts(schema: Schema) -> Indices:
    return np.array([len(column.categories) for column in schema.columns]) * schema.categorical


def _shares(codes: Floats, count: int) -> Floats:
    return np.bincount(codes[codes >= 0].astype(int), minlength=count) / len(codes)


def _rarity(shares: Floats) -> Floats:
    """Puts a category or a blank on the scale of a number's squared distance in spreads."""
    return 1 / np.maximum(shares, _FARTHEST**-2)


def _departures(values: Floats, typical: Floats, spreads: Floats) -> Floats:
    """(3, rows, columns): spreads above the typical value, spreads below it, and 1 for a blank.

    Where a blank is typical, any value counts as one spread above it.
    """
    blank = np.isnan(values)
    with np.errstate(all="ignore"):
        distance = np.where(np.isnan(typical), ~blank, (values - typical) / spreads)
    distance = np.nan_to_num(distance.clip(-_FARTHEST, _FARTHEST), copy=False)
    return np.array([np.maximum(distance, 0), np.maximum(-distance, 0), blank])

"""Rows that are one case seen again. They share a fold, or a learner would know them by heart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.digests import text_hashes
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.row_keys import feature_hashes

_LONG_TEXT = 40  # Characters. Two people may well write the same shorter text.
# What more rows than this share is a category or a stock phrase, and names no case.
_LARGEST_SHARE, _LARGEST_OF_SMALL_TABLES = 0.02, 12
_TESTED_POSITIVES, _FEWEST_SUBJECTS, _MOST_SHARED = 2_000, 3, 0.1
_FEWEST_TO_TELL, _MOST_LABELLED_TOGETHER = 20, 0.2
_LARGEST_CHAIN = 0.1  # Of the rows. Beyond it, groups would leave no even folds.


def with_copies_grouped(dataset: Dataset) -> Dataset:
    """Its groups join the rows that share an id, a subject, a long text, or all their cells."""
    rows = len(dataset.labelled)
    groups = np.arange(rows) if dataset.groups is None else dataset.groups
    before = groups
    for values in _shared_values(dataset):
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        most = max(_LARGEST_SHARE * rows, min(_LARGEST_OF_SMALL_TABLES, rows / 10))
        shares = (counts[codes] > 1) & (counts[codes] <= most) & (values != 0)
        if shares.any() and not _are_coincidences(codes[shares], dataset.labelled[shares]):
            joined = _joined(groups, np.flatnonzero(shares), codes)
            largest = max(_LARGEST_CHAIN * rows, np.bincount(groups).max() + most)
            groups = joined if np.bincount(joined).max() <= largest else groups
    if not (merged := len(np.unique(before)) - len(np.unique(groups))):
        return dataset
    note = (
        "Rows with the id, the subject, a long text or all the cells of another row stay in its "
        f"fold, and count with it as one case. Such rows: {merged:,}"
    )
    return replace(dataset, groups=groups.astype(np.int64), notes=(*dataset.notes, note))


def _shared_values(dataset: Dataset) -> Iterator[np.ndarray]:
    """Arrays (rows,) in which equal values mark one case. 0 marks none."""
    for hashes in dataset.left_out.values():
        yield hashes - text_hashes([""])
    if dataset.ids is not None and len(set(dataset.ids)) < len(dataset.ids):
        yield text_hashes(dataset.ids) - text_hashes([""])
    cells = feature_hashes(dataset)
    for at in _subject_columns(dataset, cells):
        yield np.nan_to_num(dataset.values[:, at] + np.pi)
    yield cells
    for at, column in enumerate(dataset.schema.columns):
        if column.kind == "text":
            is_long = np.array([len(text) >= _LONG_TEXT for text in (*dataset.contents[at], "")])
            texts = places(dataset.values[:, at])
            yield np.where(is_long[texts], texts + 1, 0)


def _are_coincidences(codes: Indices, labelled: Flags) -> bool:
    """Whether the rows that share a code with a known positive are seldom labelled themselves.

    They are then different cases, such as two orders of one product or two clerks of one manager.
    Parting them flatters no figure, and joining them would hide fair evidence from the learners.
    """
    own = codes[labelled]
    if len(np.unique(own)) < _FEWEST_TO_TELL:
        return False
    shares = (np.bincount(own)[own] - 1) / (np.bincount(codes)[own] - 1)
    return bool(shares.mean() < _MOST_LABELLED_TOGETHER)


def _subject_columns(dataset: Dataset, cells: np.ndarray) -> Iterator[int]:
    """Columns that name a row's subject, as in a table with a row for each gene and term.

    Their values recur, and the rows with one value are all labelled, or none is. Exact copies,
    which have equal `cells` (rows,), count once: they would make every column recur.
    """
    rows = np.flatnonzero(dataset.labelled)[:_TESTED_POSITIVES]
    known = np.sort(dataset.values[rows[np.unique(cells[rows], return_index=True)[1]]], axis=0)
    distinct = 1 + (np.diff(known, axis=0) > 0).sum(axis=0)
    for at in np.flatnonzero((distinct >= _FEWEST_SUBJECTS) & (distinct <= len(known) / 1.5)):
        others = dataset.values[~dataset.labelled, at]
        is_shared = np.isin(np.unique(known[:, at]), others)
        if is_shared.mean() <= _MOST_SHARED and len(np.unique(others)) >= distinct[at]:
            yield int(at)


def _joined(groups: Indices, rows: Indices, codes: Indices) -> Indices:
    """The groups, merged wherever two of `rows` have the same code."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_code = groups.max() + 1
    size = first_code + codes.max() + 1
    links = coo_array((np.ones(len(rows)), (groups[rows], first_code + codes[rows])), (size, size))
    return np.unique(connected_components(links, directed=False)[1][groups], return_inverse=True)[1]

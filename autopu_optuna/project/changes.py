"""How a new table relates to a project's earlier ones: which row is which, and what changed."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags
from autopu_optuna.data.task import Label, Labels, labels_of
from autopu_optuna.storage.study import Study
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import CheckHistory
from autopu_optuna.tables.checks import KnownRows
from autopu_optuna.tables.row_keys import Keys, TableRows, earlier_rows, first_keys

_EXAMPLES = 10
_FEW_NEW_ROWS = 0.01  # With up to this share of new rows, earlier checks keep their places.


def next_rows(dataset: Dataset, studies: Sequence[Study], history: CheckHistory) -> TableRows:
    """For the table that follows those of `studies`, which are oldest first and may be none.

    A row keeps the key that it had. A checked row that was gone is looked for in the last table
    that had it.
    """
    keys, labels = first_keys(dataset), labels_of(dataset)
    is_new, missing = np.ones(len(keys), bool), {check.key for check in history.entries}
    changes, taken = None, np.empty(0, np.int64)
    for study in reversed(studies):
        earlier = study.rows()
        wanted = np.isin(earlier.keys, list(missing)) | (study is studies[-1])
        missing -= set(earlier.keys[wanted].tolist())
        if wanted.any():
            table = study.table()
            old = earlier_rows(dataset, table)
            is_same = is_new & (old >= 0) & wanted[old]
            keys[is_same], is_new = earlier.keys[old[is_same]], is_new & ~is_same
            taken = np.concatenate([taken, earlier.keys[wanted]])
            if study is studies[-1]:
                changes = _changes(dataset, labels, table, earlier.labels, old)
        if not missing:
            break
    # A row that matched none must not come by an earlier row's key, as a former copy of it would.
    while (clashes := is_new & np.isin(keys, taken)).any():
        keys[clashes] += 1
    outdated = studies[-1].rows().outdated_checks if studies else 0
    if changes and changes["rows_added"]["count"] > _FEW_NEW_ROWS * len(keys):
        outdated = len(history.entries)
    return TableRows(keys, labels, changes, outdated_checks=outdated)


def _changes(
    new: Dataset, labels: Labels, old: Dataset, old_labels: Labels, old_rows: np.ndarray
) -> dict[str, Any]:
    """`old_rows` has, for each new row, its place in the old table or -1."""
    is_kept = old_rows >= 0
    before = np.where(is_kept, old_labels[old_rows], Label.UNLABELLED)
    is_gone = ~np.isin(np.arange(len(old_labels)), old_rows)
    columns, old_columns = (
        [*schema.given, *(c.name for c in schema.columns if c.is_gathered or c.kind == "links")]
        for schema in (new.schema, old.schema)
    )
    return {
        "rows_added": _counted(new, ~is_kept),
        "rows_gone": _counted(old, is_gone),
        "columns_added": [name for name in columns if name not in old_columns],
        "columns_gone": [name for name in old_columns if name not in columns],
        "labels_added": _counted(new, (labels != before) & (labels != Label.UNLABELLED)),
        "labels_gone": _counted(new, (labels != before) & (labels == Label.UNLABELLED)),
    }


def _counted(dataset: Dataset, rows: Flags) -> dict[str, Any]:
    examples = np.flatnonzero(rows)[:_EXAMPLES].tolist()
    return {"count": int(rows.sum()), "examples": [dataset.name_of(row) for row in examples]}


def known_rows(
    dataset: Dataset, keys: Keys, earlier: Sequence[Study], history: CheckHistory
) -> KnownRows:
    """The rows that a file may name, where the table follows those of the `earlier` studies."""
    gone: dict[int, str] = {}
    if earlier:  # A row may have been checked just before it left the table.
        last_keys = earlier[-1].rows().keys
        if rows := np.flatnonzero(~np.isin(last_keys, keys)).tolist():
            last = earlier[-1].table()
            gone = {int(last_keys[row]): str(last.name_of(row)) for row in rows}
    checked = {check.key: check.name for check in history.entries}
    moved = moved_numbers(keys, earlier) if dataset.ids is None else ()
    return KnownRows.of(dataset, keys, checked | gone, moved)


def moved_numbers(keys: Keys, studies: Sequence[Study]) -> Collection[str]:
    """The row numbers, from 1, that stood for another row in a table of `studies`."""
    is_moved = np.zeros(len(keys), bool)
    for study in studies:
        earlier = study.rows().keys[: len(keys)]
        is_moved[: len(earlier)] |= earlier != keys[: len(earlier)]
    return {str(row + 1) for row in np.flatnonzero(is_moved).tolist()}

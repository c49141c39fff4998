"""Columns that were filled in because a row is known, and so give its label away."""

import numpy as np

from autopu_optuna.arrays import Indices
from autopu_optuna.tables import Dataset

_FEWEST_MARKED = 4
_MOST_OTHERS = 0.05  # Other rows with the mark, for each known positive that has it.
_TESTED_ROWS = 500


def marker_columns(dataset: Dataset) -> dict[str, Indices]:
    """By name, each column that is set for most known positives and for almost no other row.

    With each come the known positives that it marks. A cell is set if it differs from the others'.
    """
    known, others = np.flatnonzero(dataset.labelled), np.flatnonzero(~dataset.labelled)
    some = np.nan_to_num(dataset.values[others[:: len(others) // _TESTED_ROWS + 1]], nan=np.inf)
    usual = np.sort(some, axis=0)[len(some) // 2]
    found = {}
    for at in np.flatnonzero((some == usual).mean(axis=0) > 0.8).tolist():
        is_set = np.nan_to_num(dataset.values[:, at], nan=np.inf) != usual[at]
        marked = known[is_set[known]]
        is_most = len(marked) >= max(len(known) / 2, _FEWEST_MARKED)
        if is_most and is_set[others].sum() <= _MOST_OTHERS * len(marked):
            found[dataset.schema.names[at]] = marked
    return found

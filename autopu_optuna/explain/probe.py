"""Ask a model how a row would score with one cell changed. It needs only `Branch.score`."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.sample import Sample, held_out_folds
from autopu_optuna.ensemble.model import Model
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.tables import Contents, Dataset, Rows

ALL_BRANCHES = -1
BLOCK_CELLS = 2_000_000
_BLOCK_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    """`values` is (rows, columns). `branches` has the one that scores each row, or ALL_BRANCHES."""

    model: Model
    values: Floats
    contents: Contents
    branches: Indices

    @classmethod
    def for_new_rows(cls, model: Model, rows: Rows | Dataset) -> "Probe":
        return cls(model, rows.values, rows.contents, np.full(len(rows.values), ALL_BRANCHES))

    @classmethod
    def for_fitted_rows(cls, model: Model, dataset: Dataset, sample: Sample) -> "Probe":
        """A row goes to the branch that held it or its group out, as its own score did."""
        folds = held_out_folds(dataset, sample).astype(np.intp)
        branches = np.where(folds < 0, ALL_BRANCHES, folds % len(model.branches))
        return cls(model, dataset.values, dataset.contents, branches)

    def costs(self, rows: Indices) -> Indices:
        """How many branches score each row."""
        return np.where(self.branches[rows] == ALL_BRANCHES, len(self.model.branches), 1)

    def scores(self, rows: Indices, change: tuple[Indices, Floats] | None = None) -> Floats:
        """A score for each entry of `rows`. `change` has a column and its new value for each."""
        total, branches = np.zeros(len(rows)), self.branches[rows]
        step = max(1, min(_BLOCK_ROWS, BLOCK_CELLS // self.values.shape[1]))
        with one_blas_thread():
            for index, branch in enumerate(self.model.branches):
                own = np.flatnonzero((branches == index) | (branches == ALL_BRANCHES))
                for start in range(0, len(own), step):
                    block = own[start : start + step]
                    values = self.values[rows[block]]
                    if change:
                        values[np.arange(len(block)), change[0][block]] = change[1][block]
                    total[block] += branch.score(values, self.contents)
        return total / self.costs(rows)

    def falls(self, rows: Indices, columns: Indices, stand_ins: Floats) -> Floats:
        """For each entry: how far the row's score falls when that column takes that value."""
        distinct, places = np.unique(rows, return_inverse=True)
        # In one call: first the rows as they are, with their first cell set to itself.
        same = np.zeros(len(distinct), np.intp), self.values[distinct, 0]
        change = np.append(same[0], columns), np.append(same[1], stand_ins)
        before, after = np.split(self.scores(np.append(distinct, rows), change), [len(distinct)])
        return before[places] - after

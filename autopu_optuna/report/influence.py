"""What a column does to a row's score: the fall when it is set to its typical value.

This works for any model. Its cost is held to a fixed budget, counted in arithmetic and not in
seconds, so that the same study always gives the same report.
"""

from dataclasses import dataclass, replace

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers.state import to_state
from autopu_optuna.data.sample import Sample
from autopu_optuna.model.model import Model
from autopu_optuna.tables import Dataset

_BUDGET = 4_000_000_000  # Multiplications, roughly.
_CELL_COST = 100  # Copying and preparing one value.
_FEWEST_RESCORED, _MOST_RESCORED = 900, 12_000
_FEWEST_ROWS, _ENOUGH_ROWS, _MOST_ROWS = 40, 100, 200  # Those over which importance is averaged.
_ENOUGH_COLUMNS = 30
_REFERENCE_ROWS, _BLOCK_CELLS = 2_000, 2_000_000


@dataclass(frozen=True)
class Influence:
    """
    Attributes
    ----------
    typical : Each column's usual value among the unlabelled rows.
    falls : By explained row and column, and 0 where the column was not tried.
    importance : Each column's mean absolute fall, over `averaged_rows` rows.
    fewest_tried : The least number of columns that any row had tried.
    """

    typical: Floats
    falls: Floats
    importance: Floats
    averaged_rows: int
    fewest_tried: int


def influence(model: Model, dataset: Dataset, sample: Sample, explained: Indices) -> Influence:
    width, rng = dataset.values.shape[1], np.random.default_rng(0)
    most = max(_MOST_ROWS // 2, min(_REFERENCE_ROWS, _BLOCK_CELLS // width))
    known, others = (
        rng.permutation(np.flatnonzero(side))[:most]
        for side in (dataset.labelled, ~dataset.labelled)
    )
    probe = _Probe(model, dataset, sample, typical_values(dataset, others))
    gap = probe.inputs(known).mean(axis=0) - probe.inputs(others).mean(axis=0)

    budget = _affordable_rows(model)
    per_row = min(width, budget // 3 // max(len(explained), 1))
    promising = np.argsort(-probe.guess(explained, gap), axis=1, kind="stable")[:, :per_row]
    falls = probe.falls(explained, promising)

    rows, columns = _worth_trying(probe, known, others, gap, budget - promising.size)
    importance = np.abs(probe.falls(rows, np.tile(columns, (len(rows), 1)))).mean(axis=0)
    return Influence(probe.typical, falls, importance, len(rows), min(per_row, len(columns)))


def _worth_trying(
    probe: "_Probe", known: Indices, others: Indices, gap: Floats, budget: int
) -> tuple[Indices, Indices]:
    """Rows and columns for the importances. A cell that is typical already costs nothing."""

    def first(count: float) -> Indices:
        return np.concatenate([known[: int(count) // 2], others[: int(count) // 2]])

    rows = first(_MOST_ROWS)
    order = np.argsort(-np.abs(probe.guess(rows, gap)).mean(axis=0), kind="stable")
    cost_per_row = np.maximum(probe.untypical(rows).mean(axis=0)[order].cumsum(), 1)
    with_all, with_enough = budget / cost_per_row[[-1, min(_ENOUGH_COLUMNS, len(order)) - 1]]
    rows = first(np.clip(max(with_all, min(with_enough, _ENOUGH_ROWS)), _FEWEST_ROWS, _MOST_ROWS))
    return rows, order[probe.untypical(rows).sum(axis=0)[order].cumsum() <= budget]


def typical_values(dataset: Dataset, rows: Indices) -> Floats:
    """The median or commonest category, or a blank where most of the cells are blank."""
    ordered = np.sort(dataset.values[rows], axis=0)  # Blanks come last.
    filled = np.count_nonzero(~np.isnan(ordered), axis=0)
    typical = ordered[np.maximum(filled - 1, 0) // 2, np.arange(len(filled))]
    for column in np.flatnonzero(dataset.schema.categorical & (filled > 0)):
        typical[column] = np.bincount(ordered[: filled[column], column].astype(int)).argmax()
    return np.where(2 * filled < len(rows), np.nan, typical)


def _affordable_rows(model: Model) -> int:
    """Scoring a row reads each of a predictor's numbers at most about once."""
    branch = max(model.branches, key=lambda branch: len(branch.predictors))
    numbers = sum(a.size for each in branch.predictors for a in to_state(each)[1].values())
    cells = len(model.schema.names) + branch.preparer.width * len(branch.predictors)
    rows = _BUDGET // (numbers + _CELL_COST * cells)
    return int(np.clip(rows, _FEWEST_RESCORED, _MOST_RESCORED))


@dataclass(frozen=True)
class _Probe:
    model: Model
    dataset: Dataset
    sample: Sample
    typical: Floats

    def inputs(self, rows: Indices) -> Floats:
        return self.model.branches[0].preparer.transform(self.dataset.values[rows])

    def guess(self, rows: Indices, gap: Floats) -> Floats:
        """A linear stand-in for the falls, to choose columns when not all can be tried."""
        preparer = self.model.branches[0].preparer
        terms = (self.inputs(rows) - preparer.transform(self.typical[None])) * gap
        sums = [np.bincount(preparer.sources, row, len(self.typical)) for row in terms]
        return np.reshape(sums, (len(rows), len(self.typical)))

    def untypical(self, rows: Indices) -> Flags:
        values = self.dataset.values[rows]
        return (values != self.typical) & ~(np.isnan(values) & np.isnan(self.typical))

    def falls(self, rows: Indices, columns: Indices) -> Floats:
        """`columns` has a line of columns to try for each row."""
        falls, branches = np.zeros((len(rows), len(self.typical))), self._branches(rows)
        step, untypical = max(1, _BLOCK_CELLS // len(self.typical)), self.untypical(rows)
        for index, branch in enumerate(self.model.branches):
            own, model = np.flatnonzero(branches == index), replace(self.model, branches=(branch,))
            before = np.zeros(len(rows))
            before[own] = model.score(self.dataset.values[rows[own]])
            places, tried = np.repeat(own, columns.shape[1]), columns[own].ravel()
            differs = untypical[places, tried]
            places, tried = places[differs], tried[differs]
            for start in range(0, len(places), step):
                place, column = places[start : start + step], tried[start : start + step]
                changed = self.dataset.values[rows[place]]
                changed[np.arange(len(place)), column] = self.typical[column]
                falls[place, column] = before[place] - model.score(changed)
        return falls

    def _branches(self, rows: Indices) -> Indices:
        """The branch that held each row out. No branch saw a row outside the sample."""
        near = np.searchsorted(self.sample.rows, rows).clip(max=len(self.sample.rows) - 1)
        return self.sample.folds[near].astype(np.intp) % len(self.model.branches)

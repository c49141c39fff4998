"""Numbers and dates as inputs: their values, the parts of dates, and where the gaps are."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.digests import digest
from autopu_optuna.features.column_encoder import (
    ColumnEncoder,
    Cost,
    Encoding,
    Fitting,
    Indicators,
    Inputs,
)
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.tables import Contents, Dataset
from autopu_optuna.tables.schema import Column, Schema

MOST_NUMBERS = 300
_QUANTILES, _QUANTILE_ROWS = 32, 20_000
_TREND_SIZE = 0.5  # Under one penalty, a smaller input has less say.
_DATE_PARTS = 3
_FEWEST_GAPS = 5
_LEARNING_CELLS = 2_000_000  # Medians and scales need no more.
_LAST_DAY = 3e6  # Since 1970, either way. A calendar has no use for more.


class Part(IntEnum):
    """Saved models hold these numbers."""

    VALUE = 0
    GAP = 1
    MONTH = 2
    WEEKDAY = 3
    DAY = 4
    HOUR = 5


@dataclass(frozen=True, eq=False)
class Numbers(ColumnEncoder):
    """Input i is part `parts[i]` of column `sources[i]`, before `preparer` standardises it.

    For a sparse encoding, an input's place among its `knots` (inputs, 32) gives its normal score
    in `trends` (inputs, 33) and, with `steps`, an indicator. For a dense one, both are empty.
    """

    example_counts: ClassVar[Mapping[str, int]] = {"numbers": 5}
    sources: Indices
    parts: Indices
    preparer: Preparer
    steps: bool
    knots: Floats
    trends: Floats

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["Numbers", None]]:
        """One encoder for all numbers and dates, with at most `most_numbers` inputs."""
        task, step = fitting.task, fitting.task.values.size // _LEARNING_CELLS + 1
        if step > 1:
            sides = (np.flatnonzero(side) for side in (task.labelled, ~task.labelled))
            task = task.take(
                np.concatenate([side[:: min(step, len(side) // 500 + 1)] for side in sides])
            )
        if not (plan := _plan(task)):
            return
        sources, parts = np.array(plan, np.intp).T.copy()
        schema, inputs = _schema_of_numbers(len(plan)), _expanded(task.values, sources, parts)
        preparer = Preparer.fit(schema, inputs, task.labelled, max_features=fitting.most_numbers)
        knots = trends = np.empty(0)
        if fitting.encoding.sparse:
            some = fitting.task.values[:: len(fitting.task.values) // _QUANTILE_ROWS + 1]
            knots, trends = _knots_and_trends(preparer.transform(_expanded(some, sources, parts)))
        yield cls(sources, parts, preparer, fitting.encoding.steps, knots, trends), None

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        return Inputs([self.preparer.transform(_expanded(values, self.sources, self.parts))])

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        [standardised] = self.dense(schema, values, contents).scaled
        ranks, steps = _ranks(standardised, self.knots), []
        if self.steps:
            steps = [Indicators(own // 2, _QUANTILES // 2 + 1, are_steps=True) for own in ranks]
        return Inputs([np.take_along_axis(self.trends, ranks, axis=1).T.copy()], indicators=steps)

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        """The inputs from numbers and dates."""
        kinds = Counter(column.kind for column in dataset.schema.columns)
        return {"numbers": min(kinds["number"] + (1 + _DATE_PARTS) * kinds["date"], MOST_NUMBERS)}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        numbers = counts["numbers"]
        if not encoding.sparse:
            return Cost(numbers, nanoseconds=15 * numbers)
        return Cost(2 * numbers if encoding.steps else numbers, nanoseconds=30 * numbers)

    @property
    def screened(self) -> bool:
        return self.preparer.screened

    def to_state(self) -> dict[str, Any]:
        state = super().to_state()
        return {f"preparer_{k}": v for k, v in state.pop("preparer").to_state().items()} | state

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Numbers":
        own = {k: v for k, v in state.items() if not k.startswith("preparer_")}
        rest = {k.removeprefix("preparer_"): np.asarray(state[k]) for k in state.keys() - own}
        schema = _schema_of_numbers(len(own["sources"]))
        return cls(**own, preparer=Preparer.from_state(rest, schema))


def _knots_and_trends(X: Floats) -> tuple[Floats, Floats]:
    places = (np.arange(1, _QUANTILES + 1) * len(X)) // (_QUANTILES + 1)
    knots = np.sort(X, axis=0)[places].T.copy()
    counts = np.array([np.bincount(r, minlength=_QUANTILES + 1) for r in _ranks(X, knots)])
    shares = (counts.cumsum(axis=1) - counts / 2) / len(X)
    return knots, _TREND_SIZE * ndtri(shares.clip(0.005, 0.995))


def _ranks(X: Floats, knots: Floats) -> Indices:
    """(inputs, rows): how many of its knots lie below each value."""
    return np.array([own.searchsorted(column) for own, column in zip(knots, X.T, strict=True)])


def _schema_of_numbers(width: int) -> Schema:
    names = tuple(map(str, range(width)))
    return Schema(tuple(map(Column, names)), names)


def _plan(task: Task) -> list[tuple[int, Part]]:
    plan, patterns = [], set()
    for at, column in enumerate(task.schema.columns):
        if not column.is_ordered:
            continue
        plan.append((at, Part.VALUE))
        gaps = np.isnan(values := task.values[:, at])
        # Columns from one source often lack the same rows, which is one fact.
        if gaps.sum() >= _FEWEST_GAPS and (pattern := digest(gaps)) not in patterns:
            patterns.add(pattern)
            plan.append((at, Part.GAP))
        if column.kind == "date":
            plan += [(at, Part.MONTH), (at, Part.WEEKDAY), (at, Part.DAY)]
            if (values % 1 > 0).any():
                plan.append((at, Part.HOUR))
    return plan


def _expanded(values: Floats, sources: Indices, parts: Indices) -> Floats:
    out = values.take(sources, axis=1)
    for at in np.flatnonzero(parts):
        gaps = np.isnan(out[:, at])
        if parts[at] == Part.GAP:
            out[:, at] = gaps
        else:
            out[~gaps, at] = _date_part(out[~gaps, at].clip(-_LAST_DAY, _LAST_DAY), Part(parts[at]))
    return out


def _date_part(days: Floats, part: Part) -> np.ndarray:
    if part == Part.HOUR:
        return days % 1 * 24
    if part == Part.WEEKDAY:
        return (np.floor(days) + 3) % 7  # From Monday. 1970 began on a Thursday.
    dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return months.astype(np.int64) % 12 if part == Part.MONTH else (dates - months).astype(np.int64)

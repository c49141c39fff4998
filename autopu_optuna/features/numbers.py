"""Numbers and dates as inputs: their values, the parts of dates, and where the gaps are."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.digests import digest
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.tables.schema import Column, Schema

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
class Numbers:
    """Input i is part `parts[i]` of column `sources[i]`, before `preparer` standardises it."""

    sources: Indices
    parts: Indices
    preparer: Preparer

    @classmethod
    def fit(cls, task: Task, most: int) -> "Numbers | None":
        """None for a table without numbers or dates. At most `most` inputs are kept."""
        step = task.values.size // _LEARNING_CELLS + 1
        if step > 1:
            sides = (np.flatnonzero(side) for side in (task.labelled, ~task.labelled))
            task = task.take(
                np.concatenate([side[:: min(step, len(side) // 500 + 1)] for side in sides])
            )
        if not (plan := _plan(task)):
            return None
        sources, parts = np.array(plan, np.intp).T.copy()
        inputs = _expanded(task.values, sources, parts)
        schema = schema_of_numbers(len(plan))
        return cls(sources, parts, Preparer.fit(schema, inputs, task.labelled, max_features=most))

    def encode(self, values: Floats) -> Floats:
        """(rows, `preparer.width`), finite and standardised."""
        return self.preparer.transform(_expanded(values, self.sources, self.parts))


def schema_of_numbers(width: int) -> Schema:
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
            plan += [(at, Part.HOUR)] * bool((values % 1 > 0).any())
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

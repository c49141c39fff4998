"""Importances and response curves, laid out for the page's own drawings.

They are plain SVG and HTML, because they show the user's text, in which Plotly would read markup.
"""

from dataclasses import dataclass, field

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.explain.influence import Influence, Response
from autopu_optuna.report.cells import cell
from autopu_optuna.tables import Schema
from autopu_optuna.tables.schema import Column

_COLUMNS, _LEAST_SHARE = 15, 0.005
_FEWEST_POINTS, _MOST_TICKS = 4, 60
_SKEWED = 0.1  # The axis is logarithmic if the middle value lies in this first share of it.


@dataclass(frozen=True)
class Drawing:
    """`heights` are probabilities, one for each of `labels`.

    A curve has the `places` of its points from 0 to 1, and `ticks` for known positives. Bars have
    neither.
    """

    name: str
    labels: list[str]
    heights: list[float]
    places: list[float] = field(default_factory=list)
    ticks: list[float] = field(default_factory=list)
    is_logarithmic: bool = False


def important(schema: Schema, found: Influence) -> list[tuple[str, float]]:
    """Column names, each with its importance as a share of the greatest."""
    sizes = found.importance
    order = np.argsort(-sizes, kind="stable")[:_COLUMNS]
    order = order[sizes[order] > max(_LEAST_SHARE * sizes.max(), 1e-9)]
    return [(schema.names[at], float(sizes[at] / sizes.max())) for at in order]


def drawings(schema: Schema, found: Influence) -> list[Drawing]:
    return [_drawing(schema.columns[each.column], each) for each in found.responses]


def _drawing(column: Column, response: Response) -> Drawing:
    values, heights = response.values, response.probabilities.tolist()
    labels = [cell(column, value, rounded=True) for value in values.tolist()]
    is_ordered = column.is_ordered and np.isfinite(values).all()
    if not is_ordered or len(values) < _FEWEST_POINTS:
        return Drawing(column.name, labels, heights)
    low, middle, high = values[[0, len(values) // 2, -1]] / 2  # Halves cannot overflow.
    is_logarithmic = column.kind == "number" and low >= 0 and middle - low < _SKEWED * (high - low)

    def places(some: Floats) -> list[float]:
        some = np.concatenate([values[[0, -1]], some]) / 2
        if is_logarithmic:
            some = np.log(some + (0 if low else values[1] / 2))
        return ((some[2:] - some[0]) / (some[1] - some[0])).round(3).tolist()

    known = response.known[(response.known >= values[0]) & (response.known <= values[-1])]
    ticks = places(known[:_MOST_TICKS])
    return Drawing(column.name, labels, heights, places(values), ticks, bool(is_logarithmic))

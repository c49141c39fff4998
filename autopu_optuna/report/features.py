"""The top of the shortlist and the columns that matter, in the user's own names and values."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.model.result import FitResult
from autopu_optuna.report.influence import Influence
from autopu_optuna.report.sheets import id_column
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.schema import Column

_REASONS, _COLUMNS = 3, 15
_MINOR = 0.1  # A reason with less than this share of the row's first is left out.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Reason:
    column: str
    value: str
    typical: str


@dataclass(frozen=True)
class Listed:
    id: str
    probability: float
    reasons: list[Reason]


def listed(result: FitResult, rows: Indices, found: Influence) -> list[Listed]:
    dataset = result.dataset

    def reason(row: int, at: int) -> Reason:
        column = dataset.schema.columns[at]
        return Reason(
            column.name, cell(column, dataset.values[row, at]), cell(column, found.typical[at])
        )

    [ids] = id_column(dataset.schema, dataset.ids, rows).values()
    return [
        Listed(
            str(name),
            float(result.probabilities[row]),
            [reason(row, at) for at in _largest(falls, _REASONS, _MINOR)],
        )
        for name, row, falls in zip(ids, rows, found.falls, strict=True)
    ]


def important(dataset: Dataset, found: Influence) -> list[tuple[str, float]]:
    """Column names, each with its importance as a share of the greatest."""
    return [
        (dataset.schema.names[at], float(found.importance[at] / found.importance.max()))
        for at in _largest(found.importance, _COLUMNS, 0.005)
    ]


def cell(column: Column, value: float) -> str:
    if not np.isfinite(value):
        return "blank"
    if column.kind == "category":
        return (column.spellings or column.categories)[int(value)]
    if column.kind == "date":
        moment = np.datetime64(round(value * 86_400), "s")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:,.0f}" if 9_999 < abs(value) < 1e12 else f"{value:.4g}"


def _largest(sizes: Floats, count: int, least_share: float) -> list[int]:
    order = np.argsort(-sizes, kind="stable")[:count]
    return order[sizes[order] > max(least_share * sizes.max(), _ROUNDING)].tolist()

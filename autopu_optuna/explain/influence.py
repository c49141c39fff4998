"""What each column does to the scores of many rows: its importance, and its response curve."""

from dataclasses import dataclass, replace

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.ensemble.column_stats import reference_rows
from autopu_optuna.explain.probe import Probe
from autopu_optuna.explain.reasons import seen_by
from autopu_optuna.tables import Dataset

_FEWEST_ROWS, _MOST_ROWS, _ENOUGH_COLUMNS = 40, 200, 30
_CURVES, _CURVE_ROWS, _POINTS, _CATEGORIES = 6, 24, 11, 6
_LEAST_SHARE = 0.1  # Of the greatest importance, for a curve.


@dataclass(frozen=True)
class Response:
    """The mean probability of some rows, with `column` set to each of `values` in turn.

    `known` has the column's values in some of the known positives.
    """

    column: int
    values: Floats
    probabilities: Floats
    known: Floats


@dataclass(frozen=True)
class Influence:
    """`importance` is each column's mean absolute fall over `averaged_rows`, or 0 if untried."""

    importance: Floats
    averaged_rows: int
    responses: list[Response]


def influence(probe: Probe, dataset: Dataset, scorings: int) -> Influence:
    """Over known positives and other rows in equal numbers, each scored by one branch."""
    model, seen = probe.model, seen_by(probe.model)
    probe = replace(probe, branches=np.maximum(probe.branches, 0))
    known, others = reference_rows(dataset)

    def first(count: int) -> Indices:
        return np.concatenate([known[: count // 2], others[: count // 2]])

    # A cell that is typical already costs nothing, so a sparse table affords more rows.
    promise = seen.promise(model.schema, probe.values[first(_MOST_ROWS)])
    untypical = promise > -np.inf
    order = np.argsort(-np.abs(np.where(untypical, promise, 0)).sum(axis=0), kind="stable")
    cost = max(untypical.mean(axis=0)[order[:_ENOUGH_COLUMNS]].sum(), 1)
    rows = first(int(np.clip(scorings / cost, _FEWEST_ROWS, _MOST_ROWS)))
    untypical = seen.promise(model.schema, probe.values[rows])[:, order] > -np.inf
    affordable = max(_ENOUGH_COLUMNS, int((untypical.sum(axis=0).cumsum() <= scorings).sum()))
    places, ranks = untypical[:, :affordable].nonzero()
    falls = probe.falls(rows[places], order[ranks], seen.typical[order[ranks]])
    importance = np.bincount(order[ranks], np.abs(falls), len(order)) / len(rows)

    main = np.argsort(-importance, kind="stable")[:_CURVES]
    main = main[importance[main] > max(_LEAST_SHARE * importance.max(), 1e-9)]
    main = main[~model.schema.is_content[main]]
    responses = _responses(probe, main.tolist(), first(_CURVE_ROWS), known, others)
    return Influence(importance, len(rows), responses)


def _responses(
    probe: Probe, columns: list[int], rows: Indices, known: Indices, others: Indices
) -> list[Response]:
    """All are scored in one call, because each call has a cost of its own."""
    model, grids = probe.model, {}
    for at in columns:
        groups = [probe.values[each, at] for each in (known, others)]
        if len(grid := _grid(groups, is_ordered=model.schema.columns[at].is_ordered)) > 1:
            grids[at] = grid, groups[0][~np.isnan(groups[0])]
    if not grids:
        return []
    sizes, points = [len(grid) for grid, _ in grids.values()], [grid for grid, _ in grids.values()]
    change = np.repeat([*grids], sizes).repeat(len(rows)), np.concatenate(points).repeat(len(rows))
    probabilities = model.probability_of(probe.scores(np.tile(rows, sum(sizes)), change))
    means = np.split(probabilities.reshape(-1, len(rows)).mean(axis=1), np.cumsum(sizes)[:-1])
    return [
        Response(at, grids[at][0], own, grids[at][1]) for at, own in zip(grids, means, strict=True)
    ]


def _grid(groups: list[Floats], *, is_ordered: bool) -> Floats:
    """Values that occur, with the two groups weighing the same. Few values include a blank."""
    values = np.concatenate(groups)
    weights = np.concatenate([np.full(len(group), 1 / len(group)) for group in groups])
    distinct, places = np.unique(values, return_inverse=True)
    if not is_ordered or len(distinct) <= _CATEGORIES:
        commonest = np.argsort(-np.bincount(places, weights), kind="stable")[:_CATEGORIES]
        return distinct[np.sort(commonest)]
    filled, levels = ~np.isnan(values), np.linspace(0.01, 0.99, _POINTS)
    grid = np.quantile(values[filled], levels, weights=weights[filled], method="inverted_cdf")
    return np.unique(grid)

"""The report's tables for an experiment of one fold, in which no rows are held out for testing.

A method is judged by its shortlist of the whole table, or on test rows that the dataset brings.
"""

from statistics import fmean

from autopu_optuna.evaluation.cells import Cell, Scenario, rows_of
from autopu_optuna.evaluation.splits import TOP
from autopu_optuna.evaluation.summaries import ReportTable, failures, mean_of

MEASURES = {
    "shortlist_average_precision": "Average precision",
    "hits": f"Hits in the top {TOP}",
    "auc": "AUC",
}
_FORMATS = {"shortlist_average_precision": ".3f", "hits": ".0f", "auc": ".4f", "cpu_seconds": ".1f"}
_TITLES = MEASURES | {"cpu_seconds": "CPU seconds"}
_MOST_LISTED = 40  # Datasets. The results file has them all.


def _has(cells: dict[str, Cell], name: str) -> bool:
    return all(row[name] is not None for row in rows_of(cells))


def _measured(scenario: Scenario) -> list[str]:
    complete = scenario.complete().values()
    return [name for name in _TITLES if any(_has(cells, name) for cells in complete)]


def means(scenario: Scenario) -> ReportTable:
    names, rows = _measured(scenario), []
    for method, cells in scenario.complete().items():
        shown = [format(mean_of(cells, n), _FORMATS[n]) if _has(cells, n) else "" for n in names]
        longest = max(row["cpu_seconds"] for row in rows_of(cells))
        rows.append([method, str(len(cells)), *shown, f"{longest:.1f}"])
    note = (
        "Average precision and hits are the shortlist's, and the AUC is on the test rows. Means "
        "over different datasets cannot be compared."
    )
    header = ["Method", "Datasets", *(_TITLES[name] for name in names), "Most CPU seconds"]
    return ReportTable("Means over datasets", note, header, rows)


def _by_dataset(scenario: Scenario, name: str) -> ReportTable:
    def shown(cell: Cell) -> str:
        if not cell.is_complete:
            return cell.state
        return format(cell.value(name), _FORMATS[name]) if _has({"": cell}, name) else ""

    listed = scenario.datasets if len(scenario.datasets) <= _MOST_LISTED else []
    rows = [[each, *(shown(cells[each]) for cells in scenario.cells.values())] for each in listed]
    header = ["Dataset", *scenario.cells]
    return ReportTable(f"{_TITLES[name]} by dataset", "Means over the seeds.", header, rows)


def _estimates(scenario: Scenario) -> ReportTable:
    rows = []
    for method, cells in scenario.complete().items():
        for name, title in (("hits", MEASURES["hits"]), ("hidden_positives", "Hidden positives")):
            judged = [
                (r[name], *r["estimates"][name])
                for r in rows_of(cells)
                if name in (r["estimates"] or {})
            ]
            if judged:
                error = fmean(abs(estimate - truth) for truth, estimate, _, _ in judged)
                covered = fmean(low <= truth <= high for truth, _, low, high in judged)
                rows.append([method, title, str(len(judged)), f"{error:.1f}", f"{covered:.0%}"])
    header = ["Method", "Estimate", "Runs that gave it", "Mean absolute error", "Coverage"]
    return ReportTable("Estimates", "Coverage is that of the 90% interval.", header, rows)


def tables(scenario: Scenario) -> list[ReportTable]:
    by_dataset = (_by_dataset(scenario, name) for name in _measured(scenario))
    found = [means(scenario), failures(scenario), *by_dataset, _estimates(scenario)]
    return [table for table in found if table.rows]

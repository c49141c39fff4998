"""The tables of a report. Each summarises one scenario, or several shares hidden."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from autopu_optuna.evaluation import statistics
from autopu_optuna.evaluation.cells import POOLED, Cell, Scenario, pooled, rows_of
from autopu_optuna.evaluation.gene_frequencies import gene_frequencies
from autopu_optuna.evaluation.published import Published
from autopu_optuna.evaluation.shares import ShareSeries

MEASURES = {
    "f_measure": "F-measure",
    "precision": "Precision",
    "recall": "Recall",
    "average_precision": "Average precision",
}
_CHECK_COUNTS = {"checked": "Rows checked", "found": "Found", "found_at_top": "Found at the top"}


@dataclass(frozen=True)
class ReportTable:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def mean_of(cells: dict[str, Cell], name: str) -> float:
    return fmean(cell.value(name) for cell in cells.values())


def cpu_seconds(cells: dict[str, Cell]) -> tuple[float, bool]:
    """The mean for one fold, and whether it is too low to compare."""
    is_partial = any(row["cache"] in ("shared", "storage") for row in rows_of(cells))
    return mean_of(cells, "cpu_seconds"), is_partial


def means(scenario: Scenario) -> ReportTable:
    rows, complete, comparable = [], scenario.complete(), scenario.comparable()
    total = len(scenario.scored_datasets())
    for method, cells in complete.items():
        count = str(total) if method in comparable else f"only {len(cells)} of {total}"
        seconds, is_partial = cpu_seconds(cells)
        scores = [f"{mean_of(cells, name):.3f}" for name in MEASURES]
        rows.append([method, count, *scores, f"{seconds:.2f}" + "†" * is_partial])
    note = "CPU seconds are for one fold."
    if any(row[-1].endswith("†") for row in rows):
        note += " † Too low: it reused other methods' fits, or other workers could help."
    if len(comparable) < len(complete):
        note += " Means over different datasets cannot be compared."
    header = ["Method", "Datasets", *MEASURES.values(), "CPU seconds"]
    return ReportTable("Means over datasets", note, header, rows)


def ranks(scenario: Scenario, measure: str = "f_measure") -> ReportTable:
    cells, datasets = scenario.comparable(), scenario.scored_datasets()
    methods, rows = list(cells), []
    if len(methods) > 1:
        scores = np.array([[cells[m][d].value(measure) for m in methods] for d in datasets])
        average = statistics.average_ranks(scores)
        best, *others = np.lexsort((-scores.mean(axis=0), average))
        p_values = [statistics.wilcoxon(scores[:, best], scores[:, at]) for at in others]
        rows.append([methods[best], f"{average[best]:.2f}", "", "", ""])
        for at, p, adjusted in zip(others, p_values, statistics.holm(p_values), strict=True):
            differs = "yes" if adjusted < statistics.ALPHA else "no"
            rows.append([methods[at], f"{average[at]:.2f}", f"{p:.3g}", f"{adjusted:.3g}", differs])
    note = (
        f"By {MEASURES[measure]}, among the methods that are complete on all {len(datasets)} "
        "datasets with results. The first is tested against each other one (two-sided Wilcoxon "
        "signed-rank)."
    )
    header = ["Method", "Average rank", "p", "p after Holm", f"Differs at {statistics.ALPHA}"]
    return ReportTable(f"{MEASURES[measure]} ranks", note, header, rows)


def by_dataset(scenario: Scenario, published: Published, measure: str = "f_measure") -> ReportTable:
    printed = {method: published.of(scenario, method, measure) for method in scenario.cells}

    def shown(method: str, dataset: str) -> str:
        cell = scenario.cells[method][dataset]
        ours = f"{cell.value(measure):.3f}" if cell.is_complete else cell.state
        if figure := printed[method].get(dataset):
            return f"{ours} ({figure.value:.3f}{'?' * figure.is_suspect})"
        return ours

    note = "Pooled over the test folds, and averaged over seeds."
    if any(printed.values()):
        note += " Published figures are in brackets, with ? where their file calls them suspect."
    rows = [[name, *(shown(m, name) for m in scenario.cells)] for name in scenario.datasets]
    return ReportTable(f"{MEASURES[measure]} by dataset", note, ["Dataset", *scenario.cells], rows)


def against_published(scenario: Scenario, published: Published) -> ReportTable:
    complete = {method.lower(): cells for method, cells in scenario.complete().items()}
    rows = []
    for method in published.methods:
        for measure in POOLED:
            printed, cells = published.of(scenario, method, measure), complete.get(method, {})
            if names := [name for name in printed if name in cells or not cells]:
                theirs = fmean(printed[name].value for name in names)
                ours = mean_of({name: cells[name] for name in names}, measure) if cells else None
                beside = ["", ""] if ours is None else [f"{ours:.3f}", f"{ours - theirs:+.3f}"]
                rows.append([method, MEASURES[measure], str(len(names)), f"{theirs:.3f}", *beside])
    header = ["Method", "Measure", "Datasets", "Published", "Ours", "Difference"]
    note = "Means over the same datasets. The published ones are from other folds and other code."
    return ReportTable("Published figures", note, header, rows)


def correlations(scenario: Scenario) -> ReportTable:
    def against_share(cells: dict[str, Cell], values: dict[str, float]) -> str:
        shares = [cells[name].value("share_of_positives") for name in values]
        r = statistics.pearson(shares, list(values.values()))
        return "" if r is None else f"{r:+.2f} ({statistics.strength(r)})"

    rows = []
    for method, cells in scenario.complete().items():
        scores = {name: cell.value("f_measure") for name, cell in cells.items()}
        counts = {name: fmean(c) for name, cell in cells.items() if (c := _iteration_counts(cell))}
        if any(found := [against_share(cells, scores), against_share(cells, counts)]):
            rows.append([method, *found])
    header = ["Method", "F-measure", "Chosen iteration_count_1a"]
    return ReportTable("Correlation with the share of positives", "Pearson's r.", header, rows)


def _iteration_counts(cell: Cell) -> list[int]:
    """None unless every winner is a two-step learner: a stray few would correlate by chance."""
    counts = [(row["genes"] or {}).get("iteration_count_1a") for row in cell.rows]
    return [] if None in counts else [count for count in counts if count]


def favourite_genes(*scenarios: Scenario) -> ReportTable:
    favourites: dict[str, dict[str, str]] = defaultdict(dict)
    for found in gene_frequencies(*scenarios):
        value, share = max(found.shares.items(), key=lambda item: item[1])
        text = f"{value}: {share:.0%} of {found.winners} ({found.chance:.0%})"
        favourites[found.gene][found.method] = text
    methods = [m for m in scenarios[0].cells if any(m in texts for texts in favourites.values())]
    rows = [[gene, *(texts.get(m, "") for m in methods)] for gene, texts in favourites.items()]
    note = "Its share of the winners that use the gene, and in brackets its share by chance."
    if len(scenarios) > 1:
        note += " Each method's winners are pooled over the shares hidden that it has run."
    return ReportTable("The value that wins most often", note, ["Gene", *methods], rows)


def estimates(scenario: Scenario) -> ReportTable:
    rows = []
    for method, cells in scenario.complete().items():
        judged: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        for folds in (folds for cell in cells.values() for folds in cell.by_seed()):
            for row in folds:
                truth = row | pooled(folds)
                for name, (estimate, low, high) in (row["estimates"] or {}).items():
                    judged[name].append((abs(estimate - truth[name]), low <= truth[name] <= high))
        for name, pairs in judged.items():
            error, coverage = np.mean(pairs, axis=0)
            given = f"{len(pairs)} of {len(rows_of(cells))}"
            rows.append([method, name, given, f"{error:.3f}", f"{coverage:.0%}"])
    note = (
        "The share and the count of hidden positives are judged against the training set. "
        "Precision, recall and F-measure are judged against the pooled test folds."
    )
    header = ["Method", "Estimate", "Folds that gave it", "Mean absolute error", "Coverage"]
    return ReportTable("Estimates", note, header, rows)


def shortlists(scenario: Scenario) -> ReportTable:
    rows = []
    for method, cells in scenario.comparable().items():
        folds = rows_of(cells)
        if None in (precisions := [row["shortlist_average_precision"] for row in folds]):
            continue
        warned = fmean("biased_labels" in (row["cautions"] or "").split() for row in folds)
        counts = [fmean(row[name] or 0 for row in folds) for name in _CHECK_COUNTS]
        shown = [f"{count:.1f}" if counts[0] else "" for count in counts]
        rows.append([method, f"{fmean(precisions):.3f}", f"{warned:.0%}", *shown])
    note = (
        "For the unlabelled training rows, before any check. The last column is what checking as "
        "many rows at the top would have found."
    )
    header = ["Method", "Average precision", "Folds with biased_labels", *_CHECK_COUNTS.values()]
    return ReportTable("Shortlists and checks", note, header, rows)


def failures(scenario: Scenario) -> ReportTable:
    rows = []
    for method, cells in scenario.cells.items():
        for dataset, cell in cells.items():
            rows += [[method, dataset, str(n), error] for error, n in Counter(cell.errors).items()]
            if hit := [row["failed_trials"] for row in cell.rows if row["failed_trials"]]:
                rows.append(
                    [method, dataset, str(len(hit)), f"scored, but {sum(hit)} trials failed"]
                )
    note = "A failed fold is tried again by the next run."
    return ReportTable("Failures", note, ["Method", "Dataset", "Folds", "Error"], rows)


def by_share(series: ShareSeries) -> ReportTable:
    rows = [
        [method, *("incomplete" if mean is None else f"{mean:.3f}" for mean in found)]
        for method, found in series.f_measures().items()
    ]
    note = f"Means over the {len(series.common_datasets())} datasets with results at every share."
    return ReportTable("F-measure by share hidden", note, ["Method", *series.shares], rows)


def share_tables(series: ShareSeries) -> list[ReportTable]:
    """Return the tables across the shares hidden that have rows."""
    return [table for table in (by_share(series), favourite_genes(*series.scenarios)) if table.rows]


def tables(scenario: Scenario, published: Published) -> list[ReportTable]:
    """Return the scenario's tables that have rows: none, if it was not started."""
    if not scenario.is_started:
        return []
    found = [
        means(scenario),
        *(ranks(scenario, measure) for measure in POOLED),
        failures(scenario),
        against_published(scenario, published),
        *(by_dataset(scenario, published, measure) for measure in POOLED),
        estimates(scenario),
        shortlists(scenario),
        correlations(scenario),
        favourite_genes(scenario),
    ]
    return [table for table in found if table.rows]

"""The report's tables with a line for each way of labelling, pooled over datasets and seeds."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from autopu_optuna.evaluation.cells import Scenario, pooled
from autopu_optuna.evaluation.records import Row
from autopu_optuna.evaluation.reviewing import FIRST_CHECKS, LOOKS
from autopu_optuna.evaluation.splits import SIGNAL_TOP
from autopu_optuna.evaluation.summaries import ReportTable

_RANGES = {
    "left": "Hidden count",
    "top_50": "Top 50",
    "top_100": "Top 100",
    "proposed": "Proposed rows",
    "share_of_positives": "Share of positives",
    "progress_recall": "Recall so far",
    "precision": "New rows' precision",
    "recall": "New rows' recall",
}
_LEFT = {f"left_{name}": f"At {share:.0%} read" for name, share in LOOKS.items()}
_LEFT["left_stop"] = "At can_stop"
_RULES = ("hindsight", "can_stop", "hypergeometric")
_PLACE = ["Labels", "Hiding"]

# By the labels and the hiding, and then by method.
Pooled = dict[tuple[str, str], dict[str, list[Row]]]


def sections(scenarios: list[Scenario]) -> list[tuple[str, list[ReportTable]]]:
    """One for all datasets and, if several collections have results, one for each."""
    started = [scenario for scenario in scenarios if scenario.is_started]
    groups = {"All datasets": started}
    if len(names := dict.fromkeys(each.collection for each in started)) > 1:
        groups |= {
            f"{name}: pooled": [s for s in started if s.collection == name] for name in names
        }
    found = [(title, tables(group)) for title, group in groups.items()]
    return [(title, own) for title, own in found if own]


def tables(scenarios: list[Scenario]) -> list[ReportTable]:
    """Return those that have rows: none, if no result has `figures` or a count of labels."""
    runs = _pooled(scenarios)
    rows = [row for _, own in _lines(runs) for row in own]
    if not any(row["figures"] or row["known"] for row in rows):
        return []
    checking = {m.name for each in scenarios for m in each.methods if m.checks}
    found = [
        ranges(runs, "Ranges", _RANGES),
        signals(runs),
        average_precisions(runs, checking),
        reviews(runs),
        stops(runs),
        ranges(runs, "Ranges for what is left", _LEFT),
        reviews_by_dataset(runs),
    ]
    return [table for table in found if table.rows]


def _pooled(scenarios: list[Scenario]) -> Pooled:
    runs: Pooled = defaultdict(lambda: defaultdict(list))
    for scenario in scenarios:
        labels = f"{scenario.known} known" if scenario.known else f"{scenario.hidden:.0%} hidden"
        for method, cells in scenario.cells.items():
            for dataset, cell in cells.items():
                for folds in cell.by_seed():
                    own = [_with_new_rows(row, folds) | {"dataset": dataset} for row in folds]
                    runs[labels, scenario.hiding][method] += own
    return runs


def _with_new_rows(row: Row, folds: list[Row]) -> Row:
    """One fold has too few test rows to judge by, so the truth is pooled over a seed's `folds`."""
    if not row["figures"] or row["folds"] == 1 or len(folds) < row["folds"]:
        return row
    truth, stated = pooled(folds), row["estimates"] or {}
    new = {n: [truth[n], *stated[n][1:]] for n in ("precision", "recall") if n in stated}
    return row | {"figures": row["figures"] | {"ranges": row["figures"]["ranges"] | new}}


def _lines(runs: Pooled, having: str | None = None) -> Iterator[tuple[list[str], list[Row]]]:
    """The first cells of each line, and its rows. With `having`, only those with that figure."""
    for place, methods in runs.items():
        for method, rows in methods.items():
            if kept := [row for row in rows if not having or having in (row["figures"] or {})]:
                yield [*place, method], kept


def ranges(runs: Pooled, title: str, names: dict[str, str]) -> ReportTable:
    def stated(rows: list[Row], name: str) -> list[list[float]]:
        return [r["figures"]["ranges"][name] for r in rows if name in r["figures"]["ranges"]]

    def shown(judged: list[list[float]]) -> str:
        if not judged:
            return ""
        covered = fmean(low <= truth <= high for truth, low, high in judged)
        width = fmean(high - low for _, low, high in judged)
        return f"{covered:.0%} of {len(judged)}, {width:{'.0f' if width >= 100 else '.3g'}}"

    lines = list(_lines(runs, "ranges"))
    used = [name for name in names if any(stated(rows, name) for _, rows in lines)]
    body = [
        [*start, str(len(rows)), *cells]
        for start, rows in lines
        if any(cells := [shown(stated(rows, name)) for name in used])
    ]
    note = "The share of the stated 90% ranges that hold the truth, their number, and mean width."
    return ReportTable(title, note, [*_PLACE, "Method", "Runs", *(names[n] for n in used)], body)


def signals(runs: Pooled) -> ReportTable:
    body = []
    for start, rows in _lines(runs, "signal"):
        said = [row["figures"]["signal"] for row in rows]
        useful = [row["figures"]["signal"] for row in rows if row["figures"]["top_lift"] >= 2]
        counts = [str(said.count(value)) for value in (True, None, False)]
        body.append([*start, *counts, f"{useful.count(False)} of {len(useful)}"])
    note = f"A list is useful if its top {SIGNAL_TOP} has at least twice the chance rate."
    header = [*_PLACE, "Method", "True", "Null", "False", "False on a useful list"]
    return ReportTable("Signal", note, header, body)


def average_precisions(runs: Pooled, left_out: set[str]) -> ReportTable:
    found: dict[tuple[str, ...], dict[str, dict[tuple[str, int, int], float]]] = defaultdict(dict)
    for (*place, method), rows in _lines(runs):
        scores = {
            (r["dataset"], r["seed"], r["fold"]): r["shortlist_average_precision"] for r in rows
        }
        scores = {run: score for run, score in scores.items() if score is not None}
        if scores and method not in left_out:
            found[tuple(place)][method] = scores
    methods, body = list(dict.fromkeys(name for own in found.values() for name in own)), []
    for start, own in found.items():
        if common := set.intersection(*(set(scores) for scores in own.values())):
            means = {name: f"{fmean(own[name][run] for run in common):.3f}" for name in own}
            body.append([*start, str(len(common)), *(means.get(name, "") for name in methods)])
    note = "Before any check. Means over the runs that every method in the line has finished."
    return ReportTable("Shortlists' average precision", note, [*_PLACE, "Runs", *methods], body)


def _mean_figure(rows: list[Row], name: str, form: str) -> str:
    """Blank unless every run has it, as the runs that do would flatter."""
    values = [row["figures"].get(name) for row in rows]
    return "" if None in values else format(fmean(values), form)


def reviews(runs: Pooled) -> ReportTable:
    def losses(rows: list[Row]) -> dict[object, float]:
        finished = (row for row in rows if "loss" in (row["figures"] or {}))
        return {(row["dataset"], row["seed"]): row["figures"]["loss"] for row in finished}

    body = []
    lines = list(_lines(runs, "stops"))
    for start, rows in lines:
        last = [own for other, own in lines if other[:2] == start[:2]][-1]
        ours, theirs = losses(rows), losses(last)
        common = ours.keys() & theirs.keys()
        total = sum(theirs[run] for run in common)
        ratio = f"{sum(ours[run] for run in common) / total:.3f}" if total else ""
        loss, found = _mean_figure(rows, "loss", ".4f"), _mean_figure(rows, "found_first", ".1f")
        seconds = fmean(row["cpu_seconds"] for row in rows)
        body.append([*start, str(len(rows)), loss, ratio, found, f"{seconds:.1f}"])
    note = (
        "The loss is 1 - AUC of the order of checking. Its ratio is to that of the last method "
        "with the same labels, over the runs that both have finished."
    )
    header = ["Method", "Runs", "Loss", "Ratio", f"Found in {FIRST_CHECKS} checks", "CPU seconds"]
    return ReportTable("Reviews", note, [*_PLACE, *header], body)


def stops(runs: Pooled) -> ReportTable:
    body = []
    for start, rows in _lines(runs, "stops"):
        target = rows[0]["figures"]["target_recall"]
        for rule in _RULES:
            if made := [r["figures"]["stops"][rule] for r in rows if rule in r["figures"]["stops"]]:
                shares, recalls = zip(*made, strict=True)
                reached = sum(recall >= target for recall in recalls)
                counts = [f"{len(made)} of {len(rows)}", f"{reached} of {len(made)}"]
                body.append([*start, rule, *counts, f"{fmean(shares):.1%}", f"{min(recalls):.1%}"])
    note = "Where each rule first says stop. The share read is of the rows that had no label."
    header = ["Method", "Rule", "Stopped", "Reached the target", "Mean share read", "Least recall"]
    return ReportTable("Stopping", note, [*_PLACE, *header], body)


def reviews_by_dataset(runs: Pooled) -> ReportTable:
    body = []
    for start, rows in _lines(runs, "stops"):
        for dataset in dict.fromkeys(row["dataset"] for row in rows):
            own = [row for row in rows if row["dataset"] == dataset]
            loss, found = _mean_figure(own, "loss", ".4f"), _mean_figure(own, "found_first", ".1f")
            made = [[row["figures"]["stops"].get(rule) for row in own] for rule in _RULES]
            read = ["" if None in each else f"{fmean(s[0] for s in each):.0%}" for each in made]
            body.append([*start, dataset, loss, found, *read])
    note = "Means over the seeds. The last three are the shares read when each rule says stop."
    header = ["Method", "Dataset", "Loss", f"Found in {FIRST_CHECKS} checks", *_RULES]
    return ReportTable("Reviews by dataset", note, [*_PLACE, *header], body)

"""The rounds of checking: their part of the summary, their sentences, and the list to check."""

import itertools
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.arrays import Indices
from autopu_optuna.errors import InputError, option
from autopu_optuna.report.cells import spoken
from autopu_optuna.report.sheets import id_column
from autopu_optuna.result import FitResult
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.checks import has_results, read_checks

_NAMINGS = ("{}", "id {}", "{} (kept)")  # How a list may name a column of the table.


def checks_summary(result: FitResult) -> dict[str, Any]:
    """`checks` in `summary.json`."""
    results, checking = result.search.rounds.results, result.checking
    return {
        "checked": len(results),
        "unchecked": len(result.shortlist),
        "positives": int(results.sum()),
        "rounds": [asdict(each) for each in checking.rounds] if checking else [],
        "in_training": checking is not None and checking.in_training,
        "next": asdict(checking.next) if checking and checking.next else None,
    }


def checking_sentences(summary: dict[str, Any]) -> list[str]:
    """What the last round found, and what the next would."""
    checks, sentences = summary["checks"], []
    if not summary.get("signal"):
        found = f"{checks['positives']:,} of the {checks['checked']:,} checked rows were positive."
        if "signal" not in summary:
            found += " They left the shortlist, but only the auto preset learns from them."
        return [found] if checks["checked"] else []
    if rounds := checks["rounds"]:
        last = rounds[-1]
        so_far = f" All rounds found {checks['positives']:,} in {checks['checked']:,}."
        sentences.append(
            f"Round {len(rounds)} checked {last['checked']:,} rows and found {last['found']:,} "
            f"positive, where {spoken(last['expected'], ',.0f')} were expected."
            + (so_far if len(rounds) > 1 else "")
        )
    if coming := checks["next"]:
        low, high = (coming["count_if_biased"][end] for end in ("low", "high"))
        width, file = coming["width_after"], coming.get("file", "to_check_")
        start = f"Checking the {coming['rows']:,} rows in {file}"
        if "unknown_prevalence" in summary["cautions"]:
            return [*sentences, f"{start} would give a first, rough count."]
        sentences.append(
            f"{start} should find {spoken(coming['hits'], ',.0f')} positives. Start with those: "
            "they are picked from all over the list, so that they also test these estimates."
        )
        if summary["aims"]["prior"] is None and width < high - low:
            now = f"If the labels are biased, {low:,} to {high:,} positives may be hidden. "
            sentences.append(
                ("" if rounds else now)
                + f"The checks should narrow the count's range from a width of {high - low:,} to "
                f"{width:,} or less."
            )
    return sentences


def checked_id_column(dataset: Dataset, rows: Indices) -> dict[str, Any]:
    """The ids, under a heading that can stand beside `result`."""
    [(name, ids)] = id_column(dataset.schema, dataset.ids, rows).items()
    return {f"id {name}" if name.casefold() == "result" else name: ids}


def to_check_columns(result: FitResult) -> dict[str, Any]:
    dataset, rows = result.dataset, result.to_check
    ranks = np.empty(len(result.scores), np.intp)
    ranks[result.shortlist] = np.arange(1, len(result.shortlist) + 1)
    own = checked_id_column(dataset, rows)
    own |= {"rank": ranks[rows], "probability": result.probabilities[rows]}
    taken = {name.casefold() for name in (*own, "result")}
    kept = {
        f"{name} (kept)" if name.casefold() in taken else name: [cells[row] for row in rows]
        for name, cells in dataset.kept.items()
    }
    return own | kept | {"result": [""] * len(rows)}


def to_check_name(folder: Path, result: FitResult) -> tuple[str, list[str]]:
    """The first of to_check.csv, to_check-2.csv and so on in which nobody has typed.

    Also returns a warning for each earlier one whose results have not been given.
    """
    warnings, given = [], result.dataset.schema.given
    ours = ["row", "rank", "probability", *(form.format(n) for n in given for form in _NAMINGS)]
    for number in itertools.count(1):
        stem = "to_check" if number == 1 else f"to_check-{number}"
        files = (folder / f"{stem}.{suffix}" for suffix in ("csv", "xlsx"))
        if not (typed := next((file for file in files if has_results(file, ours)), None)):
            break
        if not _is_known(typed, result):
            warnings.append(
                f"{typed.name} holds results that this study lacks: give it with "
                f"{option('checked')}."
            )
    return f"{stem}.csv", warnings


def _is_known(file: Path, result: FitResult) -> bool:
    """Whether the study has a result for each of its rows. If it cannot be read, it has not."""
    try:
        return read_checks([file], result.dataset).keys() <= set(result.search.rounds.rows.tolist())
    except InputError:
        return False

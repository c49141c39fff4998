"""The rounds of checking: their part of the summary, their sentences, and the list to check."""

import itertools
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.errors import InputError, option
from autopu_optuna.model.result import FitResult
from autopu_optuna.report.sheets import id_column
from autopu_optuna.tables import has_results, read_checks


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
        return [found] if checks["checked"] else []
    if rounds := checks["rounds"]:
        last = rounds[-1]
        so_far = f" All rounds found {checks['positives']:,} in {checks['checked']:,}."
        sentences.append(
            f"Round {len(rounds)} checked {last['checked']:,} rows and found {last['found']:,} "
            f"positive, where {_spoken(last['expected'])} were expected."
            + (so_far if len(rounds) > 1 else "")
        )
    if coming := checks["next"]:
        now, after = coming["margin_now"], coming["margin_after"]
        hedge = "" if rounds else "If the labels may be biased, the count is"
        margin = (
            f" {hedge or 'The count is now'} uncertain by about {now:,} either way, and would "
            f"then probably be by no more than {after:,}."
        )
        sentences.append(
            f"Checking the {coming['rows']:,} rows in {coming.get('file', 'to_check_')} should "
            f"find {_spoken(coming['hits'])} positives."
            + (margin if summary["aims"]["prior"] is None and after < now else "")
        )
    return sentences


def _spoken(figure: dict[str, float]) -> str:
    return f"{figure['estimate']:,.0f} ({figure['low']:,.0f} to {figure['high']:,.0f})"


def to_check_columns(result: FitResult) -> dict[str, Any]:
    dataset, rows = result.dataset, result.to_check
    ranks = np.empty(len(result.scores), np.intp)
    ranks[result.shortlist] = np.arange(1, len(result.shortlist) + 1)
    own = id_column(dataset.schema, dataset.ids, rows)
    own = {f"id {name}" if name.casefold() == "result" else name: ids for name, ids in own.items()}
    own |= {"rank": ranks[rows], "probability": result.probabilities[rows]}
    taken = {name.casefold() for name in (*own, "result")}
    kept = {
        f"{name} (kept)" if name.casefold() in taken else name: [cells[row] for row in rows]
        for name, cells in dataset.kept.items()
    }
    return own | kept | {"result": [""] * len(rows)}


def to_check_name(folder: Path, result: FitResult) -> tuple[str, list[str]]:
    """The first of to_check.csv, to_check-2.csv and so on in which nobody has typed a result.

    Also returns a warning for each earlier one whose results have not been given.
    """
    warnings = []
    for number in itertools.count(1):
        stem = "to_check" if number == 1 else f"to_check-{number}"
        files = (folder / f"{stem}.{suffix}" for suffix in ("csv", "xlsx"))
        if not (typed := next(filter(has_results, files), None)):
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

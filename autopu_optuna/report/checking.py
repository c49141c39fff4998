"""Checks and updates: their parts of the summary, and their sheets."""

import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autopu_optuna.arrays import Indices
from autopu_optuna.errors import InputError, option
from autopu_optuna.inference import proposals
from autopu_optuna.report.sheets import id_column
from autopu_optuna.result import FitResult
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import Check, CheckHistory
from autopu_optuna.tables.checks import FINGERPRINT, KnownRows, has_results, read_checks, source_of
from autopu_optuna.tables.row_keys import Keys, fingerprint, places_of

TO_CHECK_FILE, CHECKS_FILE = "to_check.csv", "checks.csv"
_ANY_TO_CHECK_FILE = re.compile(r"to_check(-\d+|-old)*\.(csv|xlsx)")


def checks_summary(result: FitResult, to_check_file: str | None) -> dict[str, Any]:
    """`checks` in `summary.json`."""
    return {
        "checked": len(result.checks),
        "unchecked": len(result.shortlist),
        "positives": int(result.evidence.results.sum()),
        "rows_gone": len(result.history.current) - len(result.checks),
        "rounds": _rounds(result) if result.has_estimates else [],
        "in_training": bool(result.checks) and result.has_estimates,
        "next": _next_round(result, to_check_file) if len(result.to_check) else None,
    }


def _rounds(result: FitResult) -> list[dict[str, Any]]:
    """A round's `expected` hits are as forecast, or else as the labels alone suggest."""
    forecasts = {row: (c.score, c.score_error) for row, c in result.checks.items()}
    if unforeseen := [row for row, (score, _) in forecasts.items() if score is None]:
        forecasts |= zip(
            unforeseen, result.before_checks.forecasts(np.array(unforeseen)), strict=True
        )
    by_round = defaultdict(list)
    for row, check in result.checks.items():
        by_round[check.round].append(row)
    return [
        {
            "checked": len(rows),
            "expected": asdict(proposals.expected_hits([forecasts[row] for row in rows])),
            "found": sum(bool(result.checks[row].result) for row in rows),
        }
        for _, rows in sorted(by_round.items())
    ]


def _next_round(result: FitResult, file: str | None) -> dict[str, Any]:
    rows, hidden = result.to_check, result.hidden_counts[:, -1]
    count = result.interval_of(hidden).map(round)
    width = proposals.width_after(result.posterior, rows, hidden)
    return {
        "rows": len(rows),
        "check_for": result.check_for,
        "hits": asdict(proposals.expected_hits(result.forecasts(rows))),
        "count_if_biased": asdict(count),
        "width_after": min(width, round(count.high - count.low)),
        **({"file": file} if file else {}),
    }


def changes_summary(result: FitResult) -> dict[str, Any] | None:
    """`changes` in `summary.json`: None for a project's first table."""
    rows = result.study.rows
    if rows.changes is None or not rows.earlier_top:
        return rows.changes and rows.changes | {"top": None}
    before, top = dict(rows.earlier_top), result.shortlist[: len(rows.earlier_top)]
    now = {int(rows.keys[row]): result.dataset.name_of(row) for row in top.tolist()}
    entered = [name for key, name in now.items() if key not in before]
    # A row that has been checked did not fall from the top.
    left = [name for key, name in before.items() if key not in now | result.history.current]
    return rows.changes | {"top": {"length": len(before), "entered": entered, "left": left}}


def checked_id_column(dataset: Dataset, rows: Indices) -> dict[str, Any]:
    """The ids, under a heading that can stand beside `result`."""
    [(name, ids)] = id_column(dataset.schema, dataset.ids, rows).items()
    return {f"id {name}" if name.casefold() == "result" else name: ids}


def to_check_columns(result: FitResult, rows: Indices) -> dict[str, Any]:
    """For these rows of the shortlist. Without ids, a fingerprint says which row each one is."""
    dataset = result.dataset
    ranks = np.empty(len(result.scores), np.intp)
    ranks[result.shortlist] = np.arange(1, len(result.shortlist) + 1)
    first = checked_id_column(dataset, rows)
    first |= {"rank": ranks[rows], "probability": result.probabilities[rows]}
    last: dict[str, Any] = {"result": [""] * len(rows)}
    if dataset.ids is None:
        last = {FINGERPRINT: [*map(fingerprint, result.study.rows.keys[rows].tolist())]} | last
    taken = {name.casefold() for name in first | last}
    kept = {
        f"{name} (kept)" if name.casefold() in taken else name: [cells[row] for row in rows]
        for name, cells in dataset.kept.items()
    }
    return first | kept | last


def checks_frame(history: CheckHistory, table: Dataset, keys: Keys) -> pd.DataFrame:
    """`Project.checks`."""
    current = list(history.current.values())
    ids = _present_names(current, table, keys)
    times = pd.to_datetime([check.when for check in current], unit="s", utc=True)
    columns = {
        "id": pd.Series(ids, dtype="Int64" if table.ids is None else "str"),
        "result": pd.Series([check.result for check in current], dtype=bool),
        "round": pd.Series([check.round for check in current], dtype=int),
        "by": pd.Series([check.by for check in current], dtype="str"),
        "when": times.as_unit("ms"),
    }
    if table.ids is None:
        columns[FINGERPRINT] = pd.Series([*map(fingerprint, history.current)], dtype="str")
    return pd.DataFrame(columns)


def checks_columns(result: FitResult) -> dict[str, Any]:
    """checks.csv: a line for each row that was ever checked, with its earlier results."""
    by_key: dict[int, list[Check]] = defaultdict(list)
    for check in result.history.entries:
        by_key[check.key].append(check)
    last = [next(c for c in reversed(own) if c.stands) for own in by_key.values()]
    [name] = checked_id_column(result.dataset, np.empty(0, np.intp))
    own = {
        "result": ["" if check.result is None else check.word for check in last],
        "round": [check.round for check in last],
        "by": [check.by for check in last],
        "when": [check.time for check in last],
        "score": [check.score for check in last],
        "note": [check.note for check in last],
        "history": ["; ".join(map(str, each)) if len(each) > 1 else "" for each in by_key.values()],
    }
    if result.dataset.ids is None:
        own[FINGERPRINT] = [*map(fingerprint, by_key)]
    ids = _present_names(last, result.dataset, result.study.rows.keys)
    return {f"id {name}" if name.casefold() in own else name: ids} | own


def _present_names(checks: list[Check], table: Dataset, keys: Keys) -> list[Any]:
    """A row that is gone keeps its id, but has no number."""
    rows = places_of(keys, [check.key for check in checks]).tolist()
    return [
        table.name_of(row) if row >= 0 else None if table.ids is None else check.name
        for row, check in zip(rows, checks, strict=True)
    ]


def unrecorded_checks(folder: Path, result: FitResult) -> list[str]:
    """A warning for each list to check that holds results which have not been given."""
    return [
        f"{file.name} holds results that this project lacks: give it with {option('checked')}."
        for file in sorted(folder.iterdir())
        if _ANY_TO_CHECK_FILE.fullmatch(file.name)
        and has_results(file)
        and not _is_recorded(file, result)
    ]


def _is_recorded(file: Path, result: FitResult) -> bool:
    """Whether each of its results is in the history. If it cannot be read, they are not."""
    rows, entries = result.study.rows, result.history.entries
    checked = {check.key: check.name for check in entries}
    settled = {*checked, *rows.keys[rows.labels != 0].tolist()}

    def is_settled(known: KnownRows) -> bool:
        try:
            results = read_checks(file, known)
        except InputError:
            return False
        return all(known.keys[row] in settled for row in results if results[row] is not None)

    if is_settled(KnownRows.of(result.dataset, rows.keys, checked)):
        return True
    # A file without fingerprints has the row numbers of the table that it was given with.
    source = source_of(file)
    own = {check.key: check.name for check in entries if check.source == source}
    return is_settled(KnownRows(None, [*own.values()], np.array([*own], np.int64)))

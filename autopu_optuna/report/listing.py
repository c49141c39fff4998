"""The top of the shortlist, as the data behind the page's table."""

import json
from typing import Any

import numpy as np

from autopu_optuna.digests import digest
from autopu_optuna.report.cells import reason_parts
from autopu_optuna.report.checking import checked_id_column
from autopu_optuna.result import FitResult
from autopu_optuna.tables.row_keys import fingerprint

LISTED_ROWS = 5_000
_LONGEST_TEXT = 120


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _question_digest(result: FitResult, id_name: str) -> str:
    """Every page opened from a disk may share one store, so marks are kept under this.

    It covers the whole table and its labels, and stays the same from one round to the next.
    """
    dataset = result.dataset
    names = json.dumps([result.search.name, id_name, dataset.schema.names, list(dataset.ids or ())])
    return digest(names, dataset.digests()).hex()[:16]


def listing(result: FitResult) -> dict[str, Any]:
    """What `shortlist.js` reads. It holds the top rows, and all the rows to check.

    A row's `reasons` are null if none were looked for.
    """
    dataset, is_proposed = result.dataset, np.isin(result.shortlist, result.to_check)
    places = np.flatnonzero(is_proposed | (np.arange(len(is_proposed)) < LISTED_ROWS))
    rows = result.shortlist[places]
    [(id_name, ids)] = checked_id_column(dataset, rows).items()
    found, ranges = result.reasons.by_row, result.rank_ranges

    def described(place: int, row: int, name: Any) -> dict[str, Any]:
        reasons = [
            [*map(shortened, reason_parts(dataset.schema, reason))] for reason in found.get(row, ())
        ]
        return {
            "id": str(name),
            "rank": place + 1,
            "proposed": bool(is_proposed[place]),
            "fingerprint": None if dataset.ids else fingerprint(int(result.study.rows.keys[row])),
            "probability": round(float(result.probabilities[row]), 4),
            "range": None if np.isnan(ranges[0, row]) else ranges[:, row].astype(int).tolist(),
            "reasons": reasons if row in found else None,
            "kept": [shortened(cells[row]) for cells in dataset.kept.values()],
        }

    return {
        "store": f"autopu marks {_question_digest(result, id_name)}",
        "idName": id_name,
        "keptNames": [*map(shortened, dataset.kept)],
        "unlisted": len(result.shortlist) - len(rows),
        "rows": [*map(described, places.tolist(), rows.tolist(), ids)],
    }

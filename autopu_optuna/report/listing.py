"""The top of the shortlist, as the data behind the page's table."""

import json
from typing import Any

import numpy as np

from autopu_optuna.digests import digest
from autopu_optuna.report.cells import reason_parts
from autopu_optuna.report.checking import checked_id_column
from autopu_optuna.result import FitResult

LISTED_ROWS = 5_000
_LONGEST_TEXT = 120


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def listing(result: FitResult) -> dict[str, Any]:
    """What `shortlist.js` reads. A row's `reasons` are null if none were looked for."""
    dataset, rows = result.dataset, result.shortlist[:LISTED_ROWS]
    [(id_name, ids)] = checked_id_column(dataset, rows).items()
    found, ranges = result.reasons.by_row, result.rank_ranges

    def described(row: int, name: Any) -> dict[str, Any]:
        reasons = [
            [*map(shortened, reason_parts(dataset.schema, reason))] for reason in found.get(row, ())
        ]
        return {
            "id": str(name),
            "probability": round(float(result.probabilities[row]), 4),
            "range": None if np.isnan(ranges[0, row]) else ranges[:, row].astype(int).tolist(),
            "reasons": reasons if row in found else None,
            "kept": [shortened(cells[row]) for cells in dataset.kept.values()],
        }

    # Every page opened from a disk may share one store, so marks are kept by table.
    step = max(1, len(dataset.values) // 100)
    names = json.dumps([result.search.name, id_name, dataset.schema.names])
    return {
        "store": f"autopu marks {digest(names, dataset.values[::step].copy()).hex()[:16]}",
        "idName": id_name,
        "keptNames": [*map(shortened, dataset.kept)],
        "unlisted": len(result.shortlist) - len(rows),
        "rows": [described(row, name) for row, name in zip(rows.tolist(), ids, strict=True)],
    }

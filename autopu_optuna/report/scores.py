"""`scores.csv`: every row of the table with its held-out score, rank and reasons."""

from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.report.cells import reason_columns
from autopu_optuna.report.sheets import id_column
from autopu_optuna.result import FitResult

SCORES_FILE = "scores.csv"
WHOLE_NUMBERS = ("fold", "rank", "rank_low", "rank_high")


def score_columns(result: FitResult) -> dict[str, Any]:
    """In the table's order. A row outside the sample has no fold, and one off the list no rank."""
    dataset, sample, listed = result.dataset, result.search.final_sample, result.shortlist
    rows, held_out = len(dataset.labelled), result.ensemble.held_out
    fold, rank, probability = np.full((3, rows), np.nan)
    fold[sample.rows] = sample.folds
    rank[listed], probability[listed] = np.arange(1, len(listed) + 1), result.probabilities[listed]
    own = {
        "status": result.status,
        "fold": _whole(fold),
        "score": result.scores if held_out is None else held_out,
        "probability": probability,
        "rank": _whole(rank),
        "rank_low": _whole(result.rank_ranges[0]),
        "rank_high": _whole(result.rank_ranges[1]),
        **reason_columns(dataset.schema, result.reasons, rows),
    }
    [(name, ids)] = id_column(dataset.schema, dataset.ids, np.arange(rows)).items()
    columns = {f"id {name}" if name in own else name: ids} | own
    return columns | {f"kept {k}" if k in columns else k: v for k, v in dataset.kept.items()}


def _whole(numbers: Floats) -> np.ndarray:
    """Python's integers, with None for NaN."""
    is_blank = np.isnan(numbers)
    return np.where(is_blank, None, np.nan_to_num(numbers).astype(int))  # type: ignore[call-overload]

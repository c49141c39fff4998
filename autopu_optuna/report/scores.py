"""Every row of the table with its held-out score."""

from typing import Any

import numpy as np

from autopu_optuna.model.result import FitResult
from autopu_optuna.report.sheets import id_column


def score_columns(result: FitResult) -> dict[str, Any]:
    """In the table's order. A row outside the sample has no fold, and a labelled one no rank."""
    import pandas as pd

    dataset, sample, listed = result.dataset, result.search.sample, result.shortlist
    fold, rank, probability = np.full((3, len(dataset.labelled)), np.nan)
    fold[sample.rows] = sample.folds
    rank[listed], probability[listed] = np.arange(1, len(listed) + 1), result.probabilities[listed]
    return id_column(dataset.schema, dataset.ids, np.arange(len(rank))) | {
        "status": result.status,
        "fold": pd.array(fold, dtype="Int64"),
        "score": result.held_out,
        "probability": probability,
        "rank": pd.array(rank, dtype="Int64"),
    }

"""What a study's trials come to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.results.model import Model
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.tables import Dataset


@dataclass(frozen=True)
class Outcome:
    """
    Attributes
    ----------
    trials : All those within the budget, as they stood when the model was made.
    best : The highest-scoring trial that could be refitted.
    members : The trials in the model, each with its weight.
    scores : For each row of the table, what the shortlist ranks it by.
    probabilities : The probability that the shortlist gives it, which may round to a tie.
    tie_breaks : What ranks rows of equal score, if not their order in the table.
    findings : The estimates, as `summary.json` has them.
    row_limited : The classifiers that met their row limit in the model's own fit.
    limits : How the table's size changed the model, in a sentence.
    notes : How a time budget changed the model, in a sentence.
    """

    model: Model
    trials: list[StoredTrial]
    best: StoredTrial
    members: list[tuple[StoredTrial, float]]
    scores: Floats
    probabilities: Floats
    findings: dict[str, Any]
    tie_breaks: Floats | None = None
    row_limited: frozenset[str] = frozenset()
    limits: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def shortlist(self, table: Dataset) -> Indices:
        """The unlabelled rows, best first."""
        rows = np.flatnonzero(~table.labelled)
        if self.tie_breaks is not None:
            rows = rows[np.argsort(-self.tie_breaks[rows], kind="stable")]
        return rows[np.argsort(-self.scores[rows], kind="stable")]

"""What a search comes to."""

from dataclasses import dataclass, field

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.model.estimates import Estimates
from autopu_optuna.model.model import Model
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset


@dataclass(frozen=True)
class FitResult:
    """
    Attributes
    ----------
    best : The highest-scoring trial that could be refitted.
    members : The trials in the model, each with its weight.
    scores : (rows,): what the shortlist ranks by.
    held_out : (rows,): the score from a model that was not fitted on the row.
    probabilities : (rows,): what the shortlist gives, which may round to a tie.
    estimates : None for the published final models, which give none.
    cautions : A sentence under each code that applies.
    tie_breaks : (rows,): what ranks rows of equal score, if not their order in the table.
    row_limited : The classifiers that met their row limit in the model's own fit.
    size_notes, budget_notes : How the table's size, and a time budget, changed the model.
    """

    dataset: Dataset
    search: SearchResult
    model: Model
    best: StoredTrial
    members: list[tuple[StoredTrial, float]]
    scores: Floats
    held_out: Floats
    probabilities: Floats
    estimates: Estimates | None
    cautions: dict[str, str]
    tie_breaks: Floats | None = None
    row_limited: frozenset[str] = frozenset()
    size_notes: list[str] = field(default_factory=list)
    budget_notes: list[str] = field(default_factory=list)

    @property
    def shortlist(self) -> Indices:
        """The unlabelled rows, best first."""
        rows = np.flatnonzero(~self.dataset.labelled)
        if self.tie_breaks is not None:
            rows = rows[np.argsort(-self.tie_breaks[rows], kind="stable")]
        return rows[np.argsort(-self.scores[rows], kind="stable")]

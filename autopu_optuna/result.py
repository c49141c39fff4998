"""What a search comes to."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import labels_of
from autopu_optuna.ensemble.model import Model
from autopu_optuna.explain.probe import Probe
from autopu_optuna.explain.rank_ranges import rank_ranges
from autopu_optuna.explain.reasons import Reasons, affordable_scorings, reasons_within
from autopu_optuna.model.checking import Checking
from autopu_optuna.model.estimates import Estimates
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset


@dataclass(frozen=True)
class FitResult:
    """
    Attributes
    ----------
    best : The highest-scoring trial that could be refitted.
    members : The trials in the model, each with its weight.
    scores : (rows,): the model's score, which for an ensemble is held out.
    held_out : (rows,): the score from a model that was not fitted on the row.
    keys : (rows,): what the shortlist ranks by: the score, moved by any bias and time columns.
    probabilities : (rows,): what the shortlist gives, which may round to a tie.
    estimates, checking : None for the published final models, which give none.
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
    keys: Floats
    probabilities: Floats
    estimates: Estimates | None
    checking: Checking | None
    cautions: dict[str, str]
    tie_breaks: Floats | None = None
    row_limited: frozenset[str] = frozenset()
    size_notes: list[str] = field(default_factory=list)
    budget_notes: list[str] = field(default_factory=list)

    @cached_property
    def status(self) -> NDArray[np.object_]:
        """(rows,): what is known of each row, in words."""
        words = np.array(["unlabelled", "labelled", "confirmed negative"], dtype=object)
        status, rounds = words[labels_of(self.dataset)], self.search.rounds
        status[rounds.rows] = np.where(rounds.results, "checked positive", "checked negative")
        return status

    @property
    def to_check(self) -> Indices:
        """The rows proposed for checking, best first."""
        return np.empty(0, np.intp) if self.checking is None else self.checking.to_check

    @cached_property
    def shortlist(self) -> Indices:
        """The rows that are still unlabelled, best first."""
        rows = np.flatnonzero(self.status == "unlabelled")
        if self.tie_breaks is not None:
            rows = rows[np.argsort(-self.tie_breaks[rows], kind="stable")]
        return rows[np.argsort(-self.keys[rows], kind="stable")]

    @property
    def probe(self) -> Probe:
        return Probe.for_fitted_rows(self.model, self.dataset, self.search.final_sample)

    @property
    def affordable_scorings(self) -> int:
        """How many changed rows may be scored to find the reasons."""
        trials = sum(trial.state.is_finished() for trial in self.search.trials)
        width = self.dataset.values.shape[1]
        return affordable_scorings(trials, len(self.search.sample.rows), width)

    @cached_property
    def reasons(self) -> Reasons:
        """Worked out on first use, as the rank ranges are."""
        others = np.flatnonzero(self.status != "unlabelled")
        others = others[np.argsort(-self.scores[others], kind="stable")]
        return reasons_within(self.probe, self.shortlist, others, self.affordable_scorings)

    @cached_property
    def rank_ranges(self) -> Floats:
        """(2, rows): the best and the worst rank that another run might give."""
        return rank_ranges(self.probe, self.shortlist, self.scores, self.keys)

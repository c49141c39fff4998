"""Whether the features tell the labelled rows from the others better than chance."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.scores import placements
from autopu_optuna.model.candidates import Candidates
from autopu_optuna.search.problem import Problem

# Standard errors above chance that count as signal. Folds share training rows, which widens the
# spread of a cross-validated AUC beyond the textbook's; a search widens it further.
_SIGNAL_PLANNED, _SIGNAL_SEARCHED = 2.5, 4.5


def _above_chance(labelled: Flags, placed: Floats) -> float:
    """Mann and Whitney's z."""
    error = np.sqrt((len(labelled) + 1) / (12 * len(placed) * (len(labelled) - len(placed))))
    return float((placed.mean() - 0.5) / error)


def has_signal(problem: Problem, candidates: Candidates, blended: Floats) -> bool:
    """`blended` has the final blend's held-out scores for the rows that the search saw."""
    labelled = problem.task.labelled
    if _above_chance(labelled, placements(labelled, blended)) > _SIGNAL_SEARCHED:
        return True
    if not candidates.planned.any():
        return False
    planned = candidates.only(candidates.planned)
    scores = planned.blend(labelled, problem.folds, len(planned.trials)).scores
    return _above_chance(labelled, placements(labelled, scores)) > _SIGNAL_PLANNED

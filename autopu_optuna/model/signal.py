"""Whether the features tell the labelled rows from the others better than chance."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.data.task import Task
from autopu_optuna.ensemble.candidates import Candidates
from autopu_optuna.metrics.scores import placements
from autopu_optuna.model.grouping import design_effect
from autopu_optuna.search.problem import Problem

# Standard errors above chance that count as signal. Folds share training rows, which widens the
# spread of a cross-validated AUC beyond the textbook's; a search widens it further.
_SIGNAL_PLANNED, _SIGNAL_SEARCHED = 2.5, 4.5


def _above_chance(task: Task, scores: Floats) -> float:
    """Mann and Whitney's z, less where the rows of a group are alike."""
    rows, placed = len(scores), placements(task.labelled, scores)
    variance = (rows + 1) / (12 * len(placed) * (rows - len(placed)))
    error = np.sqrt(variance * design_effect(task, scores))
    return float((placed.mean() - 0.5) / error)


def has_signal(problem: Problem, candidates: Candidates, blended: Floats) -> bool:
    """`blended` has the final blend's held-out scores for the rows that the search saw."""
    task = problem.task
    if _above_chance(task, blended) > _SIGNAL_SEARCHED:
        return True
    if not candidates.planned.any():
        return False
    planned = candidates.only(candidates.planned)
    scores = planned.blend(task.labelled, problem.folds, len(planned.trials)).scores
    return _above_chance(task, scores) > _SIGNAL_PLANNED

"""The order of trials that set constraints with Optuna's `trial.set_constraint`."""

import numpy as np
from optuna.trial import FrozenTrial

from autopu_optuna.arrays import Floats


def violation_of(trial: FrozenTrial) -> float:
    """Return the sum of the constraint values above 0, as Optuna does. A feasible trial has 0."""
    return sum(value for value in trial.constraints.values() if value > 0)


def constrained_scores(scores: Floats, violations: Floats) -> Floats:
    """Return one number for each trial that is higher for a smaller violation, then a higher score.

    They are the scores themselves if no completed trial is infeasible, and otherwise ranks, because
    violations and scores share no unit. A NaN score, of a failed or pruned trial, stays NaN.
    """
    completed = ~np.isnan(scores)
    if not violations[completed].any():
        return scores
    keys = np.column_stack([-violations, scores])[completed]
    ranks = np.full(len(scores), np.nan)
    ranks[completed] = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    return ranks

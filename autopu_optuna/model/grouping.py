"""How much less the rows of a group tell than as many independent rows."""

import numpy as np
import pandas as pd

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task


def design_effect(task: Task, scores: Floats) -> float:
    """The factor, 1 or more, by which groups raise the variance of the AUC of `scores` (rows,).

    It is Kish's: it grows with a group's size, if its rows are alike in both label and rank.
    """
    if task.groups is None:
        return 1.0
    groups, ranks = task.groups, pd.Series(scores).rank().to_numpy()
    mates = _shared(np.ones(len(groups)), groups)
    if mates <= 0:
        return 1.0
    in_label, in_rank = (_shared(x - x.mean(), groups) for x in (1.0 * task.labelled, ranks))
    return 1 + max(in_label, 0) * float(np.clip(in_rank / mates, 0, 1))


def _shared(values: Floats, groups: Indices) -> float:
    """The sum of the products of different rows in one group, over the sum of squares."""
    squares = float(values @ values)
    return float((np.bincount(groups, values) ** 2).sum()) / squares - 1 if squares else 0.0

"""Whether the scores tell the positives from the other rows better than chance."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.inference.evidence import Evidence
from autopu_optuna.metrics.scores import placements, ranks

# Standard errors above chance that count as signal. Folds share training rows, which widens the
# spread of a cross-validated AUC beyond the textbook's; a search widens it further.
_SIGNAL, _SIGNAL_AFTER_SEARCH = 2.5, 4.5
# There is no signal only if the AUC lies `_SIGNAL` standard errors under this one, and if that
# error is as small as with about 30 positives: on fewer, cross-validation drags the AUC down.
_USEFUL_AUC, _LARGEST_ERROR = 0.6, 0.055


def has_signal(evidence: Evidence, planned: float | None) -> bool | None:
    """True or False on evidence, and None where there is too little to tell.

    `planned` is `above_chance` of the learners that no search chose, or None if it chose none.
    """
    rows = np.flatnonzero(~np.isnan(evidence.scores))
    groups = evidence.groups

    def among(rows: Indices, positive: Flags) -> tuple[float, float]:
        own = None if groups is None else groups[rows]
        return auc_and_error(positive[rows], evidence.scores[rows], own)

    auc, error = among(rows, evidence.labelled)
    auc_in_checks, error_in_checks = among(np.intersect1d(evidence.checked, rows), evidence.found)
    if (auc - 0.5) / error > (_SIGNAL if planned is None else _SIGNAL_AFTER_SEARCH):
        return True
    if max(planned or 0, (auc_in_checks - 0.5) / error_in_checks) > _SIGNAL:
        return True
    if planned is not None:  # A search finds luck, so its learners have only half of the say.
        auc = min(auc, (auc + 0.5 + planned * error) / 2)
    return False if error < _LARGEST_ERROR and auc + _SIGNAL * error < _USEFUL_AUC else None


def above_chance(positive: Flags, scores: Floats, groups: Indices | None) -> float:
    """Mann and Whitney's z, less where the rows of a group are alike."""
    auc, error = auc_and_error(positive, scores, groups)
    return (auc - 0.5) / error


def auc_and_error(positive: Flags, scores: Floats, groups: Indices | None) -> tuple[float, float]:
    """The AUC, and its standard error if the scores were noise."""
    if positive.all() or not positive.any():
        return 0.5, np.inf
    rows, placed = len(scores), placements(positive, scores)
    variance = (rows + 1) / (12 * len(placed) * (rows - len(placed)))
    return float(placed.mean()), float(np.sqrt(variance * design_effect(positive, scores, groups)))


def design_effect(positive: Flags, scores: Floats, groups: Indices | None) -> float:
    """The factor, 1 or more, by which groups raise the variance of the AUC of `scores` (rows,).

    It is Kish's: it grows with a group's size, if its rows are alike in both label and rank.
    """
    if groups is None or not positive.any():
        return 1.0
    labels, places = positive - positive.mean(), ranks(scores) - (len(scores) - 1) / 2
    mates = _shared(np.ones(len(groups)), groups)
    if mates <= 0:
        return 1.0
    return 1 + max(_shared(labels, groups), 0) * float(
        np.clip(_shared(places, groups) / mates, 0, 1)
    )


def _shared(values: Floats, groups: Indices) -> float:
    """The sum of the products of different rows in one group, over the sum of squares."""
    squares = float(values @ values)
    return float((np.bincount(groups, values) ** 2).sum()) / squares - 1 if squares else 0.0

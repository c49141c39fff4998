"""Where a row might rank in another run, judged by how far the folds' models disagree on it."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.explain.probe import Probe
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.metrics.intervals import LEVEL

_FIRST_ROWS, _SPREAD_ROWS = 150, 150  # Measured: the top ones, and some from all the way down.
_NEIGHBOURS = 31
# Two runs each have their own error, so their scores differ by the root of 2 times as much.
_REACH = np.sqrt(2) * ndtri(0.5 + LEVEL / 2)


def rank_ranges(probe: Probe, shortlist: Indices, scores: Floats, keys: Floats) -> Floats:
    """(2, rows): each row's best and worst likely rank. NaN for a model with one branch.

    The shortlist is ordered by `keys`. A row that is not on the shortlist gets the range that
    it would have there.
    """
    if len(probe.model.branches) == 1 or not len(shortlist):
        return np.full((2, len(scores)), np.nan)
    reach, centred = _REACH * _spreads(probe, shortlist, scores), scores - scores.mean()
    if keys is not scores and centred.any():
        reach *= abs(centred @ keys) / (centred @ centred)  # How far a key moves with its score.
    ordered = np.sort(-keys[shortlist])
    best = np.searchsorted(ordered, -(keys + reach), side="left") + 1
    worst = np.searchsorted(ordered, -(keys - reach), side="right")
    return np.array([best, np.maximum(best, worst)], dtype=float)


def _spreads(probe: Probe, shortlist: Indices, scores: Floats) -> Floats:
    """(rows,): the standard deviation of each row's score."""
    places = np.linspace(0, len(shortlist) - 1, _SPREAD_ROWS).astype(int)
    rows = np.union1d(shortlist[:_FIRST_ROWS], shortlist[places])
    rows = rows[np.argsort(scores[rows], kind="stable")]
    with one_blas_thread():
        by_branch = [
            each.score(probe.values[rows], probe.contents) for each in probe.model.branches
        ]
    own = np.var(by_branch, axis=0, ddof=1)
    # Five scores give a rough variance, so rows with a like score lend theirs.
    nearby = np.maximum(uniform_filter1d(own, _NEIGHBOURS, mode="reflect"), 0)
    variances = np.interp(scores, scores[rows], nearby)
    variances[rows] = (own + nearby) / 2
    return np.sqrt(variances)

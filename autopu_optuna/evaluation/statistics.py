"""Comparison of methods over datasets, as in Demšar (JMLR, 2006)."""

from bisect import bisect_right

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from autopu_optuna.arrays import Floats

ALPHA = 0.05
# Scores that differ only by rounding must tie.
_DECIMALS = 10
_STRENGTHS = ("negligible", "weak", "moderate", "strong", "very strong")
_STRENGTH_BOUNDS = (0.10, 0.40, 0.70, 0.90)


def average_ranks(scores: ArrayLike) -> Floats:
    """`scores` is (datasets, methods). The highest has rank 1, and ties share their ranks."""
    return stats.rankdata(-np.asarray(scores).round(_DECIMALS), axis=1).mean(axis=0)


def wilcoxon(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p of the signed-rank test. Datasets on which the two tie are dropped."""
    differences = np.subtract(first, second).round(_DECIMALS)
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values, in the order given."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def pearson(x: ArrayLike, y: ArrayLike) -> float | None:
    """None for fewer than three points, or if either side is constant."""
    sides = np.array([x, y], float).round(_DECIMALS)
    if sides.shape[1] < 3 or not np.ptp(sides, axis=1).all():
        return None
    return float(np.corrcoef(sides)[0, 1])


def strength(r: float) -> str:
    return _STRENGTHS[bisect_right(_STRENGTH_BOUNDS, abs(r))]

"""Scores of predictions against observed labels."""

from typing import NamedTuple

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.intervals import Interval


class Retrieval(NamedTuple):
    precision: float
    recall: float
    f_measure: float


def retrieval(positive: Flags, predicted: Flags) -> Retrieval:
    """Precision, recall and F-measure; each is 0 where it is undefined."""
    hits = int(np.count_nonzero(positive & predicted))
    if not hits:
        return Retrieval(0.0, 0.0, 0.0)
    positives, called = int(np.count_nonzero(positive)), int(np.count_nonzero(predicted))
    return Retrieval(hits / called, hits / positives, 2 * hits / (positives + called))


def placements(labelled: Flags, scores: Floats) -> Floats:
    """For each labelled row, the share of unlabelled rows that score lower. A tie counts half."""
    others, own = np.sort(scores[~labelled]), scores[labelled]
    below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return below / (2 * len(others))


def auc(labelled: Flags, scores: Floats) -> float:
    """Area under the ROC curve of the labelled rows against the unlabelled ones."""
    return float(placements(labelled, scores).mean())


def auc_interval(labelled: Flags, scores: Floats, minus: Floats | None = None) -> Interval:
    """DeLong's, of the AUC or of its gain over the scores `minus`. Both kinds of row vary."""
    sides = [placements(labelled, scores), placements(~labelled, -scores)]
    if minus is not None:
        sides = [sides[0] - placements(labelled, minus), sides[1] - placements(~labelled, -minus)]
    variance = sum(side.var(ddof=1) / len(side) for side in sides if len(side) > 1)
    found = Interval.of_normal(float(sides[0].mean()), variance)
    return found.clipped(0.0 if minus is None else -1.0, 1.0)


def ranks(scores: Floats) -> Floats:
    """From 0 for the lowest. Equal scores share their middle rank."""
    _, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts + 1) / 2)[places]

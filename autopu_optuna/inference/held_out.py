"""What is counted on the known positives, each scored with its label hidden."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Label
from autopu_optuna.inference.evidence import Evidence
from autopu_optuna.inference.signal import design_effect
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import auc_interval, placements


@dataclass(frozen=True)
class HeldOut:
    """`recalls` and `baseline_recalls` have, for each list length, the share that would make it."""

    auc: Interval
    baseline_auc: Interval
    auc_gain: Interval
    recalls: list[Interval]
    baseline_recalls: list[Interval]


def held_out_figures(
    evidence: Evidence, rows: Indices, baseline: Floats, lengths: list[int]
) -> HeldOut:
    """Among `rows`, for which `baseline` has the plain learner's scores.

    Checked rows still count here. Without them, the known positives would seem to rank higher.
    """
    labels, scores = evidence.labels[rows], evidence.scores[rows]
    compared = ~np.isnan(scores) & ~np.isnan(baseline)
    if (labels == Label.UNLABELLED).any():
        compared &= labels != Label.NEGATIVE
    labelled, scores, baseline = (
        (labels == Label.POSITIVE)[compared],
        scores[compared],
        baseline[compared],
    )
    if not labelled.any():  # The only positive cannot be held out.
        unknown, shares = Interval(0.5, 0.0, 1.0), [Interval(0.0, 0.0, 1.0)] * len(lengths)
        return HeldOut(unknown, unknown, Interval(0.0, -1.0, 1.0), shares, shares)
    groups = None if evidence.groups is None else evidence.groups[rows][compared]
    widening = design_effect(labelled, scores, groups) ** 0.5
    unlabelled = max(int((evidence.labels == Label.UNLABELLED).sum()), 1)

    def widened(figure: Interval, least: float) -> Interval:
        wider = figure.map(lambda end: end + (widening - 1) * (end - figure.estimate))
        return wider.clipped(least, 1.0)

    def recalls(own: Floats) -> list[Interval]:
        placed = placements(labelled, own)
        counts = (int((placed > 1 - length / unlabelled).sum()) for length in lengths)
        return [widened(Interval.of_proportion(count, len(placed)), 0.0) for count in counts]

    return HeldOut(
        widened(auc_interval(labelled, scores), 0.0),
        widened(auc_interval(labelled, baseline), 0.0),
        widened(auc_interval(labelled, scores, minus=baseline), -1.0),
        recalls(scores),
        recalls(baseline),
    )

"""What the user wants to know of an ensemble, each figure with its interval."""

from dataclasses import dataclass

from autopu_optuna.arrays import Floats
from autopu_optuna.data.task import Label, Task
from autopu_optuna.metrics.class_posterior import Quality
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import auc_interval, placements
from autopu_optuna.model.assumptions import assumption
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.model.grouping import design_effect

_LENGTHS = (5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)


@dataclass(frozen=True)
class Top:
    """For the shortlist's first `length` rows.

    `recall` is the share of held-out known positives that score as high, `lift` that share over
    chance, and `hits` the hidden positives among those rows. The first two are for the list as it
    stood before any row was checked.
    """

    length: int
    recall: Interval
    lift: Interval
    baseline_recall: Interval
    hits: Interval | None


@dataclass(frozen=True)
class Estimates:
    """Without `signal`, the figures about true classes are None."""

    signal: bool
    auc: Interval
    baseline_auc: Interval
    auc_gain: Interval
    top: list[Top]
    hidden_positives: Interval | None
    share_of_positives: Interval | None
    quality: Quality | None
    assumption: str


def estimate(
    evidence: Evidence,
    task: Task,
    plain: Floats,
    signal: bool,
    cut: float,
    later: Quality | None,
) -> Estimates:
    """`plain` is the baseline's score for the rows of `task`. `later` was measured across time."""
    own, posterior = evidence.scores[evidence.sampled], evidence.posterior
    ranked = evidence.keys[evidence.ranked(evidence.unchecked)]
    lengths = [length for length in _LENGTHS if length <= len(ranked) / 2] or [1][: len(ranked)]
    hits = posterior.hits(ranked, lengths) if signal and lengths else [None] * len(lengths)

    # Checked rows still count here. Without them, the known positives would seem to rank higher.
    compared = task.labelled | (task.unlabelled if task.unlabelled.any() else ~task.labelled)
    labelled, own_scores, plain_scores = task.labelled[compared], own[compared], plain[compared]
    own_places, plain_places = (placements(labelled, each) for each in (own_scores, plain_scores))
    unlabelled = int((evidence.labels == Label.UNLABELLED).sum())
    widening = design_effect(task, own) ** 0.5
    gain = auc_interval(labelled, own_scores, minus=plain_scores)
    return Estimates(
        signal,
        auc=_widened(auc_interval(labelled, own_scores), widening, 0.0),
        baseline_auc=_widened(auc_interval(labelled, plain_scores), widening, 0.0),
        auc_gain=_widened(gain, widening, -1.0),
        top=[
            _top(length, unlabelled, own_places, plain_places, found)
            for length, found in zip(lengths, hits, strict=True)
        ],
        hidden_positives=posterior.hidden_positives() if signal else None,
        share_of_positives=posterior.share_of_positives() if signal else None,
        quality=(later or posterior.quality(cut)) if signal else None,
        assumption=assumption(evidence, on_later_rows=later is not None),
    )


def _widened(figure: Interval, factor: float, least: float) -> Interval:
    wider = figure.map(lambda end: end + (factor - 1) * (end - figure.estimate))
    return wider.clipped(least, 1.0)


def _top(length: int, rows: int, own: Floats, plain: Floats, hits: Interval | None) -> Top:
    chance = length / rows

    def recall(placed: Floats) -> Interval:
        return Interval.of_proportion(int((placed > 1 - chance).sum()), len(placed))

    return Top(length, recall(own), recall(own).map(lambda v: v / chance), recall(plain), hits)

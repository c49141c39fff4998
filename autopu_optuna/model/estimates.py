"""What the user wants to know of an ensemble, each figure with its interval."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.class_posterior import ClassPosterior, Quality
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.metrics.scores import placements
from autopu_optuna.model.candidates import Candidates
from autopu_optuna.model.refit import held_out_scores
from autopu_optuna.recipes.portfolio import BASELINE
from autopu_optuna.search.problem import Problem

_LENGTHS = (5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
# Standard errors above chance that count as signal. Folds share training rows, which widens the
# spread of a cross-validated AUC beyond the textbook's; a search widens it further.
_SIGNAL_PLANNED, _SIGNAL_SEARCHED = 2.5, 4.5

_ASSUMPTION = (
    "Every figure assumes that the labelled positives are a random sample of all positives. If "
    "the obvious ones were labelled first, more are hidden than estimated, and recall is lower."
)


@dataclass(frozen=True)
class Top:
    """For the shortlist's first `length` rows.

    `recall` is the share of held-out known positives that score as high, `lift` that share over
    chance, and `hits` the hidden positives among those rows.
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
    problem: Problem,
    candidates: Candidates,
    held_out: Floats,
    unlabelled: Floats,
    posterior: ClassPosterior,
    cut: float,
) -> Estimates:
    """`held_out` scores the sample out of fold; `unlabelled` scores the whole shortlist."""
    labelled = problem.task.labelled
    own = placements(labelled, held_out)
    plain = placements(labelled, held_out_scores(problem, BASELINE))
    signal = _has_signal(problem, candidates, own)
    ranked = np.sort(unlabelled)[::-1]
    lengths = [length for length in _LENGTHS if length <= len(ranked) / 2] or [1]
    hits = posterior.hits(ranked, lengths) if signal else [None] * len(lengths)
    return Estimates(
        signal,
        auc=_mean(own).clipped(0.0, 1.0),
        baseline_auc=_mean(plain).clipped(0.0, 1.0),
        auc_gain=_mean(own - plain).clipped(-1.0, 1.0),
        top=[
            _top(n, len(ranked), own, plain, found) for n, found in zip(lengths, hits, strict=True)
        ],
        hidden_positives=posterior.hidden_positives() if signal else None,
        share_of_positives=posterior.share_of_positives() if signal else None,
        quality=posterior.quality(cut) if signal else None,
        assumption=_ASSUMPTION,
    )


def _mean(values: Floats) -> Interval:
    return Interval.of_normal(float(values.mean()), values.var(ddof=1) / len(values))


def _top(length: int, rows: int, own: Floats, plain: Floats, hits: Interval | None) -> Top:
    chance = length / rows

    def recall(placed: Floats) -> Interval:
        return Interval.of_proportion(int((placed > 1 - chance).sum()), len(placed))

    return Top(length, recall(own), recall(own).map(lambda v: v / chance), recall(plain), hits)


def _above_chance(labelled: Flags, placed: Floats) -> float:
    """Mann and Whitney's z."""
    error = np.sqrt((len(labelled) + 1) / (12 * len(placed) * (len(labelled) - len(placed))))
    return float((placed.mean() - 0.5) / error)


def _has_signal(problem: Problem, candidates: Candidates, placed: Floats) -> bool:
    labelled = problem.task.labelled
    if _above_chance(labelled, placed) > _SIGNAL_SEARCHED:
        return True
    if not candidates.planned.any():
        return False
    planned = candidates.only(candidates.planned)
    scores = planned.blend(labelled, problem.folds, len(planned.trials)).scores
    return _above_chance(labelled, placements(labelled, scores)) > _SIGNAL_PLANNED

"""What the user wants to know of an ensemble, each figure with its interval and assumption."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import ndtri

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.learners.configuration import learn
from autopu_optuna.metrics.estimates import LEVEL, Estimates, Interval, proportion
from autopu_optuna.metrics.scores import placements
from autopu_optuna.results.candidates import Candidates
from autopu_optuna.results.cautions import NO_SIGNAL, cautions
from autopu_optuna.search.portfolio import BASELINE
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.sample import FOLDS
from autopu_optuna.search.settings import Aims

_LENGTHS = (5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
_NEEDING_SIGNAL = ("hidden_positives", "share_of_positives", "precision", "recall", "f_measure")
# Standard errors above chance that count as signal. Folds share training rows, which widens the
# spread of a cross-validated AUC beyond the textbook's; a search widens it further.
_SIGNAL_PLANNED, _SIGNAL_SEARCHED = 2.5, 4.5

_ASSUMPTION = (
    "Every figure assumes that the labelled positives are a random sample of all positives. If "
    "the obvious ones were labelled first, more are hidden than estimated, and recall is lower."
)


def findings(
    problem: Problem,
    candidates: Candidates,
    held_out: Floats,
    unlabelled: Floats,
    estimates: Estimates,
    cut: float,
    aims: Aims,
) -> dict[str, Any]:
    """`held_out` scores the sample out of fold; `unlabelled` scores the whole shortlist."""
    labelled, baseline = problem.data.labelled, _baseline_scores(problem)
    own, plain = placements(labelled, held_out), placements(labelled, baseline)
    signal = _has_signal(problem, candidates, own)
    auc, gain = _mean(own, low=0.0), _mean(own - plain)
    ranked = np.sort(unlabelled)[::-1]
    lengths = [length for length in _LENGTHS if length <= len(ranked) / 2] or [1]
    hits = estimates.hits(ranked, lengths) if signal else [None] * len(lengths)
    counts: dict[str, Any] = dict.fromkeys(_NEEDING_SIGNAL)
    if signal:
        counts = {
            "hidden_positives": estimates.hidden_positives(),
            "share_of_positives": estimates.share_of_positives(),
            **estimates.quality(cut),
        }
    return {
        "aims": asdict(aims),
        "signal": signal,
        "auc": auc,
        "baseline": {"auc": _mean(plain, low=0.0), "auc_gain": gain},
        "top": [
            _top(length, len(ranked), own, plain) | {"hits": found}
            for length, found in zip(lengths, hits, strict=True)
        ],
        **counts,
        "interval_level": LEVEL,
        "assumption": _ASSUMPTION,
        "cautions": cautions(problem.data, estimates, aims, auc, gain)
        if signal
        else dict(NO_SIGNAL),
    }


def _baseline_scores(problem: Problem) -> Floats:
    scores = np.empty(len(problem.folds))
    for fold in map(problem.fold, range(FOLDS)):
        model = learn(fold.training, BASELINE).predictor
        scores[fold.held_out] = model.probability(fold.X_held_out)
    return scores


def _mean(values: Floats, low: float = -1.0) -> Interval:
    mean = float(values.mean())
    reach = float(ndtri((1 + LEVEL) / 2) * values.std(ddof=1) / np.sqrt(len(values)))
    return {"estimate": mean, "low": max(mean - reach, low), "high": min(mean + reach, 1.0)}


def _top(length: int, rows: int, own: Floats, plain: Floats) -> dict[str, Any]:
    """How many held-out known positives would have made a shortlist of this length."""
    chance = length / rows

    def recall(placed: Floats) -> Interval:
        return proportion(int((placed > 1 - chance).sum()), len(placed))

    lift = {key: value / chance for key, value in recall(own).items()}
    return {"length": length, "recall": recall(own), "lift": lift, "baseline_recall": recall(plain)}


def _above_chance(labelled: Flags, placed: Floats) -> float:
    """Mann and Whitney's z."""
    error = np.sqrt((len(labelled) + 1) / (12 * len(placed) * (len(labelled) - len(placed))))
    return float((placed.mean() - 0.5) / error)


def _has_signal(problem: Problem, candidates: Candidates, placed: Floats) -> bool:
    labelled = problem.data.labelled
    if _above_chance(labelled, placed) > _SIGNAL_SEARCHED:
        return True
    if not candidates.planned.any():
        return False
    planned = candidates.only(candidates.planned)
    scores = planned.blend(labelled, problem.folds, len(planned.trials)).scores
    return _above_chance(labelled, placements(labelled, scores)) > _SIGNAL_PLANNED

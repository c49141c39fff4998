"""Score one trial's params by cross-validation."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.training import Tally
from autopu_optuna.metrics.scores import Retrieval, auc, retrieval
from autopu_optuna.search.problem import Problem


@dataclass(frozen=True)
class FoldResult:
    """
    Attributes
    ----------
    probabilities : (held-out rows,).
    seconds : The time that it took.
    uncached_seconds, seconds_per_row : The CPU time that it would take with no cache, and that of
        scoring a row. A time budget sets these aside for the final model.
    impossible : Why the learner could not be fitted. Such a fold scores 0.
    """

    probabilities: Floats
    retrieval: Retrieval
    auc: float
    reliable_negatives: int | None
    seconds: float
    uncached_seconds: float
    seconds_per_row: float
    row_limited: frozenset[str]
    impossible: str | None


@dataclass(frozen=True)
class TrialResult:
    """`scores` has each sampled row's out-of-fold probability, if an ensemble may need them."""

    fold_scores: list[float]
    folds: Sequence[FoldResult]
    scores: Floats | None

    @property
    def value(self) -> float:
        return fmean(self.fold_scores)

    @property
    def attrs(self) -> dict[str, Any]:
        """The trial's user attributes."""
        folds = self.folds
        attrs: dict[str, Any] = {
            "fold_scores": self.fold_scores,
            "fold_recalls": [fold.retrieval.recall for fold in folds],
            "precision": fmean(fold.retrieval.precision for fold in folds),
            "recall": fmean(fold.retrieval.recall for fold in folds),
            "auc": fmean(fold.auc for fold in folds),
            "seconds": round(sum(fold.seconds for fold in folds), 4),
            "uncached_seconds": round(sum(fold.uncached_seconds for fold in folds), 4),
            "seconds_per_row": fmean(fold.seconds_per_row for fold in folds),
        }
        if all(fold.reliable_negatives is not None for fold in folds):
            attrs["reliable_negatives"] = fmean(fold.reliable_negatives or 0 for fold in folds)
        if reasons := sorted({fold.impossible for fold in folds if fold.impossible}):
            attrs["impossible"] = "; ".join(reasons)
        if limited := sorted({name for fold in folds for name in fold.row_limited}):
            attrs["row_limited"] = limited
        return attrs


def evaluate(problem: Problem, params: Params) -> TrialResult:
    return combine(problem, [evaluate_fold(problem, params, index) for index in range(FOLDS)])


def evaluate_fold(problem: Problem, params: Params, index: int) -> FoldResult:
    start, fold = time.perf_counter(), problem.fold(index, problem.encoding(params))
    tally = fold.training.tally = Tally()
    cpu_start, impossible = time.thread_time(), None
    try:
        learned = learn(fold.training, params)
        before = _predict_clock(tally)
        probabilities = learned.predictor.probability(fold.X_held_out)
        negatives, predicting = learned.reliable_negatives, _predict_clock(tally) - before
    except ImpossibleFit as reason:
        probabilities, impossible = np.zeros(len(fold.held_out)), str(reason)
        negatives, predicting = 0, 0.0
    labelled = problem.task.labelled[fold.held_out]
    saved = tally.saved_fit_seconds + tally.saved_predict_seconds
    return FoldResult(
        probabilities,
        retrieval(labelled, probabilities > 0.5),
        0.0 if impossible else auc(labelled, probabilities),
        negatives,
        seconds=time.perf_counter() - start,
        uncached_seconds=time.thread_time() - cpu_start + saved,
        seconds_per_row=predicting / len(probabilities),
        row_limited=frozenset(tally.limited),
        impossible=impossible,
    )


def combine(problem: Problem, folds: Sequence[FoldResult]) -> TrialResult:
    """A trial's result from those of all its folds, in order."""
    settings, scores = problem.recipe.settings, None
    if settings.has_estimates and not any(fold.impossible for fold in folds):
        scores = np.empty(len(problem.folds))
        for index, fold in enumerate(folds):
            scores[problem.folds == index] = fold.probabilities
    by_auc = settings.objective == "auc"
    return TrialResult([f.auc if by_auc else f.retrieval.f_measure for f in folds], folds, scores)


def _predict_clock(tally: Tally) -> float:
    """A CPU clock that stands still in deferred fits, and runs on as if there were no memo."""
    return time.thread_time() - tally.fit_seconds + tally.saved_predict_seconds

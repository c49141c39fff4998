"""Score one configuration by cross-validation."""

import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.configuration import Configuration, learn
from autopu_optuna.learners.training import Tally
from autopu_optuna.metrics.scores import auc, retrieval
from autopu_optuna.search.problem import Fold, Problem
from autopu_optuna.search.sample import FOLDS


@dataclass(frozen=True)
class Evaluation:
    """`attrs` are stored on the trial; `scores` are each sample row's out-of-fold probability."""

    value: float
    attrs: dict[str, Any]
    scores: Floats | None = None


@dataclass(frozen=True)
class _FoldResult:
    probabilities: Floats
    reliable_negatives: int | None
    row_seconds: float = 0.0
    impossible: str | None = None


def _predict_clock(tally: Tally) -> float:
    """A CPU clock that stands still in deferred fits, and runs on as if there were no memo."""
    return time.thread_time() - tally.fit_seconds + tally.saved_predict_seconds


def _run_fold(fold: Fold, genes: Configuration, tally: Tally) -> _FoldResult:
    fold.training.tally = tally
    try:
        learned = learn(fold.training, genes)
        before = _predict_clock(tally)
        probabilities = learned.predictor.probability(fold.X_held_out)
    except ImpossibleFit as reason:
        return _FoldResult(np.zeros(len(fold.held_out)), 0, impossible=str(reason))
    row_seconds = (_predict_clock(tally) - before) / len(probabilities)
    return _FoldResult(probabilities, learned.reliable_negatives, row_seconds)


def evaluate(problem: Problem, genes: Configuration) -> Evaluation:
    """The mean over folds of the study's objective. A fold that cannot be fitted scores 0."""
    start, tally = time.perf_counter(), Tally()
    folds = [problem.fold(index) for index in range(FOLDS)]
    cpu_start = time.thread_time()
    results = [_run_fold(fold, genes, tally) for fold in folds]
    saved = tally.saved_fit_seconds + tally.saved_predict_seconds
    scores = np.empty(len(problem.folds))
    found, aucs = [], []
    for fold, result in zip(folds, results, strict=True):
        labelled = problem.data.labelled[fold.held_out]
        scores[fold.held_out] = result.probabilities
        found.append(retrieval(labelled, result.probabilities > 0.5))
        aucs.append(0.0 if result.impossible else auc(labelled, result.probabilities))
    by_auc = problem.settings.objective == "auc"
    fold_scores = aucs if by_auc else [each.f_measure for each in found]
    attrs: dict[str, Any] = {
        "fold_scores": fold_scores,
        "fold_recalls": [each.recall for each in found],
        "precision": fmean(each.precision for each in found),
        "recall": fmean(each.recall for each in found),
        "auc": fmean(aucs),
        "seconds": round(time.perf_counter() - start, 4),
        # What a time budget must set aside to refit this learner and to score a table with it.
        "uncached_seconds": round(time.thread_time() - cpu_start + saved, 4),
        "seconds_per_row": fmean(result.row_seconds for result in results),
        **_remarks(results, tally),
    }
    keep = problem.settings.final_model != "best" and "impossible" not in attrs
    return Evaluation(fmean(fold_scores), attrs, scores if keep else None)


def _remarks(results: list[_FoldResult], tally: Tally) -> dict[str, Any]:
    remarks: dict[str, Any] = {}
    counts = [result.reliable_negatives for result in results]
    if None not in counts:
        remarks["reliable_negatives"] = fmean(count or 0 for count in counts)
    if reasons := sorted({result.impossible for result in results if result.impossible}):
        remarks["impossible"] = "; ".join(reasons)
    if tally.limited:
        remarks["row_limited"] = sorted(tally.limited)
    return remarks

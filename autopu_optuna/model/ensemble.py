"""The final model `ensemble`: each fold's weighted learners, averaged, calibrated and cut.

The model is the cross-validation's own models, so each row's out-of-fold score shows how one
of them scores new rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.ensemble.candidates import Blend, Candidates
from autopu_optuna.ensemble.refit import held_out_scores, refit
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.model.calibrated import SLOWEST_LEFT_OUT, Ensemble, calibrated_result
from autopu_optuna.model.members import blend_members
from autopu_optuna.model.signal import has_signal
from autopu_optuna.result import FitResult
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.settings import Settings
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset

_MOST_MEMBERS, _FEWEST_MEMBERS = 20, 2
_MEMBER_ROWS = 1_000_000  # Members times rows, which scoring the table costs in each fold.


def _most_members(settings: Settings, rows: int) -> int:
    if settings.final_model == "calibrated":
        return 1
    return int(np.clip(_MEMBER_ROWS // rows, _FEWEST_MEMBERS, _MOST_MEMBERS))


def _cost(trial: StoredTrial, unsampled_rows: int, threads: int) -> float:
    """Seconds for this learner in all folds."""
    scoring = FOLDS * unsampled_rows * trial.attrs.get("seconds_per_row", 0)
    return (trial.attrs.get("uncached_seconds", 0) + scoring) / threads


def expected_seconds(
    recipe: Recipe,
    best_trials: Callable[[int], list[StoredTrial]],
    rows: int,
    sample_rows: int,
    threads: int,
) -> float:
    members = best_trials(_most_members(recipe.settings, rows))
    return sum(_cost(trial, rows - sample_rows, threads) for trial in members)


def _affordable(
    candidates: Candidates, problem: Problem, rows: int, resources: Resources
) -> tuple[Candidates, Blend]:
    """Leave out the costliest members until the rest fit in the time that is left."""
    most, unsampled = _most_members(problem.recipe.settings, rows), rows - len(problem.folds)
    while True:
        blend = candidates.blend(problem.task.labelled, problem.folds, most)
        costs = np.array(
            [_cost(trial, unsampled, resources.threads) for trial in candidates.trials]
        )
        spent = costs * (blend.shares > 0).mean(axis=0)
        if spent.sum() <= resources.allowance or costs[spent.argmax()] == costs.min():
            return candidates, blend
        candidates = candidates.only(costs < costs[spent.argmax()])


def build(
    search: SearchResult, dataset: Dataset, problem: Problem, resources: Resources
) -> FitResult:
    settings, everyone, rows = search.recipe.settings, Candidates.of(search), len(dataset.labelled)
    candidates, blend = _affordable(everyone, problem, rows, resources)
    fitted = refit(problem, blend_members(candidates, blend), resources)
    baseline = held_out_scores(problem, search.recipe.baseline, resources)
    signal = has_signal(problem, everyone, blend.scores)
    ensemble = Ensemble(problem, candidates, blend, fitted, baseline, signal)
    size_notes, most = [], _most_members(settings, rows)
    if settings.final_model == "ensemble" and most < _MOST_MEMBERS:
        size_notes.append(f"To score so many rows, each fold's blend has at most {most} learners.")
    is_cut_short = len(candidates.trials) < len(everyone.trials)
    result = calibrated_result(ensemble, search, dataset, resources)
    return replace(result, size_notes=size_notes, budget_notes=[SLOWEST_LEFT_OUT] * is_cut_short)

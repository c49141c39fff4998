"""The final model `stack`: the search's most useful learners, fitted again on all rows.

The search sees a sample. The learners that earn a vote there, as far as their predicted cost
allows, are then cross-validated on the whole table, where their weights are fitted anew.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.data.task import Label, Task
from autopu_optuna.ensemble.candidates import Candidates
from autopu_optuna.ensemble.refit import out_of_fold, refit
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import predicted_seconds
from autopu_optuna.metrics.blending import stretch
from autopu_optuna.metrics.rank_calibration import RankPosterior
from autopu_optuna.metrics.stacking import stacked_weights
from autopu_optuna.model.calibrated import SLOWEST_LEFT_OUT, Ensemble, calibrated_result
from autopu_optuna.model.signal import has_signal
from autopu_optuna.result import FitResult
from autopu_optuna.search.planning import sample_seconds
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset

_MOST_MEMBERS = 8
_TYPICAL_MEMBERS = 4


def _refit_seconds(recipe: Recipe, trial: StoredTrial) -> float:
    """Predicted, on the final sample."""
    assert recipe.shape is not None
    assert recipe.final_sampling is not None
    return sample_seconds(trial.params, recipe.shape, recipe.final_sampling)


def _pace(recipe: Recipe, trials: list[StoredTrial], sample_rows: int) -> float:
    """This machine's seconds for each predicted one. Only a time budget uses it."""
    measured = sum(trial.attrs.get("uncached_seconds", 0) for trial in trials)
    shape = recipe.shape
    assert shape is not None
    positives = min(shape.positives, recipe.sampling.positives)
    predicted = (predicted_seconds(trial.params, shape, sample_rows, positives) for trial in trials)
    return measured / sum(predicted)


def expected_seconds(
    recipe: Recipe,
    best_trials: Callable[[int], list[StoredTrial]],
    rows: int,
    sample_rows: int,
    threads: int,
) -> float:
    best = best_trials(_TYPICAL_MEMBERS)
    predicted = min(sum(_refit_seconds(recipe, t) for t in best), recipe.final_seconds or 0)
    return predicted * _pace(recipe, best, sample_rows) / threads


def _survivors(candidates: Candidates, problem: Problem, seconds: float) -> Candidates:
    """Drop those that earn the least vote for their cost, until the rest take at most `seconds`."""
    while True:
        shares = stacked_weights(candidates.scores, problem.task.labelled, candidates.planned)
        candidates, shares = candidates.only(shares > 0), shares[shares > 0]
        costs = np.array([_refit_seconds(problem.recipe, t) for t in candidates.trials])
        if len(costs) == 1 or (costs.sum() <= seconds and len(costs) <= _MOST_MEMBERS):
            return candidates
        worth = shares / np.sqrt(costs) if costs.sum() > seconds else shares
        order = np.argsort(worth, kind="stable")
        dropped = order[: max(1, (len(costs) - _MOST_MEMBERS) // 2)]
        candidates = candidates.only(~np.isin(np.arange(len(costs)), dropped))


def build(
    search: SearchResult, dataset: Dataset, problem: Problem, resources: Resources
) -> FitResult:
    recipe, everyone, sample = search.recipe, Candidates.of(search), search.final_sample
    survivors = planned = _survivors(everyone, problem, recipe.final_seconds or 0)
    pace = max(_pace(recipe, everyone.trials, len(problem.folds)), 1e-3)
    allowed = resources.allowance * resources.threads / pace
    if sum(_refit_seconds(recipe, trial) for trial in planned.trials) > allowed:
        survivors = _survivors(everyone, problem, allowed)
    searched = survivors.stack(problem.task.labelled, problem.folds).scores
    signal = has_signal(problem, everyone, searched)

    whole = Problem(Task.of(dataset).take(sample.rows), sample.folds, recipe, search.plugins)
    learners: list[Params] = [trial.params for trial in survivors.trials]
    learners += [recipe.baseline] * (recipe.baseline not in learners)
    wanted = [(fold, params) for params in learners for fold in range(FOLDS)]
    fitted = refit(whole, wanted, resources, scoring=True)
    by_learner = [fitted[start : start + FOLDS] for start in range(0, len(fitted), FOLDS)]
    scores = np.array([out_of_fold(whole, own) for own in by_learner])

    candidates = replace(survivors, scores=stretch(scores[: len(survivors.trials)]))
    blend = candidates.stack(whole.task.labelled, whole.folds)
    counted = whole.task.labels != Label.NEGATIVE
    blend = blend.linked(RankPosterior(blend.scores[counted], whole.task.labelled[counted]).link())
    voting = [by_learner[at][fold] for fold, at in np.argwhere(blend.shares).tolist()]
    baseline = scores[learners.index(recipe.baseline)]
    ensemble = Ensemble(whole, candidates, blend, voting, baseline, signal)
    result = calibrated_result(ensemble, search, dataset, resources)
    return replace(result, budget_notes=[SLOWEST_LEFT_OUT] * (survivors is not planned))

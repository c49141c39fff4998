"""Build the ensemble: choose among the trials, fit them in each fold, and weigh them.

The model is the cross-validation's own models, so each row's held-out score shows how one of them
scores new rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import FOLDS, held_out_folds
from autopu_optuna.data.task import Task
from autopu_optuna.ensemble import winner
from autopu_optuna.ensemble.candidates import Blend, Candidates
from autopu_optuna.ensemble.ensemble import Ensemble
from autopu_optuna.ensemble.members import fit_members, out_of_fold
from autopu_optuna.ensemble.model import Branch, score_rows, stretch
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.ensemble.weights import vote_shares
from autopu_optuna.errors import AutoPUError, ImpossibleFit
from autopu_optuna.genes import Params
from autopu_optuna.inference.signal import above_chance
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.search.planning import sample_seconds
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.search.weights import label_rates_by
from autopu_optuna.tables import Dataset

VERSION = 2  # Raise it with any change to the result, and stored ensembles are built again.
_MOST_MEMBERS, _MOST_OF_LARGE_TABLES, _SMALL_TABLE_ROWS = 20, 4, 5_000
_LATER_SHARE = 0.3  # Of the labelled positives: so many lie in the period that tests the model.
_SLOWEST_LEFT_OUT = (
    "The slowest learners were left out of the model to keep the time budget. Export the study to "
    "get the model with them."
)


def build(
    search: SearchResult, held_out: Mapping[int, Floats], dataset: Dataset, resources: Resources
) -> tuple[Ensemble, tuple[Branch, ...]]:
    """The ensemble of the trials so far, and its fitted learners.

    `held_out` has, by number, the out-of-fold probabilities of the trials that may join it.
    """
    if all(trial.value is None for trial in search.trials):
        raise AutoPUError(
            f"no trial of study {search.name!r} has completed, so there is no model yet: "
            "give the search more time"
        )
    task, sample = Task.of(dataset).take(search.sample.rows), search.sample
    searched = Problem(task, sample.folds, search.recipe, search.plugins)
    with one_blas_thread():
        if search.recipe.settings.has_estimates:
            return _build(search, Candidates.of(search, held_out), dataset, searched, resources)
        return winner.build(search, dataset, searched, resources)


def expected_seconds(
    recipe: Recipe, best_trials: Callable[[int], list[StoredTrial]], rows: int, sample_rows: int
) -> float:
    """About how many CPU seconds `build` would take now. A time budget sets them aside."""
    if not recipe.settings.has_estimates:
        return sum(winner.seconds(trial, rows) for trial in best_trials(1))
    typical = best_trials(_most_members(recipe, rows) // 2 + 1)
    return sum(_measured_seconds(recipe, trial, rows - sample_rows) for trial in typical)


def _build(
    search: SearchResult,
    everyone: Candidates,
    dataset: Dataset,
    searched: Problem,
    resources: Resources,
) -> tuple[Ensemble, tuple[Branch, ...]]:
    recipe, sample = search.recipe, search.final_sample
    rows = len(dataset.labelled)

    def predicted(trial: StoredTrial) -> float:
        if recipe.shape is None or recipe.final_sampling is None:
            return 1.0
        return sample_seconds(trial.params, recipe.shape, recipe.final_sampling)

    def measured(trial: StoredTrial) -> float:
        return _measured_seconds(recipe, trial, rows - len(searched.folds)) / resources.threads

    most = _most_members(recipe, rows)
    chosen = _chosen(everyone, searched.task, most, predicted, recipe.final_seconds or np.inf)
    budget_notes = []
    if sum(map(measured, chosen.trials)) > resources.allowance:
        affordable = _chosen(everyone, searched.task, most, measured, resources.allowance)
        if affordable.trials != chosen.trials:
            chosen, budget_notes = affordable, [_SLOWEST_LEFT_OUT]

    final = Problem(Task.of(dataset).take(sample.rows), sample.folds, recipe, search.plugins)
    learners: list[Params] = [trial.params for trial in chosen.trials]
    if recipe.baseline not in learners:
        learners.append(recipe.baseline)
    fitted = fit_members(final, learners, range(FOLDS), resources)
    held_out = np.array([out_of_fold(final, by_fold) for by_fold in fitted])
    chosen = replace(chosen, scores=stretch(held_out[: len(chosen.trials)]))
    blend = chosen.blend(final.task.labelled, final.folds)
    branches = tuple(
        Branch.of([by_fold[fold] for by_fold in fitted], blend.weights[fold], blend.offsets[fold])
        for fold in range(FOLDS)
    )

    scores, folds = np.empty(rows), held_out_folds(dataset, sample)
    scores[sample.rows] = blend.scores
    unseen = np.setdiff1d(np.arange(rows), sample.rows, assume_unique=True)
    for fold in np.unique(folds[unseen]).tolist():
        own, scoring = unseen[folds[unseen] == fold], branches if fold < 0 else [branches[fold]]
        scores[own] = score_rows(scoring, dataset.values[own], dataset.contents, resources)
    shares = blend.shares.mean(axis=0)
    ensemble = Ensemble(
        scores,
        best=max(everyone.trials, key=lambda trial: trial.value or 0).number,
        members=[
            (chosen.trials[at].number, float(shares[at]))
            for at in np.argsort(-shares, kind="stable")
            if shares[at]
        ],
        baseline=held_out[learners.index(recipe.baseline)],
        planned_signal=_planned_signal(everyone, searched),
        exposure=_exposure(dataset, scores),
        later=_later_scores(dataset, final, chosen, blend, resources),
        budget_notes=budget_notes,
    )
    return ensemble, branches


def _most_members(recipe: Recipe, rows: int) -> int:
    if recipe.settings.final_model == "calibrated":
        return 1
    return _MOST_MEMBERS if rows <= _SMALL_TABLE_ROWS else _MOST_OF_LARGE_TABLES


def _measured_seconds(recipe: Recipe, trial: StoredTrial, unsampled_rows: int) -> float:
    """To fit this trial's learner in all folds of the final sample, and to score the table."""
    seconds = trial.attrs.get("uncached_seconds", 0)
    if recipe.shape is None or recipe.final_sampling is None:
        return seconds + FOLDS * unsampled_rows * trial.attrs.get("seconds_per_row", 0)
    final, searched = (
        sample_seconds(trial.params, recipe.shape, sampling)
        for sampling in (recipe.final_sampling, recipe.sampling)
    )
    return seconds * final / searched


def _chosen(
    candidates: Candidates,
    task: Task,
    most: int,
    cost: Callable[[StoredTrial], float],
    most_cost: float,
) -> Candidates:
    """Drop those that earn the least vote, or the least for their cost, until the rest fit."""
    while True:
        shares = vote_shares(candidates.scores, task.labelled, candidates.planned)
        candidates, shares = candidates.only(shares > 0), shares[shares > 0]
        costs = np.array([*map(cost, candidates.trials)])
        if len(costs) == 1 or (costs.sum() <= most_cost and len(costs) <= most):
            return candidates
        worth = shares / np.sqrt(costs + 1e-6) if costs.sum() > most_cost else shares
        dropped = np.argsort(worth, kind="stable")[: max(1, (len(costs) - most) // 2)]
        candidates = candidates.only(~np.isin(np.arange(len(costs)), dropped))


def _planned_signal(candidates: Candidates, searched: Problem) -> float | None:
    if candidates.planned.all():
        return None
    if not candidates.planned.any():
        return 0.0
    task = searched.task
    scores = candidates.only(candidates.planned).blend(task.labelled, searched.folds).scores
    return above_chance(task.labelled, scores, task.groups)


def _exposure(dataset: Dataset, scores: Floats) -> Floats | None:
    if not dataset.explains_labels:
        return None
    rates = label_rates_by(dataset, scores)
    return rates / rates.max()


def _later_scores(
    dataset: Dataset, final: Problem, chosen: Candidates, blend: Blend, resources: Resources
) -> Floats | None:
    """None without times, or if the learners cannot be fitted on the earlier rows."""
    task = final.task
    if dataset.times is None or task.times is None:
        return None
    times = np.sort(dataset.times[dataset.labelled])
    later_shares = 1 - np.searchsorted(times, times) / len(times)
    start = times[np.abs(later_shares - _LATER_SHARE).argmin()]
    later, earlier = dataset.times >= start, task.times < start
    sides = (dataset.labelled & later, task.labelled & earlier, ~task.labelled & earlier)
    if min(side.sum() for side in sides) < FOLDS:
        return None
    # As a problem whose fold 0 holds out all the later rows.
    split = Problem(task, earlier.astype(np.int8), final.recipe, final.plugins)
    try:
        fitted = fit_members(split, [trial.params for trial in chosen.trials], [0], resources)
    except ImpossibleFit:
        return None
    members = [member for [member] in fitted]
    branch = Branch.of(members, blend.weights.mean(axis=0), blend.offsets.mean())
    scores = np.full(len(later), np.nan)
    scores[later] = score_rows([branch], dataset.values[later], dataset.contents, resources)
    return scores

"""The published final model: the best trial's learner, refitted on all the searched rows."""

from collections.abc import Callable

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.ensemble.refit import held_out_scores, refit
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import AutoPUError, ImpossibleFit
from autopu_optuna.genes import Params
from autopu_optuna.learners.training import WHOLE
from autopu_optuna.model.cautions import IN_SAMPLE
from autopu_optuna.model.dated_labels import dated_labels
from autopu_optuna.result import FitResult
from autopu_optuna.samplers.lexicographic import lexicographic_elite
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.trials import SearchResult, StoredTrial, best_first, frozen
from autopu_optuna.tables import Dataset

# One fit on all rows against five on four fifths each, for a cost between linear and cubic.
_REFIT_SHARE = 1.6 / FOLDS


def _cost(trial: StoredTrial, rows: int, threads: int) -> float:
    """Seconds to refit it, to score the table, and to give the held-out scores."""
    folds = trial.attrs.get("uncached_seconds", 0)
    return folds * _REFIT_SHARE + (folds + trial.attrs.get("seconds_per_row", 0) * rows) / threads


def expected_seconds(
    recipe: Recipe,
    best_trials: Callable[[int], list[StoredTrial]],
    rows: int,
    sample_rows: int,
    threads: int,
) -> float:
    return sum(_cost(best, rows, threads) for best in best_trials(1))


def build(
    search: SearchResult, dataset: Dataset, problem: Problem, resources: Resources
) -> FitResult:
    def fitted(params: Params) -> Model:
        [member] = refit(problem, [(WHOLE, params)], resources)
        return Model(dataset.schema, (Branch((member.encoder,), (member.predictor,)),))

    ranked = _in_order_of_preference(search)
    costs = [_cost(trial, len(dataset.labelled), resources.threads) for trial in ranked]
    allowed = max(resources.allowance, min(costs))
    notes, reason = [], "none fits in the time budget"
    if costs[0] > allowed:
        notes.append(
            "The best learner could not be refitted within the time budget, so the model is "
            "the best one that could. Export the study to get the other."
        )
    for trial in (trial for trial, cost in zip(ranked, costs, strict=True) if cost <= allowed):
        try:
            model = fitted(trial.params)
        except ImpossibleFit as impossible:
            reason = str(impossible)
            continue
        probabilities = model.probability(dataset.values, dataset.contents, resources)
        tie_breaks = None
        listed = probabilities[~dataset.labelled]
        # A tree or a neighbour vote gives many rows one probability. The baseline orders those.
        if len(np.unique(listed)) < len(listed):
            tie_breaks = fitted(search.recipe.baseline).probability(
                dataset.values, dataset.contents, resources
            )
        held_out = probabilities.copy()
        held_out[search.sample.rows] = _held_out(search, problem, trial, resources)
        return FitResult(
            dataset,
            search,
            model,
            best=trial,
            members=[(trial, 1.0)],
            scores=probabilities,
            held_out=held_out,
            keys=probabilities,
            probabilities=probabilities,
            estimates=None,
            checking=None,
            cautions=dated_labels(dataset) | IN_SAMPLE,
            tie_breaks=tie_breaks,
            row_limited=frozenset(
                problem.fold(WHOLE, problem.encoding(trial.params)).training.tally.limited
            ),
            budget_notes=notes,
        )
    raise AutoPUError(
        f"no learner could be fitted on all rows ({reason}): run more trials, or label more "
        "positives"
    )


def _in_order_of_preference(search: SearchResult) -> list[StoredTrial]:
    ranked, settings = best_first(search.trials), search.recipe.settings
    if settings.final_model == "elite":
        elite = lexicographic_elite([*map(frozen, search.trials)], settings.population)
        ranked.sort(key=lambda trial: elite is None or trial.params != elite.params)
    return ranked


def _held_out(
    search: SearchResult, problem: Problem, trial: StoredTrial, resources: Resources
) -> Floats:
    """NaN if the learner cannot be fitted on every fold."""
    try:
        return held_out_scores(problem, trial.params, resources)
    except ImpossibleFit:
        return np.full(len(problem.folds), np.nan)

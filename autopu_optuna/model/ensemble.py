"""The final model of `auto`: each fold's weighted learners, averaged, calibrated and cut.

The model is the cross-validation's own models, so each row's out-of-fold score shows how one
of them scores new rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.model.candidates import Blend, Candidates
from autopu_optuna.model.cautions import cautions
from autopu_optuna.model.checking import Checking, next_round, round_results
from autopu_optuna.model.dated_labels import dated_labels
from autopu_optuna.model.effort import Effort
from autopu_optuna.model.estimates import estimate
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.model.later import quality_on_later_rows
from autopu_optuna.model.members import fit_members, fit_members_on_checks
from autopu_optuna.model.model import Model
from autopu_optuna.model.result import FitResult
from autopu_optuna.recipes.settings import Settings
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset

_BETAS = {"f1": 1.0, "precision": 0.5, "recall": 2.0}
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
    settings: Settings,
    best_trials: Callable[[int], list[StoredTrial]],
    rows: int,
    sample_rows: int,
    threads: int,
) -> float:
    members = best_trials(_most_members(settings, rows))
    return sum(_cost(trial, rows - sample_rows, threads) for trial in members)


def _affordable(
    candidates: Candidates, problem: Problem, rows: int, effort: Effort
) -> tuple[Candidates, Blend]:
    """Leave out the costliest members until the rest fit in the time that is left."""
    most, unsampled = _most_members(problem.recipe.settings, rows), rows - len(problem.folds)
    while True:
        blend = candidates.blend(problem.task.labelled, problem.folds, most)
        costs = np.array([_cost(trial, unsampled, effort.threads) for trial in candidates.trials])
        spent = costs * (blend.shares > 0).mean(axis=0)
        if spent.sum() <= effort.allowance or costs[spent.argmax()] == costs.min():
            return candidates, blend
        candidates = candidates.only(costs < costs[spent.argmax()])


def members(search: SearchResult, problem: Problem, rows: int) -> list[tuple[int, StoredTrial]]:
    if not search.scores:
        return []
    candidates, blend = _affordable(Candidates.of(search), problem, rows, Effort())
    return [(fold, candidates.trials[at]) for fold, at in np.argwhere(blend.shares).tolist()]


def build(search: SearchResult, dataset: Dataset, problem: Problem, effort: Effort) -> FitResult:
    settings, aims, sample = search.recipe.settings, search.aims, search.sample
    everyone, rows = Candidates.of(search), len(dataset.labelled)
    candidates, blend = _affordable(everyone, problem, rows, effort)
    fitted = fit_members(dataset, search, problem, candidates, blend, effort)
    evidence = Evidence(dataset, fitted.scores, sample.rows, search.rounds, aims, settings.seed)
    rounds = round_results(evidence)  # Before any refit has seen their results.
    joined = fit_members_on_checks(fitted, dataset, search, problem, candidates, blend, effort)
    if joined:
        fitted, evidence = joined, replace(evidence, scores=joined.scores)

    calibration = evidence.posterior.calibration
    cut, curves = evidence.posterior.best_cut(_BETAS[aims.goal]), calibration.for_new_rows
    model = Model(dataset.schema, fitted.branches, float(curves(np.array([cut]))[0]), curves)
    probabilities = calibration.for_unlabelled(evidence.keys)
    later = quality_on_later_rows(evidence, problem, candidates, blend, model, cut, effort)
    estimates = estimate(evidence, problem, everyone, blend.scores, cut, later)
    coming = next_round(evidence, probabilities, search.to_check)
    shares = blend.shares.mean(axis=0)
    ranked = [index for index in np.argsort(-shares, kind="stable") if shares[index]]
    size_notes, budget_notes = [], []
    if (
        settings.final_model == "ensemble"
        and (most := _most_members(settings, rows)) < _MOST_MEMBERS
    ):
        size_notes.append(f"To score so many rows, each fold's blend has at most {most} learners.")
    if len(candidates.trials) < len(everyone.trials):
        budget_notes.append(
            "The slowest learners were left out of the model to keep the time budget. Export the "
            "study to get the model with them."
        )
    return FitResult(
        dataset,
        search,
        model,
        best=max(everyone.trials, key=lambda trial: trial.value or 0),
        members=[(candidates.trials[index], float(shares[index])) for index in ranked],
        scores=fitted.scores,
        held_out=fitted.scores,
        keys=evidence.keys,
        probabilities=probabilities,
        estimates=estimates,
        checking=Checking(rounds, joined is not None, *coming),
        cautions=dated_labels(dataset) | cautions(evidence, estimates, rounds),
        size_notes=size_notes,
        budget_notes=budget_notes,
    )

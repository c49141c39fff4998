"""From fitted members to a result: scores for the table, a threshold, estimates and cautions."""

from dataclasses import dataclass, replace

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.ensemble.candidates import Blend, Candidates
from autopu_optuna.ensemble.model import Model
from autopu_optuna.ensemble.refit import Member
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.model.cautions import cautions
from autopu_optuna.model.checking import Checking, next_round, round_results
from autopu_optuna.model.dated_labels import dated_labels
from autopu_optuna.model.estimates import estimate
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.model.later import quality_on_later_rows
from autopu_optuna.model.members import fit_members_on_checks, score_table
from autopu_optuna.result import FitResult
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import SearchResult
from autopu_optuna.tables import Dataset

_BETAS = {"f1": 1.0, "precision": 0.5, "recall": 2.0}
SLOWEST_LEFT_OUT = (
    "The slowest learners were left out of the model to keep the time budget. Export the study to "
    "get the model with them."
)


@dataclass(frozen=True)
class Ensemble:
    """`problem` has the final sample's rows, and `baseline` the plain learner's scores for them.

    `members` are those of `blend_members`, fitted.
    """

    problem: Problem
    candidates: Candidates
    blend: Blend
    members: list[Member]
    baseline: Floats
    has_signal: bool


def calibrated_result(
    ensemble: Ensemble, search: SearchResult, dataset: Dataset, resources: Resources
) -> FitResult:
    problem, candidates, blend = ensemble.problem, ensemble.candidates, ensemble.blend
    aims, sample, seed = search.aims, search.final_sample, search.recipe.settings.seed
    fitted = score_table(dataset, sample, blend, ensemble.members, resources)
    evidence = Evidence(
        dataset, fitted.scores, sample.rows, search.rounds, aims, seed, blend.link is not None
    )
    rounds = round_results(evidence)  # Before any refit has seen their results.
    joined = fit_members_on_checks(fitted, dataset, search, problem, candidates, blend, resources)
    if joined:
        fitted, evidence = joined, replace(evidence, scores=joined.scores)

    calibration = evidence.posterior.calibration
    cut, curves = evidence.posterior.best_cut(_BETAS[aims.goal]), calibration.for_new_rows
    model = Model(dataset.schema, fitted.branches, float(curves(np.array([cut]))[0]), curves)
    probabilities = calibration.for_unlabelled.at_many(evidence.keys)
    later = quality_on_later_rows(evidence, problem, candidates, blend, model, cut, resources)
    estimates = estimate(evidence, problem.task, ensemble.baseline, ensemble.has_signal, cut, later)
    coming = next_round(evidence, probabilities, search.to_check)
    shares = blend.shares.mean(axis=0)
    ranked = [index for index in np.argsort(-shares, kind="stable") if shares[index]]
    return FitResult(
        dataset,
        search,
        model,
        best=max((search.trials[number] for number in search.scores), key=lambda t: t.value or 0),
        members=[(candidates.trials[index], float(shares[index])) for index in ranked],
        scores=fitted.scores,
        held_out=fitted.scores,
        keys=evidence.keys,
        probabilities=probabilities,
        estimates=estimates,
        checking=Checking(rounds, joined is not None, *coming),
        cautions=dated_labels(dataset) | cautions(evidence, estimates, rounds),
    )

"""The final model of `auto`: each fold's weighted learners, averaged, calibrated and cut.

The model is the cross-validation's own models, so each row's out-of-fold score shows how one
of them scores new rows.
"""

import numpy as np

from autopu_optuna.classifiers import Predictor
from autopu_optuna.learners.configuration import learn
from autopu_optuna.metrics.estimates import Census, Estimates
from autopu_optuna.results.candidates import Blend, Candidates
from autopu_optuna.results.effort import Effort
from autopu_optuna.results.findings import findings
from autopu_optuna.results.model import Branch, Model
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.sample import FOLDS
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.study import Study
from autopu_optuna.tables import Dataset

_BETAS = {"f1": 1.0, "precision": 0.5, "recall": 2.0}
_MOST_MEMBERS, _FEWEST_MEMBERS = 20, 2
_MEMBER_ROWS = 1_000_000  # Members times rows, which scoring the table costs in each fold.


def _most_members(study: Study) -> int:
    if study.settings.final_model == "calibrated":
        return 1
    return int(np.clip(_MEMBER_ROWS // study.data["rows"], _FEWEST_MEMBERS, _MOST_MEMBERS))


def _cost(trial: StoredTrial, study: Study, threads: int) -> float:
    """Seconds for this learner in all folds."""
    rows = study.data["rows"] - study.data["sample_rows"]
    scoring = FOLDS * rows * trial.attrs.get("seconds_per_row", 0)
    return (trial.attrs.get("uncached_seconds", 0) + scoring) / threads


def expected_seconds(study: Study, threads: int) -> float:
    return sum(_cost(trial, study, threads) for trial in study.best_trials(_most_members(study)))


def _affordable(
    candidates: Candidates, problem: Problem, study: Study, effort: Effort
) -> tuple[Candidates, Blend]:
    """Leave out the costliest members until the rest fit in the time that is left."""
    while True:
        blend = candidates.blend(problem.data.labelled, problem.folds, _most_members(study))
        costs = np.array([_cost(trial, study, effort.threads) for trial in candidates.trials])
        spent = costs * (blend.shares > 0).mean(axis=0)
        if spent.sum() <= effort.allowance or costs[spent.argmax()] == costs.min():
            return candidates, blend
        candidates = candidates.only(costs < costs[spent.argmax()])


def _branches(
    candidates: Candidates, blend: Blend, problem: Problem, effort: Effort
) -> tuple[Branch, ...]:
    def refit(member: tuple[int, int]) -> Predictor:
        fold, candidate = member
        return learn(folds[fold].training, candidates.trials[candidate].params).predictor.plain()

    folds = effort.map(problem.fold, range(FOLDS))
    members = [(fold, candidate) for fold, candidate in np.argwhere(blend.shares).tolist()]
    fitted = dict(zip(members, effort.map(refit, members), strict=True))
    return tuple(
        Branch(
            fold.preparer,
            tuple(predictor for (own, _), predictor in fitted.items() if own == index),
            tuple(blend.weights[index, blend.shares[index] > 0].tolist()),
            float(blend.offsets[index]),
        )
        for index, fold in enumerate(folds)
    )


def conclude(study: Study, trials: list[StoredTrial], table: Dataset, effort: Effort) -> Outcome:
    sample, aims, everyone = study.sample(), study.aims(), Candidates.of(study, trials)
    problem = Problem(table.take(sample.rows), sample.folds, study.settings)
    candidates, blend = _affordable(everyone, problem, study, effort)
    branches = _branches(candidates, blend, problem, effort)

    known = int(table.labelled.sum())
    census = Census(known, len(table.labelled) - known, aims.case_control, aims.prior)
    estimates = Estimates(blend.scores, problem.data.labelled, census, study.settings.seed)
    cut = estimates.best_cut(_BETAS[aims.goal])
    curves = estimates.for_new_rows
    model = Model(table.schema, branches, float(curves(np.array([cut]))[0]), curves)

    scores = np.empty(len(table.labelled))
    unseen = np.setdiff1d(np.arange(len(scores)), sample.rows, assume_unique=True)
    scores[sample.rows], scores[unseen] = blend.scores, model.score(table.values[unseen], effort)
    shares = blend.shares.mean(axis=0)
    ranked = [index for index in np.argsort(-shares, kind="stable") if shares[index]]
    notes = []
    if len(candidates.trials) < len(everyone.trials):
        notes.append(
            "The slowest learners were left out of the model to keep the time budget. Export the "
            "study to get the model with them."
        )
    return Outcome(
        model,
        trials,
        best=max(everyone.trials, key=lambda trial: trial.value or 0),
        members=[(candidates.trials[index], float(shares[index])) for index in ranked],
        scores=scores,
        probabilities=estimates.for_unlabelled(scores),
        findings=findings(
            problem, everyone, blend.scores, scores[~table.labelled], estimates, cut, aims
        ),
        limits=_member_limits(study),
        notes=notes,
    )


def _member_limits(study: Study) -> list[str]:
    if study.settings.final_model == "ensemble" and (most := _most_members(study)) < _MOST_MEMBERS:
        return [f"To score so many rows, each fold's blend has at most {most} learners."]
    return []

"""The published final model: the best configuration, refitted on all the searched rows."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import AutoPUError, ImpossibleFit
from autopu_optuna.learners.configuration import learn
from autopu_optuna.learners.training import WHOLE
from autopu_optuna.results.cautions import IN_SAMPLE
from autopu_optuna.results.effort import Effort
from autopu_optuna.results.model import Branch, Model
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.search.portfolio import BASELINE
from autopu_optuna.search.problem import Fold, Problem
from autopu_optuna.search.sample import FOLDS
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.study import Study
from autopu_optuna.tables import Dataset

# One fit on all rows against five on four fifths each, for a cost between linear and cubic.
_REFIT_SHARE = 1.6 / FOLDS


def _cost(trial: StoredTrial, rows: int, threads: int) -> float:
    refit = trial.attrs.get("uncached_seconds", 0) * _REFIT_SHARE
    return refit + trial.attrs.get("seconds_per_row", 0) * rows / threads


def expected_seconds(study: Study, threads: int) -> float:
    return sum(_cost(best, study.data["rows"], threads) for best in study.best_trials(1))


def _tie_breaks(scores: Floats, fold: Fold, table: Dataset, effort: Effort) -> Floats | None:
    """A tree or a neighbour vote gives many rows one probability. The baseline orders those."""
    listed = scores[~table.labelled]
    if len(np.unique(listed)) == len(listed):
        return None
    branch = Branch(fold.preparer, (learn(fold.training, BASELINE).predictor.plain(),))
    return Model(table.schema, (branch,)).probability(table.values, effort)


def conclude(study: Study, trials: list[StoredTrial], table: Dataset, effort: Effort) -> Outcome:
    sample = study.sample()
    problem = Problem(table.take(sample.rows), sample.folds, study.settings)
    fold = problem.fold(WHOLE)
    ranked = sorted(
        (t for t in trials if t.value is not None and "repeat_of" not in t.attrs),
        key=lambda trial: -(trial.value or 0),
    )
    costs = [_cost(trial, len(table.labelled), effort.threads) for trial in ranked]
    allowed = max(effort.allowance, min(costs))
    notes, reason = [], "none fits in the time budget"
    if costs[0] > allowed:
        notes.append(
            "The best configuration could not be refitted within the time budget, so the model is "
            "the best one that could. Export the study to get the other."
        )
    for trial in (trial for trial, cost in zip(ranked, costs, strict=True) if cost <= allowed):
        try:
            predictor = learn(fold.training, trial.params).predictor.plain()
        except ImpossibleFit as impossible:
            reason = str(impossible)
            continue
        model = Model(table.schema, (Branch(fold.preparer, (predictor,)),))
        probabilities = model.probability(table.values, effort)
        return Outcome(
            model,
            trials,
            best=trial,
            members=[(trial, 1.0)],
            scores=probabilities,
            probabilities=probabilities,
            tie_breaks=_tie_breaks(probabilities, fold, table, effort),
            findings={"hidden_positives": None, "cautions": dict(IN_SAMPLE)},
            row_limited=frozenset(fold.training.tally.limited),
            notes=notes,
        )
    raise AutoPUError(
        f"no configuration could be fitted on all rows ({reason}): run more trials, or label "
        "more positives"
    )

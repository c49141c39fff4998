"""The published final model: the best trial's learner, refitted on all the searched rows."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.ensemble.ensemble import Ensemble
from autopu_optuna.ensemble.members import fit_member, fit_members, out_of_fold
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import AutoPUError, ImpossibleFit
from autopu_optuna.genes import Params
from autopu_optuna.learners.training import WHOLE
from autopu_optuna.samplers.lexicographic import lexicographic_elite
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import SearchResult, StoredTrial, best_first, frozen
from autopu_optuna.tables import Dataset

# One fit on all rows against five on four fifths each, for a cost between linear and cubic.
_REFIT_SHARE = 1.6 / FOLDS
_NOT_THE_BEST = (
    "The best learner could not be refitted within the time budget, so the model is the best one "
    "that could. Export the study to get the other."
)


def seconds(trial: StoredTrial, rows: int) -> float:
    """To refit it, to give the held-out scores, and to score the table."""
    folds = trial.attrs.get("uncached_seconds", 0)
    return folds * (1 + _REFIT_SHARE) + trial.attrs.get("seconds_per_row", 0) * rows


def build(
    search: SearchResult, dataset: Dataset, problem: Problem, resources: Resources
) -> tuple[Ensemble, tuple[Branch, ...]]:
    def fitted(params: Params) -> tuple[Branch, Floats, list[str]]:
        """Also the probabilities of the table's rows, and the row limits met."""
        fold = problem.prepare(WHOLE, problem.encoding(params))
        member = fit_member(fold, params)
        model = Model(dataset.schema, (Branch((member.encoder,), (member.predictor,)),))
        scores = model.probability(dataset.values, dataset.contents, resources)
        return model.branches[0], scores, sorted(fold.training.tally.limited)

    ranked = _in_order_of_preference(search)
    costs = [seconds(trial, len(dataset.labelled)) / resources.threads for trial in ranked]
    allowed, reason = max(resources.allowance, min(costs)), "none fits in the time budget"
    for trial in (trial for trial, cost in zip(ranked, costs, strict=True) if cost <= allowed):
        try:
            branch, scores, row_limited = fitted(trial.params)
        except ImpossibleFit as impossible:
            reason = str(impossible)
            continue
        # A tree or a neighbour vote gives many rows one probability. The baseline orders those.
        listed = scores[~dataset.labelled]
        has_ties = len(np.unique(listed)) < len(listed)
        held_out = scores.copy()
        held_out[search.sample.rows] = _held_out(problem, trial, resources)
        ensemble = Ensemble(
            scores,
            best=trial.number,
            members=[(trial.number, 1.0)],
            held_out=held_out,
            tie_breaks=fitted(search.recipe.baseline)[1] if has_ties else None,
            row_limited=row_limited,
            budget_notes=[_NOT_THE_BEST] if costs[0] > allowed else [],
        )
        return ensemble, (branch,)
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


def _held_out(problem: Problem, trial: StoredTrial, resources: Resources) -> Floats:
    """NaN if the learner cannot be fitted on every fold."""
    try:
        [by_fold] = fit_members(problem, [trial.params], range(FOLDS), resources)
    except ImpossibleFit:
        return np.full(len(problem.folds), np.nan)
    return out_of_fold(problem, by_fold)

"""Fit a trial's learner again, as the search fitted it."""

import io
import json
from collections.abc import Sequence

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.classifiers.state import from_state, to_state
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.training import Tally
from autopu_optuna.model.effort import Effort
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import StoredMember


def fit_member(problem: Problem, params: Params, fold: int) -> Predictor:
    return learn(problem.fold(fold).training, params).predictor.plain()


def refit(
    problem: Problem,
    members: Sequence[tuple[int, Params]],
    effort: Effort,
    stored: StoredMember | None = None,
) -> list[Predictor]:
    """A predictor for each pair of a fold's number and params. Those `stored` need no fit."""
    effort.map(problem.fold, sorted({fold for fold, _ in members}))
    found = [_unpacked(problem, fold, stored and stored(fold, params)) for fold, params in members]
    missing = [member for member, ready in zip(members, found, strict=True) if ready is None]
    fitted = iter(effort.map(lambda member: fit_member(problem, member[1], member[0]), missing))
    return [next(fitted) if ready is None else ready for ready in found]


def refit_where_possible(
    problem: Problem, members: Sequence[tuple[int, Params]], effort: Effort
) -> list[Predictor] | None:
    """For other rows than the search's. None if some learner cannot be fitted on them."""
    try:
        return refit(problem, members, effort)
    except ImpossibleFit:
        return None


def packed_member(problem: Problem, params: Params, fold: int) -> bytes:
    """Fit a member, and give it as a file of plain arrays."""
    tally = problem.fold(fold).training.tally = Tally()
    description, arrays = to_state(fit_member(problem, params, fold))
    header = json.dumps({"predictor": description, "row_limited": sorted(tally.limited)})
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays)
    return content.getvalue()


def _unpacked(problem: Problem, fold: int, packed: bytes | None) -> Predictor | None:
    if not packed:
        return None
    with np.load(io.BytesIO(packed), allow_pickle=False) as file:
        arrays = dict(file)
    header, prepared = json.loads(arrays.pop("header").tobytes()), problem.fold(fold)
    prepared.training.tally.limited.update(header["row_limited"])
    return from_state(header["predictor"], arrays, prepared.preparer.width, problem.plugins)


def held_out_scores(
    problem: Problem,
    params: Params,
    effort: Effort | None = None,
    stored: StoredMember | None = None,
) -> Floats:
    """Each sampled row's probability, from the fold that held it out."""
    scores, effort = np.empty(len(problem.folds)), effort or Effort()
    predictors = refit(problem, [(index, params) for index in range(FOLDS)], effort, stored)

    def score(index: int) -> None:
        fold = problem.fold(index)
        scores[fold.held_out] = predictors[index].probability(fold.X_held_out)

    effort.map(score, range(FOLDS))
    return scores

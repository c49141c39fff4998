"""Fit a trial's learner again, as the search fitted it."""

from collections.abc import Sequence

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import learn
from autopu_optuna.model.effort import Effort
from autopu_optuna.search.problem import Problem


def refit(
    problem: Problem, members: Sequence[tuple[int, Params]], effort: Effort
) -> list[Predictor]:
    """A predictor for each pair of a fold's number and params."""
    effort.map(problem.fold, sorted({fold for fold, _ in members}))
    return effort.map(
        lambda member: learn(problem.fold(member[0]).training, member[1]).predictor.plain(), members
    )


def held_out_scores(problem: Problem, params: Params, effort: Effort | None = None) -> Floats:
    """Each sampled row's probability, from the fold that held it out."""
    scores = np.empty(len(problem.folds))

    def score(index: int) -> None:
        fold = problem.fold(index)
        scores[fold.held_out] = learn(fold.training, params).predictor.probability(fold.X_held_out)

    (effort or Effort()).map(score, range(FOLDS))
    return scores

"""Fit a trial's learner again, as the search fitted it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.features.encoders import Encoder
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import learn
from autopu_optuna.search.problem import Fold, Problem


@dataclass(frozen=True)
class Member:
    """`held_out` has its probabilities for the rows that its fold holds out, if asked for."""

    encoder: Encoder
    predictor: Predictor
    held_out: Floats | None = None


def fit_member(fold: Fold, params: Params) -> Predictor:
    return learn(fold.training, params).predictor.plain()


def refit(
    problem: Problem,
    members: Sequence[tuple[int, Params]],
    resources: Resources,
    *,
    scoring: bool = False,
) -> list[Member]:
    """One for each pair of a fold's number and params."""
    # An encoded fold of all rows is large, so it lasts only while its own members are fitted.
    is_encoded, jobs = problem.recipe.settings.is_encoded, dict[object, list[int]]()
    for place, (index, params) in enumerate(members):
        jobs.setdefault((index, problem.encoding(params)) if is_encoded else place, []).append(
            place
        )
    if not is_encoded:
        resources.map(problem.fold, sorted({index for index, _ in members}))

    def run(places: list[int]) -> dict[int, Member]:
        (index, first), fitted = members[places[0]], {}
        fold = (
            problem.prepare(index, problem.encoding(first)) if is_encoded else problem.fold(index)
        )
        for place in places:
            predictor = fit_member(fold, members[place][1])
            held_out = predictor.probability(fold.X_held_out) if scoring else None
            fitted[place] = Member(fold.encoder, predictor, held_out)
        return fitted

    found = {
        place: each for done in resources.map(run, jobs.values()) for place, each in done.items()
    }
    return [found[place] for place in range(len(members))]


def refit_where_possible(
    problem: Problem, members: Sequence[tuple[int, Params]], resources: Resources
) -> list[Member] | None:
    """For other rows than the search's. None if some learner cannot be fitted on them."""
    try:
        return refit(problem, members, resources)
    except ImpossibleFit:
        return None


def out_of_fold(problem: Problem, by_fold: Sequence[Member]) -> Floats:
    """Each of the problem's rows' probability, from the member of the fold that held it out."""
    scores = np.empty(len(problem.folds))
    for index, member in enumerate(by_fold):
        scores[problem.folds == index] = member.held_out
    return scores


def held_out_scores(problem: Problem, params: Params, resources: Resources) -> Floats:
    members = [(index, params) for index in range(FOLDS)]
    return out_of_fold(problem, refit(problem, members, resources, scoring=True))

"""Fit trials' learners again, as the search fitted them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.features.encoders import Encoder
from autopu_optuna.genes import Params
from autopu_optuna.learners.registry import learn
from autopu_optuna.search.problem import Fold, Problem


@dataclass(frozen=True)
class Member:
    """A fitted learner. `held_out` has its probabilities for the rows that its fold holds out."""

    encoder: Encoder
    predictor: Predictor
    held_out: Floats


def fit_members(
    problem: Problem, learners: Sequence[Params], folds: Sequence[int], resources: Resources
) -> list[list[Member]]:
    """For each of `learners`, a member for each of `folds`."""
    encodings = [problem.encoding(params) for params in learners]

    # An encoded fold of all rows is large, so it lasts only while its own members are fitted.
    def run(job: tuple[int, int]) -> dict[tuple[int, int], Member]:
        index, first = job
        fold = problem.prepare(index, encodings[first])
        own = (at for at, encoding in enumerate(encodings) if encoding == encodings[first])
        return {(at, index): fit_member(fold, learners[at]) for at in own}

    jobs = [(index, encodings.index(each)) for each in dict.fromkeys(encodings) for index in folds]
    found = {place: each for done in resources.map(run, jobs) for place, each in done.items()}
    return [[found[at, index] for index in folds] for at in range(len(learners))]


def fit_member(fold: Fold, params: Params) -> Member:
    predictor = learn(fold.training, params).predictor.plain()
    held_out = predictor.probability(fold.X_held_out) if len(fold.held_out) else np.empty(0)
    return Member(fold.encoder, predictor, held_out)


def out_of_fold(problem: Problem, by_fold: Sequence[Member]) -> Floats:
    """Each of the problem's rows' probability, from the member of the fold that held it out."""
    scores = np.empty(len(problem.folds))
    for index, member in enumerate(by_fold):
        scores[problem.folds == index] = member.held_out
    return scores

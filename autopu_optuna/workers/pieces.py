"""For each kind of queued work: what a runner computes, and how its result is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from autopu_optuna.genes import Params
from autopu_optuna.search.objective import FoldResult, TrialResult, combine
from autopu_optuna.search.problem import Problem
from autopu_optuna.workers import folds, queue
from autopu_optuna.workers.queue import Claim
from autopu_optuna.workers.roster import Served


@dataclass(frozen=True)
class Objective:
    trial: Callable[[Problem, Params], TrialResult]
    fold: Callable[..., FoldResult] | None


def job_for(claim: Claim, objective: Objective) -> Callable[..., Any]:
    if claim.fold == queue.UNSPLIT:
        return objective.trial
    assert objective.fold is not None
    return partial(objective.fold, index=claim.fold)


def store_result(connection: sa.Connection, done: Claim, served: Served, result: Any) -> None:
    if done.fold == queue.UNSPLIT:
        queue.finish(connection, done, *queue.outcome(result))
    else:
        folds.finish(connection, done, result, partial(combine, Problem(*served.problem_parts)))

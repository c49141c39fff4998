"""Fit a blend's members in each fold, and score the whole table with them."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.sample import FOLDS, Sample, held_out_folds
from autopu_optuna.data.task import Label, Task
from autopu_optuna.ensemble.candidates import Blend, Candidates
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.ensemble.refit import Member, refit_where_possible
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.genes import Params
from autopu_optuna.metrics.calibration import Curves
from autopu_optuna.metrics.scores import auc
from autopu_optuna.search.problem import Problem
from autopu_optuna.search.trials import SearchResult
from autopu_optuna.tables import Dataset

# Fewer new positives than this, or than this share of the labelled ones, are not worth a refit.
_FEWEST_FOUND, _LEAST_FOUND_SHARE = 3, 0.02
_UNCALIBRATED = Curves(np.ones(1), np.ones(1), np.zeros(1))


@dataclass(frozen=True)
class Members:
    """`scores` has every row of the table, from a fit that saw neither the row nor its group."""

    branches: tuple[Branch, ...]
    scores: Floats


def score_table(
    dataset: Dataset, sample: Sample, blend: Blend, fitted: list[Member], resources: Resources
) -> Members:
    """`fitted` are those of `blend_members`, on the sample."""
    branches = _branches(blend, fitted)
    scores, folds = np.empty(len(dataset.labelled)), held_out_folds(dataset, sample)
    unseen = np.setdiff1d(np.arange(len(scores)), sample.rows, assume_unique=True)
    scores[sample.rows] = blend.scores
    scores[unseen] = _score(dataset, unseen, folds[unseen], branches, resources)
    return Members(branches, scores)


def fit_members_on_checks(
    before: Members,
    dataset: Dataset,
    search: SearchResult,
    problem: Problem,
    candidates: Candidates,
    blend: Blend,
    resources: Resources,
) -> Members | None:
    """The same members with the checked rows as labels, if they then rank held-out rows better.

    Rows were chosen for checking by the earlier scores, so the comparison favours those.
    """
    sample, rounds = search.final_sample, search.rounds
    if rounds.results.sum() < max(_FEWEST_FOUND, _LEAST_FOUND_SHARE * dataset.labelled.sum()):
        return None
    task, folds = Task.of(dataset), held_out_folds(dataset, sample)
    labels = task.labels.copy()
    labels[rounds.rows] = np.where(rounds.results, Label.POSITIVE, Label.NEGATIVE)
    rows = np.union1d(sample.rows, rounds.rows)
    groups = np.arange(len(labels)) if dataset.groups is None else dataset.groups
    folds = np.where(np.isin(groups, groups[rows]) & (folds < 0), groups % FOLDS, folds).astype(
        np.int8
    )
    joined = Problem(
        replace(task, labels=labels).take(rows), folds[rows], problem.recipe, problem.plugins
    )
    if (fits := refit_where_possible(joined, blend_members(candidates, blend), resources)) is None:
        return None
    branches = _branches(blend, fits)
    scores = np.empty(len(labels))
    positive = joined.task.labelled
    scores[rows] = _score(dataset, rows, folds[rows], branches, resources)
    if auc(positive, scores[rows]) <= auc(positive, before.scores[rows]):
        return None
    unseen = np.setdiff1d(np.arange(len(scores)), rows, assume_unique=True)
    scores[unseen] = _score(dataset, unseen, folds[unseen], branches, resources)
    return Members(branches, scores)


def blend_members(candidates: Candidates, blend: Blend) -> list[tuple[int, Params]]:
    """The fold and the params of each member that has a vote."""
    return [(fold, candidates.trials[at].params) for fold, at in np.argwhere(blend.shares).tolist()]


def _branches(blend: Blend, fitted: list[Member]) -> tuple[Branch, ...]:
    members = iter(fitted)
    return tuple(
        Branch.of([*islice(members, int(voting.sum()))], weights[voting], offset, blend.link)
        for voting, weights, offset in zip(
            blend.shares > 0, blend.weights, blend.offsets, strict=True
        )
    )


def _score(
    dataset: Dataset,
    rows: Indices,
    folds: NDArray[np.int8],
    branches: tuple[Branch, ...],
    resources: Resources,
) -> Floats:
    """Each row by its own fold's branch, or by all of them where its fold is -1."""
    scores = np.empty(len(rows))
    for fold in np.unique(folds).tolist():
        own = folds == fold
        model = Model(
            dataset.schema, branches if fold < 0 else (branches[fold],), curves=_UNCALIBRATED
        )
        scores[own] = model.score(dataset.values[rows[own]], dataset.contents, resources)
    return scores

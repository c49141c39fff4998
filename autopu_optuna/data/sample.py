"""The rows on which candidates are scored, and their folds. A study stores both."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Indices, pack, unpack
from autopu_optuna.data.task import Label, Task
from autopu_optuna.errors import InputError
from autopu_optuna.tables import Dataset

FOLDS = 5
_UNEVEN_GROUPS = (
    f"the groups cannot be split into {FOLDS} folds that each hold labelled and unlabelled rows: "
    "use smaller groups, or none"
)


@dataclass(frozen=True)
class Sampling:
    """The most of a table that a search sees. `features` counts encoded columns."""

    positives: int = 5_000
    unlabelled: int = 10_000
    cells: int = 50_000_000
    features: int = 1_000


@dataclass(frozen=True)
class Sample:
    """`rows` index the table in ascending order; `folds` gives each one's validation fold."""

    rows: Indices
    folds: NDArray[np.int8]

    def to_bytes(self) -> bytes:
        return pack(None, {"rows": self.rows.astype("<i8"), "folds": self.folds})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Sample":
        """Read what `to_bytes` wrote, or raise ValueError."""
        _, arrays = unpack(content)
        return cls(arrays["rows"].astype(np.intp), arrays["folds"])


def draw_sample(
    task: Task, sampling: Sampling, seed: int, *, as_published: bool = True, for_trials: bool = True
) -> Sample:
    """Trials need a positive in every fold. `as_published` has scikit-learn's folds for groups."""
    rng = np.random.default_rng(seed)
    room = sampling.cells // task.values.shape[1]
    positives = _at_most(np.flatnonzero(task.labelled), min(sampling.positives, room // 2), rng)
    others = np.flatnonzero(task.unlabelled)
    if task.weights is not None:
        others = others[rng.random(len(others)) < task.weights[others]]
    others = _at_most(others, min(sampling.unlabelled, room - len(positives)), rng)
    room -= len(positives) + len(others)
    negatives = np.flatnonzero(task.labels == Label.NEGATIVE)
    negatives = _at_most(negatives, min(sampling.positives, room), rng)
    rows = np.sort(np.concatenate([positives, others, negatives]))
    groups = None if task.groups is None else task.groups[rows]
    labelled = task.labelled[rows]
    _check_enough(labelled, groups, FOLDS if for_trials else 1)
    if for_trials and (as_published or groups is None):
        return Sample(rows, _stratified_folds(labelled, groups, seed))
    return Sample(rows, _dealt_folds(labelled, rows if groups is None else groups, rng))


def positive_groups(dataset: Dataset) -> int:
    """How many different cases are known to be positive."""
    if dataset.groups is None:
        return int(dataset.labelled.sum())
    return len(np.unique(dataset.groups[dataset.labelled]))


def _at_most(rows: Indices, limit: int, rng: np.random.Generator) -> Indices:
    return rows if len(rows) <= limit else rng.choice(rows, limit, replace=False)


def _check_enough(labelled: Flags, groups: NDArray | None, fewest_positives: int) -> None:
    sides = (
        ("labelled positives", labelled, fewest_positives),
        ("unlabelled rows", ~labelled, FOLDS),
    )
    for kind, rows, fewest in sides:
        count = int(rows.sum()) if groups is None else len(np.unique(groups[rows]))
        if count < fewest:
            unit = kind if groups is None else f"groups with {kind}"
            raise InputError(
                f"too few {unit} to cross-validate: there are {count}; give at least {fewest}"
            )


def _dealt_folds(labelled: Flags, groups: NDArray, rng: np.random.Generator) -> NDArray[np.int8]:
    """The groups are dealt to the folds like cards: those with most positives first, then by size.

    scikit-learn's splitter takes minutes for many groups, and cannot deal under five positives.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    positives, sizes = np.bincount(groups, labelled), np.bincount(groups)
    order = np.lexsort((rng.random(len(sizes)), -sizes, -positives))
    by_group = np.empty(len(sizes), np.int8)
    by_group[order] = np.arange(len(sizes)) % FOLDS
    folds = by_group[groups]
    if len(np.unique(folds[~labelled])) < FOLDS:
        raise InputError(_UNEVEN_GROUPS)
    return folds


def _stratified_folds(labelled: Flags, groups: NDArray | None, seed: int) -> NDArray[np.int8]:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    splits = splitter(FOLDS, shuffle=True, random_state=seed).split(labelled, labelled, groups)
    folds = np.empty(len(labelled), np.int8)
    for fold, (_, validation) in enumerate(splits):
        if labelled[validation].all() or not labelled[validation].any():
            raise InputError(_UNEVEN_GROUPS)
        folds[validation] = fold
    return folds


def held_out_folds(dataset: Dataset, sample: Sample) -> NDArray[np.int8]:
    """(rows,): the fold that holds out the row or its group, or -1 if no fold was fitted on it."""
    groups = np.arange(len(dataset.labelled)) if dataset.groups is None else dataset.groups
    by_group = np.full(groups.max() + 1, -1, np.int8)
    by_group[groups[sample.rows]] = sample.folds
    return by_group[groups]

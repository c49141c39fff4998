"""Outer folds with hidden positives. The true classes stop here: a method gets an `Exercise`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.preparer import Preparer
from autopu_optuna.errors import InputError
from autopu_optuna.tables import Dataset

_FEWEST_LABELLED = 2


@dataclass(frozen=True)
class Exercise:
    """All that a method sees: training rows with observed labels, and test rows with none."""

    training: Dataset
    test_values: Floats
    seed: int

    def standardised(self) -> tuple[Floats, Floats]:
        """Training and test features, prepared as a search prepares them."""
        table = self.training
        preparer = Preparer.fit(table.schema, table.values, table.labelled)
        return preparer.transform(table.values), preparer.transform(self.test_values)


@dataclass(frozen=True)
class Predictions:
    """A method's output for the test rows. `details` are further columns of the results file."""

    scores: Floats
    predicted: Flags
    cpu_seconds: float
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Split:
    """Rows of a table. `labelled` is the observed label of each training row."""

    training: Indices
    test: Indices
    labelled: Flags

    def exercise(self, table: Dataset, seed: int, fold: int) -> Exercise:
        # The reader's remarks were made with the true classes in view, so they stay behind.
        observed = replace(table.take(self.training), labelled=self.labelled, notes=(), warnings=())
        # With one seed for all, every search would start from the same random genomes, and the
        # winning genes would show that seed's luck.
        own = np.random.SeedSequence([seed, fold, *table.values.shape]).generate_state(1)[0]
        return Exercise(observed, table.values[self.test], int(own) // 2)


def _at_random(training: Dataset, rng: np.random.Generator) -> Indices:
    return rng.permutation(np.flatnonzero(training.labelled))


def _least_obvious_first(training: Dataset, rng: np.random.Generator) -> Indices:
    X = Preparer.fit(training.schema, training.values, training.labelled).transform(training.values)
    obviousness = LogisticRegression(max_iter=1000).fit(X, training.labelled).decision_function(X)
    positives = _at_random(training, rng)
    return positives[np.argsort(obviousness[positives].round(6), kind="stable")]


# Each gives the order in which positives are hidden, so a larger share hides a superset.
HIDINGS: dict[str, Callable[[Dataset, np.random.Generator], Indices]] = {
    "random": _at_random,
    "biased": _least_obvious_first,
}


def split(table: Dataset, *, share: float, hiding: str, seed: int, fold: int, folds: int) -> Split:
    cuts = StratifiedKFold(folds, shuffle=True, random_state=seed)
    training, test = list(cuts.split(table.values, table.labelled))[fold]
    order = HIDINGS[hiding](table.take(training), np.random.default_rng([seed, fold]))
    labelled = table.labelled[training]
    labelled[order[: round(share * len(order))]] = False
    return Split(training, test, labelled)


def check_splittable(table: Dataset, share: float, folds: int) -> None:
    positives, negatives = int(table.labelled.sum()), int((~table.labelled).sum())
    if min(positives, negatives) < folds:
        raise InputError(
            f"it has {positives} positives and {negatives} negatives: "
            f"{folds} folds need at least {folds} of each"
        )
    in_training = positives * (folds - 1) // folds
    if (left := in_training - round(share * in_training)) < _FEWEST_LABELLED:
        raise InputError(
            f"hiding {share:.0%} of its positives leaves {left} labelled in a training set: "
            "hide fewer, or leave the table out"
        )

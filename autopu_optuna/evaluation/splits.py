"""Outer folds with hidden positives. The true classes stop here: a method gets an `Exercise`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.errors import InputError
from autopu_optuna.features.encoders import Encoding, fit_encoder
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.features.shape import MOST_NUMBERS
from autopu_optuna.tables import BiasColumns, Dataset, Schema
from autopu_optuna.tables.schema import Column

TOP = 100  # The rows of a shortlist whose hits are counted.
SIGNAL_TOP = 50  # The rows of a shortlist that tell whether it is of use.
_FEWEST_LABELLED = 2
_COLUMN = "made-up bias column"
COLUMN_USES = ("bias", "dropped", "feature")


@dataclass(frozen=True)
class Exercise:
    """All that a method sees: training rows with observed labels, and test rows with none.

    `check` gives the true classes of the training rows that a method asks about. Under the
    `column` hiding, that column is the training rows' bias column, and `test_column`.
    """

    training: Dataset
    test_values: Floats
    seed: int
    check: Callable[[Indices], Flags] | None = None
    test_column: Floats | None = None

    def with_column_as(self, use: str) -> "Exercise":
        """`use` is one of `COLUMN_USES`."""
        training, bias = self.training, self.training.bias
        if use == "bias" or bias is None or self.test_column is None:
            return self
        if use == "dropped":
            return replace(self, training=replace(training, bias=None))
        schema = training.schema
        columns, given = schema.columns + bias.schema.columns, schema.given + bias.schema.given
        training = replace(
            training,
            schema=replace(schema, columns=columns, given=given),
            values=np.column_stack([training.values, bias.values]),
            bias=None,
        )
        test_values = np.column_stack([self.test_values, self.test_column])
        return replace(self, training=training, test_values=test_values)

    def values_for(self, schema: Schema) -> Floats:
        """The test rows, for a model that may have left the text out."""
        return self.test_values.compress(np.isin(self.training.schema.names, schema.names), axis=1)

    def standardised(self) -> tuple[Floats, Floats]:
        """Training and test features, prepared as a search prepares them."""
        table = self.training.without_contents()
        preparer = Preparer.fit(table.schema, table.values, table.labelled)
        return preparer.transform(table.values), preparer.transform(self.values_for(table.schema))


@dataclass(frozen=True)
class Claims:
    """What a search says of the training rows after its checks.

    `ranges` has each one's low and high end. `tops` has, by a range's name, the rows whose
    positives it counts.
    """

    ranges: dict[str, tuple[float, float]]
    tops: dict[str, Indices]
    shortlist: Indices
    signal: bool | None


@dataclass(frozen=True)
class Predictions:
    """A method's output for the test rows.

    `details` are further columns of the results file. `shortlist` ranks the unlabelled training
    rows before any check, and `checked` are the rows that the method asked about.
    """

    scores: Floats
    predicted: Flags
    cpu_seconds: float
    details: dict[str, Any] = field(default_factory=dict)
    shortlist: Indices | None = None
    checked: Indices | None = None
    claims: Claims | None = None


@dataclass(frozen=True)
class Split:
    """Rows of a table. `labelled` is the observed label of each training row.

    `column` has, for every row of the table, the made-up column that decided the labels.
    `knows_training` is false if only the test rows have true classes. `negative` marks the
    training rows that are given as negatives.
    """

    training: Indices
    test: Indices
    labelled: Flags
    column: Floats | None = None
    knows_training: bool = True
    negative: Flags | None = None

    @property
    def unlabelled(self) -> Flags:
        return ~self.labelled if self.negative is None else ~self.labelled & ~self.negative

    def exercise(self, table: Dataset, seed: int, fold: int) -> Exercise:
        # The reader's remarks were made with the true classes in view, so they stay behind.
        observed = replace(table.take(self.training), labelled=self.labelled, notes=(), warnings=())
        if self.negative is not None:
            observed = replace(observed, negative=self.negative)
        # With one seed for all, every search would start from the same random genomes, and the
        # winning genes would show that seed's luck.
        own = np.random.SeedSequence([seed, fold, *table.values.shape]).generate_state(1)[0]
        truth, test_column = table.labelled[self.training], None
        if self.column is not None:
            schema = Schema((Column(_COLUMN),), (_COLUMN,))
            observed = replace(observed, bias=BiasColumns(schema, self.column[self.training, None]))
            test_column = self.column[self.test]
        check = truth.take if self.knows_training else None
        return Exercise(observed, table.values[self.test], int(own) // 2, check, test_column)


def _at_random(training: Dataset, rng: np.random.Generator) -> Indices:
    return rng.permutation(np.flatnonzero(training.labelled))


def _standardised(dataset: Dataset) -> Floats:
    """A table with text has the inputs that trees would get, were the true classes its labels."""
    if dataset.schema.is_content.any():
        return fit_encoder(Task.of(dataset), Encoding(), MOST_NUMBERS, seed=0)[1]
    return Preparer.fit(dataset.schema, dataset.values, dataset.labelled).transform(dataset.values)


def _obviousness(training: Dataset) -> Floats:
    X, y = _standardised(training), training.labelled
    return LogisticRegression(max_iter=1000).fit(X, y).decision_function(X).round(6)


def _some_feature(dataset: Dataset, rng: np.random.Generator) -> Floats:
    """One that varies among the positives, standardised, and upside down half of the time."""
    X = _standardised(dataset)
    varying = np.flatnonzero(np.ptp(X[dataset.labelled], axis=0) > 0)
    return X[:, rng.choice(varying) if len(varying) else 0] * rng.choice([-1, 1])


def _least_obvious_first(training: Dataset, rng: np.random.Generator) -> Indices:
    positives = _at_random(training, rng)
    return positives[np.argsort(_obviousness(training)[positives], kind="stable")]


def _noisily_by(keys: Floats, training: Dataset, rng: np.random.Generator) -> Indices:
    """`keys` has one for each positive. The lowest go first, after logistic noise."""
    return np.flatnonzero(training.labelled)[np.argsort(keys + rng.logistic(size=len(keys)))]


def _by_rank_in(values: Floats, training: Dataset, rng: np.random.Generator) -> Indices:
    ranks = (rankdata(values[training.labelled]) - 0.5) / training.labelled.sum()
    return _noisily_by(4 * ranks, training, rng)


# Each gives the order in which positives are hidden, so a larger share hides a superset.
_ORDERS: dict[str, Callable[[Dataset, np.random.Generator], Indices]] = {
    "random": _at_random,
    "biased": _least_obvious_first,
    "soft": lambda training, rng: _by_rank_in(_obviousness(training), training, rng),
    "feature": lambda training, rng: _by_rank_in(_some_feature(training, rng), training, rng),
}
HIDINGS = {
    "random": "at random",
    "biased": "with a bias",
    "soft": "with a soft bias",
    "feature": "by one feature",
    "column": "by a column of their own",
}


def split(
    table: Dataset,
    *,
    share: float,
    hiding: str,
    seed: int,
    fold: int,
    folds: int,
    known: Flags | None = None,
    count: int | None = None,
    negatives: int = 0,
) -> Split:
    """With one fold, all rows are for training.

    It leaves `count` positives labelled, or else hides a `share`. Given the `known` positives, it
    hides no others. So many `negatives`, drawn at random, are labelled as such.
    """
    training, test = np.arange(len(table.labelled)), np.empty(0, np.intp)
    if folds > 1:
        cuts = StratifiedKFold(folds, shuffle=True, random_state=seed)
        training, test = list(cuts.split(table.values, table.labelled))[fold]
    negative = None
    if negatives:
        # A stream of their own, so that they change no hiding.
        others = np.flatnonzero(~table.labelled[training])
        drawn = np.random.default_rng([seed, fold, 1]).permutation(others)[:negatives]
        negative = np.isin(np.arange(len(training)), drawn)
    if known is not None:
        return Split(training, test, known[training], negative=negative)
    rows, rng, column = table.take(training), np.random.default_rng([seed, fold]), None
    if hiding == "column":
        column = 0.5 * _some_feature(table, rng) + 0.75**0.5 * rng.normal(size=len(table.values))
        order = _noisily_by(2 * column[training][rows.labelled], rows, rng)
    else:
        order = _ORDERS[hiding](rows, rng)
    labelled = table.labelled[training]
    hidden = round(share * len(order)) if count is None else len(order) - count
    labelled[order[:hidden]] = False
    return Split(training, test, labelled, column, negative=negative)


def in_training(rows: int, folds: int) -> int:
    """The fewest of so many rows that a training set holds."""
    return rows * max(folds - 1, 1) // folds


def check_splittable(table: Dataset, share: float, folds: int) -> None:
    positives, negatives = int(table.labelled.sum()), int((~table.labelled).sum())
    if min(positives, negatives) < folds:
        raise InputError(
            f"it has {positives} positives and {negatives} negatives: "
            f"{folds} folds need at least {folds} of each"
        )
    trained = in_training(positives, folds)
    if (left := trained - round(share * trained)) < _FEWEST_LABELLED:
        raise InputError(
            f"hiding {share:.0%} of its positives leaves {left} labelled in a training set: "
            "hide fewer, or leave the table out"
        )

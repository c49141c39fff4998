"""From any table to a learner's inputs, dense or sparse. All is learned from one training fold."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.features.factored import Factored
from autopu_optuna.features.levels import INNER_FOLDS, Levels, level_sources
from autopu_optuna.features.numbers import Numbers
from autopu_optuna.features.terms import Terms, term_columns
from autopu_optuna.tables import NO_CONTENTS, Contents, Schema

TELLING_WORDS, TELLING_COLUMNS = 8, 100  # The terms that a dense learner sees one by one.
_QUANTILES, _QUANTILE_ROWS = 32, 20_000
# Under one penalty, a smaller input has less say. A pair and a number's trend get half.
_PAIR_SIZE = _NUMBER_SIZE = 0.5


class Encoder(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def screened(self) -> bool:
        """Whether it left out columns, as there were too many."""

    def encode(self, values: Floats, contents: Contents = NO_CONTENTS) -> Any:
        """New rows' inputs: an array, or `Factored`. Each row's depend on that row alone."""


@dataclass(frozen=True)
class Encoding:
    """
    Attributes
    ----------
    sparse : Indicators for a linear learner, in place of a few dense inputs for each column.
    pairs : Pairs of categories count as categories.
    repeats : So do the values of a number that recur.
    by_letters : Texts are cut into runs of characters, and not into words.
    steps : With `sparse`, a number may have a step at each sixteenth of its values.
    """

    sparse: bool = False
    pairs: bool = False
    repeats: bool = False
    by_letters: bool = False
    steps: bool = False


@dataclass(frozen=True, eq=False)
class _Parts:
    schema: Schema
    numbers: Numbers | None
    levels: tuple[Levels, ...]
    terms: tuple[Terms, ...]

    @property
    def screened(self) -> bool:
        return self.numbers is not None and self.numbers.preparer.screened


@dataclass(frozen=True, eq=False)
class DenseEncoder(_Parts):
    """Categories and texts become their leaning toward the positives, whose `share` this is.

    `means` and `scales` standardise all inputs but the numbers, which come first.
    """

    kind: ClassVar[str] = "dense"
    share: float
    means: Floats
    scales: Floats

    @property
    def width(self) -> int:
        return len(self.means) + (self.numbers.preparer.width if self.numbers else 0)

    def encode(self, values: Floats, contents: Contents = NO_CONTENTS) -> Floats:
        inputs = [x for each in self.levels for x in each.rates(each.places(values), self.share)]
        for each in self.terms:
            inputs += each.inputs(*each.weights(self.schema, values, contents))
        return self.joined(values, inputs)

    def joined(self, values: Floats, inputs: list[Floats]) -> Floats:
        numbers = self.numbers.encode(values) if self.numbers else np.empty((len(values), 0))
        if not inputs:
            return numbers
        others = (np.array(inputs) - self.means[:, None]) / self.scales[:, None]
        return np.ascontiguousarray(np.hstack([numbers, others.T]))


@dataclass(frozen=True, eq=False)
class SparseEncoder(_Parts):
    """An indicator for each level that was seen twice, and each term's weight.

    A number's place among its `knots` (numbers, 32) gives its normal score in `trends`
    (numbers, 33) and, with `steps`, an indicator.
    """

    kind: ClassVar[str] = "sparse"
    steps: bool
    knots: Floats
    trends: Floats

    @property
    def width(self) -> int:
        indicators = sum(size for size, _ in self._groups())
        return len(self.knots) + indicators + sum(len(each.kept) for each in self.terms)

    def _groups(self) -> list[tuple[int, float]]:
        """For each group of indicators: how many it has, and their value."""
        levels = [(len(e.keys) + 1, _PAIR_SIZE if len(e.sources) > 1 else 1.0) for e in self.levels]
        return levels + [(_QUANTILES // 2 + 1, 1.0)] * (len(self.knots) * self.steps)

    def encode(self, values: Floats, contents: Contents = NO_CONTENTS) -> Factored:
        ranks = _ranks(self.numbers.encode(values), self.knots) if self.numbers else None
        chosen = [each.places(values) + 1 for each in self.levels]  # 0 is for all the rare ones.
        blocks: list[tuple[Indices | None, Any]] = []
        if ranks is not None:
            blocks.append((None, np.take_along_axis(self.trends, ranks, axis=1).T.copy()))
            chosen += [*(ranks // 2)] * self.steps
        if chosen:
            sizes, entries = map(np.array, zip(*self._groups(), strict=True))
            columns = (
                np.array(chosen, np.int32).T + (sizes.cumsum() - sizes).astype(np.int32)
            ).ravel()
            starts = np.arange(len(values) + 1, dtype=np.int32) * len(chosen)
            parts = np.tile(entries, len(values)), columns, starts
            blocks.append((None, csr_array(parts, shape=(len(values), sizes.sum()))))
        blocks += [each.weights(self.schema, values, contents) for each in self.terms]
        return Factored(tuple(blocks))


def fit_encoder(
    task: Task, encoding: Encoding, most_numbers: int, seed: int
) -> tuple[Encoder, Any]:
    """The encoder, and the training rows' own inputs, none of which gives its row's label away."""
    schema, numbers = task.schema, Numbers.fit(task, most_numbers)
    sources = level_sources(task, pairs=encoding.pairs, repeats=encoding.repeats)
    telling = TELLING_COLUMNS if schema.sparse_width else TELLING_WORDS
    terms = tuple(Terms.fit(task, at, encoding.by_letters, telling) for at in term_columns(schema))
    if encoding.sparse:
        common = tuple(Levels.fit(task, each)[0].seen_twice() for each in sources)
        knots = _knots(numbers, task.values)
        sparse = SparseEncoder(schema, numbers, common, terms, encoding.steps, *knots)
        return sparse, sparse.encode(task.values, task.contents)
    groups = np.arange(len(task.labels)) if task.groups is None else task.groups
    inner = np.random.default_rng(seed).integers(INNER_FOLDS, size=groups.max() + 1)[groups]
    levels, inputs = [], []
    for each in sources:
        fitted, places = Levels.fit(task, each)
        levels.append(fitted)
        inputs += fitted.training_rates(places, task, inner)
    inputs += [x for each in terms for x in each.training_inputs(task, inner)]
    means, scales = np.array([x.mean() for x in inputs]), np.array([x.std() for x in inputs])
    share, scales = float(task.labelled.mean()), np.where(scales > 1e-9, scales, 1.0)
    dense = DenseEncoder(schema, numbers, tuple(levels), terms, share, means, scales)
    return dense, dense.joined(task.values, inputs)


def _knots(numbers: Numbers | None, values: Floats) -> tuple[Floats, Floats]:
    if numbers is None:
        return np.empty((0, _QUANTILES)), np.empty((0, _QUANTILES + 1))
    X = numbers.encode(values[:: len(values) // _QUANTILE_ROWS + 1])
    places = (np.arange(1, _QUANTILES + 1) * len(X)) // (_QUANTILES + 1)
    knots = np.sort(X, axis=0)[places].T.copy()
    counts = np.array([np.bincount(r, minlength=_QUANTILES + 1) for r in _ranks(X, knots)])
    shares = (counts.cumsum(axis=1) - counts / 2) / len(X)
    return knots, _NUMBER_SIZE * ndtri(shares.clip(0.005, 0.995))


def _ranks(X: Floats, knots: Floats) -> Indices:
    """(numbers, rows): how many of its knots lie below each value."""
    return np.array([own.searchsorted(column) for own, column in zip(knots, X.T, strict=True)])

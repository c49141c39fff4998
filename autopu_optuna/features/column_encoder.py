"""What the encoder of one kind of column is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.task import Task
from autopu_optuna.features.factored import Block
from autopu_optuna.tables import Contents, Dataset, Schema

INNER_FOLDS = 5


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
    triples : So do triples of categories.
    sees : The one view of the table that the learner gets, or "all". See `ColumnEncoder.view`.
    one_hot : The inputs are a `Preparer`'s, and the other fields have no effect.
    """

    sparse: bool = False
    pairs: bool = False
    repeats: bool = False
    by_letters: bool = False
    steps: bool = False
    one_hot: bool = False
    triples: bool = False
    sees: str = "all"


@dataclass(frozen=True)
class Fitting:
    """The training rows, and the other arguments of `fit_encoder`."""

    task: Task
    encoding: Encoding
    most_numbers: int
    seed: int

    @cached_property
    def inner_folds(self) -> Indices:
        """(rows,) below `INNER_FOLDS`. A row's inputs may use only the other folds' labels."""
        groups = np.arange(len(self.task.labels)) if self.task.groups is None else self.task.groups
        return np.random.default_rng(self.seed).integers(INNER_FOLDS, size=groups.max() + 1)[groups]


class Indicators(NamedTuple):
    """`size` sparse inputs. In row i, number `chosen[i]` of them is `value` and the others 0."""

    chosen: Indices
    size: int
    value: float = 1.0
    are_steps: bool = False


class Inputs(NamedTuple):
    """What one column encoder gives for some rows.

    Attributes
    ----------
    scaled : Arrays (rows, inputs), which the learner gets as they are.
    unscaled : Arrays (rows,), which are standardised first. Only in a dense encoding.
    indicators, blocks : Only in a sparse encoding.
    """

    scaled: Sequence[Floats] = ()
    unscaled: Sequence[Floats] = ()
    indicators: Sequence[Indicators] = ()
    blocks: Sequence[Block] = ()


class Cost(NamedTuple):
    """Per row: the inputs that are not 0, the time to make them, and the sparse entries read."""

    width: float
    nanoseconds: float
    entries: float = 0


@dataclass(frozen=True, eq=False)
class ColumnEncoder(ABC):
    """A subclass's fields are arrays and numbers, which a model file stores.

    `dense` and `sparse` get `values` (rows, columns of the schema). A row's inputs depend on that
    row alone. Both must take a row of NaN with no contents.
    """

    # What `count` might give for a table that has a use for all of this kind's genes.
    example_counts: ClassVar[Mapping[str, int]] = {}
    # A learner may see one view alone. Any view but "columns" is also a name in `count`.
    view: ClassVar[str] = "columns"

    @classmethod
    def is_used_by(cls, encoding: Encoding) -> bool:
        return encoding.sees in ("all", cls.view)

    @classmethod
    @abstractmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["ColumnEncoder", Inputs | None]]:
        """An encoder for each column, or group of columns, that this kind takes.

        With it come the training rows' inputs, none of which may give its row's label away, or
        None if those of `dense` and `sparse` will do.
        """

    @abstractmethod
    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs: ...

    @abstractmethod
    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs: ...

    @staticmethod
    @abstractmethod
    def count(dataset: Dataset) -> dict[str, int]:
        """What `cost` needs to know of a table, under names that no other kind uses."""

    @staticmethod
    @abstractmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        """Of all this kind's columns, in a table with these counts and so many rows."""

    @property
    def screened(self) -> bool:
        """Whether it left out columns, as there were too many."""
        return False

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "ColumnEncoder":
        """Raises ValueError, LookupError or TypeError if the state is damaged."""
        return cls(**state)


def leaning(positives: np.ndarray, rows: np.ndarray, share: float) -> Floats:
    """The log of the positives seen over those expected, drawn toward 0 where both are few."""
    return np.log((positives + 1) / (rows * share + 1))


def in_other_folds(counts: np.ndarray) -> np.ndarray:
    """From counts (anything, inner folds) to the sums over all the other inner folds."""
    return counts.sum(axis=1, keepdims=True) - counts

"""All that learning may depend on: features, labels, weights, groups and times."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.digests import digest
from autopu_optuna.tables import Contents, Dataset, Schema

Labels: TypeAlias = NDArray[np.int8]


class Label(IntEnum):
    NEGATIVE = -1
    UNLABELLED = 0
    POSITIVE = 1


def labels_of(dataset: Dataset) -> Labels:
    labels = dataset.labelled.astype(np.int8)
    if dataset.negative is not None:
        labels[dataset.negative] = Label.NEGATIVE
    return labels


@dataclass(frozen=True, eq=False)
class Task:
    """
    Attributes
    ----------
    values : (rows, features), as `schema` types them.
    labels : (rows,) of `Label`.
    weights : (rows,) from 0 to 1: the chance that the search sees a row.
    groups : (rows,) of codes. Rows with the same one stay in one fold.
    times : (rows,): when each row arose.
    contents : The texts, sets, networks or sparse matrix that `values` refer to.
    """

    schema: Schema
    values: Floats
    labels: Labels
    weights: Floats | None = None
    groups: NDArray[np.int64] | None = None
    times: Floats | None = None
    contents: Contents = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, weights: Floats | None = None) -> "Task":
        labels, groups = labels_of(dataset), dataset.groups
        values, contents = dataset.values, dataset.contents
        return cls(dataset.schema, values, labels, weights, groups, dataset.times, contents)

    @cached_property
    def labelled(self) -> Flags:
        """Whether each row is a labelled positive."""
        return self.labels == Label.POSITIVE

    @cached_property
    def unlabelled(self) -> Flags:
        return self.labels == Label.UNLABELLED

    @cached_property
    def digest(self) -> bytes:
        """It enters every cache key. Fits that read the contents are never cached."""
        return digest(self.schema.to_json(), *self._arrays().values())

    def take(self, rows: NDArray[np.intp] | Flags) -> "Task":
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    def without_labels(self) -> "Task":
        """Every second row passes for a positive, so that an encoder learns no label."""
        return replace(self, labels=(np.arange(len(self.labels)) % 2).astype(np.int8))

    def _arrays(self) -> dict[str, Any]:
        names = (name for name in self.__dataclass_fields__ if name not in ("schema", "contents"))
        return {name: array for name in names if (array := getattr(self, name)) is not None}


def with_labels(dataset: Dataset, labels: Labels) -> Dataset:
    negative = labels == Label.NEGATIVE
    return replace(
        dataset, labelled=labels == Label.POSITIVE, negative=negative if negative.any() else None
    )

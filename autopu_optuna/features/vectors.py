"""Many numbered columns as one vector, such as an embedding or a fingerprint.

What a vector means lies in its direction, and not in any one of its numbers. So it is centred,
brought to length 1, and cut to the directions in which the rows differ most.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.features.column_encoder import ColumnEncoder, Cost, Encoding, Fitting, Inputs
from autopu_optuna.tables import Contents, Dataset, Schema

_NUMBERED = re.compile(r"(.*?)\d+]?")
_SHORTEST, _DIRECTIONS, _DENSE_DIRECTIONS = 64, 96, 32
_LEARNING_CELLS, _FEWEST_LEARNING_ROWS = 1_500_000, 500


@dataclass(frozen=True, eq=False)
class Vectors(ColumnEncoder):
    """`axes` is (sources, directions), scaled so that a row's inputs have a mean length of 1."""

    example_counts: ClassVar[Mapping[str, int]] = {"vectors": 1, "numbers in vectors": _SHORTEST}
    view: ClassVar[str] = "vectors"
    sources: Indices
    centre: Floats
    axes: Floats

    @classmethod
    def is_used_by(cls, encoding: Encoding) -> bool:
        """In "all", the same columns are there as numbers."""
        return encoding.sees == cls.view

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["Vectors", None]]:
        from sklearn.utils.extmath import randomized_svd

        values = fitting.task.values
        for sources in _vectors(fitting.task.schema):
            most = max(_LEARNING_CELLS // len(sources), _FEWEST_LEARNING_ROWS)
            some = values[:: len(values) // most + 1].take(sources, axis=1)
            centre = np.nansum(some, axis=0) / np.maximum((~np.isnan(some)).sum(axis=0), 1)
            count = _DIRECTIONS if fitting.encoding.sparse else _DENSE_DIRECTIONS
            _, sizes, axes = randomized_svd(
                _directions(some, centre), count, n_iter=2, random_state=0
            )
            length = np.sqrt((sizes**2).sum() / len(some)) or 1.0
            yield cls(sources, centre, np.ascontiguousarray(axes.T) / length), None

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        [inputs] = self.sparse(schema, values, contents).scaled
        return Inputs([inputs * np.sqrt(inputs.shape[1])])

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        directions = _directions(values.take(self.sources, axis=1), self.centre)
        # Rounded, because BLAS may round a row differently beside other rows.
        return Inputs([(directions @ self.axes).round(9)])

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        vectors = _vectors(dataset.schema)
        return {"vectors": len(vectors), "numbers in vectors": sum(map(len, vectors))}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        width = _DIRECTIONS if encoding.sparse else _DENSE_DIRECTIONS
        return Cost(counts["vectors"] * width, 20 * counts["numbers in vectors"])


def _vectors(schema: Schema) -> list[Indices]:
    """The columns of each: numbers whose names differ only in a number at the end."""
    by_stem: dict[str, list[int]] = {}
    for at in schema.of_kind("number"):
        if numbered := _NUMBERED.fullmatch(schema.names[at]):
            by_stem.setdefault(numbered[1], []).append(at)
    return [np.array(own, np.intp) for own in by_stem.values() if len(own) >= _SHORTEST]


def _directions(vectors: Floats, centre: Floats) -> Floats:
    centred = np.nan_to_num(vectors - centre).clip(-1e100, 1e100)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-150)

"""From any table to a learner's inputs, dense or sparse. All is learned from one training fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from autopu_optuna.arrays import Floats
from autopu_optuna.data.task import Task
from autopu_optuna.features.column_encoder import ColumnEncoder, Fitting, Indicators, Inputs
from autopu_optuna.features.column_encoder import Encoding as Encoding
from autopu_optuna.features.factored import Block, Factored
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.features.registry import COLUMN_ENCODERS
from autopu_optuna.tables import NO_CONTENTS, Contents, Schema


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """The inputs of its column encoders, side by side.

    `columns` has those by their kind's name and a number, such as "terms0". `means` and `scales`
    standardise their unscaled inputs.
    """

    schema: Schema
    columns: Mapping[str, ColumnEncoder]
    is_sparse: bool
    means: Floats
    scales: Floats

    @cached_property
    def width(self) -> int:
        return self.encode(np.full((1, len(self.schema.columns)), np.nan)).shape[1]

    @property
    def screened(self) -> bool:
        return any(each.screened for each in self.columns.values())

    def encode(self, values: Floats, contents: Contents = NO_CONTENTS) -> Any:
        """(rows, `width`), as an array or `Factored`. A row's inputs depend on that row alone."""
        methods = [each.sparse if self.is_sparse else each.dense for each in self.columns.values()]
        return self.join([method(self.schema, values, contents) for method in methods])

    def join(self, inputs: Sequence[Inputs]) -> Any:
        """The matrix of what each of `columns` gave."""
        scaled = [matrix for each in inputs for matrix in each.scaled]
        if self.is_sparse:
            blocks: list[Block] = [(None, matrix) for matrix in scaled]
            if indicators := [group for each in inputs for group in each.indicators]:
                blocks.append((None, _indicator_matrix(indicators)))
            return Factored((*blocks, *(block for each in inputs for block in each.blocks)))
        unscaled = [column for each in inputs for column in each.unscaled]
        if not len(unscaled) == len(self.means) == len(self.scales):
            raise ValueError("an encoder's arrays differ in length")
        if unscaled:
            scaled.append(((np.array(unscaled) - self.means[:, None]) / self.scales[:, None]).T)
        return np.ascontiguousarray(np.hstack(scaled) if len(scaled) > 1 else scaled[0])


Encoder: TypeAlias = TableEncoder | Preparer


def fit_encoder(
    task: Task, encoding: Encoding, most_numbers: int, seed: int
) -> tuple[Encoder, Any]:
    """The encoder, and the training rows' own inputs, none of which gives its row's label away."""
    if encoding.one_hot:
        preparer = Preparer.fit(task.schema, task.values, task.labelled, max_features=most_numbers)
        return preparer, preparer.encode(task.values)
    fitting, columns, inputs = Fitting(task, encoding, most_numbers, seed), {}, []
    for name, kind in COLUMN_ENCODERS.items():
        for at, (fitted, own) in enumerate(kind.fit(fitting) if kind.is_used_by(encoding) else ()):
            columns[f"{name}{at}"] = fitted
            as_new_rows = fitted.sparse if encoding.sparse else fitted.dense
            inputs.append(own or as_new_rows(task.schema, task.values, task.contents))
    unscaled = [column for each in inputs for column in each.unscaled]
    means, scales = np.array([x.mean() for x in unscaled]), np.array([x.std() for x in unscaled])
    scales[scales <= 1e-9] = 1.0
    encoder = TableEncoder(task.schema, columns, encoding.sparse, means, scales)
    return encoder, encoder.join(inputs)


def _indicator_matrix(groups: list[Indicators]) -> Any:
    """One CSR matrix for them all, which multiplies faster than one for each."""
    groups = sorted(groups, key=lambda group: group.are_steps)  # As stored models have them.
    rows, sizes = len(groups[0].chosen), np.array([group.size for group in groups])
    offsets = (sizes.cumsum() - sizes).astype(np.int32)
    columns = (np.array([group.chosen for group in groups], np.int32).T + offsets).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * len(groups)
    entries = np.tile([group.value for group in groups], rows)
    return csr_array((entries, columns, starts), shape=(rows, sizes.sum()))

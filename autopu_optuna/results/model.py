"""A finished model: all that is needed to score new rows."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.classifiers import Floats, Predictor
from autopu_optuna.results.effort import Effort
from autopu_optuna.tables import Preparer, Schema

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Branch:
    """A predictor, with the preparation of the rows that it was fitted on."""

    preparer: Preparer
    predictor: Predictor

    def probability(self, values: Floats) -> Floats:
        return self.predictor.probability(self.preparer.transform(values))


@dataclass(frozen=True)
class Model:
    """Its probability is the mean of its branches', and it predicts positive above `threshold`."""

    schema: Schema
    branches: tuple[Branch, ...]
    threshold: float = 0.5

    def probability(self, values: Floats, effort: Effort | None = None) -> Floats:
        """Score values that `schema` produced, in chunks so that memory stays bounded."""

        def score(start: int) -> Floats:
            chunk = values[start : start + step]
            return np.mean([branch.probability(chunk) for branch in self.branches], axis=0)

        step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // values.shape[1]))
        chunks = (effort or Effort()).map(score, range(0, len(values), step))
        return np.concatenate([np.empty(0), *chunks])

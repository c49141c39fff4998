"""A finished model: all that is needed to score new rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.refit import Member
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.features.encoders import Encoder
from autopu_optuna.metrics.blending import stretch, unstretch
from autopu_optuna.metrics.calibration import Curves
from autopu_optuna.metrics.rank_calibration import Link
from autopu_optuna.tables import NO_CONTENTS, Contents, Schema

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Branch:
    """Predictors that were fitted on the same rows, each with its encoder, which may be shared."""

    encoders: tuple[Encoder, ...]
    predictors: tuple[Predictor, ...]
    weights: tuple[float, ...] = (1.0,)
    offset: float = 0.0
    link: Link | None = None

    @classmethod
    def of(
        cls, members: Sequence[Member], weights: Floats, offset: float, link: Link | None
    ) -> "Branch":
        encoders, predictors = zip(*((m.encoder, m.predictor) for m in members), strict=True)
        return cls(encoders, predictors, tuple(weights.tolist()), float(offset), link)

    def score(self, values: Floats, contents: Contents = NO_CONTENTS) -> Floats:
        inputs = {each: each.encode(values, contents) for each in set(self.encoders)}
        total = np.full(len(values), self.offset)
        for encoder, predictor, weight in zip(
            self.encoders, self.predictors, self.weights, strict=True
        ):
            total += weight * stretch(predictor.probability(inputs[encoder]))
        return total if self.link is None else self.link(total)


@dataclass(frozen=True)
class Model:
    """`curves` turn the mean of the branches' scores into a probability.

    Without them there is one predictor, and the probability is its own. `seen` is None in a model
    from a file of format 1.
    """

    schema: Schema
    branches: tuple[Branch, ...]
    threshold: float = 0.5
    curves: Curves | None = None
    seen: ColumnStats | None = None

    def probability_of(self, branch_scores: Floats) -> Floats:
        """The probabilities that go with scores from `Branch.score`."""
        return unstretch(branch_scores) if self.curves is None else self.curves(branch_scores)

    def _score(self, values: Floats, contents: Contents) -> Floats:
        if self.curves is None:
            [branch] = self.branches
            return branch.predictors[0].probability(branch.encoders[0].encode(values, contents))
        return np.mean([branch.score(values, contents) for branch in self.branches], axis=0)

    def score(
        self, values: Floats, contents: Contents = NO_CONTENTS, resources: Resources | None = None
    ) -> Floats:
        """Rank values that `schema` produced, in chunks so that memory stays bounded."""
        step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // values.shape[1]))
        chunks = (values[start : start + step] for start in range(0, len(values), step))
        scored = (resources or Resources()).map(lambda chunk: self._score(chunk, contents), chunks)
        return np.concatenate([np.empty(0), *scored])

    def probability(
        self, values: Floats, contents: Contents = NO_CONTENTS, resources: Resources | None = None
    ) -> Floats:
        scores = self.score(values, contents, resources)
        return scores if self.curves is None else self.curves(scores)

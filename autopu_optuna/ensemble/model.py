"""A finished model: all that is needed to score new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy.special import expit, logit

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.features.encoders import Encoder, TableEncoder
from autopu_optuna.tables import NO_CONTENTS, Contents, Schema

if TYPE_CHECKING:  # It loads every learner, and with them numba.
    from autopu_optuna.ensemble.members import Member

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 4_000_000
_MARGIN = 0.01  # A forest says 0 or 1 long before it is certain.

Kind = TypeVar("Kind")
Curve = Callable[[Floats], Floats]


def stretch(probabilities: Floats) -> Floats:
    """Bounded log odds. Saved models depend on this function."""
    return logit(_MARGIN + (1 - 2 * _MARGIN) * probabilities)


@dataclass(frozen=True)
class Calibration:
    """From a score to a probability. The log odds run straight between the knots."""

    scores: Floats
    log_odds: Floats

    def __call__(self, scores: Floats) -> Floats:
        return expit(np.interp(scores, self.scores, self.log_odds))


@dataclass(frozen=True)
class Branch:
    """Predictors that were fitted on the same rows, each with its encoder, which may be shared.

    Its score is the weighted sum of their stretched probabilities, after any `link`.
    """

    encoders: tuple[Encoder, ...]
    predictors: tuple[Predictor, ...]
    weights: tuple[float, ...] = (1.0,)
    offset: float = 0.0
    link: Curve | None = None

    @classmethod
    def of(cls, members: Sequence["Member"], weights: Floats, offset: float) -> "Branch":
        """Of the first members, as many as there are weights, less those that weigh nothing."""
        voting = np.flatnonzero(weights).tolist()
        encoders = tuple(members[at].encoder for at in voting)
        predictors = tuple(members[at].predictor for at in voting)
        return cls(encoders, predictors, tuple(weights[voting].tolist()), float(offset))

    @classmethod
    def sum_of(
        cls, parts: Sequence["Branch"], shares: Sequence[float], offset: float = 0
    ) -> "Branch":
        """Its score is `offset` plus each part's times its share. No part may have a link."""
        pairs = list(zip(parts, shares, strict=True))
        return cls(
            tuple(encoder for part in parts for encoder in part.encoders),
            tuple(predictor for part in parts for predictor in part.predictors),
            tuple(share * weight for part, share in pairs for weight in part.weights),
            offset + sum(share * part.offset for part, share in pairs),
        )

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
    """`calibration` turns the mean of the branches' scores into a probability.

    Without it there is one predictor, and the probability is its own. `column_stats` is None in a
    model from a file of format 1.
    """

    schema: Schema
    branches: tuple[Branch, ...]
    threshold: float = 0.5
    calibration: Curve | None = None
    column_stats: ColumnStats | None = None

    def encoders_of(self, kind: type[Kind]) -> list[Kind]:
        """The column encoders of this kind, in all branches."""
        encoders = dict.fromkeys(each for branch in self.branches for each in branch.encoders)
        tables = (each for each in encoders if isinstance(each, TableEncoder))
        return [own for each in tables for own in each.columns.values() if isinstance(own, kind)]

    def probability_of(self, branch_scores: Floats) -> Floats:
        """The probabilities that go with scores from `Branch.score`."""
        if self.calibration is not None:
            return self.calibration(branch_scores)
        return ((expit(branch_scores) - _MARGIN) / (1 - 2 * _MARGIN)).clip(0, 1)

    def probability(
        self, values: Floats, contents: Contents = NO_CONTENTS, resources: Resources | None = None
    ) -> Floats:
        """Of values that `schema` produced."""
        if self.calibration is not None:
            return self.calibration(score_rows(self.branches, values, contents, resources))
        [encoder], [predictor] = self.branches[0].encoders, self.branches[0].predictors
        return _in_chunks(
            lambda chunk: predictor.probability(encoder.encode(chunk, contents)), values, resources
        )


def score_rows(
    branches: Sequence[Branch], values: Floats, contents: Contents, resources: Resources | None
) -> Floats:
    """(rows,): the mean of the branches' scores."""

    def score(chunk: Floats) -> Floats:
        return np.mean([branch.score(chunk, contents) for branch in branches], axis=0)

    return _in_chunks(score, values, resources)


def _in_chunks(score: Curve, values: Floats, resources: Resources | None) -> Floats:
    """So that memory stays bounded."""
    step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // values.shape[1]))
    chunks = (values[start : start + step] for start in range(0, len(values), step))
    return np.concatenate([np.empty(0), *(resources or Resources()).map(score, chunks)])

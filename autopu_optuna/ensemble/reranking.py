"""Quick learners on top of the ensemble's scores. They learn from every check at once.

They also rank alone where too few positives are known for a search. Like the ensemble, they are
fitted in each fold, so that every labelled or checked row has a score that is held out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from autopu_optuna.arrays import Floats
from autopu_optuna.data.sample import Sample
from autopu_optuna.data.task import Labels
from autopu_optuna.ensemble.model import Branch
from autopu_optuna.tables import Dataset

_FEW_POSITIVES = 30


@dataclass(frozen=True)
class Reranked:
    """`scores` is (rows,). A fold's score is `ensemble_weight` times the ensemble's, plus its own
    branch's.
    """

    scores: Floats
    ensemble_weight: float
    branches: tuple[Branch, ...]

    def joined_with(self, ensemble: tuple[Branch, ...]) -> tuple[Branch, ...]:
        """Branches that score a new row as `scores` do."""
        if not ensemble:
            return self.branches
        weight = self.ensemble_weight
        return tuple(
            Branch(
                old.encoders + new.encoders,
                old.predictors + new.predictors,
                (*(weight * each for each in old.weights), *new.weights),
                weight * old.offset + new.offset,
            )
            for old, new in zip(ensemble, self.branches, strict=True)
        )


class Reranker:
    def __init__(self, table: Dataset, sample: Sample, seed: int) -> None:
        self._table, self._sample, self._seed = table, sample, seed

    def rerank(
        self, ensemble: Floats | None, labels: Labels, results: Mapping[int, bool]
    ) -> Reranked | None:
        return None

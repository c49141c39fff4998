"""Several predictors as one."""

from dataclasses import dataclass
from typing import ClassVar

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor


@dataclass(frozen=True, eq=False)
class Mean(Predictor):
    kind: ClassVar[str] = "mean"
    members: tuple[Predictor, ...]

    def probability(self, X: Floats) -> Floats:
        total = self.members[0].probability(X).copy()
        for member in self.members[1:]:
            total += member.probability(X)
        return total / len(self.members)

    def check(self, n_features: int) -> None:
        if not self.members:
            raise ValueError("a mean has no members")
        for member in self.members:
            member.check(n_features)

    def plain(self) -> Predictor:
        return Mean(tuple(member.plain() for member in self.members))

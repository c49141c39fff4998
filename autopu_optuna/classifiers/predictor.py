"""A fitted classifier: plain arrays with our own predict, whoever fitted it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from autopu_optuna.arrays import Floats

KINDS: dict[str, type["Predictor"]] = {}


class Predictor(ABC):
    """Base of every fitted model.

    A subclass that can be saved is a frozen dataclass with a `kind`. Its fields are arrays,
    numbers, strings, predictors or tuples of those; their names are part of the model format.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @abstractmethod
    def probability(self, X: Floats) -> Floats:
        """P(positive) of each row of a finite, C-ordered matrix."""

    @abstractmethod
    def check(self, n_features: int) -> None:
        """Raise ValueError unless the fields are safe to predict with on `n_features` columns.

        Compiled kernels trust their indices, so this runs on everything read from a file.
        """

    def plain(self) -> "Predictor":
        """The same model in a form that can be saved."""
        return self

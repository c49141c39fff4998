"""All that the package knows of one family of PU learners."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from autopu_optuna.classifiers import Predictor
from autopu_optuna.genes import Gene, Params
from autopu_optuna.learners.training import Training


@dataclass(frozen=True)
class Learned:
    predictor: Predictor
    reliable_negatives: int | None = None


@dataclass(frozen=True)
class Size:
    """A training set's rows, the positives among them, and the inputs that a row has."""

    rows: float
    positives: float
    width: float


@dataclass(frozen=True)
class LearnerSpec:
    """
    Attributes
    ----------
    fit : Fits a trial's params on a training set.
    describe : The same params as a phrase for the report.
    genes : Its own genes in the space of `auto`.
    takes_classifier : Whether it also uses the gene `classifier`, and that classifier's genes.
    always_projected : Whether it sees only principal components.
    encodes : The form of the inputs that it is made for, "dense" or "sparse". Such a family is
        only in the `encoded` space, and has a `cost`.
    cost : About how many seconds one fit takes, from its params and its size alone.
    version : Raise it with any change that alters a score.
    """

    fit: Callable[[Training, Params], Learned]
    describe: Callable[[Params], str]
    genes: tuple[Gene, ...] = ()
    takes_classifier: bool = False
    always_projected: bool = False
    encodes: Literal["dense", "sparse"] | None = None
    cost: Callable[[Params, Size], float] | None = None
    version: int = 1

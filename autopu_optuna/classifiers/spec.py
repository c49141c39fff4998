"""All that the package knows of one classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.genes import Gene, Params

TREES = 100


@dataclass(frozen=True)
class FitSize:
    """One fit has `rows` of the training set's `training_rows`. A forest may grow `trees`."""

    rows: int
    training_rows: int
    features: int
    trees: int = TREES


@dataclass(frozen=True)
class ClassifierSpec:
    """
    Attributes
    ----------
    title : Its name in a sentence, such as "a random forest".
    fast, sklearn : The two engines. Each is called as `fit(X, y, seed, weights, **settings)`, with
        scikit-learn's names for the settings. `weights` is None or one sample weight a row.
    genes : What `auto` tunes.
    settings : From a trial's params to the engines' settings.
    shown : For the genes that a description mentions, their format.
    in_auto : Whether a new `auto` study may choose it.
    takes_weights : If not, it is never given any.
    row_limit : It is fitted on at most so many rows.
    version : Raise it with any change that alters a score.
    """

    title: str
    fast: Callable[..., Predictor]
    sklearn: Callable[..., Predictor]
    genes: tuple[Gene, ...] = ()
    settings: Callable[[Params, FitSize], dict[str, Any]] = lambda params, size: {}
    shown: Mapping[str, str] = field(default_factory=dict)
    in_auto: bool = True
    takes_weights: bool = True
    row_limit: int | None = None
    version: int = 1

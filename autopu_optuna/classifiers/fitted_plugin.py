"""A user's own classifier once it is fitted: its scores, and its bytes without a pickle."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.errors import ImpossibleFit

_REQUESTS = "_metadata_request"  # Where `set_fit_request` and the like keep theirs.


@contextmanager
def failing_the_fold(name: str) -> Iterator[None]:
    """A user's code may raise anything, as for two settings that do not go together."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ImpossibleFit(f"{name} failed: {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False)
class FittedPlugin(Predictor):
    name: str
    estimator: Any

    def probability(self, X: Floats) -> Floats:
        from scipy.special import expit

        if not len(X):
            return np.empty(0)
        with failing_the_fold(self.name):
            if hasattr(self.estimator, "predict_proba"):
                scores = self.estimator.predict_proba(X)[:, 1]
            else:
                scores = expit(self.estimator.decision_function(X))
        scores = np.array(scores, dtype=np.float64)
        if scores.shape != (len(X),) or not np.isfinite(scores).all():
            raise ImpossibleFit(f"{self.name} gave no finite score for each row")
        return scores.clip(0, 1)

    def check(self, n_features: int) -> None:
        self.probability(np.zeros((1, n_features)))

    def to_bytes(self) -> bytes:
        return skops_bytes(self.estimator)


def skops_bytes(estimator: Any) -> bytes:
    """Without its requests for metadata, which only `fit` reads.

    Each refers back to its estimator, and skops would follow that circle for ever.
    """
    import skops.io

    def with_requests(top: Any) -> list[Any]:
        return [each for each in held_objects(top) if _REQUESTS in getattr(each, "__dict__", ())]

    if with_requests(estimator):
        estimator = copy.deepcopy(estimator)
        for each in with_requests(estimator):
            delattr(each, _REQUESTS)
    return skops.io.dumps(estimator)


def held_objects(estimator: Any) -> Iterator[Any]:
    """The estimator and all that its attributes hold, at any depth, once each."""
    waiting, seen = [estimator], {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, type | ModuleType):
            continue
        seen[id(value)] = value  # Kept, so that no other object gets its id.
        yield value
        if isinstance(value, dict):
            waiting.extend(value.values())
        elif isinstance(value, list | tuple | set):
            waiting.extend(value)
        elif isinstance(value, np.ndarray) and value.dtype == object:
            waiting.extend(value.flat)
        elif hasattr(value, "__dict__"):
            waiting.extend(vars(value).values())

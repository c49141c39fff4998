"""A user's own classifier once it is fitted: its scores, and its bytes without a pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.errors import ImpossibleFit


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
        from skops import io

        return io.dumps(self.estimator)

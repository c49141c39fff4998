"""All that scoring a configuration needs: the sample, prepared once for each fold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.data.preparer import Preparer
from autopu_optuna.learners.memo import Memo
from autopu_optuna.learners.training import Training
from autopu_optuna.search.settings import Settings
from autopu_optuna.tables import Dataset

MAX_FEATURES = 1_000


@dataclass(frozen=True)
class Fold:
    preparer: Preparer
    training: Training
    held_out: Indices
    X_held_out: Floats


class Problem:
    def __init__(
        self, data: Dataset, folds: NDArray[np.int8], settings: Settings, memo: Memo | None = None
    ) -> None:
        self.data = data
        self.folds = folds
        self.settings = settings
        # The reference engine reuses nothing but whole repeated configurations.
        self._memo = memo if settings.engine == "fast" else None
        self._prepared: dict[int, Fold] = {}

    def fold(self, index: int) -> Fold:
        if index not in self._prepared:
            self._prepared[index] = self._prepare(index)
        return self._prepared[index]

    def _prepare(self, index: int) -> Fold:
        held_out = self.folds == index
        values, labelled = self.data.values[~held_out], self.data.labelled[~held_out]
        preparer = Preparer.fit(self.data.schema, values, labelled, max_features=MAX_FEATURES)
        training = Training(
            preparer.transform(values),
            labelled,
            seed=(self.settings.seed, index),
            engine=self.settings.engine,
            memo=self._memo,
        )
        X_held_out = preparer.transform(self.data.values[held_out])
        return Fold(preparer, training, np.flatnonzero(held_out), X_held_out)

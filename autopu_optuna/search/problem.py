"""All that scoring a trial needs: the sampled task, encoded for each fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from autopu_optuna.arrays import Indices
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.data.task import Task
from autopu_optuna.features.encoders import Encoder, Encoding, fit_encoder
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.genes import Params
from autopu_optuna.learners.memo import Memo
from autopu_optuna.learners.registry import encoding_of
from autopu_optuna.learners.training import Training
from autopu_optuna.search.recipe import Recipe

_KEPT_BYTES = 250 * 2**20  # Of the folds with an encoding of their own.


@dataclass(frozen=True)
class Fold:
    encoder: Encoder
    training: Training
    held_out: Indices
    X_held_out: Any


def _size(fold: Fold) -> int:
    return fold.training.X.nbytes


class Problem:
    """`folds` has the validation fold of each of the task's rows."""

    def __init__(
        self,
        task: Task,
        folds: NDArray[np.int8],
        recipe: Recipe,
        plugins: Plugins = NO_PLUGINS,
        memo: Memo | None = None,
    ) -> None:
        self.task = task
        self.folds = folds
        self.recipe = recipe
        self.plugins = plugins
        # The reference engine reuses nothing but whole repeated trials, and encoded learners have
        # no fits in common.
        settings = recipe.settings
        self._memo = memo if settings.engine == "fast" and not settings.is_encoded else None
        self._shared: dict[int, Fold] = {}
        self._encoded = LRUCache[tuple[int, Encoding], Fold](_KEPT_BYTES, getsizeof=_size)

    def encoding(self, params: Params) -> Encoding | None:
        """None for the one preparation that all learners of the other spaces share."""
        return encoding_of(params) if self.recipe.settings.is_encoded else None

    def fold(self, index: int, encoding: Encoding | None = None) -> Fold:
        """It is kept for the next call. With an encoding, only one thread may call this."""
        if encoding is None:
            if index not in self._shared:
                self._shared[index] = self.prepare(index, None)
            return self._shared[index]
        fold = self._encoded.get((index, encoding))
        if fold is None:
            fold = self.prepare(index, encoding)
            if _size(fold) <= _KEPT_BYTES:
                self._encoded[index, encoding] = fold
        return fold

    def prepare(self, index: int, encoding: Encoding | None) -> Fold:
        held_out, settings = self.folds == index, self.recipe.settings
        rows, most = self.task.take(~held_out), self.recipe.sampling.features
        encoder: Encoder
        if encoding is None:
            encoder = Preparer.fit(rows.schema, rows.values, rows.labelled, max_features=most)
            X = encoder.encode(rows.values)
        else:
            encoder, X = fit_encoder(rows, encoding, most, settings.seed)
        training = Training(
            X,
            rows.labels,
            seed=(settings.seed, index),
            engine=settings.engine,
            memo=self._memo,
            task_digest=b"" if self._memo is None else self.task.digest,
            plugins=self.plugins,
        )
        X_held_out = encoder.encode(self.task.values[held_out], self.task.contents)
        return Fold(encoder, training, np.flatnonzero(held_out), X_held_out)

"""All that scoring a trial needs: the sampled task, encoded for each fold."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from autopu_optuna.arrays import Indices
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.data.task import Task
from autopu_optuna.features.encoders import Encoder, Encoding, fit_encoder
from autopu_optuna.genes import Params
from autopu_optuna.learners.memo import Memo
from autopu_optuna.learners.registry import encoding_of
from autopu_optuna.learners.training import Training
from autopu_optuna.search.recipe import Recipe

_KEPT_BYTES = 250 * 2**20  # Of the folds of the `encoded` space, which has many encodings.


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
        # The other spaces have one encoding, whose five folds every trial needs.
        most_bytes = _KEPT_BYTES if settings.is_encoded else math.inf
        self._kept = LRUCache[tuple[int, Encoding], Fold](most_bytes, getsizeof=_size)

    def encoding(self, params: Params) -> Encoding:
        return encoding_of(params) if self.recipe.settings.is_encoded else Encoding(one_hot=True)

    def fold(self, index: int, encoding: Encoding) -> Fold:
        """As `prepare`, but it is kept for the next call. Only one thread may call this."""
        fold = self._kept.get((index, encoding))
        if fold is None:
            fold = self.prepare(index, encoding)
            if _size(fold) <= self._kept.maxsize:
                self._kept[index, encoding] = fold
        return fold

    def prepare(self, index: int, encoding: Encoding) -> Fold:
        """Encode all rows, as learned from those outside the fold `index`."""
        held_out, settings = self.folds == index, self.recipe.settings
        rows = self.task.take(~held_out)
        encoder, X = fit_encoder(rows, encoding, self.recipe.sampling.features, settings.seed)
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

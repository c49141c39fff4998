"""All that scoring a trial needs: the sampled task, prepared once for each fold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.data.preparer import Preparer
from autopu_optuna.data.task import Task
from autopu_optuna.learners.memo import Memo
from autopu_optuna.learners.training import Training
from autopu_optuna.recipes.recipe import Recipe


@dataclass(frozen=True)
class Fold:
    preparer: Preparer
    training: Training
    held_out: Indices
    X_held_out: Floats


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
        # The reference engine reuses nothing but whole repeated trials.
        self._memo = memo if recipe.settings.engine == "fast" else None
        self._prepared: dict[int, Fold] = {}

    def fold(self, index: int) -> Fold:
        if index not in self._prepared:
            self._prepared[index] = self._prepare(index)
        return self._prepared[index]

    def _prepare(self, index: int) -> Fold:
        held_out, settings = self.folds == index, self.recipe.settings
        rows, most = self.task.take(~held_out), self.recipe.sampling.features
        preparer = Preparer.fit(rows.schema, rows.values, rows.labelled, max_features=most)
        training = Training(
            preparer.transform(rows.values),
            rows.labels,
            seed=(settings.seed, index),
            engine=settings.engine,
            memo=self._memo,
            task_digest=b"" if self._memo is None else self.task.digest,
            plugins=self.plugins,
        )
        X_held_out = preparer.transform(self.task.values[held_out])
        return Fold(preparer, training, np.flatnonzero(held_out), X_held_out)

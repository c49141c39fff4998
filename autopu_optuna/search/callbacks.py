"""Optuna's callbacks, for a study whose trials run in other processes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from autopu_optuna.errors import InputError
from autopu_optuna.search.trials import StoredTrial, frozen, quiet_study

Callback = Callable[[optuna.Study, FrozenTrial], Any]


class _Stoppable(optuna.Study):
    """Optuna's own `stop` works only inside `optimize`."""

    is_stopped = False

    def stop(self) -> None:
        self.is_stopped = True

    def enqueue_trial(self, *arguments: Any, **options: Any) -> None:
        raise InputError(
            "a callback's study is a copy: give a storage, and enqueue on optuna.load_study of it"
        )


def checked_callbacks(callbacks: Any) -> list[Callback]:
    if callbacks is None:
        return []
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise InputError("callbacks must be a list of functions that take a study and a trial")
    return list(callbacks)


class Callbacks:
    """Calls each after every new trial, in the trials' order, so that workers change nothing."""

    def __init__(
        self, callbacks: Sequence[Callback], name: str, earlier: list[StoredTrial]
    ) -> None:
        """`earlier` are a resumed study's finished trials."""
        storage = optuna.storages.InMemoryStorage()
        quiet_study(name, optuna.samplers.RandomSampler(), storage)
        self._study = _Stoppable(name, storage)
        self._study.add_trials(map(frozen, earlier))
        self._callbacks = callbacks
        self.trials_seen = len(earlier)

    @property
    def is_stopped(self) -> bool:
        return self._study.is_stopped

    def call(self, trials: Iterable[StoredTrial]) -> None:
        """`trials` are finished, and follow those seen."""
        for trial in map(frozen, trials):
            if self.is_stopped:
                return
            self._study.add_trial(trial)
            self.trials_seen += 1
            for callback in self._callbacks:
                callback(self._study, trial)

"""The studies that a worker has loaded, and those that it refuses."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa

from autopu_optuna import environment
from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.data.task import Task
from autopu_optuna.errors import AutoPUError
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.study import Limits, Study, StudyGone, limits_of
from autopu_optuna.workers import queue, time_budget, turns
from autopu_optuna.workers.planner import Capacity, Planner
from autopu_optuna.workers.turns import Unfinished

log = logging.getLogger(__name__)

_MOST_IDLE_STUDIES = 16  # Each holds its table and its trials in memory.
_REFUSAL_SECONDS = 60.0  # Then a worker looks again, because the cause may have passed.


class Served:
    """An unfinished study that this worker has accepted."""

    def __init__(self, study: Study, capacity: Capacity) -> None:
        study.check_versions()
        self.study = study
        self.entry = Unfinished(study.id, study.key, study.name)
        self.sample = study.sample()
        self.limits = study.database.read(study.limits)
        self.uncounted_seconds = 0.0  # Served, and not yet taken from its time budget.
        self._capacity = capacity
        self._joined_in: int | None = None
        self.count_time()

    def join(self) -> None:
        """Once in each of the database's sessions, because a failover may have lost it."""
        database = self.study.database
        if self._joined_in == database.session:
            return
        others = database.write(self._join)
        if others and self._joined_in is None:
            log.warning(
                "Study %r has also run on %s, and this CPU is %s: scores may differ in their last "
                "digits, so a rerun may take another course",
                *(self.study.name, ", ".join(others), environment.cpu_type()),
            )
        self._joined_in = database.session

    def _join(self, connection: sa.Connection) -> list[str]:
        others = self.study.join(connection)
        turns.note_refusal(connection, self.entry, None)
        return others

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.study, self._capacity)

    @cached_property
    def problem_parts(self) -> tuple[Any, ...]:
        study = self.study
        return Task.of(study.sampled_table()), self.sample.folds, study.recipe, study.plugins

    def count_time(self) -> None:
        seconds, self.uncounted_seconds = self.uncounted_seconds, 0.0
        # A study with a deadline must end even before it is served.
        if self.limits.time_budget is not None and (seconds or self.limits.deadline is not None):
            self.study.database.write(partial(time_budget.spend, study=self.study, seconds=seconds))


class Roster:
    """A study is loaded when its turn comes, so that a backlog costs a worker nothing."""

    def __init__(
        self, database: Database, only: Study | None, plugins: Plugins, capacity: Capacity
    ) -> None:
        self._database = database
        self._plugins = plugins
        self._capacity = capacity
        self._loaded: dict[str, Served] = {}  # By study key, the least recently used first.
        self._refusals: dict[str, tuple[str, float]] = {}  # The reason, and until when.
        self.verdicts: dict[str, str | None] = {}  # By study name: why it is refused, or None.
        self.only = None if only is None else Served(only, capacity)
        if only is not None and self.only is not None:
            self._loaded[only.key] = self.only
            database.write(lambda connection: queue.wake(connection, only.id, only.key))

    def __contains__(self, served: Served) -> bool:
        return self._loaded.get(served.study.key) is served

    @property
    def refused(self) -> list[str]:
        """The keys of the studies to pass over for now."""
        return [key for key, (_, until) in self._refusals.items() if time.monotonic() < until]

    def loaded(self, entry: Unfinished) -> Served | None:
        return self._loaded.get(entry.key)

    def load(self, entry: Unfinished) -> Served | None:
        """The study, unless this worker refuses it."""
        if served := self._loaded.pop(entry.key, None):
            self._loaded[entry.key] = served
            return served
        with self.isolating(entry):
            study = Study(self._database, entry.name, self._plugins)
            if study.key == entry.key:  # Else it was deleted, and another has taken its name.
                self._loaded[entry.key] = Served(study, self._capacity)
                self.verdicts[entry.name] = None
                log.info("Serving study %r", entry.name)
        return self._loaded.get(entry.key)

    def refresh(self, in_use: Collection[Served]) -> None:
        """Count the time served, take up changed limits, and unload what has ended or is idle."""
        self.count_time()
        ids = [served.study.id for served in self._loaded.values()]

        def read(connection: sa.Connection) -> dict[str, Limits]:
            limits = limits_of(connection, ids)
            return {each.key: limits[each.id] for each in turns.unfinished(connection, ids)}

        going_on = self._database.read(read) if ids else {}
        for key, served in list(self._loaded.items()):
            if key in going_on:
                served.limits = going_on[key]
                continue
            if served is self.only:
                self._database.read(served.study.record)  # Raises if it was deleted.
            log.info("Study %r has ended", served.study.name)
            del self._loaded[key]
        idle = [key for key, served in self._loaded.items() if served not in in_use]
        for key in idle[:-_MOST_IDLE_STUDIES]:
            del self._loaded[key]

    def count_time(self) -> None:
        for served in list(self._loaded.values()):
            with self.isolating(served.entry):
                served.count_time()

    @contextmanager
    def isolating(self, entry: Unfinished) -> Iterator[None]:
        """A study that cannot be planned or loaded must not stop the worker's other studies."""
        try:
            yield
        except Exception as error:
            if self.only is not None:
                raise
            self._loaded.pop(entry.key, None)
            if not isinstance(error, StudyGone):
                self._refuse(entry, error)

    def _refuse(self, entry: Unfinished, error: Exception) -> None:
        is_bug = not isinstance(error, AutoPUError)
        reason = f"{type(error).__name__}: {error}" if is_bug else str(error)
        if reason != self._refusals.get(entry.key, ("", 0))[0]:
            log.error("Refusing study %r: %s", entry.name, reason, exc_info=is_bug)
        self.verdicts[entry.name] = reason
        self._refusals[entry.key] = reason, time.monotonic() + _REFUSAL_SECONDS
        self._database.write(lambda connection: turns.note_refusal(connection, entry, reason))

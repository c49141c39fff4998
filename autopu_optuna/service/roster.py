"""The studies that a worker serves, kept in step with the storage."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.data.task import Task
from autopu_optuna.errors import AutoPUError
from autopu_optuna.service import environment, queue
from autopu_optuna.service.database import Database
from autopu_optuna.service.planner import Planner
from autopu_optuna.service.study import Study, StudyGone

log = logging.getLogger(__name__)


class Served:
    """An unfinished study that this worker has accepted."""

    def __init__(self, study: Study) -> None:
        study.check_versions()
        self.study = study
        self.sample = study.sample()
        if others := study.database.write(study.join):
            log.warning(
                "Study %r has also run on %s, and this CPU is %s: scores may differ in their last "
                "digits, so a rerun may take another course",
                *(study.name, ", ".join(others), environment.cpu_type()),
            )
        self.trial_timeout = study.database.read(study.limits).trial_timeout

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.study)

    @cached_property
    def problem_parts(self) -> tuple[Any, ...]:
        study = self.study
        return Task.of(study.sampled_table()), self.sample.folds, study.recipe, study.plugins

    def keep_limits(self) -> bool:
        """Take up changed limits, and end the study at its deadline. Returns whether it goes on."""
        database = self.study.database
        limits = database.read(self.study.limits)
        self.trial_timeout = limits.trial_timeout
        if limits.time_budget is None:
            return True
        return database.write(self._keep_deadline)

    def _keep_deadline(self, connection: sa.Connection) -> bool:
        self.study.join(connection)
        deadline = self.study.limits(connection).deadline
        if deadline is None or self.study.database.backend.now(connection) < deadline:
            return True
        queue.drop(connection, self.study)
        return False


class Roster:
    def __init__(self, database: Database, only: Study | None, plugins: Plugins) -> None:
        self._database = database
        self._only = only
        self._plugins = plugins
        self._refused: set[str] = set()
        self.studies: dict[int, Served] = {}
        if only is not None:
            self.studies[only.id] = Served(only)
            database.write(lambda connection: queue.wake(connection, only))

    @property
    def is_done(self) -> bool:
        return self._only is not None and not self.studies

    def refresh(self) -> None:
        unfinished = self._database.read(queue.unfinished)
        for study_id, served in list(self.studies.items()):
            try:
                goes_on = served.keep_limits() and study_id in unfinished
            except StudyGone:
                if self._only is not None:
                    raise
                goes_on = False
            if not goes_on:
                log.info("Study %r has ended", served.study.name)
                del self.studies[study_id]
        if self._only is None:
            for study_id, (name, key) in unfinished.items():
                if study_id not in self.studies and key not in self._refused:
                    self._admit(name, key)

    @contextmanager
    def isolating(self, served: Served) -> Iterator[None]:
        """A study that cannot be planned or loaded must not stop the worker's other studies."""
        try:
            yield
        except Exception as error:
            if self._only is not None:
                raise
            self._refuse(served.study.name, served.study.key, error)
            del self.studies[served.study.id]

    def _admit(self, name: str, key: str) -> None:
        try:
            served = Served(Study(self._database, name, self._plugins))
            if served.keep_limits():
                self.studies[served.study.id] = served
                log.info("Serving study %r", name)
        except Exception as error:  # noqa: BLE001 - logged, and the other studies go on
            self._refuse(name, key, error)

    def _refuse(self, name: str, key: str, error: Exception) -> None:
        is_bug = not isinstance(error, AutoPUError)
        log.error("Refusing study %r: %s", name, error, exc_info=is_bug)
        self._refused.add(key)

"""A stored study. It describes itself: its recipe, limits and data are in the storage."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa
from optuna.trial import TrialState

from autopu_optuna import environment
from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.data.sample import Sample
from autopu_optuna.errors import AutoPUError, InputError, option
from autopu_optuna.search.recipe import Recipe, current_version
from autopu_optuna.search.settings import Settings
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.failures import RESTORE, Damaged
from autopu_optuna.storage.own_tables import read_blob
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.row_keys import TableRows

T = TypeVar("T")

FORMAT = 3  # The migrations bring earlier ones up to it.
_PREFIX = "autopu:"
KEY_ATTR, PROJECT_ATTR = f"{_PREFIX}key", f"{_PREFIX}project"
_ALL_LIMITS = optuna_tables.studies_with(f"{_PREFIX}limits")
_LIMITS = _ALL_LIMITS.where(
    _ALL_LIMITS.selected_columns.study_id.in_(sa.bindparam("ids", expanding=True))
)


@dataclass(frozen=True)
class Limits:
    """How far a study goes. `deadline` is when its `time_budget` ran out."""

    trials: int
    trial_timeout: float
    time_budget: float | None = None
    deadline: float | None = None


def read_record(connection: sa.Connection, study_id: int) -> dict[str, Any]:
    """Our study attributes, without their prefix."""
    attrs, is_whole = optuna_tables.study_attrs(connection, study_id)
    if not is_whole:
        raise Damaged(f"the storage is damaged, in a study's settings: {RESTORE}")
    return {k.removeprefix(_PREFIX): v for k, v in attrs.items() if k.startswith(_PREFIX)}


def write_record(connection: sa.Connection, study_id: int, **record: Any) -> None:
    optuna_tables.set_study_attrs(connection, study_id, {_PREFIX + k: v for k, v in record.items()})


def limits_of(connection: sa.Connection, study_ids: list[int]) -> dict[int, Limits]:
    """By id, in one statement."""
    rows = connection.execute(_LIMITS, {"ids": study_ids})
    return {row.study_id: Limits(**json.loads(row.value_json)) for row in rows}


def study_names(database: Database) -> list[str]:
    query = optuna_tables.studies_with(KEY_ATTR).order_by("study_id")
    return database.read(lambda connection: [row.study_name for row in connection.execute(query)])


class Study:
    def __init__(self, database: Database, name: str, plugins: Plugins = NO_PLUGINS) -> None:
        """`plugins` are those that the user has named. The study takes the ones that it needs."""
        self._named_plugins = plugins
        self.database = database
        self.name = name
        study_id = None
        if name.isprintable():  # No study has another name, and the drivers reject some.
            study_id = database.read(lambda connection: optuna_tables.find_study(connection, name))
        if study_id is None:
            known = ", ".join(map(repr, study_names(database)[:20])) or "none"
            raise InputError(f"{database.location} has no study {name!r}; its studies: {known}")
        self.id = study_id
        record = database.read(lambda connection: read_record(connection, study_id))
        if "format" not in record:
            raise InputError(f"study {name!r} was not made by autopu: choose another name")
        if record["format"] > FORMAT:
            raise InputError(f"study {name!r} has a newer format: upgrade autopu-optuna")
        if record["format"] < FORMAT:
            raise Damaged(f"study {name!r} is damaged, so it could not be upgraded: {RESTORE}")
        self.key: str = record["key"]
        self.project_key: str = record["project"][0]
        self.project_name: str = record["project"][1]
        self.settings = Settings(**record["settings"])
        # What preset names meant when it was made.
        self.presets = {name: Settings(**settings) for name, settings in record["presets"].items()}
        self.kept_digest: str | None = record.get("kept")
        self.data: dict[str, Any] = record["data"]
        self.versions: dict[str, str] = record["versions"]

    @cached_property
    def recipe(self) -> Recipe:
        content = self._blob("recipe")
        try:
            return Recipe.from_json(content)
        except (ValueError, LookupError, TypeError, AttributeError) as damage:
            raise InputError(
                f"the recipe of study {self.name!r} is damaged ({damage}): submit it anew"
            ) from None

    @cached_property
    def plugins(self) -> Plugins:
        """Raises an InputError if the user has not named one that the study needs."""
        for name, stored in self.recipe.plugins.items():
            named = self._named_plugins.get(name)
            if named is None or named.digest != stored["digest"]:
                fault = "" if named is None else ", and the one given has other settings"
                raise InputError(
                    f"study {self.name!r} needs the added classifier {name!r} "
                    f"({stored['estimator']}){fault}: give the {option('plugin')} that it was "
                    "submitted with"
                )
        return {name: self._named_plugins[name] for name in self.recipe.plugins}

    def record(self, connection: sa.Connection) -> dict[str, Any]:
        record = read_record(connection, self.id)
        if record.get("key") != self.key:
            raise StudyGone(f"study {self.name!r} was deleted or renamed while in use")
        return record

    def limits(self, connection: sa.Connection) -> Limits:
        return Limits(**self.record(connection)["limits"])

    def _own_versions(self) -> dict[str, str]:
        parts = {part: str(current_version(part) or "none") for part in self.recipe.versions}
        return library_versions(self.plugins) | parts

    def other_versions(self) -> list[str]:
        """What the study was made with, where this machine has something else."""
        stored = {part: str(version) for part, version in self.recipe.versions.items()}
        stored |= self.versions
        return [
            f"{name} {stored[name]} (here {own})"
            for name, own in self._own_versions().items()
            if stored.get(name, own) != own
        ]

    def _has_finished(self, connection: sa.Connection, trials: int | None) -> bool:
        budget = trials or self.limits(connection).trials
        return count_finished(optuna_tables.count_trials(connection, self.id, budget)) == budget

    def check_versions(self, trials: int | None = None, *, adopt: bool = False) -> None:
        """Refuse to add scores that could differ from the ones that the study would have had.

        With `adopt`, the study takes this machine's versions instead, and becomes exempt.
        """
        differences = ", ".join(self.other_versions())
        if not differences or self.database.read(lambda c: self._has_finished(c, trials)):
            return
        if None in map(current_version, self.recipe.versions):
            raise InputError(f"study {self.name!r} needs {differences}: upgrade autopu-optuna")
        if not adopt:
            raise InputError(
                f"study {self.name!r} needs {differences}, or its scores would change: install "
                "those versions, resume it with `autopu fit`, or start a new study"
            )
        self.versions = self._own_versions()

        def write(connection: sa.Connection) -> None:
            optuna_tables.lock_study(connection, self.id)
            exemptions = self.record(connection).get("exemptions", [])
            exemptions.append(f"it was resumed without its {differences}")
            write_record(connection, self.id, versions=self.versions, exemptions=exemptions)

        self.database.write(write)

    def join(self, connection: sa.Connection) -> list[str]:
        """Record this CPU. Returns the study's other CPU types."""
        optuna_tables.lock_study(connection, self.id)
        record, cpu = self.record(connection), environment.cpu_type()
        if cpu not in record["cpus"]:
            write_record(connection, self.id, cpus=[*record["cpus"], cpu])
        return [other for other in record["cpus"] if other != cpu]

    def _blob(self, name: str) -> bytes:
        content = self.database.read(lambda connection: read_blob(connection, self.key, name))
        if not content:
            raise InputError(
                f"study {self.name!r} lacks its {name}, as after a copy of Optuna's tables alone: "
                "use the storage that it was submitted to"
            )
        return content

    def _unpacked(self, name: str, unpack: Callable[[bytes], T]) -> T:
        content = self._blob(name)
        try:
            return unpack(content)
        except ValueError as damage:
            raise InputError(
                f"study {self.name!r}, in its {name}: {damage}; submit it anew"
            ) from None

    def table(self) -> Dataset:
        return self._unpacked("table", Dataset.from_bytes)

    def rows(self) -> TableRows:
        return self._unpacked("rows", TableRows.from_bytes)

    def sample(self) -> Sample:
        return self._unpacked("folds", Sample.from_bytes)

    def final_sample(self) -> Sample:
        """The rows on which the final model is fitted."""
        has_own = self.recipe.final_sampling is not None
        return self._unpacked("final folds" if has_own else "folds", Sample.from_bytes)

    def sampled_table(self) -> Dataset:
        """Only the rows that the search sees, so that a worker never loads a large table."""
        whole = self.data["sample_rows"] == self.data["rows"]
        return self._unpacked("table" if whole else "sampled table", Dataset.from_bytes)

    def scores(self, number: int) -> Floats:
        """A trial's out-of-fold probabilities, in the order of the sample."""
        return np.frombuffer(self._blob(scores_name(number)), "<f8")

    def trials(self, start: int = 0) -> list[StoredTrial]:
        """Those within the budget. After it is lowered, later ones are kept but do not count."""

        def read(connection: sa.Connection) -> list[StoredTrial]:
            budget = self.limits(connection).trials
            stored = optuna_tables.read_trials(connection, self.id, start)
            return [trial for trial in stored if trial.number < budget]

        return self.database.read(read)

    def enqueued_beyond_budget(self) -> int:
        """The budget that would run every enqueued trial, or 0 if the present one does."""
        later = self.database.read(
            lambda c: optuna_tables.read_trials(c, self.id, self.limits(c).trials)
        )
        return max((t.number + 1 for t in later if is_enqueued(t)), default=0)

    def best_trials(self, count: int) -> list[StoredTrial]:
        return self.database.read(
            lambda c: optuna_tables.best_trials(c, self.id, count, self.limits(c).trials)
        )

    def user_attrs(self) -> dict[str, Any]:
        record = self.database.read(self.record) | {"recipe": json.loads(self.recipe.to_json())}
        return {_PREFIX + key: value for key, value in record.items()}


class StudyGone(AutoPUError):
    """The study was deleted after it was opened."""


def library_versions(plugins: Plugins) -> dict[str, str]:
    """Of the libraries that we use, and of those that the plugins' estimators come from."""
    packages = {package for plugin in plugins.values() for package in plugin.packages}
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    theirs = {
        name: str(version) for name, version in found.items() if version and name != "sklearn"
    }
    return environment.versions() | theirs


def is_enqueued(trial: StoredTrial) -> bool:
    """Whether Optuna's `enqueue_trial` made it, and no planner has given it params yet."""
    return trial.state == TrialState.WAITING and not trial.params


def count_finished(counts: dict[TrialState, int]) -> int:
    return sum(count for state, count in counts.items() if state.is_finished())


def scores_name(number: int) -> str:
    return f"scores of trial {number}"

"""A stored study. It describes itself: its settings, limits and data are in the storage."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import optuna
import sqlalchemy as sa
from optuna.trial import TrialState

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.search.sample import Sample
from autopu_optuna.search.settings import Aims, Settings
from autopu_optuna.service import environment, optuna_tables
from autopu_optuna.service.database import Database
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.own_tables import read_blob
from autopu_optuna.tables import Dataset

FORMAT = 1
_PREFIX = "autopu:"
KEY_ATTR = f"{_PREFIX}key"


@dataclass(frozen=True)
class Limits:
    """How far a study goes. `deadline` is set from `time_budget` when a worker first opens it."""

    trials: int
    trial_timeout: float
    time_budget: float | None = None
    deadline: float | None = None


def read_record(connection: sa.Connection, study_id: int) -> dict[str, Any]:
    """Our study attributes, without their prefix."""
    attrs = optuna_tables.study_attrs(connection, study_id)
    return {k.removeprefix(_PREFIX): v for k, v in attrs.items() if k.startswith(_PREFIX)}


def write_record(connection: sa.Connection, study_id: int, **record: Any) -> None:
    optuna_tables.set_study_attrs(connection, study_id, {_PREFIX + k: v for k, v in record.items()})


def study_names(database: Database) -> list[str]:
    query = optuna_tables.studies_with(KEY_ATTR).order_by("study_id")
    return database.read(lambda connection: [row.study_name for row in connection.execute(query)])


class Study:
    def __init__(self, database: Database, name: str) -> None:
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
        self.key: str = record["key"]
        self.settings = Settings(**record["settings"])
        self.planned_trials: int = record["planned_trials"]
        self.data: dict[str, Any] = record["data"]
        self.versions: dict[str, str] = record["versions"]

    @classmethod
    def named(cls, database: Database, name: str | None) -> "Study":
        """The study of that name, or else the storage's only study."""
        if name is not None:
            return cls(database, name)
        if len(names := study_names(database)) != 1:
            known = ", ".join(map(repr, names[:20])) or "none"
            raise InputError(f"name a study with --study; {database.location} has: {known}")
        return cls(database, names[0])

    def record(self, connection: sa.Connection) -> dict[str, Any]:
        record = read_record(connection, self.id)
        if record.get("key") != self.key:
            raise StudyGone(f"study {self.name!r} was deleted or renamed while in use")
        return record

    def limits(self, connection: sa.Connection) -> Limits:
        return Limits(**self.record(connection)["limits"])

    def aims(self) -> Aims:
        return Aims(**self.database.read(self.record)["aims"])

    def other_versions(self) -> list[str]:
        """What the study was made with, where this machine has something else."""
        own = environment.versions()
        return [
            f"{name} {wanted} (here {own.get(name)})"
            for name, wanted in self.versions.items()
            if own.get(name) != wanted
        ]

    def _has_finished(self, connection: sa.Connection, trials: int | None) -> bool:
        budget = trials or self.limits(connection).trials
        return count_finished(optuna_tables.count_trials(connection, self.id, budget)) == budget

    def check_versions(self, trials: int | None = None) -> None:
        """Refuse to add scores that could differ from the ones that the study would have had."""
        differences = self.other_versions()
        if differences and not self.database.read(lambda c: self._has_finished(c, trials)):
            raise InputError(
                f"study {self.name!r} needs {', '.join(differences)}, or its scores would change: "
                "install those versions, or start a new study"
            )

    def join(self, connection: sa.Connection) -> list[str]:
        """Start the study's clock and record this CPU. Returns the study's other CPU types."""
        optuna_tables.lock_study(connection, self.id)
        record, cpu = self.record(connection), environment.cpu_type()
        limits = Limits(**record["limits"])
        if limits.time_budget is not None and limits.deadline is None:
            deadline = self.database.backend.now(connection) + limits.time_budget
            write_record(connection, self.id, limits=asdict(limits) | {"deadline": deadline})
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

    def _dataset(self, name: str) -> Dataset:
        content = self._blob(name)
        try:
            return Dataset.from_bytes(content)
        except ValueError as damage:
            raise InputError(f"study {self.name!r}: {damage}; submit it anew") from None

    def table(self) -> Dataset:
        return self._dataset("table")

    def sample(self) -> Sample:
        return Sample.from_bytes(self._blob("folds"))

    def sampled_table(self) -> Dataset:
        """Only the rows that the search sees, so that a worker never loads a large table."""
        whole = self.data["sample_rows"] == self.data["rows"]
        return self._dataset("table" if whole else "sampled table")

    def scores(self, number: int) -> Floats:
        """A trial's out-of-fold probabilities, in the order of the sample."""
        return np.frombuffer(self._blob(scores_name(number)), "<f8")

    def trials(self) -> list[StoredTrial]:
        """Those within the budget. After it is lowered, later ones are kept but do not count."""
        return self.database.read(
            lambda c: optuna_tables.read_trials(c, self.id)[: self.limits(c).trials]
        )

    def best_trials(self, count: int) -> list[StoredTrial]:
        return self.database.read(
            lambda c: optuna_tables.best_trials(c, self.id, count, self.limits(c).trials)
        )

    def snapshot(self) -> optuna.Study:
        """A copy in memory, which holds no connection and no password."""
        copy = quiet_study(self.name, optuna.samplers.RandomSampler())
        for key, value in self.database.read(self.record).items():
            copy.set_user_attr(_PREFIX + key, value)
        for trial in self.trials():
            copy.add_trial(frozen(trial))
        return copy


class StudyGone(AutoPUError):
    """The study was deleted after it was opened."""


def count_finished(counts: dict[TrialState, int]) -> int:
    return sum(count for state, count in counts.items() if state.is_finished())


def scores_name(number: int) -> str:
    return f"scores of trial {number}"


def stored_key(value_json: str) -> str:
    return json.loads(value_json)


def frozen(trial: StoredTrial) -> optuna.trial.FrozenTrial:
    result = optuna.trial.create_trial(
        state=trial.state,
        value=trial.value,
        params=trial.params,
        distributions=trial.distributions,
        user_attrs=trial.attrs,
    )
    result.datetime_start, result.datetime_complete = trial.started, trial.finished
    return result


def quiet_study(
    name: str,
    sampler: optuna.samplers.BaseSampler,
    storage: optuna.storages.InMemoryStorage | None = None,
) -> optuna.Study:
    """An in-memory study, without the line that Optuna logs for each new one."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        return optuna.create_study(
            storage=storage, study_name=name, sampler=sampler, direction="maximize"
        )
    finally:
        optuna.logging.set_verbosity(verbosity)

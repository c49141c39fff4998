"""Store a project's first study or its next one, or give its latest new limits and checks."""

import json
import logging
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from autopu_optuna.data.copies import with_copies_grouped
from autopu_optuna.data.sample import FOLDS, draw_sample, positive_groups
from autopu_optuna.data.task import Label, Task, with_labels
from autopu_optuna.digests import digest
from autopu_optuna.errors import InputError, cure
from autopu_optuna.features.profiles import with_profiles
from autopu_optuna.features.shape import Shape
from autopu_optuna.search.plugins import try_plugins
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.request import Request
from autopu_optuna.search.settings import OBJECTIVES
from autopu_optuna.search.strategies import Strategy
from autopu_optuna.search.weights import label_weights
from autopu_optuna.storage import optuna_tables, own_tables, projects
from autopu_optuna.storage.study import (
    FORMAT,
    KEY_ATTR,
    Limits,
    Study,
    library_versions,
    write_record,
)
from autopu_optuna.tables import Dataset, Rows, Schema
from autopu_optuna.tables.check_history import CheckHistory
from autopu_optuna.tables.row_keys import TableRows, feature_hashes, places_of
from autopu_optuna.workers import queue

log = logging.getLogger(__name__)

DEFAULT_TRIAL_TIMEOUT = 3600.0
_MAX_NAME = 200
_FEATURE_PARTS = {"columns", "feature values", "texts"}  # Among the digests of a table.


@dataclass(frozen=True)
class Submission:
    """What a user gives to `fit` or `submit`.

    Attributes
    ----------
    name : The project's. Without one, the data and the request give it, so the same fit resumes.
    checked : Files of checks; or else by row from 0, whether each checked row is positive.
    update : Whether a table or a search that has changed goes on as the project's next study.
    time_budget : It binds every worker, and runs while any of them serves the study.
    read_as : Reads the data again under a stored schema, whose rules may be an earlier version's.
    """

    name: str | None
    dataset: Dataset
    request: Request
    checked: Sequence[Path] | Mapping[int, bool] = ()
    update: bool = False
    time_budget: float | None = None
    read_as: Callable[[Schema], Rows] | None = None
    _digests: dict[bool, dict[str, str]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "request", self.request.for_table(Shape.of(self.dataset)))
        name = self.name
        if name is not None and not (
            isinstance(name, str) and 0 < len(name) <= _MAX_NAME and name.isprintable()
        ):
            raise InputError(f"give the study a name of 1 to {_MAX_NAME} printable characters")
        self.request.aims.check_against(float(self.dataset.labelled.mean()))

    def table_for(self, recipe: Recipe) -> Dataset:
        """The table as a study with that recipe reads it."""
        return self.dataset if recipe.settings.is_encoded else self.dataset.without_contents()

    def digests_for(self, recipe: Recipe) -> dict[str, str]:
        if (is_encoded := recipe.settings.is_encoded) not in self._digests:
            self._digests[is_encoded] = self.table_for(recipe).digests()
        return self._digests[is_encoded]

    @property
    def project_name(self) -> str:
        if self.name is not None:
            return self.name
        content = [self.digests_for(self.request.recipe), self.request.identity()]
        return f"autopu-{digest(json.dumps(content, sort_keys=True)).hex()[:12]}"

    def check_resumes(self, study: Study) -> bool:
        """Whether it asks for that very study. If not, it is refused unless it is an update."""
        differences = self.request.differences(study.recipe, study.presets)
        stored, given = study.data["digests"], self.digests_for(study.recipe)
        parts = [part for part in stored | given if stored.get(part) != given.get(part)]
        if parts and not (set(parts) <= _FEATURE_PARTS and self._is_as_first_read(study)):
            differences.append(f"the data ({', '.join(parts)})")
        if differences and not self.update:
            going_on = cure("update", "{} to go on with the changes and keep the checks, ")
            raise InputError(
                f"study {study.name!r} in {study.database.location} differs in "
                f"{' and '.join(differences)}: give the same to resume it, {going_on}or another "
                "output folder or study name to start anew"
            )
        return not differences

    def _is_as_first_read(self, study: Study) -> bool:
        """Whether the cells are the same, and only the rules for reading them have changed."""
        table = study.table()
        if self.read_as is None or table.schema.format == self.dataset.schema.format:
            return False
        if table.schema.given != self.dataset.schema.given or self.update:
            return False
        rows = self.read_as(table.schema)
        if (
            rows.values.shape != table.values.shape
            or (rows.values[:, table.schema.categorical] < 0).any()
        ):
            return False
        again = replace(table, values=rows.values, contents=rows.contents)
        return np.array_equal(feature_hashes(again), feature_hashes(table))


class NewStudy:
    """All that a study starts with. Making it finds what is wrong before anything is stored."""

    def __init__(self, submission: Submission, rows: TableRows, history: CheckHistory) -> None:
        self._submission = submission
        request, labels = submission.request, rows.labels.copy()
        # A row that a check found stays a checked one, or it would pass for a known positive.
        checked = places_of(rows.keys, list(history.current))
        labels[checked[checked >= 0]] = Label.UNLABELLED
        table = with_labels(submission.table_for(request.recipe), labels)
        if not np.array_equal(labels, rows.labels):
            request = request.for_table(Shape.of(with_labels(submission.dataset, labels)))
        self._request, recipe = request, request.recipe
        if recipe.settings.has_estimates:
            table = with_copies_grouped(table)
        table = with_profiles(table)
        # Trials need a positive in every fold. Without them, the ranking goes by similarity.
        self._has_trials = positive_groups(table) >= FOLDS or not request.can_skip_search
        weights = label_weights(table, recipe) if self._has_trials else None
        task, seed = Task.of(table, weights), recipe.settings.seed
        how = {"as_published": not recipe.settings.has_estimates, "for_trials": self._has_trials}
        sample = draw_sample(task, recipe.sampling, seed, **how)
        Strategy(recipe)
        try_plugins(request.plugins, task)
        self._data = {
            "rows": len(labels),
            "labelled": int(table.labelled.sum()),
            "features": table.schema.width,
            "sample_rows": len(sample.rows),
            "digests": submission.digests_for(recipe),
        }
        self._blobs = {
            "table": table.to_bytes(),
            "rows": rows.to_bytes(),
            "folds": sample.to_bytes(),
            "recipe": recipe.to_json().encode(),
        }
        if len(sample.rows) < len(labels):
            self._blobs["sampled table"] = table.take(sample.rows).compacted().to_bytes()
        if recipe.final_sampling:
            final = draw_sample(task, recipe.final_sampling, seed, **how)
            self._blobs["final folds"] = final.to_bytes()

    def create(self, connection: sa.Connection, last: projects.StudyEntry | None) -> bool:
        """After the project's `last` study. False if another process has just taken the name."""
        _sweep(connection)
        request, key = self._request, uuid.uuid4().hex
        project: list[Any] = [key, self._submission.project_name, 1]
        if last is not None:
            project = [last.project_key, last.project_name, last.number + 1]
        name = projects.study_name(*project[1:])
        try:
            with connection.begin_nested():
                study_id = optuna_tables.create_study(connection, name, self._note())
        except IntegrityError:
            if last is None:
                return False
            # The project is locked, so no other update of it can have taken the name.
            raise InputError(
                f"the update needs the name {name!r}, which another study has: rename or delete "
                "that study"
            ) from None
        write_record(
            connection,
            study_id,
            format=FORMAT,
            key=key,
            project=project,
            settings=asdict(request.recipe.settings),
            presets={request.preset: asdict(request.preset_settings)},
            data=self._data,
            versions=library_versions(request.plugins),
            kept=_kept(self._submission.dataset),
            cpus=[],
        )
        for blob, content in self._blobs.items():
            own_tables.write_blob(connection, key, blob, content)
        limits = Limits(request.default_trials if self._has_trials else 0, DEFAULT_TRIAL_TIMEOUT)
        _set_limits_and_aims(connection, study_id, self._submission, limits)
        queue.wake(connection, study_id, key)
        return True

    def _note(self) -> str:
        """Markdown for the dashboard. It holds none of the user's text."""
        data, settings = self._data, self._request.recipe.settings
        value = OBJECTIVES[settings.objective]
        return (
            f"## Positive-unlabelled search\n\n{data['rows']:,} rows, {data['labelled']:,} of them "
            f"labelled positive, and {data['features']:,} features. A trial's value is its mean "
            f"5-fold {value}, on {data['sample_rows']:,} rows. A trial with `repeat_of` took its "
            "score from an earlier one.\n\n"
            + "\n".join(f"- {k.replace('_', ' ')}: {v}" for k, v in asdict(settings).items())
        )


def renew(connection: sa.Connection, study: Study, submission: Submission) -> None:
    """Give a study that exists the submission's limits, aims and kept columns."""
    optuna_tables.lock_study(connection, study.id)
    if study.record(connection).get("kept") != (kept := _kept(submission.dataset)):
        table = Dataset.from_bytes(own_tables.read_blob(connection, study.key, "table"))
        table = replace(table, kept=submission.dataset.kept)
        own_tables.write_blob(connection, study.key, "table", table.to_bytes())
        write_record(connection, study.id, kept=kept)
    stored = study.limits(connection)
    if stored.deadline is not None and stored.deadline <= study.database.backend.now(connection):
        stored = replace(stored, time_budget=None, deadline=None)  # It is spent: go on.
    limits = _set_limits_and_aims(connection, study.id, submission, stored)
    queue.drop(connection, study, start=limits.trials)
    queue.wake(connection, study.id, study.key)


def _set_limits_and_aims(
    connection: sa.Connection, study_id: int, submission: Submission, before: Limits
) -> Limits:
    request, budget = submission.request, submission.time_budget
    trials = (request.trials or before.trials) if before.trials else 0  # Too few positives for any.
    limits = replace(
        before, trials=trials, trial_timeout=request.trial_timeout or before.trial_timeout
    )
    if budget:
        limits = replace(limits, time_budget=budget, deadline=None)
        write_record(connection, study_id, clock=None)
    latest = {"aims": asdict(request.aims), "to_check": request.to_check}
    write_record(connection, study_id, limits=asdict(limits), **latest)
    return limits


def _kept(dataset: Dataset) -> str:
    """Kept columns are stored with the table, but may change when a study is resumed."""
    return digest(sorted(dataset.kept.items())).hex()


def _sweep(connection: sa.Connection) -> None:
    """Remove the data of studies that were deleted through Optuna, which knows only its tables."""
    blobs, queued_rows, checks = own_tables.blobs, own_tables.queue, own_tables.checks
    # Read before the living studies, so that a study created in between is in neither list.
    keys = set(connection.scalars(sa.select(blobs.c.study_key).distinct()))
    checked = set(connection.scalars(sa.select(checks.c.project_key).distinct()))
    query = sa.select(queued_rows.c.study_id, queued_rows.c.study_key).distinct()
    queued = {*map(tuple, connection.execute(query))}
    rows = connection.execute(optuna_tables.studies_with(KEY_ATTR))
    # Not parsed as JSON, because one damaged study must not stop the submission of another.
    living = {(row.study_id, row.value_json.strip('"')) for row in rows}
    for key in keys - {key for _, key in living}:
        connection.execute(blobs.delete().filter_by(study_key=key))
        own_tables.forget_fits(connection, key)
    for study_id, key in queued - living:
        connection.execute(queued_rows.delete().filter_by(study_id=study_id, study_key=key))
    in_use = {key for _, key in living} | {e.project_key for e in projects.all_entries(connection)}
    for key in checked - in_use:
        connection.execute(checks.delete().filter_by(project_key=key))
        connection.execute(own_tables.offers.delete().filter_by(project_key=key))

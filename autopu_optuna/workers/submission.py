"""Store a new study, or check that an existing one is the same and give it new limits."""

import json
import logging
import uuid
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from autopu_optuna.data.rounds import Rounds
from autopu_optuna.data.sample import Sample, draw_sample
from autopu_optuna.data.task import Task
from autopu_optuna.digests import digest
from autopu_optuna.errors import InputError
from autopu_optuna.features.shape import Shape
from autopu_optuna.search.plugins import try_plugins
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.request import Request
from autopu_optuna.search.settings import OBJECTIVES
from autopu_optuna.search.strategies import Strategy
from autopu_optuna.search.weights import label_weights
from autopu_optuna.storage import optuna_tables, own_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.study import (
    FORMAT,
    KEY_ATTR,
    Limits,
    Study,
    library_versions,
    study_names,
    write_record,
)
from autopu_optuna.tables import Dataset
from autopu_optuna.workers import queue

log = logging.getLogger(__name__)

DEFAULT_TRIAL_TIMEOUT = 3600.0
_MAX_NAME = 200


class Submission:
    """A request on a table, checked before any storage is touched."""

    def __init__(
        self,
        name: str | None,
        dataset: Dataset,
        request: Request,
        checked: Mapping[str, Mapping[int, bool]] | None = None,
    ) -> None:
        """Without a name, the data and the request give one, so that the same request resumes.

        `checked` has, by the name of its source, whether each checked row is positive.
        """
        self.checked = checked or {}
        self.request = request = request.for_table(Shape.of(dataset))
        self._whole, recipe = dataset, request.recipe
        self.dataset = dataset = self.dataset_for(recipe)
        self.digests = dataset.digests()
        self.identity, self._is_named = self._identity(self.digests), name is not None
        name = self.identity if name is None else name
        if not isinstance(name, str) or not 0 < len(name) <= _MAX_NAME or not name.isprintable():
            raise InputError(f"give the study a name of 1 to {_MAX_NAME} printable characters")
        request.aims.check_against(float(dataset.labelled.mean()))
        self.name = name
        task, seed = Task.of(dataset, label_weights(dataset, recipe)), recipe.settings.seed
        self.sample = draw_sample(task, recipe.sampling, seed)
        self._final_sample = recipe.final_sampling and draw_sample(
            task, recipe.final_sampling, seed
        )
        Strategy(recipe)
        try_plugins(request.plugins, task)

    def dataset_for(self, recipe: Recipe) -> Dataset:
        """The table as a study with that recipe reads it."""
        return self._whole if recipe.settings.is_encoded else self._whole.without_contents()

    def _identity(self, digests: dict[str, str]) -> str:
        content = json.dumps([digests, self.request.identity()], sort_keys=True)
        return f"autopu-{digest(content).hex()[:12]}"

    def _take_earlier_name(self, database: Database) -> None:
        """Version 0.1.0 left text out, so it named the study of the same table otherwise."""
        is_content = self.dataset.schema.is_content
        if self._is_named or is_content.all() or not is_content.any():
            return
        name = self._identity(self.dataset.without_contents().digests())
        if name in study_names(database) and not Study(database, name).settings.is_encoded:
            self.name = name

    def to(
        self, database: Database, time_budget: float | None = None, *, adopt_versions: bool = False
    ) -> Study:
        """`time_budget` binds every worker, and runs while any of them serves the study.

        A study that exists keeps its recipe. With `adopt_versions`, it goes on after an upgrade.
        """
        self._take_earlier_name(database)
        if database.read(lambda c: optuna_tables.find_study(c, self.name)) is None:
            blobs = _blobs(self.dataset, self.sample)
            if self._final_sample:
                blobs["final folds"] = self._final_sample.to_bytes()
            blobs["recipe"] = self.request.recipe.to_json().encode()
            database.write(lambda connection: self._create(connection, blobs, time_budget))
        study = Study(database, self.name, self.request.plugins)
        if study.settings.is_encoded != self.request.recipe.settings.is_encoded:
            self.dataset = self.dataset_for(study.recipe)
            self.digests = self.dataset.digests()
        self._check_same(study)
        study.check_versions(self.request.trials, adopt=adopt_versions)
        for correction in database.write(lambda c: self._renew(c, study, time_budget)):
            log.warning("%s", correction)
        return study

    def added_to(self, rounds: Rounds) -> tuple[Rounds, list[str]]:
        """With this submission's checks. Also a sentence for each earlier result corrected."""
        return rounds.with_results(self.checked, self.dataset.ids)

    def _create(
        self, connection: sa.Connection, blobs: dict[str, bytes], time_budget: float | None
    ) -> None:
        _sweep(connection)
        try:
            with connection.begin_nested():
                study_id = optuna_tables.create_study(connection, self.name, self._note())
        except IntegrityError:
            return  # Another process has just created it, and the caller compares the two.
        key = uuid.uuid4().hex
        write_record(
            connection,
            study_id,
            format=FORMAT,
            key=key,
            settings=asdict(self.request.recipe.settings),
            presets={self.request.preset: asdict(self.request.preset_settings)},
            aims=asdict(self.request.aims),
            limits=self._limits(None, time_budget),
            data=self._data(),
            versions=library_versions(self.request.plugins),
            kept=_kept(self.dataset.kept),
            cpus=[],
        )
        for name, content in blobs.items():
            own_tables.write_blob(connection, key, name, content)

    def _data(self) -> dict[str, Any]:
        return {
            "rows": len(self.dataset.labelled),
            "labelled": int(self.dataset.labelled.sum()),
            "features": self.dataset.schema.width,
            "sample_rows": len(self.sample.rows),
            "digests": self.digests,
        }

    def _note(self) -> str:
        """Markdown for the dashboard. It holds none of the user's text."""
        data, settings = self._data(), self.request.recipe.settings
        value = OBJECTIVES[settings.objective]
        return (
            f"## Positive-unlabelled search\n\n{data['rows']:,} rows, {data['labelled']:,} of them "
            f"labelled positive, and {data['features']:,} features. A trial's value is its mean "
            f"5-fold {value}, on {data['sample_rows']:,} rows. A trial with `repeat_of` took its "
            "score from an earlier one.\n\n"
            + "\n".join(f"- {k.replace('_', ' ')}: {v}" for k, v in asdict(settings).items())
        )

    def _check_same(self, study: Study) -> None:
        differences = self.request.differences(study.recipe, study.presets)
        stored, given = study.data["digests"], self.digests
        if parts := [part for part in stored | given if stored.get(part) != given.get(part)]:
            differences.append(f"the data ({', '.join(parts)})")
        if differences:
            raise InputError(
                f"study {self.name!r} in {study.database.location} differs in "
                f"{' and '.join(differences)}: give the same to resume it, or another "
                "output folder or study name to start anew"
            )

    def _limits(self, stored: Limits | None, time_budget: float | None) -> dict[str, Any]:
        request = self.request
        before = stored or Limits(request.default_trials, DEFAULT_TRIAL_TIMEOUT)
        timeout = request.trial_timeout or before.trial_timeout
        clock = (time_budget, None) if time_budget else (before.time_budget, before.deadline)
        return asdict(Limits(request.trials or before.trials, timeout, *clock))

    def _renew(
        self, connection: sa.Connection, study: Study, time_budget: float | None
    ) -> list[str]:
        """Returns the corrections to earlier checks."""
        optuna_tables.lock_study(connection, study.id)
        rounds, corrections = self.added_to(study.rounds(connection))
        if self.checked:
            own_tables.write_blob(connection, study.key, "checks", rounds.to_bytes())
        if study.record(connection).get("kept", _kept({})) != (kept := _kept(self.dataset.kept)):
            own_tables.write_blob(connection, study.key, "table", self.dataset.to_bytes())
        stored = study.limits(connection)
        if stored.deadline is not None and stored.deadline <= study.database.backend.now(
            connection
        ):
            stored = replace(stored, time_budget=None, deadline=None)  # It is spent: go on.
        limits = self._limits(stored, time_budget)
        latest = {"aims": asdict(self.request.aims), "to_check": self.request.to_check}
        write_record(connection, study.id, limits=limits, kept=kept, **latest)
        if time_budget:
            write_record(connection, study.id, clock=None)
        queue.drop(connection, study, start=limits["trials"])
        queue.wake(connection, study)
        return corrections


def _kept(columns: Mapping[str, Any]) -> str:
    """Kept columns are stored with the table, but may change when a study is resumed."""
    return digest(sorted(columns.items())).hex()


def _blobs(dataset: Dataset, sample: Sample) -> dict[str, bytes]:
    blobs = {"table": dataset.to_bytes(), "folds": sample.to_bytes()}
    if len(sample.rows) < len(dataset.labelled):
        blobs["sampled table"] = dataset.take(sample.rows).compacted().to_bytes()
    return blobs


def _sweep(connection: sa.Connection) -> None:
    """Remove the data of studies that were deleted through Optuna, which knows only its tables."""
    blobs, queued_rows = own_tables.blobs, own_tables.queue
    # Read before the living studies, so that a study created in between is in neither list.
    keys = set(connection.scalars(sa.select(blobs.c.study_key).distinct()))
    queued = {
        *map(
            tuple,
            connection.execute(
                sa.select(queued_rows.c.study_id, queued_rows.c.study_key).distinct()
            ),
        )
    }
    rows = connection.execute(optuna_tables.studies_with(KEY_ATTR))
    # Not parsed as JSON, because one damaged study must not stop the submission of another.
    living = {(row.study_id, row.value_json.strip('"')) for row in rows}
    for key in keys - {key for _, key in living}:
        connection.execute(blobs.delete().filter_by(study_key=key))
        own_tables.forget_fits(connection, key)
    for study_id, key in queued - living:
        connection.execute(queued_rows.delete().filter_by(study_id=study_id, study_key=key))

"""The `Project`, through which the command, the estimator, the app and `evaluate` all work."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError, option, options_spelled
from autopu_optuna.genes import Params
from autopu_optuna.inference.aims import CHECK_FOR, Aims, checked_target
from autopu_optuna.inference.stopping import Progress
from autopu_optuna.permissions import Inputs
from autopu_optuna.project import fitted_study
from autopu_optuna.project.changes import moved_numbers
from autopu_optuna.project.submitting import (
    Intake,
    check_against_labels,
    not_yet_labelled,
    user_name,
    with_forecasts,
)
from autopu_optuna.report.checking import checks_frame, to_check_columns
from autopu_optuna.result import FitResult, FittedStudy
from autopu_optuna.search.callbacks import Callback
from autopu_optuna.search.plugins import plugins_of
from autopu_optuna.search.settings import TO_CHECK
from autopu_optuna.search.trials import StoredTrial, best_first
from autopu_optuna.storage import checks, optuna_tables, projects
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location, locate
from autopu_optuna.storage.sqlite_file import restrict_storage
from autopu_optuna.storage.study import Study, count_finished
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import Check, CheckHistory, checked_name
from autopu_optuna.tables.checks import RowNames, result_of
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.row_keys import TableRows
from autopu_optuna.validation import check_choice, whole_number
from autopu_optuna.workers.runners import Pool, runner_count
from autopu_optuna.workers.running import run
from autopu_optuna.workers.status import SearchProgress, search_progress
from autopu_optuna.workers.submission import Submission

log = logging.getLogger(__name__)

_ARGUMENTS = {"plugin": "classifiers", "study": "study", "id": "--id", "checked": "--checked"}
_SOURCE = "Project.record"


class Project:
    """Work on the result of `autopu fit`: get rows to check, record them, and see when to stop.

    Each call reads the storage, so it sees other people's checks, and a table that was updated.
    No connection stays open between calls.

    Parameters
    ----------
    storage : str or path
        A fit's output folder, or a PostgreSQL or SQLite URL.
    study : str, optional
        The name that was given as ``--study``, if the storage has several projects.
    classifiers : dict, optional
        The added classifiers that its studies need, as `AutoPUClassifier` takes them.
    """

    def __init__(
        self,
        storage: str | os.PathLike[str],
        study: str | None = None,
        *,
        classifiers: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(study, str | None):
            raise InputError(f"study is {study!r}: give a name, or None for the only one")
        with options_spelled(_ARGUMENTS):
            self._start(Database(locate(storage)), study, plugins_of(classifiers))
            self._find()

    def propose(self, n: int = TO_CHECK, check_for: str = "hits") -> pd.DataFrame:
        """The next `n` rows to check, best first, with the columns of ``to_check.csv``.

        For "hits" they are the likeliest positives. For the "count" they are spread down the list,
        to where they tell most about how many positives are left. Rows that a reviewer has open
        in ``autopu review`` are passed over.
        """
        n = whole_number("n", n, 0)
        check_choice("check_for", check_for, CHECK_FOR)
        with self._python_call():
            result = self.result()
            rows = result.proposed(n, check_for, result.listed_without(self._offered()))
            self._proposed |= {check.key: check for check in result.blank_checks(rows, _SOURCE)}
            return pd.DataFrame(to_check_columns(result, rows))

    def record(self, results: Mapping[Any, Any], by: str | None = None) -> None:
        """Store the results of checking, all or none, before it returns.

        `results` has True or False by each row's id. Without ids, give its `fingerprint`, or its
        `row` if no update has moved it. A new result corrects an earlier one, and None withdraws
        it; the history keeps both. `by` names who checked, by default the login name. Replacing
        another person's result warns.
        """
        if not isinstance(results, Mapping | pd.Series):
            raise InputError("give the results as a dict, such as {'G12': True, 'G40': False}")
        by = user_name() if by is None else checked_name(by)
        with self._python_call():
            before, after = self.add_checks(self._checks_of(results, by))
        for new in after.entries[len(before.entries) :]:
            if (old := before.current.get(new.key)) and old.by != by and old.result != new.result:
                warnings.warn(
                    f"{quote(new.name)} was {old.word} by {old.by or 'someone else'}, and is now "
                    f"{new.word} by {by}. The history keeps both.",
                    stacklevel=2,
                )

    def progress(self, target_recall: float | None = None) -> Progress:
        """What is found and left, and whether the review can stop.

        `target_recall` is by default the fit's, which is 0.95 unless it was given. The result has
        `checked`, `found`, `left`, `recall`, `p_value` and `can_stop`. `left` and `recall` each
        have an `estimate`, a `low` and a `high`, or are None where there is no estimate.
        """
        target = None if target_recall is None else checked_target(target_recall)
        with self._python_call():
            result = self.result()
            return result.progress(target or result.aims.target_recall)

    @property
    def checks(self) -> pd.DataFrame:
        """The results in force, in the order of checking: `id`, `result`, `round`, `by`, `when`.

        It has those of rows that have left the table too. Without ids, `id` is the row's number in
        the latest table, and missing for such a row, and a last column has the `fingerprint`.
        """
        with self._python_call():
            study = self.study()
            return checks_frame(self._history(study), self._table(study), study.rows().keys)

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write the shortlist, the report and the model, as ``autopu export`` does."""
        from autopu_optuna.report.export import write_results

        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"folder is {folder!r}: give the path of a folder to write to")
        with self._python_call():
            notes = write_results(self.result(is_final=True), Path(folder), self.files)[1]
        for note in notes:
            warnings.warn(note, stacklevel=2)

    def __repr__(self) -> str:
        return f"Project({str(self.database.location)!r}, study={self.name!r})"

    # The rest is for the package's own use.

    @classmethod
    def open(cls, database: Database, name: str | None, plugins: Plugins) -> "Project":
        project = cls.__new__(cls)
        project._start(database, name, plugins)
        project._find()
        return project

    @classmethod
    def submit(
        cls,
        storage: Location | Database,
        submission: Submission,
        *,
        adopt_versions: bool = False,
        inputs: Inputs = (),
        before_opening: Callable[[], None] = lambda: None,
    ) -> "Project":
        """Start the project, resume its latest study, or update it, and store the checks given.

        With `adopt_versions`, a study goes on after an upgrade of the libraries. An SQLite file is
        made no more open than `inputs`. `before_opening` is called once a new project's
        submission has been found sound.
        """
        first = None
        if isinstance(storage, Location):
            if storage.file and not storage.file.exists():
                first = Intake(submission, [], CheckHistory(), None)  # Bad input leaves no file.
            before_opening()
            if storage.file:
                restrict_storage(storage.file, inputs)
            storage = Database(storage, create=True)
        project = cls.__new__(cls)
        project._start(storage, submission.project_name, submission.request.plugins)
        with project.connected():
            project._take(submission, first, adopt_versions)
        return project

    def _start(self, database: Database, name: str | None, plugins: Plugins) -> None:
        self.database, self.name, self._plugins = database, name or "", plugins
        self._lock, self._callers = threading.RLock(), 0
        self._loaded_table: tuple[object, Dataset, RowNames] | None = None
        self._fitted: tuple[object, FittedStudy] | None = None
        self._result: FitResult | None = None
        self._known_history = CheckHistory()
        self._proposed: dict[int, Check] = {}  # By key: the row's name and score when proposed.

    def _find(self) -> None:
        with self.connected():
            self.name = self.name or projects.only_project(self.database)
            self.study()

    def _take(self, submission: Submission, intake: Intake | None, adopt_versions: bool) -> None:
        """Another process may start or update the project meanwhile. Then it is looked at anew."""
        self.database.read(lambda c: projects.check_is_no_study_number(c, self.name))
        while True:
            studies = self._studies(self.name)
            if not studies and self.database.read(lambda c: optuna_tables.find_study(c, self.name)):
                self.study()  # It says why that study is none of ours.
                continue
            if studies or intake is None:
                history = self._history(studies[-1]) if studies else CheckHistory()
                is_needed = studies and (submission.checked or submission.update)
                last = self._stored_result(studies[-1]) if is_needed else None
                intake = Intake(submission, studies, history, last)
            if intake.resumed:
                intake.resumed.check_versions(submission.request.trials, adopt=adopt_versions)
            if (changes := self.database.write(intake.store, durably=True)) is not None:
                break
        if submission.update and not studies:
            changes.append(f"There was nothing to update, so {self.name!r} starts with no checks.")
        for change in changes:
            log.warning("%s", change)

    @property
    def files(self) -> list[Path]:
        """What its results must be no more open than."""
        return [self.database.location.file] if self.database.location.file else []

    @contextmanager
    def connected(self) -> Iterator[None]:
        """One thread at a time. The connection ends with the outermost block."""
        with self._lock:
            self._callers += 1
            try:
                yield
            finally:
                self._callers -= 1
                if not self._callers:
                    self.database.hang_up()

    @contextmanager
    def _python_call(self) -> Iterator[None]:
        with self.connected(), options_spelled(_ARGUMENTS):
            yield

    def study(self) -> Study:
        """The latest, unless the project was opened by the name of an earlier one."""
        return projects.open_study(self.database, self.name, self._plugins)

    def _studies(self, name: str) -> list[Study]:
        """All of the project that has this name or a study of this name, oldest first."""
        entries = self.database.read(lambda connection: projects.studies_of(connection, name))
        return [Study(self.database, entry.name, self._plugins) for entry in entries]

    def fit(
        self,
        pool: Pool,
        resources: Resources,
        show: Callable[[SearchProgress], None] | None = None,
        callbacks: Sequence[Callback] = (),
        searched: Callable[[], None] = lambda: None,
    ) -> FitResult:
        """Work on the latest study until it ends or time runs out, and give its result."""
        with self.connected():
            stopped_at = run(self.study(), pool, resources, show, callbacks)
            searched()
            return self.result(resources, stopped_at, is_final=not resources.has_budget)

    def result(
        self, resources: Resources | None = None, trials: int | None = None, is_final: bool = False
    ) -> FitResult:
        """Of the latest study's trials so far, or of its first `trials`, with all the checks.

        The ensemble is built only if the study does not store it. With `is_final`, one that a time
        budget cut short does not count.
        """
        with self.connected():
            study = self.study()
            fitted = self._stored(study, trials)
            if fitted is None or (is_final and fitted.ensemble.budget_notes):
                state, search = self._state(study, trials), fitted_study.read_search(study, trials)
                resources = resources or Resources(runner_count("workers", -1))
                fitted = fitted_study.built(study, search, self._table(study), resources)
                self._fitted = state, fitted
            return self._with_checks(study, fitted)

    def finished_result(self) -> FitResult | None:
        """As `result`, but None while the search goes on and has stored no ensemble."""
        with self.connected():
            study = self.study()
            if (stored := self._stored_result(study)) is not None:
                return stored
            search = search_progress(study)
            return self.result() if search.finished >= search.budget else None

    def _stored_result(self, study: Study) -> FitResult | None:
        """None if it would have to be fitted, or needs added classifiers that were not given."""
        for name, stored in study.recipe.plugins.items():
            if name not in self._plugins or self._plugins[name].digest != stored["digest"]:
                return None
        fitted = self._stored(study, None)
        return None if fitted is None else self._with_checks(study, fitted)

    def _stored(self, study: Study, trials: int | None) -> FittedStudy | None:
        state = self._state(study, trials)
        if self._fitted is None or self._fitted[0] != state:
            search = fitted_study.read_search(study, trials)
            fitted = fitted_study.stored(study, search, self._table(study))
            self._fitted = None if fitted is None else (state, fitted)
        return self._fitted and self._fitted[1]

    def _state(self, study: Study, trials: int | None) -> object:
        """It changes whenever the study's ensemble, or what is said of its search, may have."""

        def read(connection: sa.Connection) -> object:
            record = study.record(connection)
            counts = optuna_tables.count_trials(connection, study.id, record["limits"]["trials"])
            return record, count_finished(counts), trials

        return self.database.read(read)

    def _with_checks(self, study: Study, fitted: FittedStudy) -> FitResult:
        record, last = self.database.read(study.record), self._result
        parts = self._history(study), Aims(**record["aims"]), record["to_check"]
        if (
            last is None
            or last.study is not fitted
            or (last.history, last.aims, last.round_size) != parts
        ):
            last = self._result = FitResult(fitted, *parts)
        return last

    def _history(self, study: Study) -> CheckHistory:
        key, known = study.project_key, self._known_history
        self._known_history = self.database.read(lambda c: checks.catch_up(c, key, known))
        return self._known_history

    def _offered(self) -> list[int]:
        key = self.study().project_key
        return list(self.database.read(lambda connection: checks.offered(connection, key)))

    def _table(self, study: Study) -> Dataset:
        return self._table_and_names(study)[0]

    def _table_and_names(self, study: Study) -> tuple[Dataset, RowNames]:
        state = study.key, study.kept_digest
        if self._loaded_table is None or self._loaded_table[0] != state:
            table, keys = study.table(), study.rows().keys
            moved = moved_numbers(keys, self._studies(study.name)) if table.ids is None else ()
            self._loaded_table = state, table, RowNames(table, keys, moved)
        return self._loaded_table[1:]

    def _checks_of(self, results: Mapping[Any, Any], by: str | None) -> list[Check]:
        study = self.study()
        names, given = self._table_and_names(study)[1], []
        met = (*self._history(study).entries, *self._proposed.values())
        earlier = {(check.key, check.name) for check in met}
        for label, value in results.items():
            key, name = names.find(label, earlier)
            result = result_of(value, f"the result of {quote(name)}")
            check = self._proposed.get(key, Check(key, name, None, _SOURCE))
            given.append(replace(check, name=name, result=result, by=by))
        if len({check.key for check in given}) < len(given):
            raise InputError("the results name one row twice: give each row once")
        return given

    def add_checks(self, given: Sequence[Check]) -> tuple[CheckHistory, CheckHistory]:
        """Add them as a round, under a lock. Returns the history before and after."""
        with self.connected():
            study = self.study()
            if any(check.score is None and check.result is not None for check in given):
                given = with_forecasts(given, self._result or self._stored_result(study))

            def write(
                latest: Study, rows: TableRows, connection: sa.Connection
            ) -> tuple[CheckHistory, CheckHistory] | None:
                entries = projects.lock(connection, latest.name)
                latest.record(connection)  # It raises if the study has been deleted.
                if entries[-1].id != latest.id:
                    return None
                before = checks.catch_up(connection, latest.project_key, self._known_history)
                after = before.with_round(not_yet_labelled(given, rows, before))
                checks.append(connection, latest.project_key, after.entries[len(before.entries) :])
                return before, after

            while True:  # An update may bring other labels before the lock is taken.
                latest = projects.latest_study(study)
                check_against_labels(given, rows := latest.rows())
                if histories := self.database.write(partial(write, latest, rows), durably=True):
                    return histories


def best_params(source: str | os.PathLike[str] | optuna.Study, name: str | None) -> list[Params]:
    """The params of a study's scored trials, best first. `source` is a storage, or a study."""
    if isinstance(source, optuna.Study):
        name, complete = source.study_name, (optuna.trial.TrialState.COMPLETE,)
        scored = source.get_trials(deepcopy=False, states=complete)
        trials = [
            StoredTrial(t.number, t.params, attrs=t.user_attrs, value=t.value) for t in scored
        ]
    else:
        with Database(locate(source)) as database:
            name = name or projects.only_project(database, option("start_study"))
            trials = projects.open_study(database, name).trials()
    if not (ranked := best_first(trials)):
        raise InputError(f"study {name!r} has no completed trial to start from: name another")
    return [trial.params for trial in ranked]

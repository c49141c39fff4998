"""Take a submission into a project: its checks, and its study, in one transaction."""

import getpass
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from autopu_optuna.data.task import Label
from autopu_optuna.errors import InputError
from autopu_optuna.project.changes import known_rows, next_rows
from autopu_optuna.result import FitResult
from autopu_optuna.search.trials import best_first
from autopu_optuna.storage import checks, projects
from autopu_optuna.storage.study import Study
from autopu_optuna.tables.check_history import Check, CheckHistory
from autopu_optuna.tables.checks import read_checks
from autopu_optuna.tables.remarks import quote
from autopu_optuna.tables.row_keys import TableRows, places_of
from autopu_optuna.workers.submission import NewStudy, Submission, renew

log = logging.getLogger(__name__)

TOP_ROWS = 50  # An update says who entered and who left so many rows at the shortlist's top.


class Intake:
    """What a submission would do to a project. Making it finds all that is wrong with it.

    `studies` are the project's, oldest first, and `history` its checks. `last` is the latest
    study's result, if the study stores its ensemble.
    """

    def __init__(
        self,
        submission: Submission,
        studies: Sequence[Study],
        history: CheckHistory,
        last: FitResult | None,
    ) -> None:
        self._submission = submission
        self.resumed = studies[-1] if studies and submission.check_resumes(studies[-1]) else None
        self._last_id = studies[-1].id if studies else None
        if self.resumed:
            self._rows = self.resumed.rows()
        else:
            self._rows = next_rows(submission.dataset, studies, history)
        # Results are for the rows as they were labelled when they were proposed.
        self._rows_before = studies[-1].rows() if studies else self._rows
        self._lines = [with_forecasts(lines, last) for lines in self._given(studies, history)]
        history = self._with_given(history)[0]
        if self.resumed:
            return
        if studies:
            best = [trial.params for trial in best_first(studies[-1].trials())]
            submission = replace(
                submission, request=submission.request.after(studies[-1].recipe, best)
            )
        if last is not None:
            top = last.shortlist[:TOP_ROWS].tolist()
            named = [(int(last.study.rows.keys[row]), last.dataset.name_of(row)) for row in top]
            self._rows = replace(self._rows, earlier_top=named)
        self._new_study = NewStudy(submission, self._rows, history)

    def store(self, connection: sa.Connection) -> list[str] | None:
        """A sentence for each earlier check that changed. None if the project has moved on."""
        name = self._submission.project_name
        entries = projects.lock(connection, name)
        last = entries[-1] if entries else None
        if (last and last.id) != self._last_id:
            return None
        if self.resumed:
            renew(connection, self.resumed, self._submission)
        elif not self._new_study.create(connection, last):
            return None
        project_key = projects.studies_of(connection, name)[-1].project_key
        before = checks.read_history(connection, project_key)
        after, changes = self._with_given(before)
        checks.append(connection, project_key, after.entries[len(before.entries) :])
        return changes

    def _given(self, studies: Sequence[Study], history: CheckHistory) -> list[list[Check]]:
        """The lines of each source of checks."""
        dataset, given, keys = self._submission.dataset, self._submission.checked, self._rows.keys
        if isinstance(given, Mapping):
            source, by = "checked", user_name()
            named = ((int(keys[row]), str(dataset.name_of(row)), given[row]) for row in given)
            return [[Check(*each, source, by) for each in named]]
        if not given:
            return []
        known = known_rows(dataset, keys, studies, history, is_next=not self.resumed)
        found, by = [], user_name()
        for file in given:
            results, source = read_checks(file, known), source_of(file)
            if all(result is None for result in results.values()):
                log.warning("%s has no result: fill in its result column with yes or no.", file)
            lines = (
                Check(
                    int(known.keys[row]), known.names[row] or "a row now gone", result, source, by
                )
                for row, result in results.items()
            )
            found.append(list(lines))
        return found

    def _with_given(self, history: CheckHistory) -> tuple[CheckHistory, list[str]]:
        changes = []
        for lines in self._lines:
            history, own = history.with_file(not_yet_labelled(lines, self._rows_before, history))
            changes += own
        check_against_labels(list(history.current.values()), self._rows)
        return history, changes


def source_of(file: Path) -> str:
    """Its folder and its name, under which it may later correct itself."""
    return f"{file.resolve().parent.name}/{file.name}"


def user_name() -> str | None:
    """The login name, which a container's user may lack."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def with_forecasts(given: Sequence[Check], result: FitResult | None) -> list[Check]:
    """With the probability that each row has in `result`, unless it has a score already."""
    if result is None:
        return list(given)
    rows = result.study.places([check.key for check in given])
    is_wanted = [c.score is None and c.result is not None for c in given] & (rows >= 0)
    checks = list(given)
    for at, (score, error) in zip(
        np.flatnonzero(is_wanted), result.forecasts(rows[is_wanted]), strict=True
    ):
        checks[at] = replace(checks[at], score=score, score_error=error)
    return checks


def not_yet_labelled(given: Sequence[Check], rows: TableRows, history: CheckHistory) -> list[Check]:
    """Without those that only repeat a label of the table."""
    return [
        check
        for check, label in zip(given, _labels_of(given, rows), strict=True)
        if check.key in history.current
        or label != (Label.POSITIVE if check.result else Label.NEGATIVE)
    ]


def check_against_labels(given: Sequence[Check], rows: TableRows) -> None:
    for check, label in zip(given, _labels_of(given, rows), strict=True):
        if check.result is not None and label == (
            Label.NEGATIVE if check.result else Label.POSITIVE
        ):
            what = "a confirmed negative" if check.result else "a labelled positive"
            raise InputError(
                f"{quote(check.name)} is {check.word} in {check.source}, but the table has it as "
                f"{what}. Correct the result, or the label."
            )


def _labels_of(given: Sequence[Check], rows: TableRows) -> list[int]:
    keys = list({check.key for check in given})
    labels = np.append(rows.labels, Label.UNLABELLED)[places_of(rows.keys, keys)]
    by_key = dict(zip(keys, labels.tolist(), strict=True))
    return [by_key[check.key] for check in given]

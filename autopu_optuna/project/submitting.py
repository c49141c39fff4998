"""Take a submission into a project: its checks, and its study, in one transaction."""

import getpass
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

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
from autopu_optuna.tables.checks import read_checks, source_of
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
        self._rows_when_checked = self._rows
        if studies and not self.resumed:
            self._rows_when_checked = _without_new_labels(self._rows, studies[-1].rows())
        given = self._given(studies[:-1] if self.resumed else studies, history)
        self._lines = [with_forecasts(lines, last) for lines in given]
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

    def _given(self, earlier: Sequence[Study], history: CheckHistory) -> list[list[Check]]:
        """The lines of each source of checks. The `earlier` studies have the tables before it."""
        dataset, given, by = self._submission.dataset, self._submission.checked, user_name()
        if not given:
            return []
        if isinstance(given, Mapping):
            keys = self._rows.keys
            named = ((int(keys[row]), str(dataset.name_of(row)), given[row]) for row in given)
            return [[Check(key, name, result, "checked", by) for key, name, result in named]]
        known, files = known_rows(dataset, self._rows.keys, earlier, history), []
        for file in given:
            lines, source = [], source_of(file)
            for row, result in read_checks(file, known).items():
                name = known.names[row] or "a row now gone"
                lines.append(Check(int(known.keys[row]), name, result, source, by))
            if all(line.result is None and line.key not in history.current for line in lines):
                log.warning("%s has no result: fill in its result column with yes or no.", file)
            files.append(lines)
        return files

    def _with_given(self, history: CheckHistory) -> tuple[CheckHistory, list[str]]:
        changes = []
        for lines in self._lines:
            lines = not_yet_labelled(lines, self._rows_when_checked, history)
            history, own = history.with_file(lines)
            changes += own
        check_against_labels(list(history.current.values()), self._rows)
        return history, changes


def _without_new_labels(rows: TableRows, before: TableRows) -> TableRows:
    """A find that is given with the very update that labels it is still a check."""
    unlabelled = before.keys[before.labels == Label.UNLABELLED]
    labels = rows.labels.copy()
    labels[np.isin(rows.keys, unlabelled)] = Label.UNLABELLED
    return replace(rows, labels=labels)


def user_name() -> str | None:
    """The login name, which a container's user may lack."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def with_forecasts(given: Sequence[Check], result: FitResult | None) -> list[Check]:
    """Each row's first check gets the probability that `result` gives it, unless it has a score."""
    if result is None:
        return list(given)
    keys = {check.key for check in given if check.score is None and check.result is not None}
    rows = result.study.places(list(keys - result.history.current.keys()))
    if not len(rows := rows[rows >= 0]):
        return list(given)
    proposed = {check.key: check for check in result.blank_checks(rows, "")}
    return [check.as_proposed_in(proposed.get(check.key, check)) for check in given]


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
                f"{what}. Correct or withdraw the result, or correct the label."
            )


def _labels_of(given: Sequence[Check], rows: TableRows) -> list[int]:
    keys = list({check.key for check in given})
    labels = np.append(rows.labels, Label.UNLABELLED)[places_of(rows.keys, keys)]
    by_key = dict(zip(keys, labels.tolist(), strict=True))
    return [by_key[check.key] for check in given]

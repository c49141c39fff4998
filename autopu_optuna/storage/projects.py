"""A project is a line of studies, one for each of its tables. Each study says whose it is."""

import json
import re
from dataclasses import dataclass

import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.errors import InputError, option
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.study import PROJECT_ATTR, Study, study_names

_NUMBERED = re.compile(r"(.+)#([1-9][0-9]{0,8})")


@dataclass(frozen=True)
class StudyEntry:
    """`number` counts a project's studies from 1."""

    id: int
    name: str
    project_key: str
    project_name: str
    number: int


def study_name(project_name: str, number: int) -> str:
    return project_name if number == 1 else f"{project_name}#{number}"


def all_entries(connection: sa.Connection) -> list[StudyEntry]:
    """Oldest first. A damaged study is left out here, and says so when it is opened."""
    rows = connection.execute(optuna_tables.studies_with(PROJECT_ATTR).order_by("study_id"))
    entries = []
    for row in rows:
        try:
            entries.append(StudyEntry(row.study_id, row.study_name, *json.loads(row.value_json)))
        except (ValueError, TypeError):
            continue
    return sorted(entries, key=lambda entry: entry.number)


def studies_of(connection: sa.Connection, name: str) -> list[StudyEntry]:
    """Those of the project that has a study of this name, oldest first. It may have none."""
    entries = all_entries(connection)
    # The first study may have been deleted, and the project still has its name.
    named = [e for e in entries if e.name == name] or [e for e in entries if e.project_name == name]
    return [entry for entry in entries if named and entry.project_key == named[0].project_key]


def lock(connection: sa.Connection, name: str) -> list[StudyEntry]:
    """Hold the project until the transaction ends, and give its studies as they are by then."""
    for first in studies_of(connection, name)[:1]:
        optuna_tables.lock_study(connection, first.id)
    return studies_of(connection, name)


def open_study(database: Database, name: str, plugins: Plugins = NO_PLUGINS) -> Study:
    """A project's latest study, or as in "genes#2" its second."""
    entries = database.read(lambda connection: studies_of(connection, name))
    if entries and name in (entries[0].name, entries[0].project_name):
        name = entries[-1].name
    elif not entries and (numbered := _NUMBERED.fullmatch(name)) and numbered[2] == "1":
        name = numbered[1]
    return Study(database, name, plugins)


def latest_study(study: Study) -> Study:
    """Of the project that `study` belongs to."""
    entries = study.database.read(lambda connection: studies_of(connection, study.name))
    if not entries or entries[-1].id == study.id:
        return study
    return Study(study.database, entries[-1].name)


def check_is_no_study_number(connection: sa.Connection, name: str) -> None:
    """As in "genes#2": only a whole project can be resumed or updated."""
    if numbered := _NUMBERED.fullmatch(name):
        names = {entry.project_name for entry in all_entries(connection)}
        if numbered[1] in names and name not in names:
            raise InputError(
                f"{name!r} stands for one study of the project {numbered[1]!r}: give "
                f"{numbered[1]!r} to go on with it, or another name to start anew"
            )


def only_project(database: Database, flag: str | None = None) -> str:
    """Its name. `flag` is the option that names one where there are several."""
    later = {entry.name for entry in database.read(all_entries) if entry.number > 1}
    names = study_names(database)
    firsts = [name for name in names if name not in later] or names[-1:]
    if len(firsts) != 1:
        known = ", ".join(map(repr, firsts[:20])) or "none"
        raise InputError(
            f"name a study with {flag or option('study')}; {database.location} has: {known}"
        )
    return firsts[0]

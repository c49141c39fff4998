"""SQL on Optuna's own tables: the one module that relies on what Optuna keeps private.

Its public calls cannot join our transactions, and cost some fifty statements a trial. Here a
batch is stored whole or not at all, and a result lands together with its queue row's removal.
The tests hold this module to what `optuna.load_study` reads.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.trial import TrialState

from autopu_optuna.errors import InputError
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage.failures import RESTORE, Damaged
from autopu_optuna.storage.own_tables import checksum

_SCHEMA_VERSION = "v3.2.0.a"
_SCHEMA_NUMBER = 12
_ELSEWHERE = (
    "use another database, or a schema of its own, with ?options=-csearch_path%3DNAME in the URL"
)
# A trial's system attributes. Version 0.1.0 wrote neither.
_PARAMS_CHECKSUM, _RESULT_CHECKSUM = "autopu:params checksum", "autopu:result checksum"
_CHECKSUM_SUFFIX = " checksum"  # A study's system attribute, for each user attribute.
_NOTE_PART = 2045  # The dashboard's limit on one attribute.


def _table(name: str, columns: str) -> sa.TableClause:
    def column(name: str) -> sa.ColumnClause[Any]:
        return sa.column(name, sa.DateTime) if name.startswith("datetime") else sa.column(name)

    return sa.table(name, *map(column, columns.split()))


_studies = _table("studies", "study_id study_name")
_directions = _table("study_directions", "study_id direction objective")
_study_attrs = _table("study_user_attributes", "study_id key value_json")
_study_system_attrs = _table("study_system_attributes", "study_id key value_json")
_trials = _table("trials", "trial_id study_id number state datetime_start datetime_complete")
_params = _table("trial_params", "param_id trial_id param_name param_value distribution_json")
_values = _table("trial_values", "trial_id objective value value_type")
_trial_attrs = _table("trial_user_attributes", "trial_id key value_json")
_trial_system_attrs = _table("trial_system_attributes", "trial_id key value_json")
_version_info = _table("version_info", "schema_version library_version")
_alembic_version = _table("alembic_version", "version_num")
_TABLES = (
    *(_studies, _directions, _study_attrs, _study_system_attrs, _version_info),
    *(_trials, _params, _values, _trial_attrs, _trial_system_attrs),
)

# Built once, because building a statement takes longer than running it.
_INSERT = {table: table.insert() for table in _TABLES}
_STUDY_ATTRS = (
    sa.select(_study_attrs, _study_system_attrs.c.value_json.label("sum"))
    .outerjoin(
        _study_system_attrs,
        (_study_system_attrs.c.study_id == _study_attrs.c.study_id)
        & (_study_system_attrs.c.key == _study_attrs.c.key.concat(_CHECKSUM_SUFFIX)),
    )
    .where(_study_attrs.c.study_id == sa.bindparam("id"))
)
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_PARAMS = sa.select(_params).where(_params.c.trial_id.in_(_IDS)).order_by("param_id")
_ATTRS = sa.select(_trial_attrs).where(_trial_attrs.c.trial_id.in_(_IDS))
_CHECKSUMS = sa.select(_trial_system_attrs).where(
    _trial_system_attrs.c.trial_id.in_(_IDS),
    _trial_system_attrs.c.key.in_([_PARAMS_CHECKSUM, _RESULT_CHECKSUM]),
)
_TRIAL, _TIME = _trials.c.trial_id == sa.bindparam("id"), sa.bindparam("now", type_=sa.DateTime)
_LOCK_TRIAL = sa.select(_trials.c.trial_id).where(_TRIAL).with_for_update(key_share=True)
_STARTED = sa.func.coalesce(_trials.c.datetime_start, _TIME)
_IS_WAITING, _IS_RUNNING = _trials.c.state == "WAITING", _trials.c.state == "RUNNING"
_UNLOCKED_AND_WAITING = (
    _LOCK_TRIAL.where(_IS_WAITING).with_for_update(key_share=True, skip_locked=True).correlate(None)
)
_START = (
    _trials.update()
    .where(_trials.c.trial_id.in_(_UNLOCKED_AND_WAITING))
    .values(state="RUNNING", datetime_start=_STARTED)
)
_CHANGE = _trials.update().where(_TRIAL, _IS_WAITING | _IS_RUNNING)
_FINISH = _CHANGE.values(datetime_start=_STARTED, datetime_complete=_TIME)

_parse_distribution = lru_cache(maxsize=1024)(json_to_distribution)


def _now() -> datetime:
    """Optuna stores times in UTC and shows them in local time, both without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


def _local(stored: datetime | None) -> datetime | None:
    return stored and stored.replace(tzinfo=UTC).astimezone().replace(tzinfo=None)


@contextmanager
def _decoding_trials() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise Damaged(f"the storage is damaged, in a study's trials ({error}): {RESTORE}") from None


def check_version(connection: sa.Connection, tables: Collection[str]) -> None:
    """Raise InputError unless Optuna's tables are of our version, or can still be made so."""
    versions = []
    if _alembic_version.name in tables:
        versions = [str(version) for version in connection.scalars(sa.select(_alembic_version))]
        is_optunas = all(re.fullmatch(r"v\d[\w.]*", version) for version in versions)
        if not is_optunas or _version_info.name not in tables:
            raise InputError(
                "the database has another application's alembic_version table, a name that Optuna "
                f"needs too: {_ELSEWHERE}"
            )
    if versions == [_SCHEMA_VERSION] or _version_info.name not in tables:
        return
    if not versions:  # Optuna before 0.9, or a first use that was cut short.
        check_columns(connection, [_version_info.name])
        number = connection.scalar(sa.select(_version_info.c.schema_version))
        if number in (None, _SCHEMA_NUMBER):
            return
    found = versions[0] if versions else "v0"
    is_older = _release(found) < _release(_SCHEMA_VERSION)
    cure = "run `optuna storage upgrade` on it" if is_older else "upgrade autopu-optuna"
    raise InputError(
        f"the storage has Optuna's schema {found}, and this version needs {_SCHEMA_VERSION}: "
        f"{cure}, or use another database"
    )


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def check_columns(connection: sa.Connection, tables: Collection[str]) -> None:
    """Raise InputError if one of `tables` only shares its name with a table of Optuna's."""
    for table in (table for table in _TABLES if table.name in tables):
        found = {column["name"] for column in sa.inspect(connection).get_columns(table.name)}
        if not found >= set(table.c.keys()):
            raise InputError(
                f"the database has another application's table {table.name!r}, a name that Optuna "
                f"needs too: {_ELSEWHERE}"
            )


def find_study(connection: sa.Connection, name: str) -> int | None:
    return connection.scalar(sa.select(_studies.c.study_id).where(_studies.c.study_name == name))


def studies_with(key: str) -> sa.Select[Any]:
    """A query for the `study_id`, `study_name` and `value_json` of studies that have `key`."""
    return (
        sa.select(_studies.c.study_id, _studies.c.study_name, _study_attrs.c.value_json)
        .join_from(_studies, _study_attrs, _studies.c.study_id == _study_attrs.c.study_id)
        .where(_study_attrs.c.key == key)
    )


def create_study(connection: sa.Connection, name: str, note: str) -> int:
    """A study to maximise, with a note that the dashboard shows."""
    connection.execute(_INSERT[_studies], {"study_name": name})
    study_id = find_study(connection, name)
    assert study_id is not None
    direction = {"study_id": study_id, "direction": "MAXIMIZE", "objective": 0}
    connection.execute(_INSERT[_directions], direction)
    notes: dict[str, Any] = {"dashboard:note_ver": 1}
    for part, start in enumerate(range(0, len(note), _NOTE_PART)):
        notes[f"dashboard:note_str:{part}"] = note[start : start + _NOTE_PART]
    connection.execute(_INSERT[_study_system_attrs], _attr_rows("study_id", study_id, notes))
    return study_id


def lock_study(connection: sa.Connection, study_id: int) -> None:
    """Until the transaction ends, no other one plans this study or changes its attributes."""
    query = sa.select(_studies.c.study_id).where(_studies.c.study_id == study_id)
    connection.execute(query.with_for_update(key_share=True))


def study_attrs(connection: sa.Connection, study_id: int) -> tuple[dict[str, Any], bool]:
    """The user attributes, and whether those that we wrote are as we wrote them."""
    rows = connection.execute(_STUDY_ATTRS, {"id": study_id}).all()
    try:
        attrs = {row.key: json.loads(row.value_json) for row in rows}
    except (ValueError, TypeError):
        raise Damaged(f"the storage is damaged, in a study's settings: {RESTORE}") from None
    return attrs, all(row.sum in (None, json.dumps(_checksum(attrs[row.key]))) for row in rows)


def set_study_attrs(connection: sa.Connection, study_id: int, attrs: Mapping[str, Any]) -> None:
    _replace_attrs(connection, _study_attrs, "study_id", study_id, attrs)
    sums = {key + _CHECKSUM_SUFFIX: _checksum(value) for key, value in attrs.items()}
    _replace_attrs(connection, _study_system_attrs, "study_id", study_id, sums)


def _attr_rows(column: str, owner: int, attrs: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{column: owner, "key": k, "value_json": json.dumps(v)} for k, v in attrs.items()]


def _replace_attrs(
    connection: sa.Connection, table: sa.TableClause, column: str, owner: int, attrs: Mapping
) -> None:
    connection.execute(_attr_removal(table, column), {"id": owner, "keys": list(attrs)})
    connection.execute(_INSERT[table], _attr_rows(column, owner, attrs))


@cache
def _attr_removal(table: sa.TableClause, column: str) -> sa.Delete:
    named = table.c.key.in_(sa.bindparam("keys", expanding=True))
    return table.delete().where(table.c[column] == sa.bindparam("id"), named)


@_decoding_trials()
def count_trials(connection: sa.Connection, study_id: int, below: int) -> dict[TrialState, int]:
    own = _trials.c.study_id == study_id, _trials.c.number < below
    query = sa.select(_trials.c.state, sa.func.count()).where(*own)
    rows = connection.execute(query.group_by(_trials.c.state))
    return dict.fromkeys(TrialState, 0) | {TrialState[state]: count for state, count in rows}


def add_trials(connection: sa.Connection, study_id: int, trials: Sequence[StoredTrial]) -> None:
    """Store waiting trials under their own numbers, which ascend and must be free."""
    rows = [{"study_id": study_id, "number": t.number, "state": "WAITING"} for t in trials]
    connection.execute(_INSERT[_trials], rows)
    query = sa.select(_trials.c.trial_id).where(
        _trials.c.study_id == study_id, _trials.c.number.in_([trial.number for trial in trials])
    )
    ids = connection.scalars(query.order_by(_trials.c.number)).all()
    add_params(connection, [replace(t, trial_id=i) for i, t in zip(ids, trials, strict=True)])


def add_params(connection: sa.Connection, trials: Sequence[StoredTrial]) -> None:
    """Store the params and attributes of trials that have none yet."""
    params = [
        {
            "trial_id": trial.trial_id,
            "param_name": name,
            "param_value": distribution.to_internal_repr(trial.params[name]),
            # Not cached: distributions of True and of 1.0 are equal, but are stored differently.
            "distribution_json": distribution_to_json(distribution),
        }
        for trial in trials
        for name, distribution in trial.distributions.items()
    ]
    connection.execute(_INSERT[_params], params)
    sums = ((t.trial_id, {_PARAMS_CHECKSUM: _params_checksum(t)}) for t in trials)
    rows = [row for trial_id, sealed in sums for row in _attr_rows("trial_id", trial_id, sealed)]
    connection.execute(_INSERT[_trial_system_attrs], rows)
    if attrs := [row for t in trials for row in _attr_rows("trial_id", t.trial_id, t.attrs)]:
        connection.execute(_INSERT[_trial_attrs], attrs)


def set_trial_attrs(connection: sa.Connection, trial_id: int, attrs: Mapping[str, Any]) -> None:
    _replace_attrs(connection, _trial_attrs, "trial_id", trial_id, attrs)


def enqueued_params(connection: sa.Connection, trial_id: int) -> dict[str, Any]:
    """What was passed to `study.enqueue_trial`."""
    query = sa.select(_trial_system_attrs.c.value_json)
    stored = connection.scalar(query.filter_by(trial_id=trial_id, key="fixed_params"))
    return json.loads(stored or "{}")


def _checksum(*parts: object) -> str:
    return checksum(json.dumps(parts).encode()).hex()[:16]


def _params_checksum(trial: StoredTrial) -> str:
    """A choice is stored as its place in a list, so the list counts too."""
    # Adding 0.0 makes a float, and drops the sign of a zero as SQLite does.
    values = {n: d.to_internal_repr(trial.params[n]) + 0.0 for n, d in trial.distributions.items()}
    ranges = [_range(trial.distributions[name]) for name in sorted(values)]
    return _checksum(trial.number, sorted(values.items()), trial.attrs.get("repeat_of"), ranges)


def _range(distribution: BaseDistribution) -> list[Any]:
    return [getattr(distribution, part, None) for part in ("choices", "low", "high", "step", "log")]


def _result_checksum(value: float | None, attrs: Mapping[str, Any], keys: Iterable[str]) -> str:
    return _checksum(None if value is None else value + 0.0, [attrs[key] for key in keys])


def _is_whole(trial: StoredTrial, key: str, stored: Any) -> bool:
    if key == _PARAMS_CHECKSUM:
        return stored == _params_checksum(trial)
    is_complete = trial.state is TrialState.COMPLETE
    expected = _result_checksum(trial.value, trial.attrs, stored["of"])
    return stored["sum"] == expected and is_complete == (trial.value is not None)


def _from(study_id: int, number: int) -> tuple[sa.ColumnElement[bool], ...]:
    return _trials.c.study_id == study_id, _trials.c.number >= number


def read_trials(connection: sa.Connection, study_id: int, start: int = 0) -> list[StoredTrial]:
    """The trials from number `start` on."""
    return _read(connection, _trial_query().where(*_from(study_id, start)).order_by("number"))


def best_trials(
    connection: sa.Connection, study_id: int, count: int, below: int
) -> list[StoredTrial]:
    """Of the numbers below `below`: the highest values first, and the earliest among equals."""
    query = _trial_query().where(
        _trials.c.study_id == study_id, _trials.c.state == "COMPLETE", _trials.c.number < below
    )
    return _read(connection, query.order_by(_values.c.value.desc(), "number").limit(count))


def trials_with(connection: sa.Connection, study_id: int, key: str) -> list[int]:
    """The numbers of the trials that have the attribute `key`."""
    query = sa.select(_trials.c.number).where(
        _trials.c.study_id == study_id,
        _trial_attrs.c.trial_id == _trials.c.trial_id,
        _trial_attrs.c.key == key,
    )
    return list(connection.scalars(query.order_by("number")))


def _trial_query() -> sa.Select[Any]:
    joined = _trials.outerjoin(_values, _values.c.trial_id == _trials.c.trial_id)
    return sa.select(_trials, _values.c.value).select_from(joined)


@_decoding_trials()
def _read(connection: sa.Connection, query: sa.Select[Any]) -> list[StoredTrial]:
    trials = {
        row.trial_id: StoredTrial(
            row.number,
            state=TrialState[row.state],
            value=row.value,
            trial_id=row.trial_id,
            started=_local(row.datetime_start),
            finished=_local(row.datetime_complete),
        )
        for row in connection.execute(query)
    }
    ids = list(trials)
    for start in range(0, len(ids), 1000):
        some = ids[start : start + 1000]
        for trial_id, name, value, distribution in _param_rows(connection, some):
            trials[trial_id].params[name] = value
            trials[trial_id].distributions[name] = distribution
        for trial_id, key, value in connection.execute(_ATTRS, {"ids": some}).all():
            trials[trial_id].attrs[key] = json.loads(value)
        for trial_id, key, value in connection.execute(_CHECKSUMS, {"ids": some}).all():
            trial = trials[trial_id]
            # A trial may have finished since the first query.
            is_due = key == _PARAMS_CHECKSUM or trial.state.is_finished()
            if is_due and not _is_whole(trial, key, json.loads(value)):
                raise ValueError(f"trial {trial.number} does not match its checksum")
    return list(trials.values())


def _param_rows(
    connection: sa.Connection, trial_ids: list[int]
) -> Iterable[tuple[int, str, Any, BaseDistribution]]:
    for _, trial_id, name, value, text in connection.execute(_PARAMS, {"ids": trial_ids}).all():
        distribution = _parse_distribution(text)
        yield trial_id, name, distribution.to_external_repr(value), distribution


@_decoding_trials()
def trial_params(connection: sa.Connection, trial_id: int) -> dict[str, Any]:
    return {name: value for _, name, value, _ in _param_rows(connection, [trial_id])}


def lock_trial(connection: sa.Connection, trial_id: int) -> None:
    connection.execute(_LOCK_TRIAL, {"id": trial_id})


def start_trial(connection: sa.Connection, trial_id: int) -> None:
    """Passes over a trial that is locked, as by the worker that has claimed another fold of it."""
    connection.execute(_START, {"id": trial_id, "now": _now()})


def pause_trial(connection: sa.Connection, trial_id: int) -> None:
    """It waits again, and keeps the time of its start."""
    connection.execute(_CHANGE, {"id": trial_id, "state": "WAITING"})


def reset_trial(connection: sa.Connection, trial_id: int) -> None:
    connection.execute(_CHANGE, {"id": trial_id, "state": "WAITING", "datetime_start": None})


def finish_trial(
    connection: sa.Connection, trial_id: int, value: float | None, attrs: Mapping[str, Any]
) -> None:
    """No value means failure. A finished trial stays as it is."""
    state = "FAIL" if value is None else "COMPLETE"
    if not connection.execute(_FINISH, {"id": trial_id, "now": _now(), "state": state}).rowcount:
        return
    if value is not None:
        row = {"trial_id": trial_id, "objective": 0, "value": value, "value_type": "FINITE"}
        connection.execute(_INSERT[_values], row)
    if attrs:
        set_trial_attrs(connection, trial_id, attrs)
    seal = {_RESULT_CHECKSUM: {"of": list(attrs), "sum": _result_checksum(value, attrs, attrs)}}
    connection.execute(_INSERT[_trial_system_attrs], _attr_rows("trial_id", trial_id, seal))

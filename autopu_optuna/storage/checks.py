"""A project's checks, which are only ever added to, and the rows that reviewers have in hand."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from autopu_optuna.storage.backends import NOW
from autopu_optuna.storage.failures import RESTORE, Damaged
from autopu_optuna.storage.own_tables import checks, checksum, offers
from autopu_optuna.tables.check_history import Check, CheckHistory


def read_history(connection: sa.Connection, project_key: str) -> CheckHistory:
    return CheckHistory(_entries_from(connection, project_key, 1))


def catch_up(connection: sa.Connection, project_key: str, known: CheckHistory) -> CheckHistory:
    """As `read_history`, but it reads only what follows `known`."""
    if known.entries:
        entries = _entries_from(connection, project_key, len(known.entries))
        if entries[:1] == known.entries[-1:]:  # Not so after a restore from a backup.
            return CheckHistory(known.entries + entries[1:]) if entries[1:] else known
    return read_history(connection, project_key)


def _entries_from(connection: sa.Connection, project_key: str, first: int) -> tuple[Check, ...]:
    query = checks.select().where(checks.c.project_key == project_key, checks.c.number >= first)
    entries = []
    for number, row in enumerate(connection.execute(query.order_by("number")), start=first):
        if row.number != number or row.checksum != checksum(row.entry.encode()):
            raise Damaged(f"the storage is damaged, in a project's checks: {RESTORE}")
        entries.append(Check(**json.loads(row.entry)))
    return tuple(entries)


def append(connection: sa.Connection, project_key: str, entries: Sequence[Check]) -> None:
    """The caller holds the project's lock. Entries are given the storage's time."""
    now = connection.scalar(sa.select(NOW))
    store(connection, project_key, [replace(check, when=now) for check in entries])


def store(connection: sa.Connection, project_key: str, entries: Sequence[Check]) -> None:
    texts = {check.number: json.dumps(vars(check)) for check in entries}
    rows = [
        {"number": number, "entry": text, "checksum": checksum(text.encode())}
        for number, text in texts.items()
    ]
    if rows:
        connection.execute(checks.insert().values(project_key=project_key), rows)


def offered(connection: sa.Connection, project_key: str) -> dict[int, str]:
    """By row key, the reviewer's page that holds the row. An abandoned row is free again."""
    query = offers.select().where(offers.c.project_key == project_key, offers.c.expires > NOW)
    return {row.row_key: row.holder for row in connection.execute(query)}


def offer(
    connection: sa.Connection, project_key: str, holder: str, keys: Iterable[int], seconds: float
) -> None:
    """Give `holder` these rows in place of those it had. The caller holds the project's lock."""
    is_over = (offers.c.holder == holder) | (offers.c.expires <= NOW)
    connection.execute(offers.delete().where(offers.c.project_key == project_key, is_over))
    if rows := [{"row_key": key} for key in keys]:
        own = {"project_key": project_key, "holder": holder, "expires": NOW + seconds}
        connection.execute(offers.insert().values(own), rows)

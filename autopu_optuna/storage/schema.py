"""Tell whose tables a database holds, before anything is written to it."""

from enum import Enum, auto

import sqlalchemy as sa

from autopu_optuna.errors import InputError
from autopu_optuna.storage import migrations, optuna_tables, own_tables


class TableState(Enum):
    ABSENT = auto()
    OUTDATED = auto()
    CURRENT = auto()


def inspect(connection: sa.Connection) -> TableState:
    """The state of our tables. Raises InputError if they cannot live in this database."""
    tables = set(sa.inspect(connection).get_table_names())
    is_ours = own_tables.blobs.name in tables
    optuna_tables.check_version(connection, tables)
    if not is_ours:
        optuna_tables.check_columns(connection, tables)
    if migrations.VERSION_TABLE not in tables:
        return TableState.OUTDATED if is_ours else TableState.ABSENT
    revision = migrations.stored_revision(connection)
    if revision not in migrations.REVISIONS:
        raise InputError(
            f"the storage's tables have the newer version {revision}: upgrade autopu-optuna"
        )
    return TableState.CURRENT if revision == migrations.REVISIONS[-1] else TableState.OUTDATED

"""Alembic's migrations of our own tables. Their version is kept apart from Optuna's."""

import threading
from pathlib import Path

import sqlalchemy as sa

# Listed here too, so that opening a storage need not load Alembic.
REVISIONS = ("1", "2", "3", "4", "5", "6")
VERSION_TABLE = "autopu_version"

_one_at_a_time = threading.Lock()  # Alembic keeps the running migration in module variables.


def stored_revision(connection: sa.Connection) -> str | None:
    return connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    """Create or upgrade the tables, within the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _one_at_a_time:
        command.upgrade(config, revision)

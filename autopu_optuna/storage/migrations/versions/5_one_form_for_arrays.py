"""Tables and samples take the form of `arrays.pack`. Cached fits and open trials' folds go."""

import hashlib
import logging

import sqlalchemy as sa
from alembic import op

from autopu_optuna.arrays import DAMAGE_ERRORS
from autopu_optuna.storage.migrations.released_formats import convert_sample, convert_table

revision = "5"
down_revision = "4"

log = logging.getLogger("autopu_optuna.storage.migrations")  # Alembic renames this module.

_CONVERTERS = {
    "table": convert_table,
    "sampled table": convert_table,
    "folds": convert_sample,
    "final folds": convert_sample,
}
_PART_BYTES = 4 * 2**20
_blobs = sa.table(
    "autopu_blobs",
    sa.column("study_key", sa.String),
    sa.column("name", sa.String),
    sa.column("part", sa.Integer),
    sa.column("content", sa.LargeBinary),
    sa.column("checksum", sa.LargeBinary),
)


def upgrade() -> None:
    # Workers compute both again: the planner queues anew a trial that lacks some of its folds.
    op.execute("DELETE FROM autopu_fits")
    op.execute("DELETE FROM autopu_blobs WHERE name LIKE 'trial %, fold %'")

    connection = op.get_bind()
    first_parts = sa.select(_blobs.c.study_key, _blobs.c.name, _blobs.c.checksum).where(
        _blobs.c.name.in_(_CONVERTERS), _blobs.c.part == 0
    )
    for study_key, name, checksum in connection.execute(first_parts).all():
        try:
            content = _CONVERTERS[name](_read(connection, study_key, name, checksum))
        except DAMAGE_ERRORS as damage:
            log.warning(
                "The stored %s of the study with the key %s is damaged (%s), so it was not "
                "upgraded: restore the storage from a backup, or submit that study anew",
                name,
                study_key,
                damage,
            )
        else:
            _replace(connection, study_key, name, content)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _read(connection: sa.Connection, study_key: str, name: str, checksum: bytes | None) -> bytes:
    query = sa.select(_blobs.c.content).filter_by(study_key=study_key, name=name)
    parts: list[bytes] = []
    # One part a query: a driver holds a whole result in memory, at twice its size.
    while part := connection.scalar(query.filter_by(part=len(parts))):
        parts.append(part)
    content = b"".join(parts)
    if checksum not in (None, _checksum(content)):  # Version 0.1.0 wrote none.
        raise ValueError("its checksum is wrong")
    return content


def _replace(connection: sa.Connection, study_key: str, name: str, content: bytes) -> None:
    connection.execute(_blobs.delete().filter_by(study_key=study_key, name=name))
    for part, start in enumerate(range(0, len(content), _PART_BYTES)):
        row = {
            "study_key": study_key,
            "name": name,
            "part": part,
            "content": content[start : start + _PART_BYTES],
            "checksum": _checksum(content) if part == 0 else None,
        }
        connection.execute(_blobs.insert(), row)

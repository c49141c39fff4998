"""The tables that we keep beside Optuna's. `migrations` creates them.

Each names a study by its random key as well, because SQLite reuses a deleted study's id.
"""

import hashlib

import sqlalchemy as sa

from autopu_optuna.storage.failures import RESTORE, Damaged

_PART_BYTES = 4 * 2**20
metadata = sa.MetaData()


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


# A study's table, its sample and its trials' out-of-fold scores, cut into parts.
blobs = sa.Table(
    "autopu_blobs",
    metadata,
    sa.Column("study_key", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("checksum", sa.LargeBinary),  # Of all parts, in the first. Version 0.1.0 wrote none.
)

# What recent trials cached, for other workers. It is emptied when the study ends.
fits = sa.Table(
    "autopu_fits",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("study_key", sa.String(32), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("worker", sa.BigInteger, nullable=False),
    sa.Column("cpu", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("checksum", sa.LargeBinary),
    sa.Index("autopu_fits_by_study", "study_key", "id"),
    sqlite_autoincrement=True,
)

# Work still to do. A row leaves when its work is done, so a claim's cost does not grow.
queue = sa.Table(
    "autopu_queue",
    metadata,
    sa.Column("study_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("fold", sa.Integer, primary_key=True, autoincrement=False, server_default="-1"),
    sa.Column("study_key", sa.String(32), nullable=False),
    sa.Column("trial_id", sa.Integer),
    sa.Column("cost", sa.Double, nullable=False, default=0.0),
    sa.Column("worker", sa.BigInteger),
    sa.Column("expires", sa.Double),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Column("losses", sa.Integer, nullable=False, default=0),
    # A study's planning row also says when its next turn is due, why a worker refused it, and
    # which worker planned its last batch.
    sa.Column("due", sa.Double, nullable=False, server_default="0"),
    sa.Column("refusal", sa.Text),
    sa.Column("planner", sa.BigInteger),
    _partial_index("autopu_queue_claimed", "study_id", where="worker IS NOT NULL"),
    _partial_index("autopu_queue_turns", "due", "study_id", where="number = -1"),
)

# A project's history of checks. Each entry is a `Check` as JSON, and is never changed.
checks = sa.Table(
    "autopu_checks",
    metadata,
    sa.Column("project_key", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("entry", sa.Text, nullable=False),
    sa.Column("checksum", sa.LargeBinary, nullable=False),
)

# The rows that reviewers have before them, so that no two get the same.
offers = sa.Table(
    "autopu_offers",
    metadata,
    sa.Column("project_key", sa.String(32), primary_key=True),
    sa.Column("row_key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("holder", sa.String(64), nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

# Built once, because building a statement takes longer than running it.
_OF_STUDY = blobs.c.study_key == sa.bindparam("study_key")
_INSERT_BLOB = blobs.insert()
_DELETE_BLOB = blobs.delete().where(_OF_STUDY, blobs.c.name == sa.bindparam("name"))
_READ_PARTS = sa.select(blobs.c.content, blobs.c.name, blobs.c.checksum).where(
    _OF_STUDY,
    blobs.c.name.in_(sa.bindparam("names", expanding=True)),
    blobs.c.part == sa.bindparam("part"),
)


def checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def forget_fits(connection: sa.Connection, study_key: str, before: int | None = None) -> None:
    """Those of the trials before that number, or all of the study's."""
    older = sa.true() if before is None else fits.c.number < before
    connection.execute(fits.delete().where(fits.c.study_key == study_key, older))


def write_blob(connection: sa.Connection, study_key: str, name: str, content: bytes) -> None:
    row = {"study_key": study_key, "name": name}
    connection.execute(_DELETE_BLOB, row)
    for part, start in enumerate(range(0, len(content), _PART_BYTES)):
        piece = {"part": part, "content": content[start : start + _PART_BYTES]}
        whole = checksum(content) if part == 0 else None
        connection.execute(_INSERT_BLOB, row | piece | {"checksum": whole})


def read_blobs(connection: sa.Connection, study_key: str, names: list[str]) -> dict[str, bytes]:
    """Those that exist, by name. Raises Damaged if one has changed."""
    found = {}
    wanted = {"study_key": study_key, "names": names, "part": 0}
    for first in connection.execute(_READ_PARTS, wanted).all():
        parts = [first.content]
        # One part a query: a driver holds a whole result in memory, at twice its size.
        while len(parts[-1]) == _PART_BYTES:
            following = wanted | {"names": [first.name], "part": len(parts)}
            parts.append(connection.scalar(_READ_PARTS, following) or b"")
        found[first.name] = content = b"".join(parts)
        if first.checksum not in (None, checksum(content)):
            raise Damaged(f"the storage is damaged, in a study's {first.name}: {RESTORE}")
    return found


def read_blob(connection: sa.Connection, study_key: str, name: str) -> bytes:
    """The content, which is empty where there is none."""
    return read_blobs(connection, study_key, [name]).get(name, b"")


def _named(study_key: str, prefix: str) -> tuple[sa.ColumnElement[bool], ...]:
    return blobs.c.study_key == study_key, blobs.c.name.startswith(prefix)


def forget_blobs(connection: sa.Connection, study_key: str, prefix: str) -> None:
    """Those whose names start with `prefix`."""
    connection.execute(blobs.delete().where(*_named(study_key, prefix)))

"""The tables that we keep beside Optuna's.

Each names a study by its random key as well, because SQLite reuses a deleted study's id.
"""

import sqlalchemy as sa

_PART_BYTES = 4 * 2**20
_metadata = sa.MetaData()

# A study's table, its sample and its trials' out-of-fold scores, cut into parts.
blobs = sa.Table(
    "autopu_blobs",
    _metadata,
    sa.Column("study_key", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# What recent trials cached, for other workers. It is emptied when the study ends.
fits = sa.Table(
    "autopu_fits",
    _metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("study_key", sa.String(32), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("worker", sa.BigInteger, nullable=False),
    sa.Column("cpu", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# Work still to do. A row leaves when its work is done, so a claim's cost does not grow.
queue = sa.Table(
    "autopu_queue",
    _metadata,
    sa.Column("study_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("study_key", sa.String(32), nullable=False),
    sa.Column("trial_id", sa.Integer),
    sa.Column("cost", sa.Double, nullable=False, default=0.0),
    sa.Column("worker", sa.BigInteger),
    sa.Column("expires", sa.Double),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Column("losses", sa.Integer, nullable=False, default=0),
)

ALL = (blobs, fits, queue)


def forget_fits(connection: sa.Connection, study_key: str, before: int | None = None) -> None:
    """Those of the trials before that number, or all of the study's."""
    older = sa.true() if before is None else fits.c.number < before
    connection.execute(fits.delete().where(fits.c.study_key == study_key, older))


def write_blob(connection: sa.Connection, study_key: str, name: str, content: bytes) -> None:
    connection.execute(blobs.delete().filter_by(study_key=study_key, name=name))
    for part, start in enumerate(range(0, len(content), _PART_BYTES)):
        row = {"study_key": study_key, "name": name, "part": part}
        connection.execute(blobs.insert(), row | {"content": content[start : start + _PART_BYTES]})


def read_blob(connection: sa.Connection, study_key: str, name: str) -> bytes:
    """The content, which is empty where there is none."""
    query = sa.select(blobs.c.content).filter_by(study_key=study_key, name=name)
    parts: list[bytes] = []
    # One part a query: a driver holds a whole result in memory, at twice its size.
    while not parts or len(parts[-1]) == _PART_BYTES:
        parts.append(connection.scalar(query.filter_by(part=len(parts))) or b"")
    return b"".join(parts)

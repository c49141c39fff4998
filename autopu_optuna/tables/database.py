"""The result of a query to PostgreSQL or SQLite, read in a read-only transaction."""

import sqlite3
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.formats.frames import array_cells
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.table import Table

_FORMS = "give postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"
_BATCH_ROWS = 1_000
_CONNECT_SECONDS = 10


def read_query(source: str, query: str) -> Table:
    """`source` is a URL, or the path of an SQLite file. No error repeats a password."""
    url = sa.URL.create("sqlite", database=source) if Path(source).is_file() else _parse(source)
    try:
        with _engine(url).connect() as connection:
            _forbid_writing(connection)
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            result = streaming.exec_driver_sql(query)
            if not result.returns_rows:
                raise InputError(f"{option('query')} takes one SELECT statement.")
            return _table(result)
    except SQLAlchemyError as error:
        reason = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")
        for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
            reason = reason.replace(secret, "***")
        raise InputError(
            f"The database answered: {reason}. Check the URL, and that {option('query')} is one "
            "SELECT statement."
        ) from None


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise InputError(f"{option('query')} needs a database: {_FORMS}.") from None
    if url.drivername == "sqlite" and url.database:
        return url
    # A slip, such as a second @, would put the password in a part that the driver's errors show.
    shown = " ".join([url.host or "", url.database or "", *url.query])
    is_garbled = "@" in shown or "password=" in shown.lower() or ":" in (url.database or "")
    if is_garbled or url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(f"The URL cannot be used: {_FORMS}, with %40 for an @ in the password.")
    timeout = {"connect_timeout": str(_CONNECT_SECONDS), **url.query}
    return url.set(drivername="postgresql+psycopg2", query=timeout)


def _engine(url: sa.URL) -> sa.Engine:
    if url.drivername != "sqlite":
        return sa.create_engine(url, poolclass=sa.NullPool)
    if not (file := Path(str(url.database)).expanduser()).is_file():
        raise InputError(f"There is no file {url.database!r}: check the path.")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH would create a file.
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _forbid_writing(connection: sa.Connection) -> None:
    """For the whole session, so that a COMMIT inside the query does not end it."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    else:
        connection.exec_driver_sql("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
    connection.commit()


def _table(result: Any) -> Table:
    names, size = list(result.keys()), 0
    columns: list[list[Any]] = [[] for _ in names]
    for batch in result.partitions(_BATCH_ROWS):
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column.extend(cells)
            size += sum(len(cell) for cell in cells if isinstance(cell, str | bytes | memoryview))
        check_size(len(columns[0]), len(names), size, are_objects=True)
    rows = len(columns[0]) if columns else 0
    typed = [array_cells(np.fromiter(column, object, rows)) for column in columns]
    return Table(names, typed, range(1, rows + 1), pointed=frozenset(range(len(names))))

"""The result of one statement to PostgreSQL or SQLite, read in a read-only session."""

import math
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import psycopg2
import sqlalchemy as sa
from psycopg2 import extensions

from autopu_optuna.errors import InputError, option
from autopu_optuna.tables.formats.frames import array_cells
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.remarks import Remarks, quote
from autopu_optuna.tables.table import Table
from autopu_optuna.urls import is_url, parse_url, sqlite_uri

_FORMS = "give postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"
_BATCH_ROWS = 1_000
_CONNECT_SECONDS = "10"
# The driver would send any number of statements. The server opens a cursor for just one.
_OPEN_CURSOR = """
    SELECT set_config('autopu.query', %s, true);
    DO $$ DECLARE result refcursor := 'result';
    BEGIN OPEN result NO SCROLL FOR EXECUTE current_setting('autopu.query'); END $$"""
_OUT_OF_RANGE = re.compile(r"(?i)-?infinity|.* BC|\d{5,}-\d\d-\d\d.*")
_RANGED_TYPES = ("DECIMAL", "PYDATE", "PYDATETIME", "PYDATETIMETZ", "PYINTERVAL")


def read_query(source: str, query: str) -> Table:
    """`source` is a URL, or the path of an SQLite file. No error repeats a password."""
    url = parse_url(source, _FORMS) if is_url(source) else sa.URL.create("sqlite", database=source)
    try:
        if url.drivername == "sqlite":
            return _from_sqlite(Path(str(url.database)).expanduser(), query)
        return _from_postgres(url, query)
    except (sqlite3.Error, psycopg2.Error, sa.exc.ArgumentError) as error:
        reason = " ".join(str(error).partition("\nCONTEXT:")[0].split()).rstrip(".")
        raise InputError(
            f"The database answered: {reason}. Check the URL, and that {option('query')} is one "
            "SELECT statement."
        ) from None


def _from_sqlite(file: Path, query: str) -> Table:
    if not os.path.isfile(file):
        raise InputError(f"{option('query')} needs a database, and there is no file: {_FORMS}.")
    with closing(sqlite3.connect(f"{sqlite_uri(file.absolute())}?mode=ro", uri=True)) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH would create a file.
        connection.execute("PRAGMA query_only = ON")
        return _table(connection.execute(query))  # The driver refuses a second statement.


def _from_postgres(url: sa.URL, query: str) -> Table:
    url = url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
    with closing(sa.create_engine(url, poolclass=sa.NullPool).raw_connection()) as connection:
        driver: Any = connection.driver_connection
        driver.set_session(readonly=True)
        for name in _RANGED_TYPES:
            _read_out_of_range_as_infinite(name, driver)
        driver.cursor().execute(_OPEN_CURSOR, [query])
        return _table(driver.cursor("result"))


def _read_out_of_range_as_infinite(type_name: str, connection: Any) -> None:
    """The driver fails on a date BC, and gives the year 9999 for an infinite one."""
    usual = getattr(extensions, type_name)

    def cast(text: str | None, cursor: Any) -> Any:
        return math.inf if text and _OUT_OF_RANGE.fullmatch(text) else usual(text, cursor)

    single = extensions.new_type(usual.values, type_name, cast)
    array_ids = getattr(extensions, f"{type_name}ARRAY").values
    extensions.register_type(single, connection)
    extensions.register_type(extensions.new_array_type(array_ids, type_name, single), connection)


def _table(cursor: Any) -> Table:
    batch = cursor.fetchmany(_BATCH_ROWS)  # A server's cursor has no description before this.
    if not cursor.description:
        raise InputError(f"{option('query')} takes one SELECT statement.")
    names, size = [column[0] for column in cursor.description], 0
    columns: list[list[Any]] = [[] for _ in names]
    while batch:
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column.extend(cells)
            size += sum(len(cell) for cell in cells if isinstance(cell, str | bytes | memoryview))
        check_size(len(columns[0]), len(names), size, are_objects=True)
        batch = cursor.fetchmany(_BATCH_ROWS)
    rows, remarks, typed = len(columns[0]), Remarks(), []
    for name, column in zip(names, columns, strict=True):
        values = np.fromiter(column, object, rows)
        if (is_infinite := (values == math.inf) | (values == -math.inf)).any():
            topic = "Read infinities, and dates outside the years 1 to 9999, as missing"
            remarks.warn(topic, f"{is_infinite.sum():,} in column {quote(name)}")
            values[is_infinite] = None
        typed.append(array_cells(values))
    pointed = frozenset(range(len(names)))
    return Table(names, typed, range(1, rows + 1), remarks=remarks, pointed=pointed)

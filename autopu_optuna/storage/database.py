"""One connection to a storage, with transactions that wait out an outage."""

import logging
import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, Self, TypeVar

import sqlalchemy as sa
from optuna.storages import RDBStorage
from sqlalchemy.exc import ArgumentError, DBAPIError

from autopu_optuna.errors import InputError
from autopu_optuna.storage import failures, migrations, schema, sqlite_file
from autopu_optuna.storage.backends import Postgres, SQLite
from autopu_optuna.storage.location import Location, in_memory
from autopu_optuna.storage.schema import TableState

T = TypeVar("T")
log = logging.getLogger(__name__)

_REMINDER_SECONDS = 300  # A long wait repeats its reason this often.


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


class Database:
    """`patience` is how many seconds of outage a transaction waits before it fails.

    `session` counts the connections made. The next may reach a replica that was behind, so what
    was read in an earlier session need not be true any more.
    """

    def __init__(self, location: Location, *, create: bool = False, patience: float = 30) -> None:
        self.location = location
        self.patience = patience
        self.backend = Postgres(location) if location.is_postgres else SQLite(location)
        self.session = 0
        self.last_outage = -math.inf  # When it ended, by `time.monotonic`.
        self.outage_seconds = 0.0  # All the time spent on waiting so far.
        self._connection: sa.Connection | None = None
        self._anchor: sa.Connection | None = None
        if location.file:
            sqlite_file.check_exists(location.file, create=create)
        self.is_read_only = location.is_read_only
        self._source = location.for_reading() if self.is_read_only else location
        self._start_engine(self._source)
        try:
            self._open(create)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.hang_up()
        if self._anchor is not None:
            self._anchor.close()

    def hang_up(self) -> None:
        """End the connection. The next transaction makes another, in whichever thread."""
        self._disconnect()
        self.backend.leave()

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        return self._transact(work, write=False)

    def write(self, work: Callable[[sa.Connection], T], *, durably: bool = False) -> T:
        """Run `work` in one transaction. It may run again, so it changes nothing else.

        What a person typed is written `durably`. After a power cut, a trial can simply run again.
        """
        self._check_writable()
        self.backend.writes_durably = durably
        return self._transact(work, write=True)

    def to_bytes(self) -> bytes:
        """Of a storage in memory, for `from_bytes`."""
        assert self._anchor is not None
        return _driver(self._anchor).serialize()

    @classmethod
    def from_bytes(cls, content: bytes | None) -> "Database":
        """A storage in memory, with this content or else empty."""
        database = cls(in_memory(), create=True)
        if content is not None:
            assert database._anchor is not None
            database.hang_up()
            with closing(sqlite3.connect(":memory:")) as copy:
                copy.deserialize(content)
                copy.backup(_driver(database._anchor))
        return database

    def socket(self) -> int | None:
        """The descriptor on which a server's announcement of work would arrive."""
        link = self._link()
        return None if link is None else link.fileno()

    def announcements(self) -> set[str]:
        """The keys of the studies for which work was announced since the last call."""
        if (link := self._link()) is None:
            return set()
        try:
            link.poll()
        except self._engine.dialect.loaded_dbapi.Error:
            self._disconnect()  # The next transaction connects again, or says why it cannot.
            self.last_outage = time.monotonic()
            return set()
        heard, link.notifies = link.notifies, []
        return {announcement.payload for announcement in heard}

    def _link(self) -> Any:
        """psycopg2's own connection, if there is one."""
        if self._connection is None or not self.location.is_postgres:
            return None
        return _driver(self._connection)

    def optuna_storage(self, *, create: bool = False) -> RDBStorage:
        """Optuna's own view of this database. The caller disposes of its `engine`."""
        arguments = self.backend.connect_args() if self.location.is_postgres else {"timeout": 60}
        return RDBStorage(
            self._source.optuna_url,
            engine_kwargs={
                "connect_args": arguments,
                "pool_pre_ping": True,
                "poolclass": sa.QueuePool,
            },
            skip_table_creation=not create,
        )

    def _check_writable(self) -> None:
        if self.is_read_only:
            raise InputError(
                f"{self.location} is read-only: copy its folder to a place where you may write"
            )

    def _start_engine(self, source: Location) -> None:
        try:
            self._engine = sa.create_engine(
                source.url,
                connect_args=self.backend.connect_args(),
                poolclass=sa.NullPool,
                hide_parameters=True,
            )
        except ArgumentError:
            raise InputError(f"the host and port options of {source} cannot be read") from None
        if not source.is_postgres and source.file is None:
            self._anchor = self._engine.connect()  # It lives only while some connection does.

    def _open(self, create: bool) -> None:
        if create:
            self._check_writable()
        try:
            if self.location.is_postgres:
                self._connect()  # Once only: waiting would hide a wrong URL or password.
            self._persist(lambda: self._prepare(create))
        except DBAPIError as error:
            is_damage = self.backend.respond(error).error is failures.Damaged
            kind = failures.Damaged if is_damage else InputError
            raise kind(f"cannot open {self.location}: {self._explain(error)}") from None
        except UnicodeDecodeError:
            if self.location.is_postgres:
                raise
            # SQLite's message quotes the damaged definition of a table.
            raise failures.Damaged(f"{self.location} is damaged: {failures.RESTORE}") from None

    def _prepare(self, create: bool) -> None:
        if file := self.location.file:
            self._attempt(lambda connection: sqlite_file.check_whole(connection, file), False)
        found = self._attempt(schema.inspect, write=False)
        if found is TableState.CURRENT:
            return
        if found is TableState.ABSENT and not create:
            raise InputError(f"{self.location} holds no autopu study: submit one first")
        if self.is_read_only:
            self._copy_to_memory()
            self._attempt(migrations.upgrade, write=True)
            return
        try:
            self._upgrade()
        except BaseException:
            self._disconnect()  # This frees the schema's lock.
            raise

    def _upgrade(self) -> None:
        """Optuna's tables come first, so that where ours exist, all do."""
        connection = self._connect()
        with self.backend.schema_lock(connection):
            if self._attempt(schema.inspect, write=False) is TableState.ABSENT:
                if self.location.file:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    connection.commit()
                self.optuna_storage(create=True).engine.dispose()
            self._attempt(migrations.upgrade, write=True)

    def _copy_to_memory(self) -> None:
        """A read-only file of an earlier version is upgraded in a copy."""
        original = _driver(self._connect())
        self._start_engine(in_memory())
        assert self._anchor is not None
        original.backup(_driver(self._anchor))
        self._disconnect()

    def _connect(self) -> sa.Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
            self.session += 1
            try:
                self.backend.configure(self._connection)
                self._connection.commit()
            except BaseException:
                self._disconnect()
                raise
        return self._connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()  # Closes the socket without a word to a server that is gone.
            connection.close()

    def _attempt(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        connection = self._connect()
        try:
            with connection.begin():
                self.backend.begin(connection, write=write)
                return work(connection)
        except BaseException as error:
            self.backend.rolled_back()
            # A signal can strike anywhere, and leave the connection half in a transaction.
            if connection.invalidated or not isinstance(error, Exception):
                self._disconnect()
            raise

    def _transact(self, work: Callable[[sa.Connection], T], *, write: bool) -> T:
        try:
            return self._persist(lambda: self._attempt(work, write))
        except DBAPIError as error:
            kind = self.backend.respond(error).error
            raise kind(f"{self.location} failed: {self._explain(error)}") from None

    def _explain(self, error: DBAPIError) -> str:
        return "; ".join(filter(None, [failures.reason(error), self.backend.respond(error).cure]))

    def _persist(self, action: Callable[[], T]) -> T:
        since, pause = math.inf, 0.05
        said: dict[str, float] = {}  # When each reason was last logged.
        while True:
            started = time.monotonic()
            try:
                result = action()
            except DBAPIError as error:
                response, now = self.backend.respond(error), time.monotonic()
                if not response.wait or max(now - since, 0) >= self.patience:
                    raise
                since, reason = min(since, now), self._explain(error)
                if now - said.get(reason, -math.inf) >= _REMINDER_SECONDS:
                    said[reason] = now
                    log.warning("Waiting for %s: %s", self.location, reason)
                if response.reconnect:
                    self._disconnect()
                time.sleep(pause)
                pause, self.last_outage = min(2 * pause, 2.0), time.monotonic()
                self.outage_seconds += self.last_outage - started
            else:
                if since != math.inf:
                    log.warning("%s answers again", self.location)
                return result

"""What differs between PostgreSQL and SQLite: connecting, locking and the clock.

A worker shows that it lives by holding a lock that dies with its process.
"""

import itertools
import os
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from autopu_optuna.service import failures
from autopu_optuna.service.location import Location

_SCHEMA_LOCK = 0x6175_746F_7075  # "autopu"; worker ids lie above it.
_POSTGRES_SOCKET = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
    "application_name": "autopu",
    "client_encoding": "utf8",  # So that the server says which character it lacks.
}
# The server drops a client that froze inside a transaction or vanished, and frees its locks.
_POSTGRES_SESSION = (
    "SET idle_in_transaction_session_timeout = '20s'; SET tcp_keepalives_idle = 10; "
    "SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000; "
    "SET default_transaction_isolation = 'read committed'; SET extra_float_digits = 3"
)


class Backend(ABC):
    def __init__(self, location: Location) -> None:
        self.location = location
        self.worker_id: int | None = None

    @abstractmethod
    def connect_args(self) -> dict[str, Any]: ...

    @abstractmethod
    def configure(self, connection: sa.Connection) -> None:
        """Prepare each new connection."""

    @abstractmethod
    def begin(self, connection: sa.Connection, *, write: bool) -> None: ...

    @abstractmethod
    def schema_lock(self, connection: sa.Connection) -> AbstractContextManager[object]: ...

    @abstractmethod
    def appear(self, connection: sa.Connection) -> int:
        """Take this worker's lock unless it is held already, and return the worker's id."""

    @abstractmethod
    def is_present(self, connection: sa.Connection, worker_id: int) -> bool: ...

    @abstractmethod
    def now(self, connection: sa.Connection) -> float:
        """Seconds on a clock that all workers share."""

    @abstractmethod
    def respond(self, error: DBAPIError) -> failures.Response: ...

    @abstractmethod
    def leave(self) -> None: ...


class Postgres(Backend):
    _locked_on: sa.Connection | None = None

    def connect_args(self) -> dict[str, Any]:
        given, defaults = self.location.url.query, dict(_POSTGRES_SOCKET)
        hosts = given.get("host", "")
        if ("," in hosts or isinstance(hosts, tuple)) and "PGTARGETSESSIONATTRS" not in os.environ:
            defaults["target_session_attrs"] = "read-write"  # Of several hosts, find the primary.
        return {name: value for name, value in defaults.items() if name not in given}

    def configure(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(_POSTGRES_SESSION)

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        if self.worker_id is not None:
            self.appear(connection)

    @contextmanager
    def schema_lock(self, connection: sa.Connection) -> Iterator[None]:
        connection.execute(sa.select(sa.func.pg_advisory_lock(_SCHEMA_LOCK)))
        connection.commit()
        yield  # After a failure the connection is closed, which frees the lock.
        connection.execute(sa.select(sa.func.pg_advisory_unlock(_SCHEMA_LOCK)))
        connection.commit()

    def appear(self, connection: sa.Connection) -> int:
        if self.worker_id is None:
            self.worker_id = 2**61 + secrets.randbits(60)
        if self._locked_on is not connection:
            # After a cut link the old session may hold the lock for a while yet.
            taken = connection.scalar(sa.select(sa.func.pg_try_advisory_lock(self.worker_id)))
            self._locked_on = connection if taken else None
        return self.worker_id

    def is_present(self, connection: sa.Connection, worker_id: int) -> bool:
        return not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock_shared(worker_id)))

    def now(self, connection: sa.Connection) -> float:
        query = "SELECT extract(epoch FROM clock_timestamp())"
        return float(connection.exec_driver_sql(query).scalar_one())

    def respond(self, error: DBAPIError) -> failures.Response:
        return failures.to_postgres(error)

    def leave(self) -> None:
        self.worker_id = self._locked_on = None


class SQLite(Backend):
    _held: BaseFileLock | None = None

    def connect_args(self) -> dict[str, Any]:
        return {"timeout": 2, "isolation_level": None, "check_same_thread": False}

    def configure(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
        connection.exec_driver_sql("PRAGMA journal_size_limit = 16777216")

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _lock(self, name: object) -> BaseFileLock:
        assert self.location.file is not None
        file = self.location.file.resolve()
        folder = Path(file.parent, f".{file.name}-locks")
        folder.mkdir(exist_ok=True)
        return FileLock(folder / str(name), thread_local=False)

    def schema_lock(self, connection: sa.Connection) -> AbstractContextManager[object]:
        return self._lock("schema") if self.location.file else nullcontext()

    def _try(self, worker_id: int) -> BaseFileLock | None:
        lock = self._lock(worker_id)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock

    def appear(self, connection: sa.Connection) -> int:
        if self.worker_id is None:
            # The first free number, so that lock files are reused and need no removal.
            for number in itertools.count():
                self._held = self._try(number) if self.location.file else None
                if self._held or not self.location.file:
                    self.worker_id = number
                    break
        assert self.worker_id is not None
        return self.worker_id

    def is_present(self, connection: sa.Connection, worker_id: int) -> bool:
        if free := self._try(worker_id):
            free.release()
        return free is None

    def now(self, connection: sa.Connection) -> float:
        return time.time()

    def respond(self, error: DBAPIError) -> failures.Response:
        return failures.to_sqlite(error)

    def leave(self) -> None:
        if self._held:
            self._held.release()
        self.worker_id = self._held = None

"""What differs between PostgreSQL and SQLite: connecting, locking and the clock.

A worker shows that it lives by holding a lock that dies with its process.
"""

import itertools
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles

from autopu_optuna.storage import failures, sqlite_file
from autopu_optuna.storage.location import Location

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

_CHANNEL = "autopu_work_"
_NOTIFY = sa.text("SELECT pg_notify(:channel, :key)")
_WORKER_LOCKS = (
    "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' "
    "AND mode = 'ExclusiveLock' AND granted AND objsubid = 1 AND classid::bigint >> 28 = 2 "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class _Now(sa.FunctionElement[float]):
    type = sa.Double()
    inherit_cache = True


@compiles(_Now, "postgresql")
def _now_in_postgres(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


@compiles(_Now, "sqlite")
def _now_in_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


class _NoWaitForDisk(sa.FunctionElement[Any]):
    inherit_cache = True


@compiles(_NoWaitForDisk, "postgresql")
def _no_wait_in_postgres(*_: Any, **__: Any) -> str:
    return "set_config('synchronous_commit', 'off', true)"


@compiles(_NoWaitForDisk, "sqlite")
def _no_wait_in_sqlite(*_: Any, **__: Any) -> str:
    return "NULL"


# Selecting this speeds up the commit of a transaction that a crash may undo at no cost.
NO_WAIT_FOR_DISK = _NoWaitForDisk()
NOW = _Now()  # Seconds since 1970, on a clock that all workers share.


def announce_work(connection: sa.Connection, study_key: str, worker_id: int = 0) -> None:
    """Wake that worker, or all idle ones, when this transaction commits. On SQLite they poll."""
    if connection.dialect.name == "postgresql":
        connection.execute(_NOTIFY, {"channel": f"{_CHANNEL}{worker_id}", "key": study_key})


class Backend(ABC):
    def __init__(self, location: Location) -> None:
        self.location = location
        self.worker_id: int | None = None
        self.writes_durably = False

    @abstractmethod
    def connect_args(self) -> dict[str, Any]: ...

    @abstractmethod
    def configure(self, connection: sa.Connection) -> None:
        """Prepare each new connection."""

    @abstractmethod
    def begin(self, connection: sa.Connection, *, write: bool) -> None: ...

    @abstractmethod
    def rolled_back(self) -> None:
        """Forget what a failed transaction had set up."""

    @abstractmethod
    def schema_lock(self, connection: sa.Connection) -> AbstractContextManager[object]: ...

    @abstractmethod
    def appear(self, connection: sa.Connection) -> int:
        """Take this worker's lock unless it is held already, and return the worker's id."""

    @abstractmethod
    def other_workers(self, connection: sa.Connection) -> set[int]:
        """The ids of the living workers besides this one."""

    def now(self, connection: sa.Connection) -> float:
        return connection.execute(sa.select(NOW)).scalar_one()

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

    def rolled_back(self) -> None:
        self._locked_on = None  # The lock outlasts a rollback, but LISTEN does not.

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
            connection.exec_driver_sql(f"LISTEN {_CHANNEL}0; LISTEN {_CHANNEL}{self.worker_id}")
            self._locked_on = connection if taken else None
        return self.worker_id

    def other_workers(self, connection: sa.Connection) -> set[int]:
        return set(connection.exec_driver_sql(_WORKER_LOCKS).scalars()) - {self.worker_id}

    def respond(self, error: DBAPIError) -> failures.Response:
        return failures.to_postgres(error)

    def leave(self) -> None:
        self.worker_id = self._locked_on = None


class SQLite(Backend):
    _held: BaseFileLock | None = None

    def connect_args(self) -> dict[str, Any]:
        return {"timeout": 2, "isolation_level": None, "check_same_thread": False}

    def configure(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_size_limit = 16777216")

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        if write:
            level = "FULL" if self.writes_durably else "NORMAL"
            connection.exec_driver_sql(f"PRAGMA synchronous = {level}")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def rolled_back(self) -> None:
        pass

    def _locks(self) -> Path:
        assert self.location.file is not None
        folder = sqlite_file.locks_folder(self.location.file)
        mode = self.location.file.stat().st_mode & 0o666
        folder.mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)  # Whoever may read may enter.
        return folder

    def _lock(self, name: object) -> BaseFileLock:
        assert self.location.file is not None
        mode = self.location.file.stat().st_mode & 0o666
        return FileLock(self._locks() / str(name), thread_local=False, mode=mode)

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

    def other_workers(self, connection: sa.Connection) -> set[int]:
        if self.location.file is None:
            return set()
        numbers = {int(file.name) for file in self._locks().iterdir() if file.name.isdigit()}
        return {n for n in numbers if n != self.worker_id and not self._is_free(n)}

    def _is_free(self, worker_id: int) -> bool:
        if lock := self._try(worker_id):
            lock.release()
        return lock is not None

    def respond(self, error: DBAPIError) -> failures.Response:
        return failures.to_sqlite(error)

    def leave(self) -> None:
        if self._held:
            self._held.release()
        self.worker_id = self._held = None

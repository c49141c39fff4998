"""One connection to a storage, with transactions that wait out an outage."""

import logging
import math
import time
from collections.abc import Callable
from typing import Self, TypeVar

import sqlalchemy as sa
from optuna.storages import RDBStorage
from sqlalchemy.exc import ArgumentError, DBAPIError

from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.service import optuna_tables, own_tables
from autopu_optuna.service.backends import Postgres, SQLite
from autopu_optuna.service.location import Location

T = TypeVar("T")
log = logging.getLogger(__name__)


class Database:
    """`patience` is how many seconds of outage a transaction waits before it fails."""

    def __init__(self, location: Location, *, create: bool = False, patience: float = 30) -> None:
        self.location = location
        self.patience = patience
        self.backend = Postgres(location) if location.is_postgres else SQLite(location)
        self._connection: sa.Connection | None = None
        self.last_outage = -math.inf  # When it ended, by `time.monotonic`.
        _check_file(location, create)
        try:
            self._engine = sa.create_engine(
                location.url,
                connect_args=self.backend.connect_args(),
                poolclass=sa.NullPool,
                hide_parameters=True,
            )
        except ArgumentError:
            raise InputError(f"the host and port options of {location} cannot be read") from None
        # A database in memory lives only while some connection to it does.
        self._anchor = None if location.is_postgres or location.file else self._engine.connect()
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
        self._disconnect()
        self.backend.leave()
        if self._anchor is not None:
            self._anchor.close()

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        return self._transact(work, write=False)

    def write(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` in one transaction. It may run again, so it changes nothing else."""
        return self._transact(work, write=True)

    def optuna_storage(self, *, create: bool = False) -> RDBStorage:
        """Optuna's own view of this database. The caller disposes of its `engine`."""
        arguments = self.backend.connect_args() if self.location.is_postgres else {"timeout": 60}
        return RDBStorage(
            self.location.optuna_url,
            engine_kwargs={
                "connect_args": arguments,
                "pool_pre_ping": True,
                "poolclass": sa.QueuePool,
            },
            skip_table_creation=not create,
        )

    def _open(self, create: bool) -> None:
        try:
            if self.location.is_postgres:
                self._connect()  # Once only: waiting would hide a wrong URL or password.
            self._persist(lambda: self._prepare(create))
        except DBAPIError as error:
            cure = "check the URL, the password and the server"
            raise InputError(
                f"cannot open {self.location}: {_reason(error)}; "
                + (cure if self.location.is_postgres else "name a study's own SQLite file")
            ) from None
        self.read(optuna_tables.check_version)

    def _prepare(self, create: bool) -> None:
        missing = self._missing_tables()
        if not missing:
            return
        # A storage that has only some of them is an earlier version's, and gets the others.
        if not create and own_tables.blobs in missing:
            raise InputError(f"{self.location} holds no autopu study: submit one first")
        self._create_tables()

    def _missing_tables(self) -> list[sa.Table]:
        """Ours are created after Optuna's, so with them all else exists."""
        connection = self._connect()
        inspector = sa.inspect(connection)
        missing = [table for table in own_tables.ALL if not inspector.has_table(table.name)]
        connection.rollback()
        return missing

    def _create_tables(self) -> None:
        connection = self._connect()
        with self.backend.schema_lock(connection):
            if not self._missing_tables():
                return
            if self.location.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            self.optuna_storage(create=True).engine.dispose()
            for table in own_tables.ALL:
                table.create(connection, checkfirst=True)
            connection.commit()

    def _connect(self) -> sa.Connection:
        if self._connection is None:
            self._connection = self._engine.connect()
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
            # A signal can strike anywhere, and leave the connection half in a transaction.
            if connection.invalidated or not isinstance(error, Exception):
                self._disconnect()
            raise

    def _transact(self, work: Callable[[sa.Connection], T], *, write: bool) -> T:
        try:
            return self._persist(lambda: self._attempt(work, write))
        except DBAPIError as error:
            raise AutoPUError(f"{self.location} failed: {_reason(error)}") from None

    def _persist(self, action: Callable[[], T]) -> T:
        since, pause = math.inf, 0.05
        while True:
            try:
                result = action()
            except DBAPIError as error:
                waited = time.monotonic() - since
                if not self.backend.is_passing(error) or max(waited, 0) >= self.patience:
                    raise
                if since == math.inf:
                    since = time.monotonic()
                    log.warning("Waiting for %s: %s", self.location, _reason(error))
                if self.location.is_postgres:
                    self._disconnect()
                time.sleep(pause)
                pause, self.last_outage = min(2 * pause, 2.0), time.monotonic()
            else:
                if since != math.inf:
                    log.warning("%s answers again", self.location)
                return result


def _check_file(location: Location, create: bool) -> None:
    if location.file is None or location.file.exists():
        return
    if not create:
        raise InputError(f"there is no study at {location}: name a fit's output folder or a URL")
    try:
        location.file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {location.file.parent}: {error.strerror}; choose another folder"
        ) from None


def _reason(error: DBAPIError) -> str:
    return (str(error.orig).strip() or type(error.orig).__name__).splitlines()[0]

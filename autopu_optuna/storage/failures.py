"""What each kind of database error means for us: wait and try again, or stop and name the cure."""

from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from autopu_optuna.errors import AutoPUError, InputError

RESTORE = "restore it from a backup, or start the study anew in another storage"


class Damaged(InputError):
    """What was read from a storage is not what was written to it."""


@dataclass(frozen=True)
class Response:
    """With `wait`, the transaction is tried again. Otherwise it ends with an `error`.

    A new connection may reach another host or get new settings, but it drops the worker's lock.
    """

    wait: bool
    cure: str = ""
    error: type[AutoPUError] = AutoPUError
    reconnect: bool = False


_UNREACHABLE = Response(True, "check the URL, the password and the server", reconnect=True)
_READ_ONLY = Response(True, "promote the server, or name the primary", reconnect=True)
_STOP = Response(False)

# By SQLSTATE, or by its class, which is its first two characters. Any other class is a mistake in
# a statement or in the data, which no waiting mends.
_POSTGRES = {
    "08": _UNREACHABLE,
    "22021": Response(False, "use a database whose encoding is UTF8", InputError),
    "22P05": Response(False, "use a plainer name, or a database in UTF8", InputError),
    "25006": _READ_ONLY,
    "25P03": Response(True),  # This client froze inside a transaction.
    "25P04": Response(True, "if this lasts, raise transaction_timeout"),
    "28": _UNREACHABLE,
    "3D": _UNREACHABLE,
    "3F": Response(False, "create the schema that search_path names", InputError),
    "40": Response(True),  # A deadlock, or a conflict with a replica's recovery.
    "42501": Response(
        False,
        "this role needs CREATE on the schema for the first use, to own the tables for an upgrade,"
        " and otherwise the right to read and write them",
        InputError,
    ),
    "42P01": Response(False, f"a table was dropped from the database: {RESTORE}"),
    "53": Response(True, "the server is short of memory or connections"),
    "53100": Response(True, "free some space on the server's disk"),
    "55": Response(True),
    "55P03": Response(True, "another session holds a lock for longer than lock_timeout"),
    "57": Response(True),  # The server is stopping or starting.
    "57014": Response(True, "if this lasts, raise statement_timeout", reconnect=True),
    "58": Response(True, "check the server's disk"),
    "72": Response(True),  # The snapshot is too old.
    "F0": Response(True, "check the server's configuration"),
    "XX001": Response(False, f"the database is damaged: {RESTORE}", Damaged),
    "XX002": Response(False, "an index is damaged: REINDEX the database", Damaged),
}
_NOT_WRITABLE = Response(False, "copy its folder to a place where you may write", InputError)
_DAMAGED_FILE = Response(False, f"the file is damaged: {RESTORE}", Damaged)
# Damage to a text or to a table's definition has no error code of its own.
_SIGNS_OF_DAMAGE = ("Could not decode to UTF-8", "no such column", "no such table")
_SQLITE = {
    "BUSY": Response(True),
    "CANTOPEN": _NOT_WRITABLE,
    "CORRUPT": _DAMAGED_FILE,
    "FULL": Response(False, "free some space and run this again: finished trials are kept"),
    "IOERR": Response(False, "check that the disk has space, and run this again"),
    "LOCKED": Response(True),
    "NOTADB": Response(False, "name a study's own SQLite file", InputError),
    "PROTOCOL": Response(True),
    "READONLY": _NOT_WRITABLE,
}


def to_postgres(error: DBAPIError) -> Response:
    code = getattr(error.orig, "pgcode", None)
    if code is None:  # The server never answered, or refused the connection.
        return _UNREACHABLE if isinstance(error, OperationalError | InterfaceError) else _STOP
    otherwise = _UNREACHABLE if error.connection_invalidated else _STOP
    return _POSTGRES.get(code) or _POSTGRES.get(code[:2], otherwise)


def to_sqlite(error: DBAPIError) -> Response:
    if str(error.orig).startswith(_SIGNS_OF_DAMAGE):
        return _DAMAGED_FILE
    name = getattr(error.orig, "sqlite_errorname", None) or "SQLITE_ERROR"
    return _SQLITE.get(name.split("_")[1], _STOP)


def reason(error: DBAPIError) -> str:
    """One line. Where libpq tried several hosts, it has the answer of each."""
    lines = (str(error.orig).strip() or type(error.orig).__name__).splitlines()
    hosts = [line for line in lines[1:] if line.startswith("connection to server")]
    first = lines[0].partition(" with text '")[0]  # SQLite quotes all that it cannot decode.
    return "; ".join(dict.fromkeys([first, *hosts]))

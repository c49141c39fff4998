"""Where a storage is: from what the user typed to a URL, and back to text without a password."""

import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlencode

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from autopu_optuna.errors import InputError

STUDY_FILE = "study.db"
_POSTGRES = ("postgres", "postgresql", "postgresql+psycopg2", "postgresql+psycopg")
_FORMS = "give postgresql://USER:PASSWORD@HOST/DATABASE, sqlite:///FILE or a fit's output folder"
# Anything that could hold a password counts as a URL, so that no message repeats it as a path.
_URL_LIKE = re.compile(r"://|:.*@|password=", re.IGNORECASE)
_PATH_START = re.compile(r"[A-Za-z]:[\\/](?!/)|\.{0,2}[\\/](?!/)")  # C:\, \\server, / or ./
# libpq takes a list of hosts, and a socket's folder, where SQLAlchemy takes one host's name.
_HOST_LIST = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^/?@]*[,%][^/?@]*)([/?][^@]*)?")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]*))(?::(\d*))?")


@dataclass(frozen=True)
class Location:
    """`file` is set for an SQLite database on disk."""

    url: URL = field(repr=False)
    file: Path | None = None

    @property
    def is_postgres(self) -> bool:
        return self.url.get_backend_name() == "postgresql"

    @property
    def is_read_only(self) -> bool:
        """Whether it is an SQLite file that this user may not write, nor put a log beside."""
        if self.file is None or not os.path.exists(self.file):
            return False
        return not all(os.access(path, os.W_OK) for path in (self.file, self.file.resolve().parent))

    def for_reading(self) -> "Location":
        """The same SQLite file, opened in a way that creates no other file."""
        assert self.file is not None
        file = self.file.resolve()
        # With no write-ahead log, the file holds everything, and SQLite must not look for one.
        options = {"mode": "ro"} if Path(f"{file}-wal").exists() else {"immutable": "1"}
        url = URL.create("sqlite", database=file.as_uri(), query=options | {"uri": "true"})
        return Location(url, self.file)

    @property
    def optuna_url(self) -> str:
        """With the password. Optuna formats the URL as a template, so braces are doubled."""
        text = self.url.render_as_string(hide_password=False)
        return text.replace("{", "{{").replace("}", "}}")

    def __str__(self) -> str:
        if not self.is_postgres:
            return str(self.file or "memory")
        shown = self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        if self.url.host is None and isinstance(hosts := self.url.query.get("host"), str):
            return f"{shown} on {hosts}"
        return shown


def in_memory() -> Location:
    query = {"mode": "memory", "cache": "shared", "uri": "true"}
    return Location(URL.create("sqlite", database=f"file:{uuid.uuid4().hex}", query=query))


def locate(storage: str | os.PathLike[str]) -> Location:
    """Accept a PostgreSQL or SQLite URL, an SQLite file, or a folder that holds `study.db`."""
    if not isinstance(storage, str | os.PathLike):
        raise InputError(f"the storage is a {type(storage).__name__}: {_FORMS}")
    text = os.fspath(storage)
    if not text:
        raise InputError(f"the storage is empty: {_FORMS}")
    if isinstance(storage, os.PathLike) or not _is_url(text):
        path = Path(text).expanduser()
        is_file = path.is_file() or (not path.is_dir() and path.suffix in (".db", ".sqlite"))
        return _sqlite(path if is_file else path / STUDY_FILE)
    url = _parse(text)
    if url.drivername in _POSTGRES:
        return Location(_with_a_port_for_each_host(url).set(drivername="postgresql+psycopg2"))
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(Path(str(url.database)))
    raise InputError(f"this {url.drivername} URL is not a supported storage: {_FORMS}")


def _is_url(text: str) -> bool:
    return bool(_URL_LIKE.search(text)) and ("://" in text or not _PATH_START.match(text))


def _with_hosts_as_options(text: str) -> str:
    """`//a:1,b:2/db` as `///db?host=a,b&port=1,2`. Raises ValueError on a port that is none."""
    if not (parts := _HOST_LIST.fullmatch(text)):
        return text
    start, hosts, rest = parts.groups("")
    found = [_HOST.fullmatch(host) for host in hosts.split(",")]
    if not all(found):
        raise ValueError("a port is no number")
    options = {"host": ",".join(unquote(each[1] or each[2]) for each in found if each)}
    if any(ports := [each[3] or "" for each in found if each]):
        options["port"] = ",".join(ports)
    return f"{start}{rest}{'&' if '?' in rest else '?'}{urlencode(options)}"


def _with_a_port_for_each_host(url: URL) -> URL:
    """libpq lets one port stand for all, and SQLAlchemy does not."""
    hosts, port = url.query.get("host"), url.query.get("port")
    if isinstance(hosts, str) and isinstance(port, str) and "," not in port:
        return url.update_query_dict({"port": ",".join([port] * len(hosts.split(",")))})
    return url


def _parse(text: str) -> URL:
    # A second @ would move part of the password into the host's name, which messages show.
    if text.count("@") > 1 and not text.startswith("sqlite"):
        raise InputError("the storage URL has more than one @: write @ in a password as %40")
    try:
        url = make_url(_with_hosts_as_options(text))
        if url.drivername != "sqlite":
            text.encode()  # Fails on bytes that were no text, which the driver cannot send.
    except (ArgumentError, ValueError):
        url = None
    if (
        url is None
        or "\0" in unquote(text)
        or (url.drivername != "sqlite" and _is_garbled(text, url))
    ):
        raise InputError(f"the storage URL cannot be read: {_FORMS}")
    return url


def _is_garbled(text: str, url: URL) -> bool:
    """Whether a slip, such as a third slash, put the password in a part that messages show."""
    hosts = str(url.query.get("host", url.host))
    parts = " ".join([url.password or "", url.host or "", hosts, url.database or "", *url.query])
    return ("@" in text and url.username is None) or "password=" in parts.lower()


def _sqlite(path: Path) -> Location:
    path = path.absolute()
    return Location(URL.create("sqlite", database=str(path)), path)

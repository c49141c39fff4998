"""Where a storage is: from what the user typed to a URL, and back to text without a password."""

import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from autopu_optuna.errors import InputError

STUDY_FILE = "study.db"
_POSTGRES = ("postgres", "postgresql", "postgresql+psycopg2", "postgresql+psycopg")
_FORMS = "give postgresql://USER:PASSWORD@HOST/DATABASE, sqlite:///FILE or a fit's output folder"
# Anything that could hold a password counts as a URL, so that no message repeats it as a path.
_URL_LIKE = re.compile(r"://|:.*@|password=", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    """`file` is set for an SQLite database on disk."""

    url: URL = field(repr=False)
    file: Path | None = None

    @property
    def is_postgres(self) -> bool:
        return self.url.get_backend_name() == "postgresql"

    @property
    def optuna_url(self) -> str:
        """With the password. Optuna formats the URL as a template, so braces are doubled."""
        text = self.url.render_as_string(hide_password=False)
        return text.replace("{", "{{").replace("}", "}}")

    def __str__(self) -> str:
        if not self.is_postgres:
            return str(self.file or "memory")
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)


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
    if isinstance(storage, os.PathLike) or not _URL_LIKE.search(text):
        path = Path(text).expanduser()
        is_file = path.is_file() or (not path.is_dir() and path.suffix in (".db", ".sqlite"))
        return _sqlite(path if is_file else path / STUDY_FILE)
    url = _parse(text)
    if url.drivername in _POSTGRES:
        return Location(url.set(drivername="postgresql+psycopg2"))
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(Path(str(url.database)))
    raise InputError(f"this {url.drivername} URL is not a supported storage: {_FORMS}")


def _parse(text: str) -> URL:
    # A second @ would move part of the password into the host's name, which messages show.
    if text.count("@") > 1 and not text.startswith("sqlite"):
        raise InputError("the storage URL has more than one @: write @ in a password as %40")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or (url.drivername != "sqlite" and _is_garbled(text, url)):
        raise InputError(f"the storage URL cannot be read: {_FORMS}")
    return url


def _is_garbled(text: str, url: URL) -> bool:
    """Whether a slip, such as a third slash, put the password in a part that messages show."""
    parts = " ".join([url.password or "", url.host or "", url.database or "", *url.query])
    return ("@" in text and url.username is None) or "password=" in parts.lower()


def _sqlite(path: Path) -> Location:
    path = path.absolute()
    return Location(URL.create("sqlite", database=str(path)), path)

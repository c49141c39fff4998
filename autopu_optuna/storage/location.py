"""Where a storage is: from what the user typed to a URL, and back to text without a password."""

import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL

from autopu_optuna.errors import InputError
from autopu_optuna.urls import is_url, parse_url, sqlite_uri

STUDY_FILE = "study.db"
_FORMS = "give postgresql://USER:PASSWORD@HOST/DATABASE, sqlite:///FILE or a fit's output folder"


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
        url = URL.create("sqlite", database=sqlite_uri(file), query=options | {"uri": "true"})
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
    if not is_url(storage):
        path = Path(text).expanduser()
        is_file = path.is_file() or (not path.is_dir() and path.suffix in (".db", ".sqlite"))
        return _sqlite(path if is_file else path / STUDY_FILE)
    url = parse_url(text, _FORMS)
    return _sqlite(Path(str(url.database))) if url.drivername == "sqlite" else Location(url)


def _sqlite(path: Path) -> Location:
    path = path.absolute()
    return Location(URL.create("sqlite", database=str(path)), path)

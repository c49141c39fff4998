"""Checks of an SQLite file, which unlike a server gets copied, cut short and edited."""

import os
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from autopu_optuna.errors import InputError
from autopu_optuna.permissions import Inputs, create_restricted, restrict
from autopu_optuna.storage.failures import RESTORE, Damaged

_found_whole: set[Path] = set()


def check_exists(file: Path, *, create: bool) -> None:
    """With `create`, make its folder where that is missing."""
    if file.exists():
        return
    if not create:
        raise InputError(f"there is no study at {file}: name a fit's output folder or a URL")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {file.parent}: {error.strerror}; choose another folder"
        ) from None
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"cannot write to {file.parent}: choose another folder")


def restrict_storage(file: Path, inputs: Inputs) -> None:
    """Before `inputs` are stored in it, close the file to those who cannot read them.

    It is created if it is missing. SQLite gives a new log the file's mode.
    """
    check_exists(file, create=True)
    file = file.resolve()
    create_restricted(file, inputs)
    locks = locks_folder(file)
    for path in (Path(f"{file}-wal"), Path(f"{file}-shm"), locks, *locks.glob("*")):
        with suppress(FileNotFoundError):  # The log goes when its last connection closes.
            restrict(path, inputs, file.parent)


def locks_folder(file: Path) -> Path:
    file = file.resolve()
    return Path(file.parent, f".{file.name}-locks")


def check_whole(connection: sa.Connection, file: Path) -> None:
    """Raise Damaged if it is cut short or its structure is broken. Checksums cover the content."""
    connection.exec_driver_sql("PRAGMA schema_version")  # It fails if the file is no database.
    page = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
    log = Path(f"{file.resolve()}-wal")
    # SQLite reads the missing end of a page as zeros. A log may hold that page, though.
    if file.stat().st_size % page and not (log.exists() and log.stat().st_size):
        raise Damaged(f"{file} is damaged, as its end is missing: {RESTORE}")
    if file not in _found_whole:  # This reads the whole file, so once is enough for a process.
        if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
            raise Damaged(f"{file} is damaged: {RESTORE}")
        _found_whole.add(file)

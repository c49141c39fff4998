"""What we write is no more open than the files that it was made from."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from autopu_optuna.errors import InputError

# Paths, as the user gave them, or database URLs. Only files on this machine have permissions.
Inputs = Sequence[str | os.PathLike[str]]

_SQLITE_URL = "sqlite:///"


def allowed_mode(inputs: Inputs, folder: Path, group: int | None = None) -> int:
    """The permission bits that a file in `folder` may have: 0o777, 0o770 or 0o700.

    `group` is the file's, by default the one that a new file gets there.
    """
    folder = folder.resolve()
    if group is None:
        group = _group_of_new_files(folder)
    allowed = 0o777
    for file in _files(inputs):
        allowed &= _admitted(file, stat.S_IRGRP, stat.S_IROTH, group)
        for parent in file.parents:
            if not folder.is_relative_to(parent):  # Otherwise it guards the results too.
                allowed &= _admitted(parent, stat.S_IXGRP, stat.S_IXOTH, group)
    return allowed


def restrict(path: Path, inputs: Inputs, folder: Path) -> None:
    """Close `path`, which is or will be in `folder`, to those who cannot read every input."""
    status = path.stat()
    excess = status.st_mode & 0o777 & ~allowed_mode(inputs, folder, status.st_gid)
    if not excess:
        return
    try:
        path.chmod(stat.S_IMODE(status.st_mode) & ~excess)
    except PermissionError:
        raise InputError(
            f"{folder / path.name} is open to people who cannot read the input, and you may not "
            "change that: write to a folder of your own, or let them read the input"
        ) from None


def create_restricted(file: Path, inputs: Inputs) -> None:
    """Create an empty `file` unless it exists, and restrict it."""
    if not file.exists():
        file.touch(0o666 & allowed_mode(inputs, file.parent))
    restrict(file, inputs, file.parent)


def _files(inputs: Inputs) -> list[Path]:
    files = []
    for source in inputs:
        name = os.fspath(source)
        if name.startswith(_SQLITE_URL):
            name = name.removeprefix(_SQLITE_URL).partition("?")[0]
        if os.path.exists(name := os.path.expanduser(name)):
            files.append(Path(name).resolve())
    return files


def _admitted(path: Path, group_bit: int, others_bit: int, group: int) -> int:
    """The bits for those classes of a file of `group` whose members all pass `path`."""
    status = path.stat()
    if not status.st_mode & group_bit:
        return 0o700
    if status.st_mode & others_bit:
        return 0o777
    return 0o770 if status.st_gid == group else 0o700


def _group_of_new_files(folder: Path) -> int:
    status = folder.stat()
    if status.st_mode & stat.S_ISGID or not hasattr(os, "getegid"):
        return status.st_gid
    return os.getegid()

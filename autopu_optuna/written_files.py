"""The one rule for the files that we write: replace only what we wrote and nobody has changed.

Files are written in sets, such as a fit's results, which change together or not at all. A hidden
record beside them holds the name and digest of each. Any other file keeps its name, and ours takes
the next free one, such as scores-2.csv.

A set may have no record, because an earlier version wrote it or it was copied without one. A file
that looks like ours then gives up its name, so that scripts find new results where they expect
them. Somebody may have edited it, so it is renamed and not removed.
"""

import hashlib
import itertools
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from filelock import FileLock

from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.permissions import Inputs, allowed_mode, restrict

T = TypeVar("T")
log = logging.getLogger(__name__)

RESULTS = "results"  # The name of the set that a fit writes. Any other is named after its file.
_PREFIX = ".autopu-writing-"
_ABANDONED_SECONDS = 24 * 3600  # A killed run leaves its hidden folder behind.
_ATTEMPTS = 5
_LONGEST_NAME = 200  # In bytes. A record's name is longer, and must stay under 255.


class Written(NamedTuple):
    """The name that a file got, and the digest of its content."""

    name: str
    digest: str


class FileSet:
    """New files wait in a hidden folder, and take the old ones' places at the end.

    `notes` says, by a file's usual name, where it went instead or what made way for it. With
    `keeps_unrecorded`, even a file that looks like ours keeps its name.
    """

    def __init__(self, folder: Path, set_name: str, hidden: Path, inputs: Inputs) -> None:
        self.folder = folder
        self.notes: dict[str, str] = {}
        self.keeps_unrecorded = False
        self.holds_old_files = False  # After an exchange that could not be undone.
        self._inputs = inputs
        self._record_file = _hidden_file(folder, set_name, "json")
        self._old_record = _read_record(self._record_file)
        self._record: dict[str, Written] = {}
        self._new, self._old = hidden / "new", hidden / "old"
        self._new.mkdir()
        self._old.mkdir()
        # What goes, with the digest that it must still have, and what is renamed.
        self._outgoing = untouched_files(folder, set_name)
        self._renamed: dict[str, str] = {}

    def add(
        self, name: str, write: Callable[[Path], object], looks_like_ours: Callable[[Path], bool]
    ) -> str:
        """Call `write` with a path, and return the name that its file will get.

        `looks_like_ours` is asked about a file in the way, if the set has no record.
        """
        with _naming("write", self.folder / name):
            write(draft := self._new / name)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            restrict(draft, self._inputs, self.folder)
            digest = _digest(draft)
            assert digest is not None
            free = next(n for n in _numbered(name) if self._take(n, digest, looks_like_ours))
        self._record[name] = Written(free, digest)
        if free in self._renamed:
            self.notes[name] = (
                f"{self.folder / free} is new. The one before it, which you may have edited, is "
                f"now {self._renamed[free]}."
            )
        elif free != name:
            self.notes[name] = (
                f"{self.folder / name} was left as it is, because it was changed or is not from "
                f"this command. The new one is {free}."
            )
        return free

    def _take(self, name: str, digest: str, looks_like_ours: Callable[[Path], bool]) -> bool:
        """Whether a new file with this digest may have the name. If so, plan to vacate it."""
        path = self.folder / name
        if name in self._outgoing or not os.path.lexists(path):
            return True
        if self._old_record or (found := _digest(path)) is None:
            return False
        if found == digest:
            self._outgoing[name] = digest
        elif not self.keeps_unrecorded and looks_like_ours(path):
            others = _numbered(f"{path.stem}-old{path.suffix}")
            self._renamed[name] = next(n for n in others if not os.path.lexists(self.folder / n))
        return name in self._outgoing or name in self._renamed

    def exchange(self) -> bool:
        """Returns False, with nothing changed, if somebody wrote a file since it was judged.

        All the old files leave before a new one comes, so that even a kill mixes none.
        """
        record = self._new / self._record_file.name
        with _naming("write", self._record_file):
            record.write_text(json.dumps(self._record), encoding="utf-8")
            restrict(record, self._inputs, self.folder)
        moves = [(self.folder / name, self._old / name) for name in self._outgoing]
        moves += [(self.folder / old, self.folder / new) for old, new in self._renamed.items()]
        if self._record_file.exists():
            moves.append((self._record_file, self._old / record.name))
        moves.append((record, self._record_file))
        moves += [(self._new / name, self.folder / got.name) for name, got in self._record.items()]
        begun: list[tuple[Path, Path]] = []
        is_done = False
        try:
            is_done = all(self._move(source, target, begun) for source, target in moves)
        finally:
            if not is_done:
                self._undo(begun)
        if is_done:
            for name in self._renamed.values():
                restrict(self.folder / name, self._inputs, self.folder)
        return is_done

    def _move(self, source: Path, target: Path, begun: list[tuple[Path, Path]]) -> bool:
        if os.path.lexists(target) or not os.path.lexists(source):
            return False
        begun.append((source, target))
        with _naming("replace", self.folder / source.name):
            source.replace(target)
            # Judged after the move, when nobody can open it any more.
            if source.parent == self.folder and source.name in self._outgoing:
                return _digest(target) == self._outgoing[source.name]
        return True

    def _undo(self, moves: list[tuple[Path, Path]]) -> None:
        self.holds_old_files = True
        try:
            for source, target in reversed(moves):
                if not os.path.lexists(source):
                    target.replace(source)
        except OSError as error:
            raise AutoPUError(
                f"cannot put the earlier results back ({error.strerror}): those that are missing "
                f"are in {self._old}"
            ) from error
        self.holds_old_files = False


def write_set(
    folder: Path, set_name: str, fill: Callable[[FileSet], T], inputs: Inputs = ()
) -> tuple[T, list[str]]:
    """Write the files that `fill` adds, in place of the set's earlier ones, or change nothing.

    They are no more open than `inputs`. If somebody saves a file meanwhile, `fill` is called again,
    because one file may name another. Returns what `fill` returned, and the set's notes.
    """
    make_folder(folder)
    lock_file = _hidden_file(folder, set_name, "lock")  # Two fits of one study end together.
    with _naming("write to", folder):
        mode = folder.stat().st_mode & 0o666 & allowed_mode(inputs, folder)
        lock = FileLock(lock_file, mode=mode).acquire()
    with lock:
        restrict(lock_file, inputs, folder)
        for left in folder.glob(f"{_PREFIX}*"):
            if left.exists() and time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
        for _ in range(_ATTEMPTS):
            with _new_set(folder, set_name, inputs) as files:
                value = fill(files)
                if files.exchange():
                    return value, list(files.notes.values())
    raise AutoPUError(
        f"the files in {folder} keep changing: stop what writes to them, and run this again"
    )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}; choose another") from None


def untouched_files(folder: Path, set_name: str) -> dict[str, str]:
    """The digest of each file of the set that is as we wrote it, by its name."""
    found = {}
    for usual, written in _read_record(_hidden_file(folder, set_name, "json")).items():
        for name in {usual, written.name}:  # The user may have given ours its usual name.
            if _digest(folder / name) == written.digest:
                found[name] = written.digest
    return found


def written_name(folder: Path, name: str) -> str:
    """The name under which the last fit or export wrote its result `name`."""
    return _read_record(_hidden_file(folder, RESULTS, "json"))[name].name


def latest_version(path: Path) -> Path:
    """The file that we last wrote as `path`. If that is under another name, warn of it."""
    records = [_hidden_file(path.parent, name, "json") for name in (RESULTS, path.name)]
    records = sorted(filter(os.path.exists, records), key=os.path.getmtime)
    written = _read_record(records[-1]).get(path.name) if records else None
    if written is None or written.name == path.name or _digest(path) == written.digest:
        return path
    ours = path.with_name(written.name)
    if _digest(ours) != written.digest:
        raise InputError(
            f"the last run wrote {ours} in place of {path.name}, and it has been changed or "
            "removed: name the file to use, or run `autopu export`"
        )
    log.warning("Using %s, which the last run wrote in place of %s.", ours, path.name)
    return ours


@contextmanager
def _new_set(folder: Path, set_name: str, inputs: Inputs) -> Iterator[FileSet]:
    with _naming("write to", folder):
        hidden = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))  # Only its owner can enter.
    files = None
    try:
        with _naming("write to", folder):
            files = FileSet(folder, set_name, hidden, inputs)
        yield files
    finally:
        if not (files and files.holds_old_files):
            shutil.rmtree(hidden, ignore_errors=True)


def _hidden_file(folder: Path, set_name: str, suffix: str) -> Path:
    if len(encoded := os.fsencode(set_name)) > _LONGEST_NAME:
        set_name = hashlib.sha256(encoded).hexdigest()
    return folder / f".autopu-{set_name}.{suffix}"


def _read_record(file: Path) -> dict[str, Written]:
    """By each file's usual name. Empty if there is no record."""
    if not os.path.exists(file):
        return {}
    try:
        entries = json.loads(file.read_bytes()).items()
        return {Path(usual).name: Written(Path(n).name, digest) for usual, (n, digest) in entries}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"cannot read {file}, the record of the files written there ({error}): delete it, or "
            "name another folder or file"
        ) from None


def _digest(path: Path) -> str | None:
    """None for anything but a plain file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _numbered(name: str) -> Iterator[str]:
    """scores.csv, scores-2.csv, scores-3.csv and so on."""
    yield name
    for number in itertools.count(2):
        yield f"{Path(name).stem}-{number}{Path(name).suffix}"


@contextmanager
def _naming(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Windows refuses to move a file that Excel has open.
        is_open = isinstance(error, PermissionError) and action == "replace"
        cure = "close it if it is open" if is_open else "check the space and your rights there"
        raise AutoPUError(
            f"cannot {action} {path}: {error.strerror or error}; {cure}, and run this again. The "
            "folder's results are unchanged"
        ) from None

"""The files of a results folder change together or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autopu_optuna.errors import AutoPUError, InputError

_PREFIX = ".autopu-writing-"
_ABANDONED_SECONDS = 24 * 3600  # A killed run leaves its hidden folder behind.


class ResultSet:
    """New files are written to a hidden folder, and take the old ones' places at the end."""

    def __init__(self, folder: Path, hidden: Path) -> None:
        self.folder = folder
        self._new, self._old = hidden / "new", hidden / "old"
        self._retired: set[str] = set()
        self.holds_old_files = False  # After an exchange that could not be undone.
        self._new.mkdir(parents=True)
        self._old.mkdir()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields the path to write to. Any file written beside it joins the set too."""
        with _naming("write", self.folder / name):
            yield self._new / name

    def retire(self, name: str) -> None:
        """This old file goes, whether or not a new one has its name."""
        self._retired.add(name)

    def _swap(self) -> None:
        """All the old files leave before a new one comes, so that even a kill mixes none."""
        new = sorted(file.name for file in self._new.iterdir())
        old = [
            name for name in sorted({*new, *self._retired}) if os.path.lexists(self.folder / name)
        ]
        for name in old:
            if (self.folder / name).is_dir():
                raise InputError(
                    f"{self.folder / name} is a folder: move it, or give another --out"
                )
        moves = [(self.folder / name, self._old / name) for name in old]
        moves += [(self._new / name, self.folder / name) for name in new]
        begun = []
        try:
            for source, target in moves:
                begun.append((source, target))
                with _naming("replace", self.folder / source.name):
                    source.replace(target)
        except BaseException:
            self._undo(begun)
            raise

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


@contextmanager
def replacing_results(folder: Path) -> Iterator[ResultSet]:
    """If the block or the exchange fails, the folder stays as it was."""
    for left in folder.glob(f"{_PREFIX}*"):
        if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
            shutil.rmtree(left, ignore_errors=True)
    hidden, results = folder / f"{_PREFIX}{secrets.token_hex(6)}", None
    try:
        with _naming("write to", folder):
            results = ResultSet(folder, hidden)
        yield results
        results._swap()
    finally:
        if not (results and results.holds_old_files):
            shutil.rmtree(hidden, ignore_errors=True)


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

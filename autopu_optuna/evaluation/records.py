"""The results file: one row for each method and fold, which several processes may append to."""

import csv
import io
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from autopu_optuna.errors import InputError
from autopu_optuna.tables import defused

Row = dict[str, Any]

# Each column, with what reads it. An empty cell is None.
COLUMNS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("key", "dataset", "method"), str),
    "hidden": float,
    "hiding": str,
    **dict.fromkeys(("seed", "fold", "folds", "tp", "fp", "fn", "tn"), int),
    **dict.fromkeys(("average_precision", "cpu_seconds"), float),
    "cache": str,
    **dict.fromkeys(("trials", "failed_trials", "training_rows", "hidden_positives"), int),
    **dict.fromkeys(("share_of_positives", "share_in_unlabelled"), float),
    **dict.fromkeys(("estimates", "genes", "curve"), json.loads),
    "shortlist_average_precision": float,
    **dict.fromkeys(("checked", "found", "found_at_top"), int),
    "cautions": str,
    "hits": int,
    "auc": float,
    **dict.fromkeys(("known", "known_negatives"), int),
    "figures": json.loads,
    **dict.fromkeys(("table", "definition", "error"), str),
}
# A file without the later columns is read as it is, and gets them when a row is added.
_EARLIER_COLUMNS = [n for n in COLUMNS if n not in ("known", "known_negatives", "figures")]


class Records:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: dict[str, Row] = {}
        self._read = b""
        self._columns = list(COLUMNS)
        self._lacks_line_end = False

    def lock(self, name: str) -> BaseFileLock:
        """A lock between processes, which the system releases if its holder dies."""
        folder = self.path.parent / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / f"{self.path.name}.{name}")

    def rows(self) -> dict[str, Row]:
        """By key, the last row that succeeded, or else the last that failed."""
        with self.lock("file"):
            self._catch_up()
        return self._rows

    def append(self, row: Row) -> None:
        with self.lock("file"):
            self._catch_up()
            if self._columns != list(COLUMNS):
                self._add_later_columns()
            with self.path.open("a", encoding="utf-8", newline="") as file:
                file.truncate(len(self._read))  # Drops the half line of a killed process.
                file.write("\n" * self._lacks_line_end)
                writer = csv.DictWriter(file, list(COLUMNS), lineterminator="\n")
                if not self._read:
                    writer.writeheader()
                writer.writerow({name: cell_of(value) for name, value in row.items()})

    def _add_later_columns(self) -> None:
        """In a copy, so that a process which is killed loses no row."""
        copy = self.path.with_name(f".{self.path.name}.new")
        with copy.open("w", encoding="utf-8", newline="") as file:
            shutil.copymode(self.path, copy)
            writer = csv.DictWriter(file, list(COLUMNS), lineterminator="\n")
            writer.writeheader()
            writer.writerows(csv.DictReader(io.StringIO(self._read.decode(errors="replace"))))
        copy.replace(self.path)
        self._catch_up()

    def _catch_up(self) -> None:
        content = self.path.read_bytes() if self.path.exists() else b""
        if content == self._read:
            return
        header = content.partition(b"\n")[0].rstrip(b"\r").decode(errors="replace").split(",")
        if content and header not in (list(COLUMNS), _EARLIER_COLUMNS):
            raise InputError(
                f"{self.path} is not a results file with this version's columns: name another "
                "one as `results`"
            )
        self._columns = header if content else list(COLUMNS)
        last = content.rfind(b"\n") + 1
        self._lacks_line_end = self._is_whole_row(content[last:].decode("utf-8", "replace"))
        whole = content if self._lacks_line_end else content[:last]
        # Parsing all lines again after each new one would cost more than a quick method does.
        parsed = self._read if whole.startswith(self._read) else b""
        rows, lines_before = dict(self._rows) if parsed else {}, parsed.count(b"\n")
        lines = csv.reader(io.StringIO(whole[len(parsed) :].decode("utf-8", errors="replace")))
        for cells in lines:
            if cells and cells[0] != "key":
                row = self._parsed(cells, lines_before + lines.line_num)
                if not row["error"] or row["key"] not in rows or rows[row["key"]]["error"]:
                    rows[row["key"]] = row
        self._rows, self._read = rows, whole

    def _parsed(self, cells: list[str], line: int) -> Row:
        try:
            pairs = zip(self._columns, cells, strict=True)
            return dict.fromkeys(COLUMNS) | {n: COLUMNS[n](cell) for n, cell in pairs if cell}
        except ValueError:
            raise InputError(f"line {line} of {self.path} is damaged: delete that line") from None

    def _is_whole_row(self, line: str) -> bool:
        """Whether an editor took only its line end. A scored row ends with an empty `error`."""
        cells = next(csv.reader([line]), [])
        return len(cells) == len(self._columns) and cells[self._columns.index("tp")] != ""


def cell_of(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":")) if value else ""
    return defused(" ".join(value.splitlines())) if isinstance(value, str) else value

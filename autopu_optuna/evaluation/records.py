"""The results file: one row for each method and fold, which several processes may append to."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from autopu_optuna.errors import InputError
from autopu_optuna.tables import atomic_path, defused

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
    **dict.fromkeys(("table", "definition", "error"), str),
}
# The first release lacked these. A file of its gains them when a row is next added.
_ADDED = (
    "shortlist_average_precision",
    "checked",
    "found",
    "found_at_top",
    "cautions",
    "hits",
    "auc",
)


class Records:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: dict[str, Row] = {}
        self._bytes_read = 0
        self._lacks_line_end = False
        self._header = list(COLUMNS)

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
            if self._header != list(COLUMNS):
                self._add_columns()
            with self.path.open("a", encoding="utf-8", newline="") as file:
                file.truncate(self._bytes_read)  # Drops the half line of a killed process.
                file.write("\n" * self._lacks_line_end)
                writer = csv.DictWriter(file, list(COLUMNS), lineterminator="\n")
                if not self._bytes_read:
                    writer.writeheader()
                writer.writerow({name: cell_of(value) for name, value in row.items()})

    def _add_columns(self) -> None:
        old = self.path.read_bytes()[: self._bytes_read].decode("utf-8", errors="replace")
        with atomic_path(self.path) as new, new.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(COLUMNS), lineterminator="\n")
            writer.writeheader()
            writer.writerows(csv.DictReader(io.StringIO(old)))
        self._catch_up()

    def _catch_up(self) -> None:
        content = self.path.read_bytes() if self.path.exists() else b""
        if len(content) == self._bytes_read:
            return
        first = content.splitlines()[0].decode("utf-8", errors="replace") if content else ""
        self._header = first.split(",") if first else list(COLUMNS)
        expected = [name for name in COLUMNS if name in self._header or name not in _ADDED]
        if self._header != expected or (content and not first):
            raise InputError(f"{self.path} is not a results file: name another one as `results`")
        last = content.rfind(b"\n") + 1
        self._lacks_line_end = _is_whole_row(
            content[last:].decode("utf-8", "replace"), self._header
        )
        whole = content if self._lacks_line_end else content[:last]
        lines = csv.reader(io.StringIO(whole.decode("utf-8", errors="replace")))
        rows: dict[str, Row] = {}
        for cells in lines:
            if cells and cells[0] != "key":
                row = self._parsed(cells, lines.line_num)
                if not row["error"] or row["key"] not in rows or rows[row["key"]]["error"]:
                    rows[row["key"]] = row
        self._rows, self._bytes_read = rows, len(whole)

    def _parsed(self, cells: list[str], line: int) -> Row:
        try:
            pairs = zip(self._header, cells, strict=True)
            return dict.fromkeys(COLUMNS) | {n: COLUMNS[n](cell) for n, cell in pairs if cell}
        except ValueError:
            raise InputError(f"line {line} of {self.path} is damaged: delete that line") from None


def _is_whole_row(line: str, header: list[str]) -> bool:
    """Whether an editor took only its line end. A scored row ends with an empty `error`."""
    cells = next(csv.reader([line]), [])
    return len(cells) == len(header) and cells[header.index("tp")] != ""


def cell_of(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":")) if value else ""
    return defused(" ".join(value.splitlines())) if isinstance(value, str) else value

"""Published figures, from CSV files that the user gives."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.cells import POOLED, Scenario
from autopu_optuna.tables.cells.words import FALSE, fold

_NEEDED = ("dataset", "method", "delta")
_NOT_SUSPECT = FALSE | {"", "0"}


class Printed(NamedTuple):
    value: float
    is_suspect: bool


class Published:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        self._figures: dict[tuple[str, float, str, str], Printed] = {}
        for file in files:
            try:
                with file.open(encoding="utf-8-sig", newline="") as lines:
                    self._read(file, csv.DictReader(lines, restval=""))
            except (OSError, UnicodeError, csv.Error) as error:
                raise InputError(f"cannot read {file} ({error}): give a CSV file") from None

    def of(self, scenario: Scenario, method: str, measure: str = "f_measure") -> dict[str, Printed]:
        """By dataset. Publications hide at random, so a biased scenario has no figures."""
        if scenario.hiding != "random":
            return {}
        place = (method.lower(), round(100 * scenario.hidden, 6), measure)
        found = {name: self._figures.get((*place, name)) for name in scenario.datasets}
        return {name: figure for name, figure in found.items() if figure}

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, *_ in self._figures))

    def _read(self, file: Path, rows: "csv.DictReader[str]") -> None:
        columns = rows.fieldnames or ()
        measures = [name for name in POOLED if name in columns]
        if not measures or any(name not in columns for name in _NEEDED):
            raise InputError(
                f"{file} lacks columns: give {', '.join(_NEEDED)} and any of {', '.join(POOLED)}"
            )
        for row in rows:
            is_suspect = fold(row.get("suspect", "")) not in _NOT_SUSPECT
            try:
                for measure in filter(row.get, measures):
                    place = (row["method"].lower(), float(row["delta"]), measure, row["dataset"])
                    self._figures[place] = Printed(float(row[measure]), is_suspect)
            except ValueError:
                raise InputError(
                    f"line {rows.line_num} of {file} has text for a number: correct it"
                ) from None

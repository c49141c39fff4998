"""Other libraries as methods. Each runs in a process, and an environment, of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from autopu_optuna.checks import check_choice
from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.evaluation.entries import check_keys, typed
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import Exercise, Predictions
from autopu_optuna.tables.contents import places

_PACKAGES = {"tpot": "tpot", "elkan-noto": "pulearn", "pu-bagging": "pulearn"}
# These take the table as it is, and also make a shortlist.
_TABLE_RIVALS = {
    "lightgbm": "lightgbm",
    "linear": "sklearn",
    "lightgbm-and-linear": "lightgbm",
    "flaml": "flaml",
    "maxent": "elapid",
}
_PACKAGES |= _TABLE_RIVALS
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


@dataclass(frozen=True)
class Rival:
    name: str
    params: dict[str, Any]
    is_ours: ClassVar[bool] = False

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Rival":
        check_keys(entry, ("rival", "params"))
        check_choice("rival", entry["rival"], _PACKAGES)
        return cls(entry["rival"], typed("params", entry.get("params", {}), dict))

    @property
    def definition(self) -> dict[str, Any]:
        return {"rival": self.name, "params": self.params}

    @property
    def package(self) -> str:
        return _PACKAGES[self.name]

    @property
    def makes_shortlist(self) -> bool:
        return self.name in _TABLE_RIVALS

    @property
    def _environment(self) -> str:
        return "rivals" if self.name in _TABLE_RIVALS else self.package

    def _python(self, options: RunOptions) -> str:
        return options.pythons.get(self._environment) or sys.executable

    def check(self, options: RunOptions) -> None:
        python = self._python(options)
        probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{self.package}'))"
        cure = f"give its Python with --{self._environment}-python, or leave it out with --skip"
        try:
            status = subprocess.run([python, "-c", probe], capture_output=True).returncode
        except OSError as error:
            raise InputError(f"cannot run {python} ({error.strerror}): {cure}") from None
        if status:
            raise InputError(f"{python} has no {self.package}: {cure}")

    def predict(self, exercise: Exercise, options: RunOptions) -> Predictions:
        python, takes_table = self._python(options), self.makes_shortlist
        program = Path(__file__).with_name(
            "table_rival_program.py" if takes_table else "rival_program.py"
        )
        inputs = _table(exercise) if takes_table else _matrices(exercise)
        with tempfile.TemporaryDirectory() as folder:
            given, answered = Path(folder, "exercise.npz"), Path(folder, "predictions.npz")
            np.savez(given, **inputs)
            order = json.dumps({**asdict(self), "package": self.package, "seed": exercise.seed})
            # Isolated, so that the program's own folder shadows no module of the rival's.
            command = [python, "-I", str(program), order, str(given), str(answered)]
            ended = subprocess.run(command, env=os.environ | _ONE_THREAD, capture_output=True)
            if ended.returncode:
                lines = ended.stderr.decode(errors="replace").strip().splitlines() or [""]
                raise AutoPUError(f"{self.name} ended with status {ended.returncode}: {lines[-1]}")
            with np.load(answered) as arrays:
                spent, shortlist = float(arrays["cpu_seconds"]), arrays.get("shortlist")
                return Predictions(arrays["scores"], arrays["predicted"], spent, {}, shortlist)


def _matrices(exercise: Exercise) -> dict[str, Any]:
    X, X_test = exercise.standardised()
    return {"X": X, "s": exercise.training.labelled.astype(int), "X_test": X_test}


def _table(exercise: Exercise) -> dict[str, Any]:
    """The training rows and then the test rows. A text is its place in a list of `texts`."""
    table = exercise.training
    values, columns = np.vstack([table.values, exercise.test_values]), []
    for at, column in enumerate(table.schema.columns):
        texts = table.contents[at] if column.kind == "text" else column.categories
        if column.kind == "text":
            values[:, at] = np.where(np.isnan(values[:, at]), np.nan, places(values[:, at]))
        columns.append({"kind": column.kind, "texts": texts if column.has_words else None})
    # Ecologists give a model without a bias column only the visited sites as its background.
    is_used = np.ones(len(table.labelled), bool)
    if table.bias is not None and exercise.check is None:
        is_used = table.bias.values[:, 0] > 0
    described = np.frombuffer(json.dumps(columns).encode(), np.uint8)
    needs_shortlist = exercise.check is not None
    return {
        "values": values,
        "columns": described,
        "s": table.labelled,
        "is_used": is_used,
        "needs_shortlist": needs_shortlist,
    }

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
from autopu_optuna.evaluation.means import Means
from autopu_optuna.evaluation.splits import Exercise, Predictions

_PACKAGES = {"tpot": "tpot", "elkan-noto": "pulearn", "pu-bagging": "pulearn"}
_PROGRAM = Path(__file__).with_name("rival_program.py")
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

    def _python(self, means: Means) -> str:
        return means.pythons.get(self.package) or sys.executable

    def check(self, means: Means) -> None:
        python = self._python(means)
        probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{self.package}'))"
        cure = f"give its Python with --{self.package}-python, or leave it out with --skip"
        try:
            status = subprocess.run([python, "-c", probe], capture_output=True).returncode
        except OSError as error:
            raise InputError(f"cannot run {python} ({error.strerror}): {cure}") from None
        if status:
            raise InputError(f"{python} has no {self.package}: {cure}")

    def predict(self, exercise: Exercise, means: Means) -> Predictions:
        python = self._python(means)
        X, X_test = exercise.standardised()
        with tempfile.TemporaryDirectory() as folder:
            given, answered = Path(folder, "exercise.npz"), Path(folder, "predictions.npz")
            np.savez(given, X=X, s=exercise.training.labelled.astype(int), X_test=X_test)
            order = json.dumps({**asdict(self), "package": self.package, "seed": exercise.seed})
            # Isolated, so that the program's own folder shadows no module of the rival's.
            command = [python, "-I", str(_PROGRAM), order, str(given), str(answered)]
            ended = subprocess.run(command, env=os.environ | _ONE_THREAD, capture_output=True)
            if ended.returncode:
                lines = ended.stderr.decode(errors="replace").strip().splitlines() or [""]
                raise AutoPUError(f"{self.name} ended with status {ended.returncode}: {lines[-1]}")
            with np.load(answered) as arrays:
                return Predictions(
                    arrays["scores"], arrays["predicted"], float(arrays["cpu_seconds"])
                )

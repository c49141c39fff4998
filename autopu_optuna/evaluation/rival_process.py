"""A rival's program that stays alive between rows, because starting it costs seconds."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.errors import AutoPUError

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
_PROGRAM = Path(__file__).with_name("table_rival_program.py")


def failure(name: str, status: int, said: bytes) -> AutoPUError:
    lines = said.decode(errors="replace").strip().splitlines() or [""]
    return AutoPUError(f"{name} ended with status {status}: {lines[-1]}")


class RivalProcess:
    """It gets each order as a line, and answers with a line once its arrays are written."""

    def __init__(self, python: str) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log:
            # Isolated, so that the program's own folder shadows no module of the rival's.
            self._process = subprocess.Popen(
                [python, "-I", str(_PROGRAM)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | ONE_THREAD,
                bufsize=0,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, order: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        given, answered = (Path(self._folder.name, name) for name in ("given.npz", "answered.npz"))
        np.savez(given, **arrays)
        line = json.dumps(order | {"given": str(given), "answered": str(answered)}) + "\n"
        try:
            self._process.stdin.write(line.encode())
        except BrokenPipeError:
            raise self._failure(order["name"]) from None
        if not self._process.stdout.readline():
            raise self._failure(order["name"])
        with np.load(answered) as answer:
            return dict(answer)

    def _failure(self, name: str) -> AutoPUError:
        return failure(name, self._process.wait(), self._log.read_bytes())

    def close(self) -> None:
        with self._process:
            self._process.kill()
        self._folder.cleanup()

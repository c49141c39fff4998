"""Real `autopu worker` processes that a script can kill and start again."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from tests.service.harness import AUTOPU


class Member:
    """One place in a fleet. Its log runs on across restarts."""

    def __init__(
        self, url: str, log: Path, options: Sequence[str] = (), prefix: Sequence[str] = ()
    ) -> None:
        self._command = [*prefix, *AUTOPU, "worker", *options]
        self._environment = os.environ | {"AUTOPU_STORAGE": url}
        self._log = log
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self._command, env=self._environment, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def said(self) -> str:
        return self._log.read_text()

    def is_working(self) -> bool:
        """A worker that opened the database in an outage starts again. Other deaths are bugs."""
        ended, recent = self.process.poll() is not None, self.said()[self._log_start :]
        if ended and "error: cannot open" not in recent:
            raise RuntimeError(f"a worker ended with status {self.process.returncode}:\n{recent}")
        if ended:
            self.start()
        return not ended and "Working for" in recent

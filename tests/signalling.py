"""The command as a real process that gets a signal after its third trial, whatever the load."""

import itertools
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

from autopu_optuna.cli import main
from autopu_optuna.workers.worker import Worker
from tests.made_up import environment


def signalled(number, how, *arguments):
    command = [
        sys.executable,
        "-m",
        "tests.signalling",
        str(int(number)),
        how,
        *map(str, arguments),
    ]
    root = Path(__file__).parents[1]
    return subprocess.run(command, capture_output=True, text=True, cwd=root, env=environment())


def _run(number, how):
    record, counts = Worker._record, itertools.count(1)

    def record_and_signal(worker, runner):
        record(worker, runner)
        if next(counts) != 3:
            return
        if how == "directly":
            signal.raise_signal(number)
        else:
            weakref.finalize(set(), signal.raise_signal, number)
        time.sleep(30)  # Only a lost signal lets this end.

    # A shell that runs the tests in the background hands down an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Worker._record = record_and_signal
    main()


if __name__ == "__main__":
    _run(int(sys.argv.pop(1)), sys.argv.pop(1))

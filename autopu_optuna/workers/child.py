"""The main program of a runner's process: call what the parent sends, and send back the result.

The pipes join two of our own processes, so they carry pickles. Nothing stored ever does.
"""

import errno
import importlib
import logging
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_LENGTH_BYTES = 8


@contextmanager
def unless_pipe_is_dead() -> Iterator[None]:
    """Leave the block quietly if the other process is gone, which Windows reports as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise


def send(pipe: IO[bytes], message: object) -> None:
    """If the other process is gone, the next `receive` says so."""
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    with unless_pipe_is_dead():
        pipe.write(len(content).to_bytes(_LENGTH_BYTES, "little"))
        pipe.write(content)
        pipe.flush()


def receive(pipe: IO[bytes]) -> bytes | None:
    """The next message, or None if the other process is gone."""
    header = pipe.read(_LENGTH_BYTES)
    length = int.from_bytes(header, "little")
    content = pipe.read(length)
    return content if len(header) == _LENGTH_BYTES and len(content) == length else None


def _listen(pipe: IO[bytes], jobs: queue.SimpleQueue[bytes]) -> None:
    while (job := receive(pipe)) is not None:
        jobs.put(job)
        del job  # It may hold a large table.
    os._exit(0)  # The parent is gone. Kernels release the GIL, so this ends a running trial too.


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A library's print must not reach the pipe.
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    # On Windows, a library that loads looks at stdin, and hangs while a thread is reading from it
    # (NumPy's issue 24290). So the pipe stops being stdin, and NumPy loads before the thread.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    importlib.import_module("numpy")
    # The parent says this once for all its runners.
    logging.getLogger("autopu_optuna.classifiers.kernels.caching").disabled = True
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(jobs.get())
            reply = (True, function(*arguments))
        except MemoryError:
            raise  # This depends on the machine, so it counts as a crash and is tried again.
        except Exception:  # noqa: BLE001 - the parent reports it
            reply = (False, traceback.format_exc())
        send(replies, reply)


if __name__ == "__main__":
    main()

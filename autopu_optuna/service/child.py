"""The main program of a runner's process: call what the parent sends, and send back the result.

The pipes join two of our own processes, so they carry pickles. Nothing stored ever does.
"""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO

_LENGTH_BYTES = 8


def send(pipe: IO[bytes], message: object) -> None:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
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
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(jobs.get())
            reply = (True, function(*arguments))
        except MemoryError:
            raise  # This depends on the machine, so it counts as a crash and is tried again.
        except Exception:  # noqa: BLE001 - the parent reports it
            reply = (False, traceback.format_exc())
        try:
            send(replies, reply)
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    main()

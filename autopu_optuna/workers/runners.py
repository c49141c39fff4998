"""Child processes that run trials. They can be killed, which a compiled kernel cannot."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Any, Self

from autopu_optuna.errors import AutoPUError
from autopu_optuna.resources import usable_cores, usable_memory
from autopu_optuna.validation import whole_number
from autopu_optuna.workers import child, jobs

# One BLAS thread: more would fight the other workers, and change the order of sums.
_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "BLIS")
_IDLE_SECONDS = 60
_MAX_RUNNERS = 256
_MAX_FAILED_STARTS = 3
_RUNNER_BYTES = 500 * 2**20  # Its libraries, a full fit cache and a modest table.
_START_SECONDS = 900.0  # A first start compiles, for about a minute on an idle core.

Parts = Collection[str] | None  # Of a recipe's `versions`. None is for any study.


def runner_count(name: str, value: object) -> int:
    """The number of runners that a user's option means. -1 is one a core, as memory allows."""
    if value == -1:
        room = (usable_memory() or sys.maxsize) // _RUNNER_BYTES - 1  # Less this process.
        return max(1, min(usable_cores(), room, _MAX_RUNNERS))
    return 1 if value is None else whole_number(name, value, 1, _MAX_RUNNERS)


class RunnerDied(AutoPUError):
    """The process ended before it answered."""


class JobFailed(AutoPUError):
    """The job raised an exception. The message is its traceback."""

    @property
    def last_line(self) -> str:
        return str(self).strip().splitlines()[-1]


def _own_process_group() -> dict[str, Any]:
    """Ctrl-C is for the parent, which then stops its runners."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0}


class Runner:
    def __init__(self, warm_up: Callable[[Parts], float], parts: Parts) -> None:
        environment = os.environ | {f"{name}_NUM_THREADS": "1" for name in _ONE_THREAD}
        environment["VECLIB_MAXIMUM_THREADS"] = "1"
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            **_own_process_group(),
        )
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._relay, daemon=True).start()
        self.problem_key: str | None = None
        self._is_stuck = self._is_killed = False
        self.load(warm_up, parts)

    def load(self, warm_up: Callable[[Parts], float], parts: Parts) -> None:
        """Start loading kernels. `warm` then waits for the seconds that compiling them took."""
        self.warm: Future[float] = self.call(warm_up, parts)
        limit = threading.Timer(_START_SECONDS, self._give_up)
        limit.daemon = True
        limit.start()
        self.warm.add_done_callback(lambda _: limit.cancel())

    def _give_up(self) -> None:
        self._is_stuck = True
        self._process.kill()

    @property
    def is_idle(self) -> bool:
        return self._last.done() and self._process.poll() is None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self._last: Future[Any] = Future()
        if self._is_killed:  # Nothing relays its jobs any more, so it would never answer.
            self._last.set_exception(RunnerDied("its process was stopped"))
        else:
            self._jobs.put((self._last, (function, arguments)))
        return self._last

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()
        self._process.wait()
        self._jobs.put(None)

    def _relay(self) -> None:
        while (job := self._jobs.get()) is not None:
            future, message = job
            try:
                future.set_result(self._exchange(message))
            except Exception as error:  # noqa: BLE001 - raised again by the future
                future.set_exception(error)
            del job, future, message
        with child.unless_pipe_is_dead(), self._process:
            pass  # Leaving the block closes the pipes.

    def _exchange(self, message: object) -> Any:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        child.send(self._process.stdin, message)
        if (reply := child.receive(self._process.stdout)) is None:
            status = self._process.wait()
            if self._is_stuck:
                raise RunnerDied(f"its process was not ready after {_START_SECONDS:g} s")
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise RunnerDied(f"its process died ({how})")
        succeeded, result = pickle.loads(reply)
        if not succeeded:
            raise JobFailed(result)
        return result


def _could_not_start(error: BaseException) -> AutoPUError:
    reason = error.last_line if isinstance(error, JobFailed) else error
    return AutoPUError(f"a worker could not start: {reason}")


class _Spares:
    """Idle runners, kept for a while: starting one costs more than a small search."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers: dict[Runner, threading.Timer] = {}

    def put(self, runner: Runner) -> None:
        timer = threading.Timer(_IDLE_SECONDS, self._expire, (runner,))
        timer.daemon = True
        with self._lock:
            self._timers[runner] = timer
        timer.start()

    def take(self) -> Runner | None:
        with self._lock:
            while self._timers:
                runner, timer = self._timers.popitem()
                timer.cancel()
                if runner.is_idle:
                    return runner
                runner.kill()
        return None

    def _expire(self, runner: Runner) -> None:
        with self._lock:
            if self._timers.pop(runner, None):
                runner.kill()


# By warm-up, and by process id so that a fork leaves its parent's alone.
_spares: dict[tuple[int, object], _Spares] = {}


class Pool:
    """Runners that start at once, and load their kernels while the caller reads its input."""

    def __init__(
        self, size: int, *, cold: bool = False, warm_up: Callable[[Parts], float] = jobs.warm_up
    ) -> None:
        """With `cold`, reused runners forget what earlier searches computed."""
        self._warm_up = warm_up
        self._failed_starts = 0
        self._spares = _spares.setdefault((os.getpid(), warm_up), _Spares())
        self.runners: list[Runner] = []
        self._starts: list[Future[float]] = []
        for _ in range(size):
            runner = self._spares.take()
            if runner is None:
                runner = Runner(warm_up, jobs.COMMON_PARTS)
                self._starts.append(runner.warm)
            elif cold:
                runner.problem_key = None
                runner.call(jobs.forget).result()
            self.runners.append(runner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, *, keep: bool = True) -> None:
        """With `keep`, idle runners wait a while for the next pool."""
        for runner in self.runners:
            if keep and runner.is_idle:
                self._spares.put(runner)
            else:
                runner.kill()
        self.runners = []

    def wait_until_warm(self) -> float:
        """Load all kernels. Returns the seconds that first-time compilation took."""
        firsts, self._starts = self._starts, []
        for runner in self.runners:
            runner.load(self._warm_up, None)
        rounds = [firsts, [runner.warm for runner in self.runners]]
        for starts in rounds:
            while wait(starts, 0.5).not_done:
                pass  # On Windows, Ctrl-C does not end an unlimited wait.
            for start in starts:
                if error := start.exception():
                    raise _could_not_start(error)
        return sum(max((start.result() for start in starts), default=0.0) for starts in rounds)

    def replace(self, runner: Runner) -> None:
        runner.kill()
        error = runner.warm.exception()
        self._failed_starts = self._failed_starts + 1 if error else 0
        if error and self._failed_starts >= _MAX_FAILED_STARTS * len(self.runners):
            raise _could_not_start(error)
        self.runners[self.runners.index(runner)] = Runner(self._warm_up, None)

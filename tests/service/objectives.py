"""Cheap stand-ins for the real objective. Runners import this module, so it stays light."""

import os
import signal
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def no_warm_up(parts):
    return 0.0


def deadly_warm_up(parts):
    os._exit(3)


def _evaluation(value):
    return SimpleNamespace(
        value=value, attrs={"recall": value / 2, "fold_scores": [value]}, scores=None
    )


def cheap(problem, params):
    """Uses all of a double's digits, so that a storage which rounds is found out."""
    return _evaluation(zlib.crc32(repr(sorted(params.items())).encode()) / (2**32 + 1))


def sleepy(seconds, problem, params):
    time.sleep(seconds)
    return cheap(problem, params)


def logged(log, problem, params):
    """Adds a line to `log`, then waits for as long as a file `hold` lies beside it."""
    with open(log, "a") as lines:
        lines.write(f"{sorted(params.items())}\n")
    while Path(log).with_name("hold").exists():
        time.sleep(0.01)
    return cheap(problem, params)


def faulty(fault, victim, problem, params):
    """`victim` is the configuration that meets the fault, or None for all."""
    if victim not in (params, None):
        return cheap(problem, params)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hang":
        time.sleep(600)
    if fault == "nan":
        return _evaluation(float("nan"))
    raise ZeroDivisionError("a bug")


def endless_warm_up(parts):
    time.sleep(600)


def stdin_is_null():
    return os.path.samestat(os.fstat(0), os.stat(os.devnull))


def scored(problem, params):
    result = cheap(problem, params)
    result.scores = np.random.default_rng(int(result.value * 2**32)).random(len(problem.folds))
    return result


def cheap_fold(problem, params, index, seconds=0.0):
    from autopu_optuna.metrics.scores import Retrieval
    from autopu_optuna.search.objective import FoldResult

    value = cheap(problem, {**params, "fold": index}).value
    time.sleep(seconds)
    found, limited = Retrieval(value, value, value), frozenset({"svm"})
    return FoldResult(np.full(12, value), found, value, 3, seconds, seconds, 0.0, limited, None)


def sleepy_folds(seconds, problem, params):
    """A whole trial, with the result that its `cheap_fold`s give."""
    from autopu_optuna.search.objective import combine

    return combine(problem, [cheap_fold(problem, params, i, seconds / 5) for i in range(5)])


def faulty_fold(victim, problem, params, index):
    if (params, index) == (victim, 2):
        raise ZeroDivisionError("a bug")
    return cheap_fold(problem, params, index)

"""Compile or load kernels ahead of time, so that no trial pays for it."""

import gc
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from autopu_optuna.classifiers.kernels.tree_nodes import add_trees
from autopu_optuna.classifiers.registry import CLASSIFIER_NAMES, fit_classifier
from autopu_optuna.classifiers.regression_forest import tree_predictions

# Settings that reach a kernel which the defaults do not.
_VARIANTS: list[tuple[str, dict[str, Any]]] = [("logistic_regression", {"l1_ratio": 1})]
# These come first, so that processes which share the work end together.
_SLOWEST = ("random_forest", "mlp", "gradient_boosting", "hist_gradient_boosting")
_PATIENCE_SECONDS = 60  # With a process that holds a lock, which may have been suspended.


def warm_up(names: Collection[str] = CLASSIFIER_NAMES) -> None:
    """Fit and use these fast classifiers once, and the samplers' surrogate."""
    ordered = [name for name in dict.fromkeys([*_SLOWEST, *CLASSIFIER_NAMES]) if name in names]
    tasks = [(name, partial(_fit, name)) for name in ordered]
    surrogate = partial(tree_predictions, np.eye(4), np.arange(4.0), np.eye(4), seed=0)
    was_collecting = gc.isenabled()
    gc.disable()  # It takes a fifteenth of the compiler's time, and frees little.
    try:
        _share([*tasks, ("surrogate", surrogate)])
    finally:
        if was_collecting:
            gc.enable()


def _fit(name: str) -> None:
    X = np.random.default_rng(0).normal(size=(48, 2))
    y = np.arange(len(X)) % 2 == 0
    X[y] += 4.0
    for settings in [{}, *(settings for own, settings in _VARIANTS if own == name)]:
        fit_classifier(name, X, y, seed=0, settings=settings).probability(X)


def _share(tasks: list[tuple[str, Callable[[], object]]]) -> None:
    """Run every task. One that another process is running comes last, and loads its kernels."""
    for patience in (0, _PATIENCE_SECONDS):
        tasks = [(name, task) for name, task in tasks if not _run_alone(name, task, patience)]
    for _, task in tasks:
        task()


def _run_alone(name: str, task: Callable[[], object], patience: float) -> bool:
    """Returns False if another process kept the task's lock for so many seconds."""
    folder = add_trees.stats.cache_path  # None if processes cannot share what they compile.
    try:
        lock = FileLock(Path(folder, f"{name}.lock")).acquire(patience) if folder else nullcontext()
    except Timeout:
        return False
    except PermissionError:  # Another user made the lock. At worst, both compile.
        lock = nullcontext()
    with lock:
        task()
    return True

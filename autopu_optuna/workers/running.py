"""Work on one study in this process, or be a worker from Python."""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from autopu_optuna.ensemble.builder import expected_seconds
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError
from autopu_optuna.search.callbacks import Callback, Callbacks
from autopu_optuna.search.plugins import plugins_of
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage.location import locate
from autopu_optuna.storage.study import Study
from autopu_optuna.workers.runners import Pool, runner_count
from autopu_optuna.workers.status import SearchProgress, search_progress
from autopu_optuna.workers.worker import Worker, serve

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
# Loading the kernels and writing the files, and then writing each row of the shortlist.
_WRITING_SECONDS, _WRITING_ROW_SECONDS = 2.5, 2e-5
_MOST_FOR_RESULTS = 0.4


def work(
    storage: str | os.PathLike[str],
    study: str | None = None,
    n_jobs: int | None = 1,
    until_idle: bool = True,
    *,
    classifiers: Mapping[str, Any] | None = None,
) -> None:
    """Be a worker, as `autopu worker` is. Dask, Ray or submitit can call this on each host.

    Parameters
    ----------
    storage : A PostgreSQL or SQLite URL, or a fit's output folder.
    study : Serve this study, and return when it ends. None serves every study.
    n_jobs : Trials to run at once. -1 is one for each core of the job or the container.
    until_idle : Return when every study has ended or is refused. False waits for more, for ever.
    classifiers : The added classifiers that the studies need, as `AutoPUClassifier` takes them.
    """
    if not isinstance(study, str | None):
        raise InputError(f"study is {study!r}: give a study's name, or None for all")
    location, plugins = locate(storage), plugins_of(classifiers)
    with Pool(runner_count("n_jobs", n_jobs)) as pool:
        serve(location, study, pool, plugins, until_idle=bool(until_idle))


def run(
    study: Study,
    pool: Pool,
    resources: Resources,
    show: Callable[[SearchProgress], None] | None,
    given_callbacks: Sequence[Callback],
) -> int | None:
    """Work on the study until it ends, or until the results need the time that is left.

    If a callback stopped it, returns the number of trials that count.
    """
    study.database.patience = math.inf
    at_start = search_progress(study)
    if at_start.finished < at_start.budget:  # A round of checks need not wait for the runners.
        resources.start += pool.wait_until_warm()
    next_look = reserve = 0.0
    callbacks = (
        Callbacks(given_callbacks, study.name, _finished(study, 0)) if given_callbacks else None
    )

    def tell_callbacks() -> bool:
        if callbacks:
            callbacks.call(_finished(study, callbacks.trials_seen))
        return callbacks is not None and callbacks.is_stopped

    def should_stop() -> bool:
        nonlocal next_look, reserve
        study.database.patience = max(resources.remaining, 0)
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _LOOK_SECONDS
            if show:
                show(search_progress(study))
            if resources.has_budget:
                reserve = min(
                    _result_seconds(study, resources), _MOST_FOR_RESULTS * resources.budget
                )
        return tell_callbacks() or resources.remaining <= reserve

    Worker(study.database, pool, study).run(should_stop)
    if show:
        show(search_progress(study))
    if waiting := study.enqueued_beyond_budget():
        log.warning("Enqueued trials wait beyond the budget: give the study %d trials", waiting)
    return callbacks.trials_seen if tell_callbacks() and callbacks else None


def _finished(study: Study, start: int) -> list[StoredTrial]:
    return list(takewhile(lambda trial: trial.state.is_finished(), study.trials(start)))


def _result_seconds(study: Study, resources: Resources) -> float:
    if not study.best_trials(1):
        return 0.0  # There is nothing to write yet, so all the time goes to a first trial.
    rows = study.data["rows"]
    fitting = expected_seconds(study.recipe, study.best_trials, rows, study.data["sample_rows"])
    return 1.25 * fitting / resources.threads + _WRITING_SECONDS + _WRITING_ROW_SECONDS * rows

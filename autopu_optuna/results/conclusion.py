"""The two ends of the one path: run a study's search, then turn its trials into a model."""

import math
import time
from collections.abc import Callable

from autopu_optuna.errors import AutoPUError
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.results import ensemble, winner
from autopu_optuna.results.effort import Effort
from autopu_optuna.results.outcome import Outcome
from autopu_optuna.service.runners import Pool
from autopu_optuna.service.status import Progress, progress
from autopu_optuna.service.study import Study
from autopu_optuna.service.worker import Worker
from autopu_optuna.tables import Dataset

_FINAL_MODELS = {"best": winner, "calibrated": ensemble, "ensemble": ensemble}
_LOOK_SECONDS = 0.5
# Loading the kernels and writing the files, and then writing each row of the shortlist.
_WRITING_SECONDS, _WRITING_ROW_SECONDS = 2.5, 1e-5
_MOST_FOR_RESULTS = 0.4


def search(
    study: Study, pool: Pool, effort: Effort, show: Callable[[Progress], None] | None = None
) -> None:
    """Work on the study until it ends, or until the results need the time that is left."""
    study.database.patience = math.inf
    effort.start += pool.wait_until_warm()
    next_look = reserve = 0.0

    def should_stop() -> bool:
        nonlocal next_look, reserve
        study.database.patience = max(effort.remaining, 0)
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _LOOK_SECONDS
            if show:
                show(progress(study))
            if effort.budget < math.inf:
                reserve = min(_result_seconds(study, effort), _MOST_FOR_RESULTS * effort.budget)
        return effort.remaining <= reserve

    Worker(study.database, pool, study).run(should_stop)
    if show:
        show(progress(study))


def _result_seconds(study: Study, effort: Effort) -> float:
    if not study.best_trials(1):
        return 0.0  # There is nothing to write yet, so all the time goes to a first trial.
    fitting = _FINAL_MODELS[study.settings.final_model].expected_seconds(study, effort.threads)
    return 1.25 * fitting + _WRITING_SECONDS + _WRITING_ROW_SECONDS * study.data["rows"]


def conclude(study: Study, table: Dataset, effort: Effort) -> Outcome:
    """The model from the trials so far."""
    trials = study.trials()  # Once, because a running study's would differ between readings.
    if all(trial.value is None for trial in trials):
        raise AutoPUError(
            f"no trial of study {study.name!r} has completed, so there is no model yet: "
            "give the search more time"
        )
    with one_blas_thread():
        return _FINAL_MODELS[study.settings.final_model].conclude(study, trials, table, effort)

"""The one path from a table to its results. The command, the estimator and `evaluate` call it."""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import optuna

from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.ensemble.model import Model
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError, option
from autopu_optuna.explain.novelty import novelty_warnings
from autopu_optuna.genes import Params
from autopu_optuna.model import final
from autopu_optuna.report.cells import new_row_reasons
from autopu_optuna.report.export import write_results
from autopu_optuna.report.sheets import prediction_columns
from autopu_optuna.result import FitResult
from autopu_optuna.search.callbacks import Callback, Callbacks
from autopu_optuna.search.plugins import plugins_of
from autopu_optuna.search.trials import SearchResult, StoredTrial, best_first
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location, locate
from autopu_optuna.storage.study import Study
from autopu_optuna.tables import Rows
from autopu_optuna.workers.runners import Pool, runner_count
from autopu_optuna.workers.search_result import read_search
from autopu_optuna.workers.status import Progress, describe, progress
from autopu_optuna.workers.submission import Submission
from autopu_optuna.workers.worker import Worker, serve
from autopu_optuna.written_files import make_folder

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
# Loading the kernels and writing the files, and then writing each row of the shortlist.
_WRITING_SECONDS, _WRITING_ROW_SECONDS = 2.5, 2e-5
_MOST_FOR_RESULTS = 0.4
_MAYBE_TRAINED_ON = (
    "This table has the label column. If the model was fitted on some of its rows, their scores "
    "are flattered, and ignore any checks: use the shortlist for those."
)


@dataclass(frozen=True)
class Watcher:
    """Who hears of a fit as it goes. A callback cancels the search with `study.stop()`."""

    submitted: Callable[[], None] = lambda: None
    progress: Callable[[Progress], None] | None = None
    callbacks: Sequence[Callback] = ()
    searched: Callable[[], None] = lambda: None


def submit(submission: Submission, location: Location, time_budget: float | None) -> dict[str, Any]:
    """Store a study for workers, and return its status."""
    with Database(location, create=True) as database:
        return describe(submission.to(database, time_budget))


def fit(
    submission: Submission,
    location: Location,
    pool: Pool,
    resources: Resources,
    watcher: Watcher | None = None,
) -> FitResult:
    """Submit or resume a study, work on it, and build its model."""
    watcher = watcher or Watcher()
    with Database(location, create=True) as database:
        study = submission.to(database, adopt_versions=True)
        watcher.submitted()
        stopped_at = run(study, pool, resources, watcher)
        watcher.searched()
        dataset = submission.dataset_for(study.recipe)
        return final.build(read_search(study, stopped_at), dataset, resources)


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


def refit(search: SearchResult, submission: Submission, resources: Resources) -> FitResult:
    """The model of a search that is in memory, with the submission's aims and further checks."""
    (rounds, corrections), request = submission.added_to(search.rounds), submission.request
    for correction in corrections:
        log.warning("%s", correction)
    search = replace(search, aims=request.aims, rounds=rounds, to_check=request.to_check)
    return final.build(search, submission.dataset_for(search.recipe), resources)


def export(
    location: Location, name: str | None, plugins: Plugins, resources: Resources, folder: Path
) -> tuple[dict[str, Any], list[str]]:
    """Write a stored study's results so far. Returns the summary, and warnings."""
    with Database(location) as database:
        study = Study.named(database, name, plugins)
        make_folder(folder)
        result = final.build(read_search(study), study.table(), resources)
    return write_results(result, folder, [location.file] if location.file else [])


def predict(
    model: Model, rows: Rows, resources: Resources, *, with_reasons: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """Score new rows. Returns the columns to write, and warnings."""
    reasons = new_row_reasons(model, rows) if with_reasons else {}
    columns = prediction_columns(
        model, rows, model.probability(rows.values, rows.contents, resources)
    )
    for name in reasons.keys() & columns.keys():  # The user's column has a name of ours.
        role = "id" if name == rows.id_name else "kept"
        columns = {f"{role} {key}" if key == name else key: v for key, v in columns.items()}
    warnings = [*rows.warnings, *novelty_warnings(model, rows.values)]
    return columns | reasons, [*warnings, _MAYBE_TRAINED_ON] if rows.has_label else warnings


def run(study: Study, pool: Pool, resources: Resources, watcher: Watcher) -> int | None:
    """Work on the study until it ends, or until the results need the time that is left.

    If a callback stopped it, returns the number of trials that count.
    """
    study.database.patience = math.inf
    resources.start += pool.wait_until_warm()
    next_look = reserve = 0.0
    callbacks = (
        Callbacks(watcher.callbacks, study.name, _finished(study, 0)) if watcher.callbacks else None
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
            if watcher.progress:
                watcher.progress(progress(study))
            if resources.budget < math.inf:
                reserve = min(
                    _result_seconds(study, resources), _MOST_FOR_RESULTS * resources.budget
                )
        return tell_callbacks() or resources.remaining <= reserve

    Worker(study.database, pool, study).run(should_stop)
    if watcher.progress:
        watcher.progress(progress(study))
    if waiting := study.enqueued_beyond_budget():
        log.warning("Enqueued trials wait beyond the budget: give the study %d trials", waiting)
    return callbacks.trials_seen if tell_callbacks() and callbacks else None


def _finished(study: Study, start: int) -> list[StoredTrial]:
    return list(takewhile(lambda trial: trial.state.is_finished(), study.trials(start)))


def _result_seconds(study: Study, resources: Resources) -> float:
    if not study.best_trials(1):
        return 0.0  # There is nothing to write yet, so all the time goes to a first trial.
    rows = study.data["rows"]
    fitting = final.FINAL_MODELS[study.settings.final_model].expected_seconds(
        study.recipe, study.best_trials, rows, study.data["sample_rows"], resources.threads
    )
    return 1.25 * fitting + _WRITING_SECONDS + _WRITING_ROW_SECONDS * rows


def best_params(source: str | os.PathLike[str] | optuna.Study, name: str | None) -> list[Params]:
    """The params of a study's scored trials, best first. `source` is a storage, or a study."""
    if isinstance(source, optuna.Study):
        name, complete = source.study_name, (optuna.trial.TrialState.COMPLETE,)
        scored = source.get_trials(deepcopy=False, states=complete)
        trials = [
            StoredTrial(t.number, t.params, attrs=t.user_attrs, value=t.value) for t in scored
        ]
    else:
        with Database(locate(source)) as database:
            study = Study.named(database, name, flag=option("start_study"))
            name, trials = study.name, study.trials()
    if not (ranked := best_first(trials)):
        raise InputError(f"study {name!r} has no completed trial to start from: name another")
    return [trial.params for trial in ranked]

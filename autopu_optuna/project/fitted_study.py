"""A study's ensemble: read if the study stores that of its present trials, and else built."""

import logging

import numpy as np
import sqlalchemy as sa

from autopu_optuna.digests import digest
from autopu_optuna.ensemble import builder
from autopu_optuna.ensemble.candidates import candidate_trials
from autopu_optuna.ensemble.ensemble import Ensemble
from autopu_optuna.ensemble.model import Branch
from autopu_optuna.ensemble.model_file import branches_from_bytes, branches_to_bytes
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import AutoPUError
from autopu_optuna.result import FittedStudy
from autopu_optuna.search.trials import SearchResult
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.storage.own_tables import forget_blobs, read_blob, write_blob
from autopu_optuna.storage.study import Study
from autopu_optuna.tables import Dataset
from autopu_optuna.workers.status import describe

log = logging.getLogger(__name__)

_PREFIX = "ensemble "  # Of the names of its blobs.


def read_search(study: Study, count: int | None = None) -> SearchResult:
    """The study as it stands, or its first `count` trials."""
    trials, status = study.trials()[:count], describe(study)
    if gaps := [place for place, trial in enumerate(trials) if trial.number != place]:
        raise Damaged(
            f"study {study.name!r} is damaged, as it lacks trial {gaps[0]}: resume it with "
            "`autopu fit` or `autopu worker --study`, which runs the missing trials"
        )
    if versions := ", ".join(study.other_versions()):
        status["exemptions"].append(f"the model was refitted without the study's {versions}")
    return SearchResult(
        study.name,
        study.recipe,
        study.plugins,
        study.sample(),
        study.final_sample(),
        trials,
        status["trial_budget"],
        status["exemptions"],
        study.user_attrs(),
    )


def stored(study: Study, search: SearchResult, table: Dataset) -> FittedStudy | None:
    """None unless the study stores the ensemble of these very trials."""
    if not search.trial_budget:
        return FittedStudy(table, study.rows(), search, Ensemble(), ())
    if not (content := _read(study, _scores_name(study, search))):
        return None

    def branches() -> tuple[Branch, ...]:
        if packed := _read(study, _branches_name(content)):
            return branches_from_bytes(packed, table.schema, search.plugins)
        return _build(study, search, table, Resources())[1]  # Another process has replaced them.

    return FittedStudy(table, study.rows(), search, Ensemble.from_bytes(content), branches)


def built(study: Study, search: SearchResult, table: Dataset, resources: Resources) -> FittedStudy:
    """It is stored too, in place of the study's earlier one."""
    ensemble, branches = _build(study, search, table, resources)
    content = ensemble.to_bytes()
    blobs = {
        _scores_name(study, search): content,
        _branches_name(content): branches_to_bytes(branches),
    }

    def write(connection: sa.Connection) -> None:
        optuna_tables.lock_study(connection, study.id)
        forget_blobs(connection, study.key, _PREFIX)
        for name, blob in blobs.items():
            write_blob(connection, study.key, name, blob)

    if not study.database.is_read_only:
        try:
            study.database.write(write)
        except AutoPUError as error:
            log.warning("The model could not be stored, so the next run fits it again: %s", error)
    return FittedStudy(table, study.rows(), search, ensemble, branches)


def _build(
    study: Study, search: SearchResult, table: Dataset, resources: Resources
) -> tuple[Ensemble, tuple[Branch, ...]]:
    needed = candidate_trials(search.recipe, search.trials) if study.settings.has_estimates else []
    scores = {trial.number: study.scores(trial.number) for trial in needed}
    return builder.build(search, scores, table, resources)


def _scores_name(study: Study, search: SearchResult) -> str:
    finished = [(trial.number, trial.value) for trial in search.trials if trial.value is not None]
    return f"{_PREFIX}scores {digest(builder.VERSION, finished, study.other_versions()).hex()}"


def _branches_name(ensemble: bytes) -> str:
    return f"{_PREFIX}branches {digest(np.frombuffer(ensemble, np.uint8)).hex()}"


def _read(study: Study, name: str) -> bytes:
    try:
        return study.database.read(lambda connection: read_blob(connection, study.key, name))
    except Damaged:
        log.warning("The stored model of study %r is damaged, so it is fitted again", study.name)
        return b""

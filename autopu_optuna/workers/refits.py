"""When a search ends, workers fit the final model's members, and `export` finds them ready.

They are a cache: whoever builds the model fits any member that is missing, to the same result.
"""

import json
import logging

import sqlalchemy as sa

from autopu_optuna.digests import digest
from autopu_optuna.genes import Params
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.storage.own_tables import blob_names, forget_blobs, read_blob, write_blob
from autopu_optuna.storage.study import REFIT_PREFIX, Study
from autopu_optuna.workers import queue
from autopu_optuna.workers.queue import Claim, Piece

log = logging.getLogger(__name__)


def _name(fold: int, params: Params) -> str:
    return f"{REFIT_PREFIX}{fold} {digest(json.dumps(dict(params), sort_keys=True)).hex()}"


def add(connection: sa.Connection, study: Study, members: list[tuple[int, StoredTrial]]) -> bool:
    """Queue those that are not stored, and forget an earlier model's. Returns whether any is."""
    wanted = {_name(fold, trial.params): (fold, trial) for fold, trial in members}
    stored = blob_names(connection, study.key, REFIT_PREFIX)
    for name in stored - wanted.keys():
        forget_blobs(connection, study.key, name)
    pieces = [
        Piece(trial.number, trial.trial_id, trial.attrs.get("uncached_seconds", 0), fold, True)
        for name, (fold, trial) in wanted.items()
        if name not in stored
    ]
    queue.add(connection, study, pieces)
    return bool(pieces)


def finish(connection: sa.Connection, done: Claim, member: bytes | None) -> None:
    if queue.remove(connection, done) and member is not None:
        write_blob(connection, done.study_key, _name(done.fold, done.params), member)


def read(study: Study, fold: int, params: Params) -> bytes:
    """The stored member, which is empty where there is none."""
    try:
        return study.database.read(lambda c: read_blob(c, study.key, _name(fold, params)))
    except Damaged:
        log.warning("A stored refit of study %r is damaged, and is done again", study.name)
        return b""

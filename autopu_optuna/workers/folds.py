"""A slow trial's folds are queued apart. Whoever finishes the last one records the trial."""

import logging
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from autopu_optuna.arrays import pack, unpack
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.metrics.scores import Retrieval
from autopu_optuna.search.objective import FoldResult, TrialResult
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.backends import NO_WAIT_FOR_DISK
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.storage.own_tables import read_blobs, write_blob
from autopu_optuna.workers import queue
from autopu_optuna.workers.queue import Claim

log = logging.getLogger(__name__)

_HURRY = sa.select(NO_WAIT_FOR_DISK)


def finish(
    connection: sa.Connection,
    done: Claim,
    result: FoldResult,
    combine: Callable[[Sequence[FoldResult]], TrialResult],
) -> None:
    """Record a fold's result, unless another worker was first."""
    if not queue.remove(connection, done):
        return
    names = [f"{queue.folds_prefix(done.number)}{fold}" for fold in range(FOLDS)]
    write_blob(connection, done.study_key, names[done.fold], to_bytes(result))
    # Of two workers that finish at once, the second now waits, and then sees the first's result.
    optuna_tables.lock_trial(connection, done.trial_id)
    if holders := queue.holders(connection, done):
        if set(holders) == {None}:
            optuna_tables.pause_trial(connection, done.trial_id)
        connection.execute(_HURRY)  # The other folds wait for the trial's lock.
        return
    try:
        stored = read_blobs(connection, done.study_key, names)
    except Damaged:
        log.warning("A stored fold of trial %d is damaged, so it runs again", done.number)
        stored = {}
    # With one missing, the trial stays open, and the planner queues it again.
    if len(stored) == FOLDS:
        trial = combine([from_bytes(stored[name]) for name in names])
        queue.record(connection, done, *queue.outcome(trial))


def to_bytes(result: FoldResult) -> bytes:
    fields = vars(result) | {"row_limited": sorted(result.row_limited)}
    del fields["probabilities"]
    return pack(fields, {"probabilities": result.probabilities})


def from_bytes(stored: bytes) -> FoldResult:
    fields, arrays = unpack(stored)
    fields["retrieval"] = Retrieval(*fields["retrieval"])
    fields["row_limited"] = frozenset(fields["row_limited"])
    return FoldResult(arrays["probabilities"], **fields)

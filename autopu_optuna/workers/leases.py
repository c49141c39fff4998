"""A claim lasts while its worker lives and renews its lease."""

from collections.abc import Collection
from functools import cache, partial

import sqlalchemy as sa

from autopu_optuna.storage import own_tables
from autopu_optuna.storage.backends import NOW, Backend
from autopu_optuna.storage.study import Study
from autopu_optuna.workers import queue
from autopu_optuna.workers.queue import Claim

_rows = own_tables.queue
_CLAIMED = sa.select(_rows, (_rows.c.expires - NOW).label("left")).where(
    _rows.c.worker.is_not(None)
)


def is_served(connection: sa.Connection, study: Study) -> bool:
    """Whether some worker has a lease on the study's work that has not run out."""
    rows = connection.execute(_CLAIMED.where(_rows.c.study_id == study.id))
    return any(row.left >= 0 for row in rows.all())


def renew_and_reap(
    connection: sa.Connection,
    backend: Backend,
    held: Collection[Claim],
    lease: float,
    *,
    reap: bool = True,
) -> list[Claim]:
    """Extend this worker's leases. Frees and returns the work of dead and silent workers."""
    me, reaped = backend.appear(connection), []
    others = cache(partial(backend.other_workers, connection))
    rows = connection.execute(_CLAIMED).all()
    for row in sorted(rows, key=lambda row: (row.study_id, row.number, row.fold)):
        taken = Claim.of(row, row.worker)
        if taken in held:
            if row.left < 0.75 * lease and queue.try_to_lock(connection, taken, row.expires):
                queue.renew(connection, taken, lease)
            continue
        # A row in this worker's name that it does not hold: the claim's answer was lost.
        is_lost = reap and (row.left < 0 or row.worker == me or row.worker not in others())
        if is_lost and queue.try_to_lock(connection, taken, row.expires):
            queue.retry(connection, taken, "its worker died or stopped answering", lost=True)
            reaped.append(taken)
    return reaped

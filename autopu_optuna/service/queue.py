"""Claims on a study's work: its waiting trials, and the planning of its next batch.

A study is unfinished exactly while it has rows here. Every piece of work is a pure function, so
work done twice is harmless: the first result stands.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from autopu_optuna.arrays import Floats
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.service import optuna_tables
from autopu_optuna.service.backends import Backend
from autopu_optuna.service.own_tables import forget_fits, queue, write_blob
from autopu_optuna.service.study import KEY_ATTR, Study, scores_name, stored_key

PLAN = -1  # The number of a study's planning row.
# A crash or a timeout points at the configuration. A lost worker seldom does.
MAX_FAILURES = 3
MAX_LOSSES = 10

_other = queue.alias("other")
_NEXT = (
    sa.select(queue)
    .where(
        queue.c.worker.is_(None),
        queue.c.study_id.in_(sa.bindparam("studies", expanding=True)),
        (queue.c.number != PLAN)
        | ~sa.exists().where(_other.c.study_id == queue.c.study_id, _other.c.number != PLAN),
    )
    # The slowest trials go first, so that no worker is left alone with one at a batch's end.
    .order_by(queue.c.study_id, queue.c.cost.desc(), queue.c.number)
    .limit(1)
    .with_for_update(skip_locked=True, of=queue)
)


@dataclass(frozen=True)
class Claim:
    study_id: int
    study_key: str
    number: int
    trial_id: int
    worker: int
    params: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def row(self) -> dict[str, Any]:
        return {"study_id": self.study_id, "study_key": self.study_key, "number": self.number}


def _claim_of(row: sa.Row[Any], worker: int, params: dict[str, Any] | None = None) -> Claim:
    return Claim(row.study_id, row.study_key, row.number, row.trial_id, worker, params or {})


def unfinished(connection: sa.Connection) -> dict[int, tuple[str, str]]:
    """The name and key of each study that has work left, by its id."""
    studies = optuna_tables.studies_with(KEY_ATTR).subquery()
    query = sa.select(studies).where(studies.c.study_id.in_(sa.select(queue.c.study_id)))
    return {id_: (name, stored_key(key)) for id_, name, key in connection.execute(query)}


def numbers(connection: sa.Connection, study: Study) -> set[int]:
    return set(connection.scalars(sa.select(queue.c.number).filter_by(study_id=study.id)))


def wake(connection: sa.Connection, study: Study) -> None:
    """Have a worker look at what the study still needs."""
    optuna_tables.lock_study(connection, study.id)
    if PLAN not in numbers(connection, study):
        row = {"study_id": study.id, "study_key": study.key, "number": PLAN}
        connection.execute(queue.insert(), row)


def add(
    connection: sa.Connection,
    study: Study,
    trials: Iterable[StoredTrial],
    cost: Callable[[StoredTrial], float],
) -> None:
    owner = {"study_id": study.id, "study_key": study.key}
    rows = [owner | {"number": t.number, "trial_id": t.trial_id, "cost": cost(t)} for t in trials]
    if rows:
        connection.execute(queue.insert(), rows)


def drop(connection: sa.Connection, study: Study, start: int = PLAN) -> None:
    """Withdraw the study's work from number `start` on. Those trials are left waiting."""
    rows = (queue.c.study_id == study.id, queue.c.number >= start)
    for row in connection.execute(
        sa.select(queue).where(*rows).order_by(queue.c.number).with_for_update()
    ).all():
        if row.worker is not None and row.number != PLAN:
            optuna_tables.reset_trial(connection, row.trial_id)
    connection.execute(queue.delete().where(*rows))
    forget_fits(connection, study.key)


def claim(
    connection: sa.Connection, backend: Backend, study_ids: Collection[int], lease: float
) -> Claim | None:
    """A free trial of the oldest study, or the planning of a study that has no trial left."""
    worker = backend.appear(connection)
    row = connection.execute(_NEXT, {"studies": list(study_ids)}).first()
    if row is None:
        return None
    params = {} if row.number == PLAN else optuna_tables.start_trial(connection, row.trial_id)
    taken = _claim_of(row, worker, params)
    change = queue.update().filter_by(**taken.row)
    connection.execute(change, {"worker": worker, "expires": backend.now(connection) + lease})
    return taken


def finish(
    connection: sa.Connection,
    done: Claim,
    value: float | None,
    attrs: Mapping[str, Any],
    scores: Floats | None = None,
) -> None:
    """Record a result, unless another worker was first."""
    if connection.execute(queue.delete().filter_by(**done.row)).rowcount:
        optuna_tables.finish_trial(connection, done.trial_id, value, attrs)
        if scores is not None:
            content = scores.astype("<f8").tobytes()
            write_blob(connection, done.study_key, scores_name(done.number), content)


def release(connection: sa.Connection, held: Claim, **counts: int) -> None:
    """Hand the work back, if this worker still holds it."""
    change = queue.update().filter_by(**held.row, worker=held.worker)
    freed = connection.execute(change, {"worker": None, "expires": None, **counts}).rowcount
    if freed and held.number != PLAN:
        optuna_tables.reset_trial(connection, held.trial_id)


def retry(connection: sa.Connection, held: Claim, reason: str, *, lost: bool = False) -> None:
    """Count an attempt that gave no result. After too many, the trial fails with the reason."""
    counter, limit = ("losses", MAX_LOSSES) if lost else ("failures", MAX_FAILURES)
    query = sa.select(queue.c[counter]).filter_by(**held.row, worker=held.worker)
    before = connection.scalar(query.with_for_update())
    if before is None:
        return
    if before + 1 < limit or held.number == PLAN:
        release(connection, held, **{counter: before + 1})
    else:
        finish(connection, held, None, {"abandoned": f"{reason}, in each of {limit} attempts"})


def _claimed(connection: sa.Connection) -> Sequence[sa.Row[Any]]:
    query = sa.select(queue).where(queue.c.worker.is_not(None))
    return connection.execute(query.order_by(queue.c.study_id, queue.c.number)).all()


def _try_to_lock(connection: sa.Connection, row: sa.Row[Any]) -> bool:
    """Fails on a row that has changed or is locked, so nobody waits for a frozen worker."""
    unchanged = _claim_of(row, row.worker).row | {"worker": row.worker, "expires": row.expires}
    query = sa.select(queue.c.number).filter_by(**unchanged)
    return connection.scalar(query.with_for_update(skip_locked=True)) is not None


def has_other_workers(connection: sa.Connection, own: Claim) -> bool:
    others = queue.c.study_id == own.study_id, queue.c.worker != own.worker
    return connection.scalar(sa.select(queue.c.number).where(*others).limit(1)) is not None


def is_served(connection: sa.Connection, study: Study) -> bool:
    """Whether some worker has a lease on the study's work that has not run out."""
    now = study.database.backend.now(connection)
    return any(row.study_id == study.id and row.expires >= now for row in _claimed(connection))


def renew_and_reap(
    connection: sa.Connection,
    backend: Backend,
    held: Collection[Claim],
    lease: float,
    *,
    reap: bool = True,
) -> list[Claim]:
    """Extend this worker's leases. Frees and returns the work of dead and silent workers."""
    me, now = backend.appear(connection), backend.now(connection)
    present: dict[int, bool] = {}
    reaped = []
    for row in _claimed(connection):
        taken = _claim_of(row, row.worker)
        if taken in held:
            if row.expires - now < 0.75 * lease and _try_to_lock(connection, row):
                connection.execute(queue.update().filter_by(**taken.row), {"expires": now + lease})
        elif reap:
            if row.worker not in present:
                # A row in this worker's name that it does not hold: the claim's answer was lost.
                present[row.worker] = row.worker != me and backend.is_present(
                    connection, row.worker
                )
            if (row.expires < now or not present[row.worker]) and _try_to_lock(connection, row):
                retry(connection, taken, "its worker died or stopped answering", lost=True)
                reaped.append(taken)
    return reaped

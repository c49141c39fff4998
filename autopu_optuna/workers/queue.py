"""Claims on a study's work: its trials or their folds, and its planning.

A study is unfinished exactly while it has rows here. Every piece of work is a pure function, so
work done twice is harmless: the first result stands.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from autopu_optuna.arrays import Floats
from autopu_optuna.search.objective import TrialResult
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.backends import NO_WAIT_FOR_DISK, NOW, announce_work
from autopu_optuna.storage.own_tables import fits, forget_blobs, forget_fits, queue, write_blob
from autopu_optuna.storage.study import Study, scores_name

PLAN = -1  # The number of a study's planning row.
UNSPLIT = -1  # The fold of a row that stands for no single fold.
# A crash or a timeout points at the configuration. A lost worker seldom does.
MAX_FAILURES = 3
MAX_LOSSES = 10

_other = queue.alias("other")
_OF_STUDY = queue.c.study_id == sa.bindparam("id"), queue.c.study_key == sa.bindparam("key")
_OF_TRIAL = (
    *_OF_STUDY,
    queue.c.number == sa.bindparam("trial"),
    # After a failover, a trial may have been planned again under another id.
    queue.c.trial_id.is_not_distinct_from(sa.bindparam("stored_as", type_=sa.Integer)),
)
_ROW = (*_OF_TRIAL, queue.c.fold == sa.bindparam("piece"))
_HELD = (*_ROW, queue.c.worker == sa.bindparam("holder"))
_NEWEST_FIT = (
    sa.select(sa.func.max(fits.c.id))
    .where(fits.c.study_key == sa.bindparam("key"))
    .scalar_subquery()
)
_NEXT = (
    sa.select(queue, NO_WAIT_FOR_DISK.label("unused"), _NEWEST_FIT.label("newest_fit"))
    .where(
        *_OF_STUDY,
        queue.c.worker.is_(None),
        (queue.c.number != PLAN)
        | ~sa.exists().where(_other.c.study_id == sa.bindparam("id"), _other.c.number > PLAN),
    )
    # The slowest work goes first, so that no worker is left alone with it at a batch's end.
    .order_by(queue.c.cost.desc(), queue.c.number, queue.c.fold)
    .limit(1)
    .with_for_update(skip_locked=True, of=queue)
)
_TAKE = (
    queue.update()
    .where(*_ROW)
    .values(worker=sa.bindparam("holder"), expires=NOW + sa.bindparam("lease", type_=sa.Double))
)
_FREE = queue.update().where(*_HELD).values(worker=None, expires=None)
_REMOVE = queue.delete().where(*_ROW)
_REMOVE_TRIAL = queue.delete().where(*_OF_TRIAL)
_HOLDERS = sa.select(queue.c.worker).where(*_OF_TRIAL)
_ANOTHER_HOLDER = (
    sa.select(queue.c.number)
    .where(*_OF_STUDY, queue.c.worker.is_not(None), queue.c.worker != sa.bindparam("holder"))
    .limit(1)
)


@dataclass(frozen=True)
class Piece:
    """Work to queue. `cost` is a guess at its seconds, which only orders the work."""

    number: int
    trial_id: int
    cost: float
    fold: int = UNSPLIT


@dataclass(frozen=True)
class Claim:
    study_id: int
    study_key: str
    number: int
    trial_id: int
    worker: int
    fold: int = UNSPLIT
    params: dict[str, Any] = field(default_factory=dict, compare=False)
    newest_fit: int = field(default=0, compare=False)  # The id of the study's last shared fits.

    @classmethod
    def of(cls, row: sa.Row[Any], worker: int) -> "Claim":
        return cls(row.study_id, row.study_key, row.number, row.trial_id, worker, row.fold)

    @property
    def row(self) -> dict[str, Any]:
        """The values that the statements above take."""
        study = {"id": self.study_id, "key": self.study_key, "holder": self.worker}
        trial = {"trial": self.number, "stored_as": self.trial_id}
        return study | trial | {"piece": self.fold}

    @property
    def is_trial(self) -> bool:
        """Whether it is a trial, or a fold of one."""
        return self.number != PLAN

    def __str__(self) -> str:
        if self.number == PLAN:
            return "The planning"
        return f"Trial {self.number}" + ("" if self.fold == UNSPLIT else f", fold {self.fold},")


class Offered:
    """In place of a claim: the planning was offered to the last planner, and is free for all now.

    That worker has the study's trials in memory, where any other would first have to read them.
    """


def numbers(connection: sa.Connection, study: Study) -> set[int]:
    return set(connection.scalars(sa.select(queue.c.number).filter_by(study_id=study.id)))


def wake(connection: sa.Connection, study_id: int, study_key: str) -> None:
    """Have a worker look at what the study still needs."""
    optuna_tables.lock_study(connection, study_id)
    row = {"study_id": study_id, "study_key": study_key, "number": PLAN}
    if connection.scalar(sa.select(queue.c.number).filter_by(**row)) is None:
        connection.execute(queue.insert().values(row | {"due": NOW}))
    announce_work(connection, study_key)


def add(connection: sa.Connection, study: Study, pieces: Iterable[Piece]) -> None:
    owner = {"study_id": study.id, "study_key": study.key}
    if rows := [owner | vars(piece) for piece in pieces]:
        connection.execute(queue.insert(), rows)
        announce_work(connection, study.key)


def drop(connection: sa.Connection, study: Study, start: int = PLAN) -> None:
    """Withdraw the study's work from number `start` on. Those trials are left waiting."""
    rows = (queue.c.study_id == study.id, queue.c.number >= start)
    query = sa.select(queue).where(*rows).order_by(queue.c.number, queue.c.fold)
    dropped = [Claim.of(row, row.worker) for row in connection.execute(query.with_for_update())]
    begun = [c for c in dropped if c.is_trial and (c.worker is not None or c.fold != UNSPLIT)]
    for each in {each.number: each for each in begun}.values():
        optuna_tables.reset_trial(connection, each.trial_id)
        forget_blobs(connection, study.key, folds_prefix(each.number))
    connection.execute(queue.delete().where(*rows))
    forget_fits(connection, study.key)


def claim(connection: sa.Connection, study: Study, lease: float) -> Claim | Offered | None:
    """A free piece of the study's work, or its planning if it has no other work left."""
    worker = study.database.backend.appear(connection)
    row = connection.execute(_NEXT, {"id": study.id, "key": study.key}).first()
    if row is None:
        return None
    taken = replace(Claim.of(row, worker), newest_fit=row.newest_fit or 0)
    if taken.number == PLAN:
        is_offered = row.planner not in (None, worker) and study.database.location.is_postgres
        planning = queue.update().filter_by(study_id=study.id, number=PLAN)
        connection.execute(planning.values(planner=None if is_offered else worker))
        if is_offered:
            announce_work(connection, study.key, row.planner)
            return Offered()
    connection.execute(_TAKE, taken.row | {"lease": lease})
    if taken.is_trial:
        optuna_tables.start_trial(connection, taken.trial_id)
        taken.params.update(optuna_tables.trial_params(connection, taken.trial_id))
    return taken


def remove(connection: sa.Connection, done: Claim) -> bool:
    """Take finished work off the queue. Returns False if another worker was first."""
    return connection.execute(_REMOVE, done.row).rowcount > 0


def holders(connection: sa.Connection, of: Claim) -> list[int | None]:
    """The worker, if any, on each of the trial's queued folds."""
    return list(connection.scalars(_HOLDERS, of.row))


def outcome(result: TrialResult) -> tuple[float | None, Mapping[str, Any], Floats | None]:
    """The value, attributes and scores to store."""
    if not math.isfinite(result.value):
        return None, {"error": f"its score was {result.value}"}, None
    return result.value, result.attrs, result.scores


def finish(
    connection: sa.Connection,
    done: Claim,
    value: float | None,
    attrs: Mapping[str, Any],
    scores: Floats | None = None,
) -> None:
    """Record a trial's result, unless another worker was first. No value means failure."""
    if connection.execute(_REMOVE_TRIAL, done.row).rowcount:
        record(connection, done, value, attrs, scores)


def record(
    connection: sa.Connection,
    done: Claim,
    value: float | None,
    attrs: Mapping[str, Any],
    scores: Floats | None,
) -> None:
    """Store the result of a trial that has left the queue."""
    optuna_tables.finish_trial(connection, done.trial_id, value, attrs)
    if scores is not None:
        content = scores.astype("<f8").tobytes()
        write_blob(connection, done.study_key, scores_name(done.number), content)
    if done.fold != UNSPLIT:
        forget_blobs(connection, done.study_key, folds_prefix(done.number))


def folds_prefix(number: int) -> str:
    """How the names of the blobs start that hold an unfinished trial's finished folds."""
    return f"trial {number}, fold "


def fail(connection: sa.Connection, held: Claim, attrs: Mapping[str, Any]) -> None:
    finish(connection, held, None, attrs)


def release(connection: sa.Connection, held: Claim, **counts: int) -> None:
    """Hand the work back, if this worker still holds it."""
    if not connection.execute(_FREE, held.row | counts).rowcount or held.number == PLAN:
        return
    if set(holders(connection, held)) == {None}:
        optuna_tables.reset_trial(connection, held.trial_id)
    announce_work(connection, held.study_key)


def retry(connection: sa.Connection, held: Claim, reason: str, *, lost: bool = False) -> None:
    """Count an attempt that gave no result. After too many, the trial fails with the reason."""
    counter, limit = ("losses", MAX_LOSSES) if lost else ("failures", MAX_FAILURES)
    query = sa.select(queue.c[counter]).where(*_HELD)
    before = connection.scalar(query.with_for_update(), held.row)
    if before is None:
        return
    if before + 1 < limit or held.number == PLAN:
        release(connection, held, **{counter: before + 1})
    else:
        fail(connection, held, {"abandoned": f"{reason}, in each of {limit} attempts"})


def try_to_lock(connection: sa.Connection, held: Claim, expires: float) -> bool:
    """Fails on a row that has changed or is locked, so nobody waits for a frozen worker."""
    query = sa.select(queue.c.number).where(*_HELD, queue.c.expires == expires)
    return connection.scalar(query.with_for_update(skip_locked=True), held.row) is not None


def renew(connection: sa.Connection, held: Claim, lease: float) -> None:
    connection.execute(_TAKE, held.row | {"lease": lease})


def has_other_workers(connection: sa.Connection, own: Claim) -> bool:
    return connection.scalar(_ANOTHER_HOLDER, own.row) is not None

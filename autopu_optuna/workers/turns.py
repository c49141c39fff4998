"""Studies share the workers by taking turns. No result depends on whose turn it is.

A runner's next turn goes to the study that has the fewest runners, and among those to the one
that has been due the longest. After a turn, a study is due again in as long as the turn took.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.backends import NOW, announce_work
from autopu_optuna.storage.own_tables import queue
from autopu_optuna.storage.study import KEY_ATTR, Study
from autopu_optuna.workers.queue import PLAN

# A turn is long enough to repay loading its study, within these bounds.
_SHORTEST_SECONDS, _LONGEST_SECONDS, _TIMES_THE_SETUP = 2.0, 20.0, 5


@dataclass(frozen=True)
class Unfinished:
    id: int
    key: str
    name: str

    @classmethod
    def of(cls, row: sa.Row[Any]) -> "Unfinished":
        return cls(row.study_id, row.study_key, row.study_name)


@dataclass
class Turn:
    """One runner's time on one study. `setup` is the part that a longer turn would not repeat."""

    study: Unfinished
    seconds: float = 0.0
    setup: float = 0.0

    def add(self, seconds: float, *, is_setup: bool) -> None:
        self.seconds += seconds
        self.setup += seconds if is_setup else 0.0

    @property
    def is_over(self) -> bool:
        length = min(max(_TIMES_THE_SETUP * self.setup, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return self.seconds >= length


def _unfinished_studies() -> sa.Select[Any]:
    """A query of planning rows. It skips those that a deleted study has left behind."""
    studies = optuna_tables.studies_with(KEY_ATTR).subquery()
    return sa.select(queue.c.study_id, queue.c.study_key, studies.c.study_name).where(
        queue.c.number == sa.literal_column(str(PLAN)),  # Spelled out, to match the partial index.
        studies.c.study_id == queue.c.study_id,
        studies.c.value_json == '"' + queue.c.study_key + '"',
    )


def _studies_with_free_work() -> sa.Select[Any]:
    other = queue.alias("other")
    own, is_claimed = other.c.study_id == queue.c.study_id, other.c.worker.is_not(None)
    count = sa.select(sa.func.count()).select_from(other)

    # Not EXISTS, which PostgreSQL may answer for all studies at once by reading the whole queue.
    def has_work(*condition: Any) -> sa.ColumnElement[bool]:
        first = sa.select(other.c.number).where(own, other.c.number > PLAN, *condition).limit(1)
        return first.scalar_subquery().is_not(None)

    return (
        _ACCEPTED.add_columns(
            count.where(own, is_claimed).scalar_subquery().label("runners"),
            (queue.c.due - NOW).label("due_in"),
        )
        .where(has_work(~is_claimed) | (queue.c.worker.is_(None) & ~has_work()))
        .order_by(queue.c.due, queue.c.study_id)
        # So many include the first two that have no runner, and no later one can come before them.
        .limit(count.where(is_claimed).scalar_subquery() + 2)
    )


_UNFINISHED = _unfinished_studies()
_ACCEPTED = _UNFINISHED.where(queue.c.study_key.not_in(sa.bindparam("refused", expanding=True)))
_WITH_FREE_WORK = _studies_with_free_work()
_AMONG = _UNFINISHED.where(queue.c.study_id.in_(sa.bindparam("ids", expanding=True)))


def next_in_line(
    connection: sa.Connection, last: Turn | None, refused: Collection[str]
) -> list[Unfinished]:
    """Some studies that have free work, the most deserving first. `refused` holds study keys."""
    rows = connection.execute(_WITH_FREE_WORK, {"refused": list(refused)}).all()

    def rank(row: sa.Row[Any]) -> tuple[int, float]:
        return row.runners, last.seconds if last and last.study.key == row.study_key else row.due_in

    if last and any(row.study_key != last.study.key for row in rows):
        _note(connection, last.study, due=NOW + last.seconds)
        announce_work(connection, last.study.key)  # This runner may be leaving work behind.
    return [Unfinished.of(row) for row in sorted(rows, key=rank)]


def unfinished(connection: sa.Connection, ids: Collection[int]) -> list[Unfinished]:
    """Those of these studies that have work left."""
    return [Unfinished.of(row) for row in connection.execute(_AMONG, {"ids": list(ids)})]


def any_unfinished(connection: sa.Connection, refused: Collection[str]) -> bool:
    return connection.execute(_ACCEPTED.limit(1), {"refused": list(refused)}).first() is not None


def _note(connection: sa.Connection, study: Unfinished, **values: Any) -> None:
    """Change a study's planning row, unless that would mean waiting for another worker."""
    row = {"study_id": study.id, "study_key": study.key, "number": PLAN}
    query = sa.select(queue.c.number).filter_by(**row).with_for_update(skip_locked=True)
    if connection.scalar(query) is not None:
        connection.execute(queue.update().filter_by(**row).values(values))


def note_refusal(connection: sa.Connection, study: Unfinished, reason: str | None) -> None:
    """As JSON, which any database's encoding can hold."""
    _note(connection, study, refusal=reason and json.dumps(reason))


def refusal(connection: sa.Connection, study: Study) -> str | None:
    """Why the last worker that looked at the study would not serve it."""
    noted = connection.scalar(sa.select(queue.c.refusal).filter_by(study_id=study.id, number=PLAN))
    return noted and json.loads(noted)

"""Cached fits pass among a worker's runners, and through the storage among workers.

A cache changes no score, so any of this may be lost or come late.
"""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa

from autopu_optuna import environment
from autopu_optuna.arrays import pack, unpack
from autopu_optuna.learners.memo import Scored
from autopu_optuna.storage.own_tables import checksum, fits
from autopu_optuna.workers.queue import Claim, has_other_workers
from autopu_optuna.workers.runners import Runner

News = dict[bytes, Scored]

_WORTH_SENDING_SECONDS = 0.002
_MAX_MESSAGE_BYTES = 2**20
_MAX_MESSAGES = 100  # The newest that a worker takes at once.
_MAX_WAITING = 2_000  # Entries that may wait for one busy runner.
_NEWEST = (
    sa.select(fits.c.id, fits.c.content, fits.c.checksum)
    .where(
        fits.c.id > sa.bindparam("last"),
        fits.c.study_key == sa.bindparam("key"),
        fits.c.worker != sa.bindparam("holder"),
        fits.c.cpu == sa.bindparam("cpu"),
    )
    .order_by(fits.c.id.desc())
    .limit(_MAX_MESSAGES)
)


class Exchange:
    def __init__(self) -> None:
        self._waiting: dict[Runner, News] = defaultdict(dict)
        self._last_read: dict[str, int] = {}  # By study key.

    def hand_out(self, news: News, runners: Iterable[Runner]) -> None:
        for runner in runners:
            if len(self._waiting[runner]) < _MAX_WAITING:
                self._waiting[runner].update(news)

    def take(self, runner: Runner) -> News:
        return self._waiting.pop(runner, {})

    def publish(self, connection: sa.Connection, done: Claim, news: News) -> None:
        """A worker that is alone on a study spares the storage."""
        if (chosen := _worth_sending(news)) and has_other_workers(connection, done):
            content = _to_bytes(chosen)
            row = {"study_key": done.study_key, "number": done.number, "worker": done.worker}
            row |= {"cpu": environment.cpu_type(), "checksum": checksum(content)}
            connection.execute(fits.insert(), row | {"content": content})

    def fetch(self, connection: sa.Connection, claim: Claim) -> News:
        """What other workers on this type of CPU have published since the last call."""
        since = {"last": self._last_read.get(claim.study_key, 0), "cpu": environment.cpu_type()}
        if claim.newest_fit in (0, since["last"]):
            return {}
        rows = connection.execute(_NEWEST, since | claim.row).all()
        self._last_read[claim.study_key] = max(claim.newest_fit, rows[0].id if rows else 0)
        whole = (row.content for row in rows if row.checksum == checksum(row.content))
        return {key: entry for content in whole for key, entry in _from_bytes(content).items()}


def _worth_sending(news: News) -> News:
    chosen, room = {}, _MAX_MESSAGE_BYTES
    for key, entry in news.items():
        if entry.size <= room and entry.fit_seconds >= _WORTH_SENDING_SECONDS:
            chosen[key] = entry
            room -= entry.size
    return chosen


def _to_bytes(news: News) -> bytes:
    seconds = {key.hex(): (each.fit_seconds, each.predict_seconds) for key, each in news.items()}
    return pack(seconds, {key.hex(): each.probabilities for key, each in news.items()})


def _from_bytes(content: bytes) -> News:
    seconds, probabilities = unpack(content)
    return {bytes.fromhex(key): Scored(probabilities[key], *seconds[key]) for key in seconds}

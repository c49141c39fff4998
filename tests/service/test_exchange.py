from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from autopu_optuna import environment
from autopu_optuna.learners.memo import Scored
from autopu_optuna.storage.own_tables import fits
from autopu_optuna.workers import queue
from autopu_optuna.workers.exchange import Exchange
from autopu_optuna.workers.planner import Capacity, Planner
from tests.service.harness import opened, submit, work

NEWS = {
    b"slow" * 4: Scored(np.array([0.1, 1 / 3]), 0.5, 0.25),
    b"fast" * 4: Scored(np.ones(1), 0, 0),
}


def claim(study):
    return study.database.write(lambda connection: queue.claim(connection, study, 60))


def stored(study):
    return study.database.read(lambda connection: len(connection.execute(sa.select(fits)).all()))


def test_costly_fits_reach_other_workers_once_and_leave_with_the_study(url, monkeypatch):
    submit(url)
    with opened(url) as first, opened(url) as second:
        Planner(first, Capacity()).advance(claim(first))
        own = claim(first)
        first.database.write(lambda connection: Exchange().publish(connection, own, NEWS))
        assert stored(first) == 0  # It is still alone.
        other, reader = claim(second), Exchange()
        first.database.write(lambda connection: Exchange().publish(connection, own, NEWS))

        def fetch(exchange, held):
            held = replace(held, newest_fit=1)
            return second.database.read(lambda connection: exchange.fetch(connection, held))

        assert (other.newest_fit, claim(second).newest_fit) == (0, 1)
        [(key, entry)] = fetch(reader, other).items()
        assert (key, entry.probabilities.tolist()) == (b"slow" * 4, [0.1, 1 / 3])
        assert (entry.fit_seconds, entry.predict_seconds) == (0.5, 0.25)
        assert fetch(reader, other) == fetch(Exchange(), own) == {}
        with monkeypatch.context() as patch:
            patch.setattr(environment, "cpu_type", lambda: "another")
            assert fetch(Exchange(), other) == {}
    work(url)
    with opened(url) as study:
        assert stored(study) == 0

"""Many studies on few workers."""

import time
from contextlib import contextmanager
from functools import partial

import pytest
import sqlalchemy as sa

from autopu_optuna import environment
from autopu_optuna.workers import queue, roster, time_budget, turns
from autopu_optuna.workers.turns import Turn
from tests.service.harness import (
    opened,
    status,
    submit,
    submit_many,
    wait_for,
    wait_until_finished,
    work,
    working,
)
from tests.service.objectives import logged, sleepy


@pytest.fixture
def _short_turns(monkeypatch):
    monkeypatch.setattr(turns, "_SHORTEST_SECONDS", 0.05)
    monkeypatch.setattr(turns, "_LONGEST_SECONDS", 0.05)


@pytest.mark.usefixtures("_short_turns")
def test_a_later_study_with_a_time_budget_runs_beside_an_endless_one(url):
    submit(url, "endless", trials=100_000)
    with working(url, None, objective=partial(sleepy, 0.01)):
        wait_for(lambda: status(url, "endless")["complete"])
        submit(url, "later", trials=100_000, time_budget=0.5)
        wait_for(lambda: status(url, "later")["state"] == "out of time")
        done = status(url, "endless")["complete"]
        wait_for(lambda: status(url, "endless")["complete"] > done)
    assert status(url, "later")["complete"]


def test_runners_spread_evenly_over_the_studies(url, gate):
    submit_many(url, "ab")
    with working(url, None, runners=4, objective=partial(logged, gate.log)):
        wait_for(lambda: len(gate.evaluations()) == 4)
        assert [status(url, name)["running"] for name in "ab"] == [2, 2]
        gate.open()  # Runners that end their trials are kept for the next test.
        for name in "ab":
            wait_until_finished(url, name)


def test_a_study_waits_for_as_long_as_its_last_turn_took(url):
    for name in "abc":
        submit(url, name)
    with opened(url, "a") as study:

        def line_after(turn):
            return study.database.write(lambda c: turns.next_in_line(c, turn, refused=()))

        first = line_after(None)[0]
        second = line_after(Turn(first, seconds=1000))[0]
        third = line_after(Turn(second, seconds=100))[0]
        assert [first.name, second.name, third.name] == ["a", "b", "c"]
        assert line_after(Turn(third, seconds=500))[0] == second


def test_a_time_budget_stands_still_while_no_worker_serves_its_study(sqlite_url):
    submit(sqlite_url, trials=100_000, time_budget=500)
    work(sqlite_url, stop=lambda: status(sqlite_url)["complete"])
    with opened(sqlite_url) as study, pytest.MonkeyPatch.context() as patch:
        tomorrow = time.time() + 86_400
        patch.setattr(study.database.backend, "now", lambda connection: tomorrow)
        for _worker in range(3):  # Side by side, they use the same 400 s.
            study.database.write(lambda connection: time_budget.spend(connection, study, 400))
        assert study.database.read(study.limits).deadline is None
        tomorrow += 100
        study.database.write(lambda connection: time_budget.spend(connection, study, 100))
        assert study.database.read(study.limits).deadline == tomorrow
        assert study.database.read(lambda connection: queue.numbers(connection, study)) == set()


@contextmanager
def statements():
    """Yields a list of the statements that this process runs."""
    seen = []

    def note(connection, cursor, statement, *rest):
        seen.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_backlog_adds_no_statement_to_a_workers_upkeep(postgres_url, gate):
    def count():
        with (
            statements() as seen,
            working(postgres_url, None, objective=partial(logged, gate.log), lease=0.4),
        ):
            gate.log.write_text("")
            wait_for(gate.evaluations)
            start = len(seen)

            def rounds():
                return [at for at in range(start, len(seen)) if 'AS "left"' in seen[at]]

            wait_for(lambda: len(rounds()) > 4)
            # The first statement of each round reads the leases. Some rounds renew one too.
            kept = [s for s in seen[rounds()[1] : rounds()[4]] if "number = %(trial)s" not in s]
        # A slow machine fits more rounds into the start, and those are no cost of the backlog.
        early_rounds = sum('AS "left"' in each for each in seen[:start])
        return len(kept), start - early_rounds * len(kept) / 3

    submit_many(postgres_url, range(2))
    few, few_to_start = count()
    submit_many(postgres_url, range(2, 32))
    many, to_start = count()
    assert many == few
    assert to_start < few_to_start + 30


def test_status_says_why_a_study_is_refused_until_it_is_served(url, monkeypatch):
    monkeypatch.setattr(roster, "_REFUSAL_SECONDS", 0.2)
    submit(url, trials=2)
    own = environment.versions()
    monkeypatch.setattr(environment, "versions", lambda: own | {"numpy": "1.0"})
    with working(url, None):
        assert "(here 1.0)" in wait_for(lambda: status(url)["refusal"])
        monkeypatch.setattr(environment, "versions", lambda: own)
        wait_until_finished(url)
    assert status(url)["refusal"] is None


def test_until_idle_ends_when_each_study_is_finished_or_refused(url, monkeypatch):
    old = environment.versions() | {"numpy": "1.0"}
    with monkeypatch.context() as patch:
        patch.setattr(environment, "versions", lambda: old)
        submit(url, "old")
    submit_many(url, "ab")
    work(url, None, until_idle=True)
    assert [status(url, n)["state"] for n in ("old", "a", "b")] == ["waiting", *2 * ["finished"]]


def test_until_idle_stays_through_a_batch_that_another_worker_is_ending(postgres_url, gate):
    submit(postgres_url, trials=1)
    with working(postgres_url, objective=partial(logged, gate.log)):
        wait_for(gate.evaluations)
        looks = iter(range(4))
        work(postgres_url, None, until_idle=True, stop=lambda: next(looks, None) is None)
        assert next(looks, None) is None

"""The one loop that runs studies: claim work, run it in a child process, record the result."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.errors import AutoPUError, InputError
from autopu_optuna.search.objective import FoldResult, TrialResult, evaluate, evaluate_fold
from autopu_optuna.search.settings import DEFAULT_LEASE
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location
from autopu_optuna.storage.projects import open_study
from autopu_optuna.storage.study import Study
from autopu_optuna.workers import jobs, leases, queue, turns
from autopu_optuna.workers.alarm import Alarm
from autopu_optuna.workers.exchange import Exchange, News
from autopu_optuna.workers.pieces import Objective, job_for, store_result
from autopu_optuna.workers.planner import Capacity
from autopu_optuna.workers.queue import Claim, Offered
from autopu_optuna.workers.roster import Roster, Served
from autopu_optuna.workers.runners import JobFailed, Pool, Runner, RunnerDied
from autopu_optuna.workers.turns import Turn

log = logging.getLogger(__name__)

# Every worker's upkeep looks at all the claims, so in a crowd each may take it less often.
_UPKEEP_SECONDS, _LONGEST_UPKEEP_SECONDS, _UPKEEPS_A_SECOND = 1.0, 4.0, 8
# An idle worker pauses for about a tenth of the time that it has waited, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.2
_OFFER_SECONDS = 0.05  # The last planner gets this long to take the planning.
# A fold's result is needed no sooner than the batch ends, which its runner's next piece holds up.
# Storing it a moment later keeps the database free while the other runners claim their next.
_STORING_DELAY_SECONDS = 0.15
_GRACE_SECONDS = 5.0  # After an outage, the other workers get this long to reconnect.


@dataclass(frozen=True)
class _Running:
    claim: Claim
    served: Served
    result: Future[tuple[Any, News]]
    started: float
    session: int  # The database's, when it was claimed.
    loads_study: bool


class Worker:
    """Serves one study until it ends or, given none, every study.

    Parameters
    ----------
    until_idle : End when every study has ended or is refused, in place of waiting for more.
    objective, fold_objective : Tests and benchmarks give stand-ins. With no `fold_objective`, no
        trial's folds are queued apart.
    """

    def __init__(
        self,
        database: Database,
        pool: Pool,
        study: Study | None = None,
        *,
        lease: float = DEFAULT_LEASE,
        plugins: Plugins = NO_PLUGINS,
        until_idle: bool = False,
        objective: Callable[..., TrialResult] = evaluate,
        fold_objective: Callable[..., FoldResult] | None = evaluate_fold,
    ) -> None:
        self._database = database
        self._pool = pool
        self._lease = lease
        self._until_idle = until_idle
        self._objective = Objective(objective, fold_objective)
        capacity = Capacity(len(pool.runners), fold_objective is not None)
        self._roster = Roster(database, study, plugins, capacity)
        self._running: dict[Runner, _Running] = {}
        self._turns: dict[Runner, Turn] = {}
        self._in_hand: set[Claim] = set()  # Not yet given to a runner, or not yet recorded.
        self._exchange = Exchange()
        self._next_upkeep = 0.0
        self._other_workers = 0
        self._may_find_work = True
        self._line_may_have_work = True  # Whether a runner that runs out should look elsewhere.
        self._to_store: deque[tuple[float, Callable[[], None]]] = deque()  # With when it is due.
        self._being_served: set[Served] = set()
        self._counted_until = self._clock()

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """However this ends, the trials that were running go back to the queue."""
        pause, self._alarm = _SHORTEST_PAUSE, Alarm(self._database)
        for runner in self._pool.runners:
            runner.warm.add_done_callback(self._alarm.ring)
        with closing(self._alarm):
            try:
                while not should_stop():
                    if time.monotonic() >= self._next_upkeep:
                        self._upkeep()
                        if self._is_done():
                            return
                    if self._collect() | self._claim_work():
                        pause = _SHORTEST_PAUSE
                    else:
                        self._wait(pause)
                        pause = min(1.1 * pause, _LONGEST_PAUSE)
                    self._count_time()
            finally:
                self._hand_back()

    @property
    def verdicts(self) -> dict[str, str | None]:
        """For each study that this worker looked at, why it refused it, or None."""
        return self._roster.verdicts

    def _wait(self, pause: float) -> None:
        """PostgreSQL announces new work. On SQLite, a worker looks again after each pause."""
        has_room = any(runner.is_idle for runner in self._pool.runners)
        polls = has_room and not self._database.location.is_postgres
        until = min([self._next_upkeep, *(due for due, _ in self._to_store)])
        seconds = min(pause if polls else _LONGEST_PAUSE, until - time.monotonic())
        announced = self._alarm.wait(seconds, for_work=has_room)
        self._may_find_work |= polls or bool(announced)
        self._line_may_have_work |= polls or any(
            announced != {turn.study.key} for turn in self._turns.values() if announced
        )

    def _clock(self) -> float:
        """It stands still while the database does not answer."""
        return time.monotonic() - self._database.outage_seconds

    def _count_time(self) -> None:
        before, self._counted_until = self._counted_until, self._clock()
        for served in self._being_served:
            # After a lease's silence, as when this process was frozen, the work was not ours.
            served.uncounted_seconds += min(self._counted_until - before, self._lease)
        self._being_served = {running.served for running in self._running.values()}

    def _is_done(self) -> bool:
        if self._roster.only is not None:
            return self._roster.only not in self._roster
        if not self._until_idle or self._running:
            return False
        return not self._database.read(partial(turns.any_unfinished, refused=self._roster.refused))

    def _upkeep(self) -> None:
        pause = max(_UPKEEP_SECONDS, self._other_workers / _UPKEEPS_A_SECOND)
        self._next_upkeep = time.monotonic() + min(pause, _LONGEST_UPKEEP_SECONDS, self._lease / 4)
        self._database.announcements()  # So that a busy worker's do not pile up.
        self._may_find_work = self._line_may_have_work = True
        for lost in self._database.write(self._renew_and_reap):
            for study in self._database.read(partial(turns.unfinished, ids=[lost.study_id])):
                log.warning("%s of %r lost its worker", lost, study.name)
        self._roster.refresh(self._being_served)
        for runner, running in list(self._running.items()):
            timeout = running.served.limits.trial_timeout
            if running.result.done():
                continue
            if running.served not in self._roster:
                self._stop(runner)
                self._database.write(partial(queue.release, held=running.claim))
            elif time.monotonic() - running.started > timeout:
                self._retry(runner, f"it ran for longer than the trial timeout of {timeout:g} s")

    def _renew_and_reap(self, connection: sa.Connection) -> list[Claim]:
        database = self._database
        self._other_workers = len(database.backend.other_workers(connection))
        held = self._in_hand | {running.claim for running in self._running.values()}
        reap = time.monotonic() - database.last_outage > min(_GRACE_SECONDS, self._lease)
        return leases.renew_and_reap(connection, database.backend, held, self._lease, reap=reap)

    def _claim_work(self) -> bool:
        """Take one piece of work, if there is any and a runner is free."""
        runner = self._free_runner() if self._may_find_work else None
        if runner is None:
            return False
        self._may_find_work = self._go_on_with_turn(runner) or (
            self._roster.only is None and self._start_turn(runner)
        )
        return self._may_find_work

    def _free_runner(self) -> Runner | None:
        for runner in self._pool.runners:
            if runner in self._running or not runner.warm.done():
                continue
            if runner.is_idle and not runner.warm.exception():
                return runner
            self._stop(runner)  # It failed between trials, which is no trial's fault.
        return None

    def _go_on_with_turn(self, runner: Runner) -> bool:
        turn, served = self._turns.get(runner), self._roster.only
        if turn is not None and not turn.is_over:
            served = self._roster.loaded(turn.study)
        return served is not None and self._claim_from(served, runner)

    def _start_turn(self, runner: Runner) -> bool:
        last, refused = self._turns.get(runner), self._roster.refused
        if last is not None and not last.is_over and not self._line_may_have_work:
            return False
        line = self._database.write(lambda c: turns.next_in_line(c, last, refused))
        self._line_may_have_work = bool(line)
        for entry in line:
            self._turns.pop(runner, None)
            started = time.monotonic()
            if (served := self._roster.load(entry)) is None:
                return True  # The line has changed.
            self._turns[runner] = turn = Turn(entry)
            turn.add(time.monotonic() - started, is_setup=True)
            if self._claim_from(served, runner):
                return True
        return False

    def _claim_from(self, served: Served, runner: Runner) -> bool:
        """Returns whether the study had work for this runner."""

        def claim(connection: sa.Connection) -> tuple[Claim | Offered | None, News]:
            taken = queue.claim(connection, served.study, self._lease)
            if isinstance(taken, Claim) and taken.is_trial:
                return taken, self._exchange.fetch(connection, taken)
            return taken, {}

        taken: Claim | Offered | None = None
        with self._roster.isolating(served.entry):
            taken, published = self._database.write(claim)
            if isinstance(taken, Offered):
                time.sleep(_OFFER_SECONDS)
                taken, published = self._database.write(claim)
        if not isinstance(taken, Claim):
            return False
        session = self._database.session
        self._in_hand.add(taken)
        self._being_served.add(served)
        self._exchange.hand_out(published, self._pool.runners)
        with self._roster.isolating(served.entry):
            served.join()
            if taken.number == queue.PLAN:
                self._plan(served, taken, runner)
            else:
                self._start(served, taken, runner, session)
        self._let_go(taken, served)
        return True

    def _let_go(self, claim: Claim, served: Served) -> None:
        """A refused study's work goes back, or it would count as lost and in the end fail."""
        if served not in self._roster:
            self._database.write(partial(queue.release, held=claim))
        self._in_hand.discard(claim)

    def _plan(self, served: Served, claim: Claim, runner: Runner) -> None:
        started, is_first = time.monotonic(), served.planner.is_new
        if served.planner.advance(claim):
            self._next_upkeep = 0.0  # It has ended.
        if turn := self._turns.get(runner):
            turn.add(time.monotonic() - started, is_setup=is_first)

    def _start(self, served: Served, claim: Claim, runner: Runner, session: int) -> None:
        job = job_for(claim, self._objective)
        parts = None if runner.problem_key == served.study.key else served.problem_parts
        runner.problem_key = served.study.key
        result = runner.call(jobs.run, job, claim.params, parts, self._exchange.take(runner))
        result.add_done_callback(self._alarm.ring)
        started = time.monotonic()
        self._running[runner] = _Running(claim, served, result, started, session, bool(parts))

    def _collect(self) -> bool:
        done = [runner for runner, running in self._running.items() if running.result.done()]
        for runner in done:
            self._record(runner)
            self._may_find_work = True
        self._store_results(until=time.monotonic())
        return bool(done)

    def _store_results(self, until: float = math.inf) -> None:
        while self._to_store and self._to_store[0][0] <= until:
            self._to_store.popleft()[1]()
            self._may_find_work = True

    def _record(self, runner: Runner) -> None:
        running = self._running[runner]
        claim = running.claim
        if turn := self._turns.get(runner):
            turn.add(time.monotonic() - running.started, is_setup=running.loads_study)
        try:
            result, news = running.result.result()
        except RunnerDied as death:
            self._retry(runner, str(death))
            return
        except JobFailed as bug:
            log.error("%s failed, which is a bug:\n%s", claim, bug)
            runner.problem_key, news = None, {}
            store = partial(queue.fail, held=claim, attrs={"error": bug.last_line})
        else:
            self._exchange.hand_out(news, (r for r in self._pool.runners if r is not runner))
            store = partial(store_result, done=claim, served=running.served, result=result)

        def finish(connection: sa.Connection) -> None:
            # Since a failover, another trial may have been planned in this one's place.
            if running.session == self._database.session or (
                optuna_tables.trial_params(connection, claim.trial_id) == claim.params
            ):
                store(connection)
                self._exchange.publish(connection, claim, news)

        def store_and_let_go() -> None:
            with self._roster.isolating(running.served.entry):
                self._database.write(finish)
            self._let_go(claim, running.served)

        # The runner gets its next piece first, and computes while this result is stored.
        self._in_hand.add(claim)
        del self._running[runner]
        goes_on = runner.is_idle and self._go_on_with_turn(runner)
        self._store_results()
        delay = _STORING_DELAY_SECONDS if goes_on and claim.fold != queue.UNSPLIT else 0.0
        self._to_store.append((time.monotonic() + delay, store_and_let_go))

    def _retry(self, runner: Runner, reason: str) -> None:
        running = self._running[runner]
        log.warning("%s of %r gave no result: %s", running.claim, running.served.study.name, reason)
        self._stop(runner)
        self._database.write(lambda connection: queue.retry(connection, running.claim, reason))

    def _stop(self, runner: Runner) -> None:
        self._running.pop(runner, None)
        self._turns.pop(runner, None)
        self._exchange.take(runner)
        self._pool.replace(runner)

    def _hand_back(self) -> None:
        claims = [running.claim for running in self._running.values()]
        claims += self._in_hand
        for runner in self._running:
            runner.kill()
        self._running.clear()

        def release(connection: sa.Connection) -> None:
            for claim in claims:
                queue.release(connection, claim)

        patience, self._database.patience = self._database.patience, 0
        try:
            if claims:
                self._database.write(release)
            self._roster.count_time()
        except AutoPUError as error:
            log.warning("Other workers will take over the running trials: %s", error)
        finally:
            self._database.patience = patience


def serve(
    location: Location,
    name: str | None,
    pool: Pool,
    plugins: Plugins,
    *,
    until_idle: bool,
    lease: float = DEFAULT_LEASE,
) -> None:
    """Work on the study of that name, or on all, and wait out any outage.

    Raises InputError if it ends after refusing every study that had work.
    """
    # A worker may be the first to reach a new server, but a missing file is a typo.
    create = location.is_postgres and name is None
    with Database(location, create=create, patience=math.inf) as database:
        only = None if name is None else open_study(database, name, plugins)
        if only:
            only.check_versions()
        elif until_idle and not database.read(partial(turns.any_unfinished, refused=())):
            log.info("No study in %s has work left", location)
            return
        pool.wait_until_warm()
        count = len(pool.runners)
        log.info("Working for %s, %d trial%s at a time", location, count, "s" * (count > 1))
        worker = Worker(database, pool, only, lease=lease, plugins=plugins, until_idle=until_idle)
        worker.run()
    if worker.verdicts and None not in worker.verdicts.values():
        first, reason = next(iter(worker.verdicts.items()))
        raise InputError(
            f"this worker refused every study that has work, first {first!r}: {reason}"
        )

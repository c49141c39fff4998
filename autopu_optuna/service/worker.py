"""The one loop that runs studies: claim work, run it in a child process, record the result."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.errors import AutoPUError
from autopu_optuna.recipes.settings import DEFAULT_LEASE
from autopu_optuna.search.objective import TrialResult, evaluate
from autopu_optuna.service import jobs, queue
from autopu_optuna.service.database import Database
from autopu_optuna.service.exchange import Exchange, News
from autopu_optuna.service.queue import Claim
from autopu_optuna.service.roster import Roster, Served
from autopu_optuna.service.runners import JobFailed, Pool, Runner, RunnerDied
from autopu_optuna.service.study import Study

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 1.0
# An idle worker pauses for about a tenth of the time that it has waited, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.2
_GRACE_SECONDS = 5.0  # After an outage, the other workers get this long to reconnect.


@dataclass(frozen=True)
class _Running:
    claim: Claim
    served: Served
    result: Future[tuple[TrialResult, News]]
    started: float


class Worker:
    """Serves one study until it ends or, given none, every study for ever."""

    def __init__(
        self,
        database: Database,
        pool: Pool,
        study: Study | None = None,
        *,
        lease: float = DEFAULT_LEASE,
        plugins: Plugins = NO_PLUGINS,
        objective: Callable[..., TrialResult] = evaluate,
    ) -> None:
        self._database = database
        self._pool = pool
        self._roster = Roster(database, study, plugins)
        self._lease = lease
        self._objective = objective
        self._running: dict[Runner, _Running] = {}
        self._in_hand: Claim | None = None  # Claimed, and not yet given to a runner.
        self._exchange = Exchange()
        self._next_upkeep = 0.0

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """However this ends, the trials that were running go back to the queue."""
        pause = _SHORTEST_PAUSE
        try:
            while not should_stop():
                if time.monotonic() >= self._next_upkeep:
                    self._upkeep()
                if self._roster.is_done:
                    return
                progressed = self._claim_work()
                progressed |= self._collect(0 if progressed else pause)
                pause = _SHORTEST_PAUSE if progressed else min(1.1 * pause, _LONGEST_PAUSE)
        finally:
            self._hand_back()

    def _upkeep(self) -> None:
        self._next_upkeep = time.monotonic() + min(_UPKEEP_SECONDS, self._lease / 4)
        for lost in self._database.write(self._renew_and_reap):
            self._report(lost)
        self._roster.refresh()
        for runner, running in list(self._running.items()):
            timeout = running.served.trial_timeout
            if running.result.done():
                continue
            if self._roster.studies.get(running.claim.study_id) is not running.served:
                self._stop(runner)
                self._database.write(partial(queue.release, held=running.claim))
            elif time.monotonic() - running.started > timeout:
                self._retry(runner, f"it ran for longer than the trial timeout of {timeout:g} s")

    def _renew_and_reap(self, connection: sa.Connection) -> list[Claim]:
        database, held = self._database, {running.claim for running in self._running.values()}
        reap = time.monotonic() - database.last_outage > min(_GRACE_SECONDS, self._lease)
        return queue.renew_and_reap(connection, database.backend, held, self._lease, reap=reap)

    def _report(self, lost: Claim) -> None:
        if study := self._database.read(queue.unfinished).get(lost.study_id):
            work = "The planning" if lost.number == queue.PLAN else f"Trial {lost.number}"
            log.warning("%s of %r lost its worker", work, study[0])

    def _claim_work(self) -> bool:
        """Take one piece of work, if there is any and a runner is free."""
        runner = self._free_runner()
        if runner is None or not self._roster.studies:
            return False
        backend, studies = self._database.backend, self._roster.studies
        claim = self._database.write(lambda c: queue.claim(c, backend, studies, self._lease))
        if claim is None:
            return False
        served = studies[claim.study_id]
        self._in_hand, goes_on = claim, False
        if claim.study_key == served.study.key:  # Else a new study has taken a deleted one's id.
            with self._roster.isolating(served):
                goes_on = self._take_up(runner, served, claim)
        if not goes_on:
            self._database.write(lambda connection: queue.release(connection, claim))
            self._roster.refresh()
        self._in_hand = None
        return True

    def _free_runner(self) -> Runner | None:
        for runner in self._pool.runners:
            if runner in self._running or not runner.warm.done():
                continue
            if runner.is_idle:
                runner.warm.result()
                return runner
            self._stop(runner)  # It died between trials, which is no trial's fault.
        return None

    def _take_up(self, runner: Runner, served: Served, claim: Claim) -> bool:
        """Plan a batch or start a trial. Returns whether the study goes on."""
        if claim.number == queue.PLAN:
            return not served.planner.advance(claim)
        parts = None if runner.problem_key == served.study.key else served.problem_parts
        runner.problem_key = served.study.key
        published = self._database.read(partial(self._exchange.fetch, claim=claim))
        self._exchange.hand_out(published, self._pool.runners)
        news = self._exchange.take(runner)
        result = runner.call(jobs.run_trial, self._objective, claim.params, parts, news)
        self._running[runner] = _Running(claim, served, result, time.monotonic())
        return True

    def _collect(self, timeout: float) -> bool:
        if not self._running:
            time.sleep(timeout)
            return False
        done, _ = wait([each.result for each in self._running.values()], timeout, FIRST_COMPLETED)
        for runner in [r for r, each in self._running.items() if each.result in done]:
            self._record(runner)
        return bool(done)

    def _record(self, runner: Runner) -> None:
        running = self._running[runner]
        outcome: tuple[Any, ...]
        news: News = {}
        try:
            result, news = running.result.result()
        except RunnerDied as death:
            self._retry(runner, str(death))
            return
        except JobFailed as bug:
            log.error("Trial %d failed, which is a bug:\n%s", running.claim.number, bug)
            runner.problem_key = None
            outcome = (None, {"error": str(bug).strip().splitlines()[-1]})
        else:
            outcome = (result.value, result.attrs, result.scores)
            if not math.isfinite(result.value):
                outcome = (None, {"error": f"its score was {result.value}"})
            self._exchange.hand_out(news, (r for r in self._pool.runners if r is not runner))
        self._database.write(
            lambda connection: self._finish(connection, running.claim, outcome, news)
        )
        del self._running[runner]

    def _finish(
        self, connection: sa.Connection, claim: Claim, outcome: tuple[Any, ...], news: News
    ) -> None:
        queue.finish(connection, claim, *outcome)
        self._exchange.publish(connection, claim, news)

    def _retry(self, runner: Runner, reason: str) -> None:
        running = self._running[runner]
        name, claim = running.served.study.name, running.claim
        log.warning("Trial %d of %r gave no result: %s", claim.number, name, reason)
        self._stop(runner)
        self._database.write(lambda connection: queue.retry(connection, claim, reason))

    def _stop(self, runner: Runner) -> None:
        self._running.pop(runner, None)
        self._exchange.take(runner)
        self._pool.replace(runner)

    def _hand_back(self) -> None:
        claims = [running.claim for running in self._running.values()]
        claims += [self._in_hand] if self._in_hand else []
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
        except AutoPUError as error:
            log.warning("Other workers will take over the running trials: %s", error)
        finally:
            self._database.patience = patience

"""Extend a study by one batch, by asking its sampler on an in-memory mirror."""

import logging
from collections import ChainMap, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from itertools import takewhile
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.trial import TrialState

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.errors import InputError
from autopu_optuna.search.distributions import distributions, suggest
from autopu_optuna.search.enqueued import completed
from autopu_optuna.search.strategies import Strategy
from autopu_optuna.search.trials import StoredTrial, frozen, quiet_study
from autopu_optuna.storage import optuna_tables
from autopu_optuna.storage.own_tables import forget_fits
from autopu_optuna.storage.study import Study, is_enqueued
from autopu_optuna.workers import queue
from autopu_optuna.workers.queue import Claim, Piece

log = logging.getLogger(__name__)

_SHARED_TRIALS = 100  # Before a new batch, so many trials' cached fits stay for other workers.
_SLOW_SECONDS = 0.5  # From here on, five claims in place of one cost a trial a few percent.


@dataclass(frozen=True)
class Capacity:
    """What a planner knows of its own worker. It decides how work is queued, and no result."""

    runners: int = 1
    splits_trials: bool = False


class _Rewound(Exception):
    """The storage may have lost trials that the planner remembers."""


class _Need(Enum):
    """What a study needs next."""

    BATCH = auto()
    RESULTS = auto()
    NOTHING = auto()


def _identity(params: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(params.items())


def _up_to_a_gap(trials: list[StoredTrial], start: int) -> list[StoredTrial]:
    """Version 0.1.0 could leave a gap after a failover. It is planned like any missing trial."""
    return [trial for number, trial in enumerate(trials, start) if trial.number == number]


def _choices(trial: StoredTrial) -> list[tuple[str, str]]:
    """The genes that name a classifier or the like, which are what a trial's time depends on."""
    return [(name, value) for name, value in trial.params.items() if isinstance(value, str)]


class Planner:
    """Any number of planners may run at once: they all compute the same batch."""

    def __init__(self, study: Study, capacity: Capacity) -> None:
        self._study = study
        self._capacity = capacity
        self._distributions = distributions(study.recipe.space)
        self._forget()

    @property
    def is_new(self) -> bool:
        return not self._history and not self._asked

    def _forget(self) -> None:
        self._session = self._study.database.session
        self._history: list[StoredTrial] = []  # The finished trials before the first open one.
        self._seconds: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=30))
        self._first: dict[frozenset[tuple[str, Any]], int] = {}  # Of each params in the history.
        self._start_mirror()

    def _start_mirror(self) -> None:
        self._strategy = Strategy(self._study.recipe)
        self._storage = optuna.storages.InMemoryStorage()
        sampler = self._strategy.sampler(self._strategy.batch(0))
        self._mirror = quiet_study("mirror", sampler, self._storage)
        self._mirrored = 0
        self._asked: list[tuple[optuna.Trial, dict[str, Any]]] = []

    def advance(self, claim: Claim) -> bool:
        """Store at most one batch and hand back the claim. Returns whether the study has ended."""
        while True:
            try:
                return self._advance(claim)
            except _Rewound:
                self._forget()
            except InputError:
                # Across a failover, a trial that was just read may have lost its scores.
                if self._session == self._study.database.session:
                    raise
                self._forget()

    def _advance(self, claim: Claim) -> bool:
        need = self._step(claim, [])
        if need is _Need.BATCH:
            need = self._step(claim, self._plan(self._strategy.batch(len(self._history))))
        return need is _Need.NOTHING

    def _lock(self, connection: sa.Connection) -> tuple[int, set[int]]:
        """Lock the study. Returns its budget, and the numbers that it has in the queue."""
        if self._session != self._study.database.session:
            raise _Rewound
        optuna_tables.lock_study(connection, self._study.id)
        return self._study.limits(connection).trials, queue.numbers(connection, self._study)

    def _step(self, claim: Claim, batch: list[StoredTrial]) -> _Need:
        finished, need = self._study.database.write(lambda c: self._store(c, claim, batch))
        self._history += finished
        for trial in finished:
            self._first.setdefault(_identity(trial.params), trial.number)
            if "repeat_of" not in trial.attrs:
                for choice in _choices(trial):
                    self._seconds[choice].append(trial.attrs.get("seconds", 0.0))
        return need

    def _runners(self, connection: sa.Connection) -> int:
        """How many there are at the least."""
        return self._capacity.runners + len(self._study.database.backend.other_workers(connection))

    def _expected_seconds(self, trial: StoredTrial) -> float:
        """A guess, which is 0 before any trial has ended."""
        known = [self._seconds[choice] for choice in _choices(trial) if self._seconds[choice]]
        return fmean([*map(fmean, known or filter(None, self._seconds.values()))] or [0.0])

    def _pieces(self, connection: sa.Connection, trials: list[StoredTrial]) -> Iterator[Piece]:
        """A slow trial's folds go apart. So do a first batch's, if runners would stand idle."""
        runners = cache(lambda: self._runners(connection) if self._capacity.splits_trials else 1)
        for trial in trials:
            seconds = self._expected_seconds(trial)
            is_slow = seconds >= _SLOW_SECONDS if self._history else runners() > len(trials)
            if is_slow and runners() > 1:
                # Each keeps the whole trial's cost, so that a trial's folds stay together.
                yield from (Piece(trial.number, trial.trial_id, seconds, f) for f in range(FOLDS))
            else:
                yield Piece(trial.number, trial.trial_id, seconds)

    def _store(
        self, connection: sa.Connection, claim: Claim, batch: list[StoredTrial]
    ) -> tuple[list[StoredTrial], _Need]:
        """Add what the study lacks of `batch`. Returns the trials that extend the history."""
        study, known = self._study, len(self._history)
        budget, queued = self._lock(connection)
        if queue.PLAN not in queued:
            return [], _Need.NOTHING  # The study ended while this worker was away.
        stored = optuna_tables.read_trials(connection, study.id, known)
        recent, taken = _up_to_a_gap(stored, known), {trial.number for trial in stored}
        for trial in filter(is_enqueued, recent):
            if trial.number < budget:
                self._complete(connection, trial)
        if missing := [t for t in batch if known <= t.number < budget and t.number not in taken]:
            optuna_tables.add_trials(connection, study.id, self._with_repeats(missing, recent))
            forget_fits(connection, study.key, before=missing[0].number - _SHARED_TRIALS)
            added = optuna_tables.read_trials(connection, study.id, known + len(recent))
            recent = _up_to_a_gap(recent + added, known)
        open_trials = self._settle_repeats(connection, recent, budget)
        finished = list(takewhile(lambda trial: trial.state.is_finished(), recent))
        if known + len(finished) >= budget:
            queue.drop(connection, study)
            return finished, _Need.NOTHING
        new = [t for t in open_trials if "repeat_of" not in t.attrs and t.number not in queued]
        queue.add(connection, study, self._pieces(connection, new))
        if open_trials or batch:
            queue.release(connection, claim)
        return finished, _Need.RESULTS if open_trials else _Need.BATCH

    def _complete(self, connection: sa.Connection, trial: StoredTrial) -> None:
        """Give an enqueued trial its params. It takes the place of the planned one."""
        given = optuna_tables.enqueued_params(connection, trial.trial_id)
        trial.attrs["enqueued"] = True
        optuna_tables.set_trial_attrs(connection, trial.trial_id, trial.attrs)
        try:
            trial.params = completed(given, self._study.recipe, trial.number)
        except InputError as error:
            log.warning("Enqueued trial %d cannot run: %s", trial.number, error)
            optuna_tables.finish_trial(connection, trial.trial_id, None, {"error": str(error)})
            trial.state = TrialState.FAIL
            return
        trial.distributions = {name: self._distributions[name] for name in trial.params}
        optuna_tables.add_params(connection, [replace(trial, attrs={})])

    def _with_repeats(self, new: list[StoredTrial], recent: list[StoredTrial]) -> list[StoredTrial]:
        """`new`, with each trial marked that has the params of an earlier one."""
        firsts = ChainMap({}, self._first)
        for trial in (*recent, *new):
            firsts.setdefault(_identity(trial.params), trial.number)
        marked = ((trial, firsts[_identity(trial.params)]) for trial in new)
        return [t if at == t.number else replace(t, attrs={"repeat_of": at}) for t, at in marked]

    def _settle_repeats(
        self, connection: sa.Connection, recent: list[StoredTrial], budget: int
    ) -> list[StoredTrial]:
        """Give each repeat its original's result. Returns the trials that are still open."""
        trials, open_trials = self._history + recent, []
        for trial in recent:
            if trial.state.is_finished() or trial.number >= budget:
                continue
            original = trials[trial.attrs.get("repeat_of", trial.number)]
            if not original.state.is_finished():
                open_trials.append(trial)
                continue
            attrs = {k: v for k, v in original.attrs.items() if k != "enqueued"} | {"seconds": 0.0}
            optuna_tables.finish_trial(connection, trial.trial_id, original.value, attrs)
            trial.attrs |= attrs
            trial.value = original.value
            trial.state = TrialState.FAIL if original.value is None else TrialState.COMPLETE
            trial.started = trial.finished = original.finished
        return open_trials

    def _mirror_until(self, end: int) -> None:
        if any("enqueued" in trial.attrs for trial in self._history[self._mirrored : end]):
            self._start_mirror()  # It may hold the planned trial in that one's place.
        asked = {trial.number: trial for trial, _ in self._asked}
        for stored in self._history[self._mirrored : end]:
            if trial := asked.get(stored.number):
                self._tell(trial, stored)
            else:
                self._mirror.add_trial(frozen(stored))
        self._mirrored, self._asked = end, []

    def _tell(self, trial: optuna.Trial, stored: StoredTrial) -> None:
        """Make a trial that was asked here equal to what any other planner reads back."""
        study_id = self._storage.get_study_id_from_name(self._mirror.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        for name, value in trial.params.items():
            if value != stored.params[name]:  # The space rounded it, and TPE would notice.
                distribution = stored.distributions[name]
                internal = distribution.to_internal_repr(stored.params[name])
                self._storage.set_trial_param(trial_id, name, internal, distribution)
        for key, value in stored.attrs.items():
            trial.set_user_attr(key, value)
        self._mirror.tell(trial, stored.value, stored.state)

    def _plan(self, numbers: range) -> list[StoredTrial]:
        # A batch that the budget cut short was asked whole, so its tail is at hand.
        if not self._asked or self._mirrored != numbers.start:
            self._mirror_until(numbers.start)
            self._mirror.sampler = self._strategy.sampler(numbers)
            for number in numbers:
                if params := self._strategy.params_to_enqueue(number):
                    self._mirror.enqueue_trial(dict(params))
                trial = self._mirror.ask()
                self._asked.append((trial, suggest(self._study.recipe.space, trial)))
        return [
            StoredTrial(trial.number, params, {name: self._distributions[name] for name in params})
            for trial, params in self._asked
        ]

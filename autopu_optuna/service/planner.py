"""Extend a study by one batch, by asking its sampler on an in-memory mirror."""

import logging
from collections import ChainMap, defaultdict, deque
from dataclasses import replace
from enum import Enum, auto
from itertools import takewhile
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.trial import TrialState

from autopu_optuna.errors import InputError
from autopu_optuna.search.distributions import distributions, suggest
from autopu_optuna.search.enqueued import completed
from autopu_optuna.search.strategies import Strategy
from autopu_optuna.search.trials import StoredTrial, frozen, quiet_study
from autopu_optuna.service import optuna_tables, queue
from autopu_optuna.service.own_tables import forget_fits
from autopu_optuna.service.study import Study, is_enqueued

log = logging.getLogger(__name__)

_SHARED_TRIALS = 100  # Before a new batch, so many trials' cached fits stay for other workers.


class _Need(Enum):
    """What a study needs next."""

    BATCH = auto()
    RESULTS = auto()
    NOTHING = auto()


def _identity(params: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(params.items())


def _choices(trial: StoredTrial) -> list[tuple[str, str]]:
    """The genes that name a classifier or the like, which are what a trial's time depends on."""
    return [(name, value) for name, value in trial.params.items() if isinstance(value, str)]


class Planner:
    """Any number of planners may run at once: they all compute the same batch."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._distributions = distributions(study.recipe.space)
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

    def advance(self, claim: queue.Claim) -> bool:
        """Store at most one batch and hand back the claim. Returns whether the study has ended."""
        need = self._step(claim, [])
        if need is _Need.BATCH:
            need = self._step(claim, self._plan(self._strategy.batch(len(self._history))))
        return need is _Need.NOTHING

    def _step(self, claim: queue.Claim, batch: list[StoredTrial]) -> _Need:
        finished, need = self._study.database.write(lambda c: self._store(c, claim, batch))
        self._history += finished
        for trial in finished:
            self._first.setdefault(_identity(trial.params), trial.number)
            if "repeat_of" not in trial.attrs:
                for choice in _choices(trial):
                    self._seconds[choice].append(trial.attrs.get("seconds", 0.0))
        return need

    def _cost(self, trial: StoredTrial) -> float:
        """A guess at a trial's time. It orders the work within a batch, and changes no result."""
        return sum(fmean(self._seconds[choice] or [0.0]) for choice in _choices(trial))

    def _store(
        self, connection: sa.Connection, claim: queue.Claim, batch: list[StoredTrial]
    ) -> tuple[list[StoredTrial], _Need]:
        """Add what the study lacks of `batch`. Returns the trials that extend the history."""
        study, known = self._study, len(self._history)
        optuna_tables.lock_study(connection, study.id)
        budget = study.limits(connection).trials
        queued = queue.numbers(connection, study)
        if queue.PLAN not in queued:
            return [], _Need.NOTHING  # The study ended while this worker was away.
        recent = optuna_tables.read_trials(connection, study.id, known)
        for trial in filter(is_enqueued, recent):
            if trial.number < budget:
                self._complete(connection, trial)
        if missing := [t for t in batch if known + len(recent) <= t.number < budget]:
            optuna_tables.add_trials(connection, study.id, self._with_repeats(missing, recent))
            forget_fits(connection, study.key, before=missing[0].number - _SHARED_TRIALS)
            recent += optuna_tables.read_trials(connection, study.id, missing[0].number)
        open_trials = self._settle_repeats(connection, recent, budget)
        finished = list(takewhile(lambda trial: trial.state.is_finished(), recent))
        if known + len(finished) >= budget:
            queue.drop(connection, study)
            return finished, _Need.NOTHING
        originals = (t for t in open_trials if "repeat_of" not in t.attrs)
        queue.add(connection, study, (t for t in originals if t.number not in queued), self._cost)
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

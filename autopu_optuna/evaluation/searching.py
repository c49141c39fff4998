"""A search as a method: an ordinary study on the task's training rows."""

import os
import time
from dataclasses import dataclass, fields, replace
from typing import Any

from autopu_optuna.evaluation.entries import check_keys
from autopu_optuna.evaluation.splits import Answer, Task
from autopu_optuna.results.conclusion import conclude, search
from autopu_optuna.results.effort import Effort
from autopu_optuna.search.settings import Aims, Settings, non_defaults
from autopu_optuna.service.database import Database
from autopu_optuna.service.location import Location, in_memory
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.runners import Pool
from autopu_optuna.service.submission import Request, Submission

ESTIMATES = ("share_of_positives", "hidden_positives", "precision", "recall", "f_measure")
_AIMS = [field.name for field in fields(Aims)]
_SETTINGS = [field.name for field in fields(Settings) if field.name != "seed"]


@dataclass(frozen=True)
class Search:
    request: Request

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Search":
        check_keys(entry, ("preset", "trials", "trial_timeout", *_SETTINGS, *_AIMS))
        aims = Aims(**{name: entry[name] for name in _AIMS if name in entry})
        return cls(Request.of(**{k: v for k, v in entry.items() if k not in _AIMS}, aims=aims))

    @property
    def definition(self) -> dict[str, Any]:
        request = self.request
        resolved = {"trials": request.trials or request.default_trials}
        resolved |= non_defaults(request.settings) | non_defaults(request.aims)
        timeout = request.trial_timeout
        return {**resolved, "trial_timeout": timeout} if timeout else resolved

    def answer(
        self, task: Task, name: str, *, workers: int, storage: Location | None, cold: bool
    ) -> Answer:
        request = replace(self.request, settings=replace(self.request.settings, seed=task.seed))
        submission, effort = Submission(name, task.training, request), Effort(workers)
        with (
            Pool(workers, cold=cold) as pool,
            Database(storage or in_memory(), create=True) as database,
        ):
            pool.wait_until_warm()
            start = _cpu_seconds(pool)
            study = submission.to(database)
            search(study, pool, effort)
            outcome = conclude(study, task.training, effort)
            scores = outcome.model.probability(task.test_values, effort)
            spent, trials = _cpu_seconds(pool) - start, outcome.trials
        details = {
            "cache": "storage" if storage else "cold" if cold else "shared",
            "trials": len(trials),
            "failed_trials": sum(trial.value is None for trial in trials),
            "genes": {name: _rounded(value) for name, value in outcome.best.params.items()},
            "curve": learning_curve(trials),
            "estimates": {
                name: [round(float(found[part]), 4) for part in ("estimate", "low", "high")]
                for name in ESTIMATES
                if (found := outcome.findings.get(name))
            },
        }
        return Answer(scores, scores > outcome.model.threshold, spent, details)


def learning_curve(trials: list[StoredTrial]) -> list[tuple[int, float]]:
    """The count of trials, and the best score, at each trial that raised it."""
    curve: list[tuple[int, float]] = []
    for trial in trials:
        if trial.value is not None and (not curve or round(trial.value, 4) > curve[-1][1]):
            curve.append((trial.number + 1, round(trial.value, 4)))
    return curve


def _rounded(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _cpu_seconds(pool: Pool) -> float:
    """Of this process, of its runners, and of those that have ended."""
    living = sum(runner.call(time.process_time).result() for runner in pool.runners)
    ended = os.times()
    return time.process_time() + living + ended.children_user + ended.children_system

"""A search as a method: an ordinary study on the exercise's training rows."""

import os
import time
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from autopu_optuna import api
from autopu_optuna.evaluation.entries import check_keys
from autopu_optuna.evaluation.means import Means
from autopu_optuna.evaluation.splits import Exercise, Predictions
from autopu_optuna.model.effort import Effort
from autopu_optuna.recipes.recipe import format_1_recipe
from autopu_optuna.recipes.request import Request
from autopu_optuna.recipes.settings import Aims, Settings, non_defaults
from autopu_optuna.report.summary import summarise
from autopu_optuna.search.strategies import SAMPLER_OPTIONS, Strategy
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.service.database import Database
from autopu_optuna.service.location import in_memory
from autopu_optuna.service.runners import Pool
from autopu_optuna.service.submission import Submission

ESTIMATES = ("share_of_positives", "hidden_positives", "precision", "recall", "f_measure")
_AIMS = [field.name for field in fields(Aims)]
_SETTINGS = [field.name for field in fields(Settings) if field.name != "seed"]


@dataclass(frozen=True)
class Search:
    request: Request
    is_ours: ClassVar[bool] = True

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Search":
        own = ("preset", "trials", "trial_timeout", "only", *_SETTINGS)
        check_keys(entry, (*own, *_AIMS, *SAMPLER_OPTIONS))

        def given(names: Any) -> dict[str, Any]:
            return {name: entry[name] for name in names if name in entry}

        aims, options = Aims(**given(_AIMS)), given(SAMPLER_OPTIONS)
        request = Request.of(**given(own), aims=aims, sampler_options=options)
        Strategy(request.recipe)
        return cls(request)

    @property
    def definition(self) -> dict[str, Any]:
        """The recipe, the trials and the aims. Settings stand for a recipe of study format 1."""
        request, recipe = self.request, self.request.recipe
        resolved = {"trials": request.trials or request.default_trials}
        resolved |= non_defaults(recipe.settings) | non_defaults(request.aims)
        whole = {} if recipe == format_1_recipe(recipe.settings) else {"recipe": recipe.to_json()}
        timeout = {"trial_timeout": request.trial_timeout} if request.trial_timeout else {}
        return {**resolved, **whole, **timeout}

    def check(self, means: Means) -> None:
        if means.storage:
            Database(means.storage, create=True).close()

    def predict(self, exercise: Exercise, means: Means) -> Predictions:
        request, effort = self.request.with_seed(exercise.seed), Effort(means.workers)
        submission = Submission(means.study_name, exercise.training, request)
        with Pool(means.workers, cold=means.cold) as pool:
            pool.wait_until_warm()
            start = _cpu_seconds(pool)
            result = api.fit(submission, means.storage or in_memory(), pool, effort)
            scores = result.model.probability(exercise.test_values, effort)
            spent, summary = _cpu_seconds(pool) - start, summarise(result)
        details = {
            "cache": "storage" if means.storage else "cold" if means.cold else "shared",
            "trials": summary["trials"],
            "failed_trials": summary["failed_trials"],
            "genes": {name: _rounded(value) for name, value in result.best.params.items()},
            "curve": learning_curve(result.search.trials),
            "estimates": {
                name: [round(float(found[part]), 4) for part in ("estimate", "low", "high")]
                for name in ESTIMATES
                if (found := summary.get(name))
            },
        }
        return Predictions(scores, scores > result.model.threshold, spent, details)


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

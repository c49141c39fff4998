"""A search as a method: an ordinary study on the exercise's training rows."""

import math
import os
import time
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, ClassVar

from autopu_optuna import api
from autopu_optuna.checks import check_choice, seconds, whole_number
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.entries import check_keys, content_key
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import COLUMN_USES, TOP, Exercise, Predictions
from autopu_optuna.features.shape import Shape
from autopu_optuna.report.summary import summarise
from autopu_optuna.result import FitResult
from autopu_optuna.search.recipe import format_1_recipe
from autopu_optuna.search.request import Request
from autopu_optuna.search.settings import MAX_TO_CHECK, Aims, Settings, non_defaults
from autopu_optuna.search.strategies import SAMPLER_OPTIONS, Strategy
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import in_memory
from autopu_optuna.workers.runners import Pool
from autopu_optuna.workers.submission import Submission

ESTIMATES = ("share_of_positives", "hidden_positives", "precision", "recall", "f_measure", "hits")
_AIMS = [field.name for field in fields(Aims)]
_SETTINGS = [field.name for field in fields(Settings) if field.name != "seed"]


@dataclass(frozen=True)
class Search:
    """`checks` rows are checked over `rounds` rounds. `column` is the use of a bias column.

    With `portfolio_only`, it stops after the portfolio, however many trials that has.
    """

    request: Request
    checks: int = 0
    rounds: int = 1
    column: str = "bias"
    time_budget: float | None = None
    portfolio_only: bool = False
    is_ours: ClassVar[bool] = True
    makes_shortlist: ClassVar[bool] = True

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Search":
        own = ("preset", "trials", "trial_timeout", "only", *_SETTINGS)
        check_keys(
            entry, (*own, *_AIMS, *SAMPLER_OPTIONS, "checks", "rounds", "column", "time_budget")
        )
        portfolio_only, budget = entry.get("trials") == "portfolio", entry.get("time_budget")
        entry = entry | {"trials": None} if portfolio_only else entry

        def given(names: Any) -> dict[str, Any]:
            return {name: entry[name] for name in names if name in entry}

        aims, options = Aims(**given(_AIMS)), given(SAMPLER_OPTIONS)
        request = Request.of(**given(own), aims=aims, sampler_options=options)
        Strategy(request.recipe)
        checks = whole_number("checks", entry.get("checks", 0), 0, MAX_TO_CHECK)
        rounds = whole_number("rounds", entry.get("rounds", 1), 1, max(checks, 1))
        check_choice("column", column := entry.get("column", "bias"), COLUMN_USES)
        if checks and not request.recipe.settings.has_estimates:
            raise InputError("checks need a final model that proposes rows: use the auto preset")
        if portfolio_only and not request.recipe.space.portfolio:
            raise InputError("this preset has no portfolio: give a number of trials")
        budget = None if budget is None else seconds("time_budget", budget)
        return cls(request, checks, rounds, column, budget, portfolio_only)

    def for_table(self, shape: Shape) -> "Search":
        request = self.request.for_table(shape)
        if self.portfolio_only:
            request = replace(request, trials=len(request.recipe.space.portfolio))
        return replace(self, request=request)

    @property
    def definition(self) -> dict[str, Any]:
        """The recipe, the trials and the aims. Settings stand for a recipe of study format 1."""
        request, recipe = self.request, self.request.recipe
        resolved = {"trials": request.trials or request.default_trials}
        resolved |= non_defaults(recipe.settings) | non_defaults(request.aims)
        whole = {} if recipe == format_1_recipe(recipe.settings) else {"recipe": recipe.to_json()}
        timeout = {"trial_timeout": request.trial_timeout} if request.trial_timeout else {}
        checks = {"checks": self.checks, "rounds": self.rounds} if self.checks else {}
        column = {} if self.column == "bias" else {"column": self.column}
        limits = {name: getattr(self, name) for name in ("time_budget", "portfolio_only")}
        limits = {name: value for name, value in limits.items() if value}
        return {**resolved, **whole, **timeout, **checks, **column, **limits}

    def check(self, options: RunOptions) -> None:
        if options.storage:
            Database(options.storage, create=True).close()

    def predict(self, exercise: Exercise, options: RunOptions) -> Predictions:
        if self.checks and exercise.check is None:
            raise InputError("this dataset has no true classes to check its training rows by")
        exercise = exercise.with_column_as(self.column)
        request = self.for_table(Shape.of(exercise.training)).request.with_seed(exercise.seed)
        request = replace(request, to_check=self._round_size(0))
        unchecked = content_key(replace(self, checks=0).definition)
        with Pool(options.workers, cold=options.cold) as pool:
            pool.wait_until_warm()
            start, resources = (
                _cpu_seconds(pool),
                Resources(options.workers, self.time_budget or math.inf),
            )
            submission = Submission(options.study_name, exercise.training, request)
            if options.cold or options.storage or unchecked not in options.results:
                first = api.fit(submission, options.storage or in_memory(), pool, resources)
            elif (first := options.results[unchecked]).search.to_check != request.to_check:
                first = api.refit(first.search, submission, resources)
            options.results[unchecked] = first
            result = self._checked(first, exercise, request, resources)
            contents = exercise.training.contents
            scores = result.model.probability(
                exercise.values_for(result.model.schema), contents, resources
            )
            spent, summary = _cpu_seconds(pool) - start, summarise(result)
        if hidden := summary["hidden_positives"]:  # The truth is that of before the checks.
            found = summary["checks"]["positives"]
            summary["hidden_positives"] = {part: count + found for part, count in hidden.items()}
        tops = first.estimates.top if first.estimates else []
        summary["hits"] = next((asdict(t.hits) for t in tops if t.length == TOP and t.hits), None)
        details = {
            "cache": "storage" if options.storage else "cold" if options.cold else "shared",
            "trials": summary["trials"],
            "failed_trials": summary["failed_trials"],
            "genes": {name: _rounded(value) for name, value in result.best.params.items()},
            "cautions": " ".join(first.cautions),
            "curve": learning_curve(result.search.trials),
            "estimates": {
                name: [round(float(found[part]), 4) for part in ("estimate", "low", "high")]
                for name in ESTIMATES
                if (found := summary.get(name))
            },
        }
        checked = result.search.rounds.rows if self.checks else None
        called = scores > result.model.threshold
        return Predictions(scores, called, spent, details, first.shortlist, checked)

    def _round_size(self, index: int) -> int:
        return len(range(index, self.checks, self.rounds)) if self.checks else self.request.to_check

    def _checked(
        self, result: FitResult, exercise: Exercise, request: Request, resources: Resources
    ) -> FitResult:
        """After each round of checking the rows that it proposes."""
        for number in range(1, self.rounds + 1) if self.checks else ():
            assert exercise.check is not None
            rows = result.to_check
            after = replace(request, to_check=self._round_size(number) * (number < self.rounds))
            results = dict(zip(rows.tolist(), exercise.check(rows).tolist(), strict=True))
            submission = Submission(None, exercise.training, after, {f"round {number}": results})
            result = api.refit(result.search, submission, resources)
        return result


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
    idle = (runner for runner in pool.runners if runner.is_idle)  # A time budget kills the others.
    living = sum(runner.call(time.process_time).result() for runner in idle)
    ended = os.times()
    return time.process_time() + living + ended.children_user + ended.children_system

"""A search as a method: an ordinary study on the exercise's training rows."""

import math
import os
import time
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.ensemble import builder
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.entries import check_keys, content_key
from autopu_optuna.evaluation.reviewing import Review
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import (
    COLUMN_USES,
    SIGNAL_TOP,
    TOP,
    Claims,
    Exercise,
    Predictions,
)
from autopu_optuna.features.shape import Shape
from autopu_optuna.inference.aims import Aims
from autopu_optuna.inference.stopping import Progress
from autopu_optuna.project.project import Project
from autopu_optuna.report.summary import Summary, summarise
from autopu_optuna.result import FitResult
from autopu_optuna.search.request import Request
from autopu_optuna.search.settings import MAX_TO_CHECK, Settings, non_defaults
from autopu_optuna.search.strategies import SAMPLER_OPTIONS, Strategy
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.storage.database import Database
from autopu_optuna.validation import check_choice, seconds, whole_number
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
    review: Review | None = None
    is_ours: ClassVar[bool] = True
    makes_shortlist: ClassVar[bool] = True

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Search":
        own = ("preset", "trials", "trial_timeout", "only", *_SETTINGS)
        others = ("checks", "rounds", "review", "column", "time_budget")
        check_keys(entry, (*own, *_AIMS, *SAMPLER_OPTIONS, *others))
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
        if (review := Review.of(entry)) and checks:
            raise InputError("a review makes its own checks: remove `checks`, or set `most_checks`")
        if (checks or review) and not request.recipe.settings.has_estimates:
            raise InputError("checks need a final model that proposes rows: use the auto preset")
        if portfolio_only and not request.recipe.space.portfolio:
            raise InputError("this preset has no portfolio: give a number of trials")
        budget = None if budget is None else seconds("time_budget", budget)
        return cls(request, checks, rounds, column, budget, portfolio_only, review)

    def for_table(self, shape: Shape) -> "Search":
        request = self.request.for_table(shape)
        if self.portfolio_only:
            request = replace(request, trials=len(request.recipe.space.portfolio))
        return replace(self, request=request)

    @property
    def definition(self) -> dict[str, Any]:
        """The recipe, the trials and the aims."""
        request, recipe = self.request, self.request.recipe
        resolved = {"trials": request.trials or request.default_trials}
        resolved |= non_defaults(recipe.settings) | non_defaults(request.aims)
        # The published presets never change, so their settings stand for them.
        is_published = not (recipe.settings.has_estimates or recipe.only or recipe.sampler_options)
        is_published &= set(recipe.versions.values()) == {1}
        whole = {} if is_published else {"recipe": recipe.to_json(), "model": builder.VERSION}
        timeout = {"trial_timeout": request.trial_timeout} if request.trial_timeout else {}
        checks = {"checks": self.checks, "rounds": self.rounds} if self.checks else {}
        column = {} if self.column == "bias" else {"column": self.column}
        limits = {name: getattr(self, name) for name in ("time_budget", "portfolio_only")}
        limits = {name: value for name, value in limits.items() if value}
        review = {"review": vars(self.review)} if self.review else {}
        return {**resolved, **whole, **timeout, **checks, **column, **limits, **review}

    def check(self, options: RunOptions) -> None:
        if options.storage:
            Database(options.storage, create=True).close()

    def predict(self, exercise: Exercise, options: RunOptions) -> Predictions:
        if self.checks and exercise.check is None:
            raise InputError("this dataset has no true classes to check its training rows by")
        exercise = exercise.with_column_as(self.column)
        first, searching = self._searched(exercise, options)
        start, result = time.process_time(), self._checked(first, exercise)
        model, contents = result.model, exercise.training.contents
        values = exercise.values_for(model.schema)
        scores = model.probability(values, contents, Resources(options.workers))
        spent, summary = searching + time.process_time() - start, summarise(result)
        details = _details(result, options) | {
            "cautions": " ".join(summary["cautions"]),
            "estimates": _estimates(summary),
        }
        checked = result.evidence.checked if self.checks else None
        claims = _claims(result, summary) if result.has_estimates else None
        called = scores > model.threshold
        return Predictions(scores, called, spent, details, first.shortlist, checked, claims)

    def reviewer(self, exercise: Exercise, options: RunOptions) -> "SearchReviewer":
        first, searching = self._searched(exercise.with_column_as(self.column), options)
        return SearchReviewer(first, searching, _details(first, options))

    def _searched(self, exercise: Exercise, options: RunOptions) -> tuple[FitResult, float]:
        """The result before any check, and the CPU seconds that it took."""
        request = self.for_table(Shape.of(exercise.training)).request.with_seed(exercise.seed)
        submission = Submission(options.study_name, exercise.training, request)
        # No trial depends on the aims or the checks, so methods that differ in those share it.
        plain = replace(self, request=replace(self.request, aims=Aims()), checks=0, review=None)
        key = content_key(plain.definition)
        if not options.cold and (shared := options.searches.get(key)):
            return shared if shared.aims == request.aims else shared.with_aims(request.aims), 0.0
        with Pool(options.workers, cold=options.cold) as pool:
            pool.wait_until_warm()
            start = _cpu_seconds(pool)
            resources = Resources(options.workers, self.time_budget or math.inf)
            storage = options.storage or Database.from_bytes(None)
            project = Project.submit(storage, submission, adopt_versions=True)
            with project.database:
                first = project.fit(pool, resources).before_checks
                first.study.loaded_branches()
            options.searches[key] = first
            return first, _cpu_seconds(pool) - start

    def _checked(self, result: FitResult, exercise: Exercise) -> FitResult:
        """After each round of checking the rows that it proposes."""
        for number in range(self.rounds if self.checks else 0):
            assert exercise.check is not None
            rows = result.proposed(len(range(number, self.checks, self.rounds)), result.check_for)
            result = result.with_results(rows, exercise.check(rows))
        return result


class SearchReviewer:
    def __init__(self, result: FitResult, cpu_seconds: float, details: dict[str, Any]) -> None:
        self._result, self.cpu_seconds, self.details = result, cpu_seconds, details
        self.target_recall = result.aims.target_recall

    def propose(self, count: int) -> Indices:
        return self._result.proposed(count, "hits")

    def record(self, rows: Indices, results: Flags) -> None:
        self._result = self._result.with_results(rows, results)

    def progress(self) -> Progress:
        return self._result.progress(self.target_recall)


def _details(result: FitResult, options: RunOptions) -> dict[str, Any]:
    """The columns about the search."""
    finished = [trial for trial in result.search.trials if trial.state.is_finished()]
    best = result.best.params if result.best else {}
    return {
        "cache": "storage" if options.storage else "cold" if options.cold else "shared",
        "trials": len(finished),
        "failed_trials": sum(trial.value is None for trial in finished),
        "genes": {name: _rounded(value) for name, value in best.items()},
        "curve": learning_curve(result.search.trials),
    }


def _hits_in_top(summary: Summary, length: int) -> dict[str, float] | None:
    return next((top["hits"] for top in summary.get("top", ()) if top["length"] == length), None)


def _estimates(summary: Summary) -> dict[str, list[float]]:
    """Their truth is that of before the checks, so the top's hits count only without any."""
    checks, stated = summary["checks"], dict(summary)
    if hidden := summary["hidden_positives"]:
        stated["hidden_positives"] = {part: n + checks["positives"] for part, n in hidden.items()}
    stated["hits"] = None if checks["checked"] else _hits_in_top(summary, TOP)
    return {
        name: [round(float(found[part]), 4) for part in ("estimate", "low", "high")]
        for name in ESTIMATES
        if (found := stated.get(name))
    }


def _claims(result: FitResult, summary: Summary) -> Claims:
    tops = {"left": result.shortlist, "proposed": result.to_check}
    stated = {
        "left": summary["hidden_positives"],
        "proposed": (summary["checks"]["next"] or {}).get("hits"),
        "share_of_positives": summary["share_of_positives"],
        "progress_recall": summary["progress"]["recall"],
    }
    for length in (SIGNAL_TOP, TOP):
        tops[f"top_{length}"] = result.shortlist[:length]
        stated[f"top_{length}"] = _hits_in_top(summary, length)
    ranges = {name: (each["low"], each["high"]) for name, each in stated.items() if each}
    return Claims(ranges, tops, result.shortlist, summary["signal"])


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

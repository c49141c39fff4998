"""Comparison of trials by score, or by recall where their fold scores barely differ."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import NamedTuple

from optuna.trial import FrozenTrial, TrialState

from autopu_optuna.errors import InputError
from autopu_optuna.samplers.constraints import violation_of

FOLD_SCORES, FOLD_RECALLS = "fold_scores", "fold_recalls"
SMALLEST_EFFECT = 0.2  # Cohen's d


class FoldSummary(NamedTuple):
    """One measure, summarised over the folds."""

    size: int
    mean: float
    squares: float
    """The sum of squared deviations from the mean."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "FoldSummary":
        mean = math.fsum(values) / len(values)
        return cls(len(values), mean, math.fsum((value - mean) ** 2 for value in values))

    def differs_from(self, other: "FoldSummary") -> bool:
        pooled = math.sqrt((self.squares + other.squares) / max(self.size + other.size - 2, 1))
        gap = abs(self.mean - other.mean)
        return gap > 0 and gap >= SMALLEST_EFFECT * pooled


class Fitness(NamedTuple):
    """A completed trial's results. A smaller violation wins, and then a higher score."""

    score: float
    fold_scores: FoldSummary
    fold_recalls: FoldSummary
    violation: float = 0

    def beats(self, other: "Fitness") -> bool:
        if self.violation != other.violation:
            return self.violation < other.violation
        scores_are_close = not self.fold_scores.differs_from(other.fold_scores)
        if scores_are_close and self.fold_recalls.differs_from(other.fold_recalls):
            return self.fold_recalls.mean > other.fold_recalls.mean
        return self.score > other.score


def fitness_of(trial: FrozenTrial, score: float) -> Fitness | None:
    """Return the trial's results, or None for a failed or pruned trial."""
    if trial.state != TrialState.COMPLETE:
        return None
    return Fitness(score, *read_folds(trial), violation_of(trial))


def read_folds(trial: FrozenTrial) -> tuple[FoldSummary, FoldSummary]:
    return _read(trial, FOLD_SCORES), _read(trial, FOLD_RECALLS)


def champion(fitnesses: Sequence[Fitness | None], rows: Iterable[int]) -> int:
    """Return the winner of `rows`: in trial order, each replaces the leader if it beats it.

    The comparison is not transitive, so there is no sorting by it.
    """
    leader, *challengers = sorted(rows)
    for row in challengers:
        leading, challenging = fitnesses[leader], fitnesses[row]
        if challenging is not None and (leading is None or challenging.beats(leading)):
            leader = row
    return leader


def lexicographic_elite(trials: Sequence[FrozenTrial], population_size: int) -> FrozenTrial | None:
    """Return the trial that `GASampler(lexicographic=True)` would carry into the next generation.

    `trials` are those of a maximising study, in any order. Unfinished ones are ignored, so the last
    generation may be cut short. If none of its trials completed, all earlier ones compete, as in
    the sampler. Returns None if no trial has completed.
    """
    finished = [trial for trial in trials if trial.state.is_finished()]
    completed = [trial for trial in finished if trial.state == TrialState.COMPLETE]
    if not completed:
        return None
    first = max(trial.number for trial in finished) // population_size * population_size
    completed.sort(key=lambda trial: trial.number)
    generation = [trial for trial in completed if trial.number >= first] or completed
    fitnesses = [fitness_of(trial, trial.values[0]) for trial in generation]
    return generation[champion(fitnesses, range(len(generation)))]


def _read(trial: FrozenTrial, key: str) -> FoldSummary:
    values = trial.user_attrs.get(key)
    if (
        not isinstance(values, list | tuple)
        or not values
        or not all(isinstance(value, Real) and math.isfinite(value) for value in values)
    ):
        raise InputError(
            f"lexicographic=True needs a list of finite numbers in user attribute {key!r}, which "
            f"trial {trial.number} lacks: call trial.set_user_attr({key!r}, [...]) in each trial."
        )
    return FoldSummary.of(values)

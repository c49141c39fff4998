"""The two-step learner: find reliable negatives, then learn the positives against them."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers import Predictor
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.training import Choice, Training


@dataclass(frozen=True)
class Threshold:
    """Phase 1A takes the rows below a fixed probability."""

    value: float


@dataclass(frozen=True)
class Spies:
    """Phase 1A hides `rate` of the positives, and takes the rows below `tolerance` of them."""

    rate: float
    tolerance: float


@dataclass(frozen=True)
class Expansion:
    """Phase 1B."""

    classifier: Choice
    threshold: float


@dataclass(frozen=True)
class TwoStep:
    parts: int
    classifier_1a: Choice
    rule_1a: Threshold | Spies
    phase_1b: Expansion | None
    classifier_2: Choice

    def reliable_negatives(self, training: Training) -> Indices:
        shuffled = training.rng("shuffle").permutation(training.unlabelled)
        parts = np.array_split(shuffled, min(self.parts, len(shuffled)))
        found = [self._phase_1a(training, part, index) for index, part in enumerate(parts)]
        negatives = np.sort(np.concatenate(found))
        if self.phase_1b and len(negatives):
            negatives = _phase_1b(training, negatives, self.phase_1b)
        return negatives

    def phase_2(self, training: Training, negatives: Indices) -> Predictor:
        if not len(negatives):
            raise ImpossibleFit("phase 1 found no reliable negatives")
        return training.fit(self.classifier_2, training.positives, negatives, "2")

    def _phase_1a(self, training: Training, part: Indices, index: int) -> Indices:
        X, rule = training.X, self.rule_1a
        if isinstance(rule, Threshold):
            model = training.fit(self.classifier_1a, training.positives, part, "1a", index)
            return part[model.probability(X[part]) < rule.value]
        spies, positives = draw_spies(training, rule.rate, index)
        suspects = np.concatenate([part, spies])
        model = training.fit(self.classifier_1a, positives, suspects, "1a", index)
        part_scores, spy_scores = np.split(model.probability(X[suspects]), [len(part)])
        return part[part_scores < spy_threshold(spy_scores, rule.tolerance)]


def _phase_1b(training: Training, negatives: Indices, phase: Expansion) -> Indices:
    rest = np.setdiff1d(training.unlabelled, negatives, assume_unique=True)
    if not len(rest):
        return negatives
    model = training.fit(phase.classifier, training.positives, negatives, "1b")
    return np.union1d(negatives, rest[model.probability(training.X[rest]) < phase.threshold])


def draw_spies(training: Training, rate: float, index: int) -> tuple[Indices, Indices]:
    """The spies and the remaining positives: at least one of each."""
    total = len(training.positives)
    if total < 2:
        raise ImpossibleFit("spies need at least two positives")
    count = min(max(round(rate * total), 1), total - 1)
    shuffled = training.rng("spies", index).permutation(training.positives)
    return shuffled[:count], np.sort(shuffled[count:])


def spy_threshold(spy_scores: Floats, tolerance: float) -> float:
    """The highest value that leaves at most `tolerance` of the spies below it."""
    below = int(round(tolerance * len(spy_scores), 9))
    return float(np.sort(spy_scores)[min(below, len(spy_scores) - 1)])

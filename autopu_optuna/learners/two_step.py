"""The two-step learner: find reliable negatives, then learn the positives against them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers import Predictor
from autopu_optuna.classifiers.plugin import own_settings
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import FLAG, Gene, OneOf, Params, Range, when, within
from autopu_optuna.learners.nas_genes import network_choice
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Choice, Training
from autopu_optuna.learners.tuning import describe_classifier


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
        if not len(training.unlabelled):
            return training.negatives
        shuffled = training.rng("shuffle").permutation(training.unlabelled)
        parts = np.array_split(shuffled, min(self.parts, len(shuffled)))
        found = [self._phase_1a(training, part, index) for index, part in enumerate(parts)]
        negatives = np.sort(np.concatenate([*found, training.negatives]))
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


def two_step_from(params: Params, n_features: int) -> TwoStep:
    def classifier(phase: str) -> Choice:
        if name := params.get(f"classifier_{phase}"):
            return Choice(name, own_settings(name, params))
        return network_choice(params, phase, n_features)

    return TwoStep(
        parts=params["iteration_count_1a"],
        classifier_1a=classifier("1a"),
        rule_1a=(
            Spies(params["spy_rate"], params["spy_tolerance"])
            if params.get("spy_flag")
            else Threshold(params["threshold_1a"])
        ),
        phase_1b=Expansion(classifier("1b"), params["threshold_1b"]) if params["flag_1b"] else None,
        classifier_2=classifier("2"),
    )


def two_step_genes(classifier: Callable[[str], list[Gene]], *, spies: bool) -> tuple[Gene, ...]:
    """`classifier` gives the genes that choose a phase's classifier."""
    threshold = Range(0.05, 0.5, step=0.05)
    rule = [Gene("threshold_1a", threshold)]
    if spies:
        rule = [
            Gene("spy_flag", FLAG),
            Gene("spy_rate", Range(0.05, 0.35, step=0.05), when("spy_flag", True)),
            Gene("spy_tolerance", Range(0.0, 0.1, step=0.01), when("spy_flag", True)),
            *within(rule, when("spy_flag", False)),
        ]
    return (
        Gene("iteration_count_1a", Range(1, 10, whole=True)),
        *rule,
        *classifier("1a"),
        Gene("flag_1b", FLAG),
        *within([Gene("threshold_1b", threshold), *classifier("1b")], when("flag_1b", True)),
        *classifier("2"),
    )


def one_of(*names: str) -> Callable[[str], list[Gene]]:
    return lambda phase: [Gene(f"classifier_{phase}", OneOf(names))]


def _fit(training: Training, params: Params) -> Learned:
    learner = two_step_from(params, training.X.shape[1])
    negatives = learner.reliable_negatives(training)
    return Learned(learner.phase_2(training, negatives), len(negatives))


def _describe(params: Params) -> str:
    def classifier(phase: str) -> str:
        if name := params.get(f"classifier_{phase}"):
            return describe_classifier(name, params)
        return f"a {params[f'layers_{phase}']}-layer {params[f'activation_{phase}']} network"

    rule = (
        f"judged by {params['spy_rate']:.0%} of the positives planted as spies"
        if params.get("spy_flag")
        else f"those scoring under {params['threshold_1a']:.2g}"
    )
    parts = params["iteration_count_1a"]
    rule += f", in {parts} batches" if parts > 1 else ""
    more = f"{classifier('1b')} adds more, " if params["flag_1b"] else ""
    return (
        f"two steps: {classifier('1a')} picks out likely negatives ({rule}), {more}"
        f"then {classifier('2')} learns the known positives against them"
    )


# In `auto`, the published space's other classifiers cost more than their vote is worth.
_CHEAP = one_of("logistic_regression", "lda", "random_forest", "extra_trees")
TWO_STEP = LearnerSpec(_fit, _describe, two_step_genes(_CHEAP, spies=True))

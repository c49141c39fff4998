"""From a configuration (gene name -> value) to a fitted learner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from autopu_optuna.classifiers import Predictor
from autopu_optuna.learners.networks import network_choice
from autopu_optuna.learners.training import Choice, Training
from autopu_optuna.learners.two_step import Expansion, Spies, Threshold, TwoStep

Configuration: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Learned:
    predictor: Predictor
    reliable_negatives: int | None = None


def two_step_from(genes: Configuration, n_features: int) -> TwoStep:
    def classifier(phase: str) -> Choice:
        if f"classifier_{phase}" in genes:
            return Choice(genes[f"classifier_{phase}"])
        return network_choice(genes, phase, n_features)

    return TwoStep(
        parts=genes["iteration_count_1a"],
        classifier_1a=classifier("1a"),
        rule_1a=(
            Spies(genes["spy_rate"], genes["spy_tolerance"])
            if genes.get("spy_flag")
            else Threshold(genes["threshold_1a"])
        ),
        phase_1b=Expansion(classifier("1b"), genes["threshold_1b"]) if genes["flag_1b"] else None,
        classifier_2=classifier("2"),
    )


def _two_step(training: Training, genes: Configuration) -> Learned:
    learner = two_step_from(genes, training.X.shape[1])
    negatives = learner.reliable_negatives(training)
    return Learned(learner.phase_2(training, negatives), len(negatives))


FAMILIES: dict[str, Callable[[Training, Configuration], Learned]] = {
    "two_step": _two_step,
}


def learn(training: Training, genes: Configuration) -> Learned:
    """Fit the configuration. The published spaces have no `family` gene: all are two-step."""
    return FAMILIES[genes.get("family", "two_step")](training, genes)

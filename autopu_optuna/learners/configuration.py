"""From a configuration (gene name -> value) to a fitted learner."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from autopu_optuna.classifiers import Predictor
from autopu_optuna.learners import families
from autopu_optuna.learners.features import Compressed, Projected, Selected, View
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


_FAMILIES: dict[str, Callable[[Training, Configuration], Predictor]] = {
    "weighted": families.weighted,
    "bagging": families.bagging,
    "elkan_noto": families.elkan_noto,
    "nnpu": families.nnpu,
    "mixture": families.mixture,
}


def _views(training: Training, genes: Configuration) -> tuple[Training, list[View]]:
    """The training set as the learner sees it, and the steps that lead there."""
    views: list[View] = []
    if genes.get("compress"):
        views.append(Compressed.fit(training.X))
        training = training.with_features(views[-1].view(training.X))
    if genes.get("features") == "selected":
        count = math.ceil(genes["selected_share"] * training.X.shape[1])
        views.append(Selected.fit(training.X, training.labelled, count))
    elif "components" in genes:
        views.append(Projected.fit(training.X, genes["components"]))
    else:
        return training, views
    return training.with_features(views[-1].view(training.X)), views


def learn(training: Training, genes: Configuration) -> Learned:
    """Fit the configuration. The published spaces have no `family` gene: all are two-step."""
    training, views = _views(training, genes)
    family = genes.get("family", "two_step")
    if family == "two_step":
        learned = _two_step(training, genes)
    else:
        learned = Learned(_FAMILIES[family](training, genes))
    for view in reversed(views):
        learned = replace(learned, predictor=replace(view, inner=learned.predictor))
    return learned

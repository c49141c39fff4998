"""Mordelet and Vert (2014): the mean of fits against small samples of the unlabelled rows."""

import numpy as np

from autopu_optuna.classifiers.spec import TREES
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.learners.mean import Mean
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Training
from autopu_optuna.learners.tuning import describe_classifier, tuned_choice

_BAGS = 10


def _fit(training: Training, params: Params) -> Learned:
    size = max(5, round(params["bag_ratio"] * len(training.positives)))
    size = min(size, len(training.others))
    choice = tuned_choice(params, training, size + len(training.positives), 2 * TREES // _BAGS)
    members = []
    for index in range(_BAGS):
        bag = np.sort(training.rng("bag", index).choice(training.others, size))
        members.append(training.fit(choice, training.positives, bag, "bag", index))
    return Learned(Mean(tuple(members)))


def _describe(params: Params) -> str:
    classifier = describe_classifier(params["classifier"], params)
    return f"{classifier}, averaged over fits against small random samples of the unlabelled rows"


BAGGING = LearnerSpec(
    _fit, _describe, (Gene("bag_ratio", Range(0.5, 3, log=True)),), takes_classifier=True
)

"""Biased learning: unlabelled rows count as negative, and both classes weigh the same."""

import numpy as np

from autopu_optuna.genes import Params
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Training
from autopu_optuna.learners.tuning import balanced, describe_classifier, tuned_choice


def _fit(training: Training, params: Params) -> Learned:
    positives, others = training.positives, training.others
    choice, weights = tuned_choice(params, training, len(training.X)), None
    if training.spec(choice.name).takes_weights:
        weights = balanced(np.ones(len(positives)), np.ones(len(others)))
    return Learned(training.fit(choice, positives, others, "weighted", weights=weights))


def _describe(params: Params) -> str:
    classifier = describe_classifier(params["classifier"], params)
    return f"{classifier} that sets the known positives against all unlabelled rows"


WEIGHTED = LearnerSpec(_fit, _describe, takes_classifier=True)

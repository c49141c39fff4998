"""Elkan and Noto (2008): refit with each unlabelled row in both classes, by its chances."""

import numpy as np

from autopu_optuna.genes import Params
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Training
from autopu_optuna.learners.tuning import balanced, describe_classifier, tuned_choice


def _fit(training: Training, params: Params) -> Learned:
    X, positives, others = training.X, training.positives, training.others
    choice = tuned_choice(params, training, len(X))
    chance = np.empty(len(X))
    halves = [
        np.array_split(training.rng("halves").permutation(rows), 2) for rows in (positives, others)
    ]
    for own, other in ((0, 1), (1, 0)):  # A model flatters the rows that it was fitted on.
        model = training.fit(choice, halves[0][other], halves[1][other], "chance", own)
        rows = np.concatenate([halves[0][own], halves[1][own]])
        chance[rows] = model.probability(X[rows]).clip(1e-6, 1 - 1e-6)
    label_rate = chance[positives].mean()
    chance[training.negatives] = 0
    odds = chance[others] / (1 - chance[others])
    hidden = np.minimum(odds * (1 - label_rate) / label_rate, 0.95)
    if not training.spec(choice.name).takes_weights:
        drawn = training.rng("draw").random(len(hidden)) < hidden
        return Learned(training.fit(choice, np.union1d(positives, others[drawn]), others[~drawn]))
    weights = balanced(np.concatenate([np.ones(len(positives)), hidden]), 1 - hidden)
    either = np.concatenate([positives, others])
    return Learned(training.fit(choice, either, others, "refit", weights=weights))


def _describe(params: Params) -> str:
    return (
        f"{describe_classifier(params['classifier'], params)}, refitted with each unlabelled row "
        "counted as positive by its chance of being one (Elkan-Noto)"
    )


ELKAN_NOTO = LearnerSpec(_fit, _describe, takes_classifier=True)

"""The two published baselines: S-EM (Liu et al., 2002) and DF-PU (Zeng et al., 2020)."""

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers import Predictor
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.learners.training import Choice, Training
from autopu_optuna.learners.two_step import draw_spies, spy_threshold

_NAIVE_BAYES = Choice("gaussian_nb")
_CASCADE = Choice("deep_forest")
_EM_ROUNDS = 100
_EM_TOLERANCE = 1e-4


def _expectation_maximisation(training: Training, positives: Indices, mixed: Indices) -> Floats:
    """P(positive) of the mixed rows, each of which counts in both classes by that share."""
    X = training.X[mixed]
    belief = training.fit(_NAIVE_BAYES, positives, mixed, "em").probability(X)
    either = np.concatenate([positives, mixed])
    for _ in range(_EM_ROUNDS):
        if belief.min() == 1:
            break  # The negative class has no weight left to fit.
        weights = np.concatenate([np.ones(len(positives)), belief, 1 - belief])
        model = training.fit(_NAIVE_BAYES, either, mixed, "em", weights=weights)
        previous, belief = belief, model.probability(X)
        if np.abs(belief - previous).max() < _EM_TOLERANCE:
            break
    return belief


def fit_s_em(training: Training, spy_rate: float, tolerance: float) -> tuple[Predictor, Indices]:
    """The model and its reliable negatives."""
    unlabelled = training.unlabelled
    spies, positives = draw_spies(training, spy_rate, 0)
    belief = _expectation_maximisation(training, positives, np.concatenate([unlabelled, spies]))
    scores, spy_scores = np.split(belief, [len(unlabelled)])
    # Naive Bayes rounds to 0 so readily that the spies' threshold can be 0 as well.
    negatives = unlabelled[(scores < spy_threshold(spy_scores, tolerance)) | (scores == 0)]
    if not len(negatives):
        raise ImpossibleFit("S-EM found no reliable negatives: no row scores below the spies")
    return training.fit(_NAIVE_BAYES, training.positives, negatives, "2"), negatives


def fit_df_pu(training: Training, parts: int, negative_share: float) -> tuple[Predictor, Indices]:
    """The model and its reliable negatives."""
    shuffled = training.rng("shuffle").permutation(training.unlabelled)
    count = max(1, round(negative_share * len(shuffled)))
    found = []
    for index, part in enumerate(np.array_split(shuffled, min(parts, len(shuffled)))):
        model = training.fit(_CASCADE, training.positives, part, "1", index)
        scores = model.probability(training.X[shuffled])
        found.append(shuffled[np.argsort(scores, kind="stable")[:count]])
    negatives = np.unique(np.concatenate(found))
    return training.fit(_CASCADE, training.positives, negatives, "2"), negatives

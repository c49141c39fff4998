"""Weights for an ensemble, from its candidates' out-of-fold scores."""

import numpy as np
from scipy.special import expit, logit

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.scores import placements

_MARGIN = 0.01  # A forest says 0 or 1 long before it is certain.
# A candidate that is 0.5 + 40 / positives standard errors behind weighs 1/e of the best.
_PATIENCE, _PATIENCE_POSITIVES = 0.5, 40
# The best of many found candidates is largely lucky. With this many positives, each weighs half
# of what a trusted one with its AUC would; with a tenth as many, a hundredth.
TRUSTING_POSITIVES = 200
_NEGLIGIBLE = 0.02


def stretch(probabilities: Floats) -> Floats:
    """Bounded log odds. Saved models depend on this function."""
    return logit(_MARGIN + (1 - 2 * _MARGIN) * probabilities)


def unstretch(scores: Floats) -> Floats:
    return ((expit(scores) - _MARGIN) / (1 - 2 * _MARGIN)).clip(0, 1)


def soft_weights(scores: Floats, labelled: Flags, trusted: Flags, most: int) -> Floats:
    """Weights for the candidates (the rows of `scores`) that fall off with their AUC.

    The fall is measured in standard errors of a difference in AUC. With few positives those are
    large, and this is an average; with many, it is a choice. At most `most` are above zero.
    """
    placed = np.array([placements(labelled, candidate) for candidate in scores])
    aucs = placed.mean(axis=1)
    spread = np.median((placed - placed[aucs.argmax()]).std(axis=1))
    positives = int(labelled.sum())
    error = spread / np.sqrt(positives) + 1e-4
    weights = np.exp((aucs - aucs.max()) / (error * (_PATIENCE + _PATIENCE_POSITIVES / positives)))
    if most > 1:
        weights[~trusted] /= 1 + (TRUSTING_POSITIVES / positives) ** 2
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return weights / weights.sum()

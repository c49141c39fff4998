"""Weights for an ensemble, from its candidates' out-of-fold scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from autopu_optuna.metrics.calibration import Floats
from autopu_optuna.metrics.scores import placements

_MARGIN = 0.01  # A forest says 0 or 1 long before it is certain.
_PATIENCE = 0.8  # A candidate this many standard errors behind weighs 1/e of the best.
_NEGLIGIBLE = 0.02


def stretch(probabilities: Floats) -> Floats:
    """Bounded log odds. Saved models depend on this function."""
    return logit(_MARGIN + (1 - 2 * _MARGIN) * probabilities)


def soft_weights(scores: Floats, labelled: NDArray[np.bool_], prior: Floats, most: int) -> Floats:
    """Weights for the candidates (the rows of `scores`) that fall off with their AUC.

    The fall is measured in standard errors of a difference in AUC. With few positives those are
    large, and this is an average; with many, it is a choice. At most `most` are above zero.
    """
    placed = np.array([placements(labelled, candidate) for candidate in scores])
    aucs = placed.mean(axis=1)
    spread = np.median((placed - placed[aucs.argmax()]).std(axis=1))
    error = spread / np.sqrt(labelled.sum()) + 1e-4
    weights = np.exp((aucs - aucs.max()) / (_PATIENCE * error)) * (prior if most > 1 else 1)
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return weights / weights.sum()

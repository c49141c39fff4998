"""Compile or load every kernel ahead of time, so that no trial pays for it."""

from typing import Any

import numpy as np

from autopu_optuna.classifiers.registry import CLASSIFIER_NAMES, fit_classifier

# Settings that reach a kernel which the defaults do not.
_VARIANTS: list[tuple[str, dict[str, Any]]] = [("logistic_regression", {"l1_ratio": 1})]


def warm_up(offset: float = 0.0) -> None:
    """Fit and use each fast classifier once, starting `offset` (0 to 1) of the way round.

    Processes with different offsets compile different kernels first, and load each other's.
    """
    X = np.random.default_rng(0).normal(size=(48, 2))
    y = np.arange(len(X)) % 2 == 0
    X[y] += 4.0
    fits: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in CLASSIFIER_NAMES] + _VARIANTS
    start = int(offset * len(fits)) % len(fits)
    for name, settings in fits[start:] + fits[:start]:
        fit_classifier(name, X, y, seed=0, settings=settings).probability(X)

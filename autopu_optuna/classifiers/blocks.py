"""Prediction in blocks of rows, so that its memory does not grow with the table."""

from collections.abc import Callable

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers.guards import LARGEST, require_defined

_CELLS = 1 << 21
_MOST_ROWS = 512


def in_blocks(score: Callable[[Floats], Floats], X: Floats, width: int = 0) -> Floats:
    """Apply `score`, which needs `width` numbers a row, to private, moderate copies of the rows."""
    step = min(max(_CELLS // max(width, X.shape[1]), 1), _MOST_ROWS)
    scores = np.empty(len(X))
    for start in range(0, len(X), step):
        block = np.minimum(X[start : start + step], LARGEST, dtype=np.float64, order="C")
        scores[start : start + step] = score(np.maximum(block, -LARGEST, out=block))
    return require_defined(scores)

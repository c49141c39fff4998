"""Weights for an ensemble that are fitted together, so that unlike candidates gain.

They maximise the likelihood of P(labelled) = c sigmoid(blend). Without the cap c, a candidate
would be blamed for its scores among rows that are all positive, where the labels are only chance.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from autopu_optuna.arrays import Flags, Floats

_EVENNESS = 40.0  # The log likelihood that one candidate must gain to have all of the vote.
_SLOPE_COST = 0.05  # Keeps the weights finite where the classes are separate.
_TOP_POSITIVES, _ROWS_OF_A_KIND = 5, 5_000
# The best of many found candidates is largely lucky. With this many positives, its vote costs twice
# what a trusted one's does; with a tenth as many, a hundred times.
_TRUSTING_POSITIVES = 200
_NEGLIGIBLE = 0.03


def vote_shares(scores: Floats, labelled: Flags, trusted: Flags) -> Floats:
    """Shares of the vote for the candidates (the rows of `scores`), once standardised.

    With few positives they are nearly even among the `trusted`, which no score helped to choose.
    """
    spreads = scores.std(axis=1, keepdims=True)
    Z = (scores - scores.mean(axis=1, keepdims=True)) / np.where(spreads > 1e-9, spreads, 1)
    rows, sizes = _telling_rows(Z.mean(axis=0), labelled)
    Z, y = Z[:, rows], labelled[rows]
    penalties = _EVENNESS * np.where(trusted, 1, 1 + (_TRUSTING_POSITIVES / labelled.sum()) ** 2)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        weights, total, cap = point[:-2], max(point[:-2].sum(), 1e-3), expit(point[-1])
        positive = expit(weights @ Z + point[-2])
        chances = (cap * positive).clip(1e-12, 1 - 1e-12)
        errors, shares = sizes * (chances - y) / (1 - chances), weights / total
        unevenness = penalties @ shares**2
        loss = unevenness + _SLOPE_COST * total - sizes @ np.log(np.where(y, chances, 1 - chances))
        pulls = 2 * (penalties * shares - unevenness) / total + _SLOPE_COST
        by_odds = errors * (1 - positive)
        return loss, np.append(Z @ by_odds + pulls, [by_odds.sum(), errors.sum() * (1 - cap)])

    start = np.append(np.full(len(Z), 1.5 / len(Z)), [np.log(labelled.mean()), 0])
    bounds = [(0, None)] * len(Z) + [(None, None), (-5, 5)]
    options = {"ftol": 1e-7}
    found = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    weights = found.x[:-2] if found.x[:-2].any() else 1 / penalties
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return weights / weights.sum()


def _telling_rows(scores: Floats, labelled: Flags) -> tuple[np.ndarray, Floats]:
    """Some of the positives, of the top rows and of the rest, and how many rows each stands for."""
    is_top = scores >= np.quantile(scores, max(0, 1 - _TOP_POSITIVES * labelled.mean()))
    kinds = [np.flatnonzero(kind) for kind in (labelled, is_top & ~labelled, ~is_top & ~labelled)]
    some = [rows[:: len(rows) // _ROWS_OF_A_KIND + 1] for rows in kinds]
    sizes = [
        np.full(len(own), len(rows) / max(len(own), 1))
        for own, rows in zip(some, kinds, strict=True)
    ]
    return np.concatenate(some), np.concatenate(sizes)

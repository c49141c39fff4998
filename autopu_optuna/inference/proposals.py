"""Which rows to check next, and what checking them would tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaln, softmax

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.inference.posterior import DRAWS, Posterior
from autopu_optuna.metrics.intervals import LEVEL, Interval

# A list for the count is expected to find at least this share of what checking the top would.
_LEAST_YIELD = 0.55
# The count is pinned once the range of all positives spans at most this factor.
_PINNED_FACTOR = 1.5
_SIMULATIONS, _DOUBT_POINTS = 60, 300
_ENDS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]


def is_pinned(hidden: Interval, known: int) -> bool:
    return known + hidden.high + 1 <= _PINNED_FACTOR * (known + hidden.low + 1)


def ranks_for_count(posterior: Posterior, listed: Indices, count: int) -> Indices:
    """Ranks from 0 in `listed`: the first few, and the rest spread to where classes are unsure.

    The choice depends on ranks alone, so the results are unbiased evidence.
    """
    if count >= len(listed):
        return np.arange(len(listed))
    some = np.unique(np.geomspace(1, len(listed), _DOUBT_POINTS).round().astype(np.intp)) - 1
    chances = np.interp(np.arange(len(listed)), some, posterior.chances(listed[some]).mean(axis=0))
    doubt = chances**0.75 * (1 - chances) ** 0.5 + 1e-12
    for top in range(count // 10, count, max(1, count // 30)):
        ranks = np.concatenate([np.arange(top), top + _spread(doubt[top:], count - top)])
        if chances[ranks].sum() >= _LEAST_YIELD * chances[:count].sum():
            return ranks
    return np.arange(count)


def _spread(weights: Floats, count: int) -> Indices:
    """Distinct places, at even steps of the cumulative weight."""
    steps = (np.arange(count) + 0.5) / count * weights.sum()
    order = np.arange(count)
    gaps = np.maximum.accumulate(np.searchsorted(weights.cumsum(), steps) - order)
    return gaps.clip(max=len(weights) - count) + order


def expected_hits(forecasts: Sequence[tuple[Any, Any]]) -> Interval:
    """The positives among some rows, from each one's probability and the standard error of that.

    The errors are taken to go together, and the count to be beta-binomial.
    """
    chances, errors = np.array(forecasts, float).T
    rows, mean = len(chances), float(np.clip(chances.mean(), 1e-9, 1 - 1e-9))
    variance = chances @ (1 - chances) + errors.sum() ** 2 - errors @ errors
    # How alike two rows' results are. Below 0, the binomial's range is only a little too wide.
    likeness = (variance / (rows * mean * (1 - mean)) - 1) / max(rows - 1, 1)
    size = 1 / np.clip(likeness, 1e-6, 0.99) - 1
    hits, misses = np.arange(rows + 1), np.arange(rows, -1, -1)
    shares = softmax(
        betaln(hits + mean * size, misses + (1 - mean) * size) - betaln(hits + 1, misses + 1)
    )
    low, high = np.searchsorted(shares.cumsum(), _ENDS).tolist()
    estimate = round(rows * mean)
    return Interval(estimate, min(low, estimate), max(high, estimate))


def width_after(posterior: Posterior, rows: Indices, hidden: Indices) -> int:
    """How wide the range of `hidden` (draws,) will be once `rows` are checked, 3 times in 4."""
    chances, rng = posterior.chances(rows).clip(1e-9, 1 - 1e-9), posterior.evidence.rng("width")
    outcomes = rng.random((_SIMULATIONS, len(rows))) < chances[rng.choice(DRAWS, _SIMULATIONS)]
    log_likelihoods = outcomes @ np.log(chances.T) + ~outcomes @ np.log1p(-chances.T)
    weights = softmax(posterior.check_weight * log_likelihoods, axis=1)
    ranges = [np.quantile(hidden, _ENDS, weights=each, method="inverted_cdf") for each in weights]
    return round(float(np.quantile(np.diff(ranges), 0.75)))

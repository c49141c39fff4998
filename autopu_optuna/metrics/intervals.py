"""An estimate with its interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from autopu_optuna.arrays import Floats

LEVEL = 0.9
_TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float

    @classmethod
    def of_draws(cls, draws: np.ndarray, weights: Floats | None = None) -> "Interval":
        """The estimate is their median, under `weights` if given. The ends ignore the weights."""
        low, high = np.quantile(draws, _TAILS).tolist()
        median = float(np.quantile(draws, 0.5, weights=weights, method="inverted_cdf"))
        return cls(median, min(low, median), max(high, median))

    @classmethod
    def of_proportion(cls, hits: int, total: int) -> "Interval":
        """Jeffreys' interval."""
        low, high = betaincinv(hits + 0.5, total - hits + 0.5, _TAILS).tolist()
        share = hits / total
        return cls(share, min(low, share), max(high, share))

    @classmethod
    def of_normal(cls, mean: float, variance: float) -> "Interval":
        reach = float(ndtri(_TAILS[1]) * np.sqrt(variance))
        return cls(mean, mean - reach, mean + reach)

    def map(self, function: Callable[[float], float]) -> "Interval":
        """`function` never falls."""
        return Interval(function(self.estimate), function(self.low), function(self.high))

    def clipped(self, low: float, high: float) -> "Interval":
        return self.map(lambda value: min(max(value, low), high))

"""Draws from a posterior, by sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from autopu_optuna.arrays import Floats, Indices

# Of the effective number of draws, at each step toward the posterior. Longer steps lose whole kinds
# of curve by luck, and the advice to stop then depends on the seed.
_KEPT_SHARE = 0.88
_MOVES, _LAST_MOVES = 2, 4
_ACCEPTED_SHARE = 0.35  # The length of a move is tuned to this.


def sample_posterior(
    log_likelihood: Callable[[Floats], Floats], size: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """(draws, parameters) of equal weight, where each parameter's prior is standard normal.

    `log_likelihood` takes such an array, and gives a value for each draw. It is brought in a
    little at a time: the draws are weighed by that part, resampled, and then moved apart.
    """
    points = rng.normal(size=size)
    values, power, step = log_likelihood(points), 0.0, 0.8
    while power < 1:
        more = _next_power(values, 1 - power)
        power = 1.0 if more == 1 - power else power + more
        taken = resampled(softmax(more * values), len(points), rng)
        points, values = points[taken], values[taken]
        for _ in range(_MOVES if power < 1 else _LAST_MOVES):
            moved, odds = _proposed(points, step, rng)
            moved_values = log_likelihood(moved)
            accepted = np.log(rng.random(len(points))) < odds + power * (moved_values - values)
            points[accepted], values[accepted] = moved[accepted], moved_values[accepted]
            step = min(step * np.exp(1.5 * (accepted.mean() - _ACCEPTED_SHARE)), 1.0)
    return points


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """`count` places, each taken about as often as its weight says. The weights sum to 1."""
    steps = (np.arange(count) + rng.random()) / count
    return np.searchsorted(weights.cumsum(), steps).clip(max=len(weights) - 1)


def _next_power(values: Floats, most: float) -> float:
    def spare_share(power: float) -> float:
        return 1 / (softmax(power * values) ** 2).sum() / len(values) - _KEPT_SHARE

    return most if spare_share(most) >= 0 else brentq(spare_share, 0, most, xtol=1e-12, rtol=0.05)


def _proposed(points: Floats, step: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A move for each point, and the log odds of accepting it, apart from the likelihood.

    It is a Crank-Nicolson step within the normal distribution that fits all the points.
    """
    centre = points.mean(axis=0)
    shape = np.linalg.cholesky(np.cov(points.T) + 1e-9 * np.eye(points.shape[1]))
    before = (points - centre) @ np.linalg.inv(shape).T
    after = np.sqrt(1 - step**2) * before + step * rng.normal(size=points.shape)
    moved = centre + after @ shape.T
    return moved, (points**2 - moved**2 + after**2 - before**2).sum(axis=1) / 2

"""From out-of-fold scores to the probability that an unlabelled row is positive.

The model is a capped sigmoid: P(labelled | z) = c sigmoid(a (z - t)), where c is the share of
positives that are labelled. Data pin c down only loosely, so we keep its whole posterior: a grid
of values, each with its best a and t and a Laplace approximation around them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from autopu_optuna.arrays import Flags, Floats

# Weak priors for a standardised score. That on c leans toward claiming fewer hidden positives.
_LOG_SLOPE, _LOG_SLOPE_SPREAD, _MIDPOINT_SPREAD = np.log(2.0), 0.9, 3.0
_RATE_PRIOR = (2.5, 1.5)
# No real score follows the curve exactly, so evidence on c stops growing at this many positives.
_CONVINCING_POSITIVES = 200
_GRID, _GRID_REACH, _NEGLIGIBLE = 33, 6.5, 10.0
_STEPS, _MOST_HALVINGS = 25, 80
_MOST_EXACT_VALUES = 5_000_000
_RIDGE, _FLATTEST = 0.05, 0.01


@dataclass(frozen=True)
class Curves:
    """Weighted sigmoids of a score."""

    weights: Floats
    slopes: Floats
    intercepts: Floats

    def each(self, scores: Floats) -> Floats:
        """(curves, scores): the value of each curve at each score."""
        return expit(self.slopes[:, None] * scores + self.intercepts[:, None])

    def __call__(self, scores: Floats) -> Floats:
        total = np.zeros(len(scores))
        for weight, slope, intercept in zip(
            self.weights, self.slopes, self.intercepts, strict=True
        ):
            total += weight * expit(slope * scores + intercept)
        return np.minimum(total, 1.0)

    def at_many(self, scores: Floats) -> Floats:
        """As a call, but interpolated where there are very many scores and curves."""
        if len(scores) * len(self.weights) < _MOST_EXACT_VALUES or len(self.weights) <= _GRID:
            return self(scores)
        knots = np.union1d(np.linspace(scores.min(), scores.max(), 4_000), np.sort(scores)[-1_000:])
        return np.interp(scores, knots, self(knots))

    def shifted(self, by: Floats) -> Self:
        return replace(self, intercepts=self.intercepts + by)

    def resampled(self, count: int, rng: np.random.Generator) -> Self:
        """Curves that weigh the same, each taken as often as its weight says."""
        steps = (np.arange(count) + rng.random()) / count * self.weights.sum()
        taken = np.searchsorted(self.weights.cumsum(), steps).clip(max=len(self.weights) - 1)
        taken = rng.permutation(taken)
        arrays = {name: array[taken] for name, array in vars(self).items()}
        return type(self)(**arrays | {"weights": np.full(count, 1 / count)})

    def bounds(self) -> tuple[Floats, Floats]:
        """What each curve tends to at the lowest and at the highest scores."""
        return np.zeros(len(self.weights)), np.ones(len(self.weights))


@dataclass(frozen=True)
class BoundedCurves(Curves):
    """Sigmoids that rise from a floor to a ceiling."""

    floors: Floats
    ceilings: Floats

    def each(self, scores: Floats) -> Floats:
        return self.floors[:, None] + (self.ceilings - self.floors)[:, None] * super().each(scores)

    def __call__(self, scores: Floats) -> Floats:
        rises = Curves(self.weights * (self.ceilings - self.floors), self.slopes, self.intercepts)
        return np.minimum(self.weights @ self.floors + rises(scores), 1.0)

    def bounds(self) -> tuple[Floats, Floats]:
        return self.floors, self.ceilings


@dataclass(frozen=True)
class CurvePosterior:
    """For each value of c: its weight, the best (log a, t), and their covariance."""

    label_rates: Floats
    weights: Floats
    centres: Floats
    covariances: Floats

    def curves(self) -> Curves:
        """P(positive) of an unlabelled row."""
        return _unlabelled_curves(self.weights, self.label_rates, self.centres)

    def draw(self, count: int, rng: np.random.Generator) -> Curves:
        """Curves as likely as the data make them."""
        nodes = rng.choice(len(self.weights), count, p=self.weights)
        noise = np.linalg.cholesky(self.covariances)[nodes] @ rng.normal(size=(count, 2, 1))
        points = self.centres[nodes] + noise[:, :, 0]
        return _unlabelled_curves(np.full(count, 1 / count), self.label_rates[nodes], points)


def _unlabelled_curves(weights: Floats, label_rates: Floats, points: Floats) -> Curves:
    # Knowing that a row is unlabelled multiplies its odds by 1 - c.
    slopes = np.exp(points[:, 0])
    return Curves(weights, slopes, np.log1p(-label_rates) - slopes * points[:, 1])


def fit_capped_sigmoid(
    scores: Floats, labelled: Flags, label_rate: float | None = None
) -> CurvePosterior:
    """`scores` are standardised. Give `label_rate` (c) where it is known."""
    if label_rate is not None:
        return _on_grid(scores, labelled, np.array([min(label_rate, 1 - 1e-9)]))
    coarse = np.linspace(-_GRID_REACH, _GRID_REACH, _GRID)
    weights = _on_grid(scores, labelled, expit(coarse)).weights
    alive, step = coarse[weights > weights.max() * np.exp(-_NEGLIGIBLE)], coarse[1] - coarse[0]
    return _on_grid(scores, labelled, expit(np.linspace(alive[0] - step, alive[-1] + step, _GRID)))


def _on_grid(scores: Floats, labelled: Flags, rates: Floats) -> CurvePosterior:
    """`rates` are evenly spaced in their log odds."""
    shares = np.clip(labelled.mean() / rates, 0.001, 0.98)
    points = np.column_stack([np.full(len(rates), _LOG_SLOPE), np.quantile(scores, 1 - shares)])
    for _ in range(_STEPS):  # Damped Fisher scoring, on all of the grid at once.
        gradients, information = _derivatives(scores, labelled, rates, points)
        steps = np.linalg.solve(information, gradients[:, :, None])[:, :, 0]
        points += 0.7 * steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / 0.5)
    chances = rates[:, None] * expit(np.exp(points[:, :1]) * (scores - points[:, 1:]))
    likelihood = np.log(np.where(labelled, chances, 1 - chances).clip(1e-12)).sum(axis=1)
    likelihood *= min(1, _CONVINCING_POSITIVES / labelled.sum())
    prior = _RATE_PRIOR[0] * np.log(rates) + _RATE_PRIOR[1] * np.log1p(-rates)
    prior -= (_prior_pull(points) ** 2 / _PRIOR_PRECISION).sum(axis=1) / 2
    evidence = likelihood + prior - np.linalg.slogdet(information)[1] / 2
    weights = np.exp(evidence - evidence.max())
    covariances = np.linalg.inv(information).astype(np.float64)
    return CurvePosterior(rates, weights / weights.sum(), points, covariances)


_PRIOR_PRECISION = np.array([_LOG_SLOPE_SPREAD, _MIDPOINT_SPREAD]) ** -2


def _prior_pull(points: Floats) -> Floats:
    return (np.array([_LOG_SLOPE, 0.0]) - points) * _PRIOR_PRECISION


def _derivatives(
    scores: Floats, labelled: Flags, rates: Floats, points: Floats
) -> tuple[Floats, Floats]:
    slopes = np.exp(points[:, :1])
    log_odds = slopes * (scores - points[:, 1:])
    positive = expit(log_odds)
    chances = rates[:, None] * positive
    ratio = (1 - positive) / (1 - chances)
    directions = np.stack([log_odds, np.broadcast_to(-slopes, log_odds.shape)], axis=1)
    gradients = np.einsum("gkn,gn->gk", directions, (labelled - chances) * ratio)
    curvature = directions * (chances * (1 - positive) * ratio)[:, None]
    information = np.einsum("gkn,gln->gkl", curvature, directions)
    return gradients + _prior_pull(points), information + np.diag(_PRIOR_PRECISION)


def with_mean(
    curves: Curves, scores: Floats, mean: float | Floats, sizes: np.ndarray | None = None
) -> Curves:
    """The curves, each moved so that its mean over `scores`, weighted by `sizes`, is `mean`."""
    floors, ceilings = curves.bounds()
    means = np.clip((mean - floors) / (ceilings - floors), 1e-9, 1 - 1e-9)
    shares = np.ones(len(scores)) if sizes is None else sizes
    shares, slopes = shares / shares.sum(), curves.slopes
    low, high = logit(means) - slopes * scores.max(), logit(means) - slopes * scores.min()
    at, left = curves.intercepts.clip(low, high), np.arange(len(slopes))
    # Newton's steps. Between well-separated groups the mean is flat, so there the range is halved.
    for _ in range(_MOST_HALVINGS):
        values = expit(slopes[left, None] * scores + at[left, None])
        now = (values @ shares).clip(1e-15, 1 - 1e-15)
        gap = logit(now) - logit(means[left])
        newton = at[left] - gap * now * (1 - now) / ((values * (1 - values)) @ shares + 1e-200)
        low[left[gap < 0]], high[left[gap > 0]] = at[left[gap < 0]], at[left[gap > 0]]
        left, newton = left[np.abs(gap) > 1e-6], newton[np.abs(gap) > 1e-6]
        if not len(left):
            break
        is_inside = (low[left] < newton) & (newton < high[left])
        at[left] = np.where(is_inside, newton, (low[left] + high[left]) / 2)
    return replace(curves, intercepts=at)


def fit_sigmoid(scores: Floats, chances: Floats, sizes: np.ndarray) -> Curves:
    """A rising sigmoid for each line of `chances`, which is (curves, scores).

    Each score stands for `sizes` rows, of which that share is positive.
    """
    centre = np.average(scores, weights=sizes)
    inputs, points = np.stack([scores - centre, np.ones(len(scores))]), np.zeros((len(chances), 2))
    for _ in range(4 * _STEPS):
        values = expit(points @ inputs)
        gradients = ((chances - values) * sizes) @ inputs.T - _RIDGE * points
        information = (values * (1 - values) * sizes)[:, None] * inputs @ inputs.T
        steps = np.linalg.solve(information + _RIDGE * np.eye(2), gradients[:, :, None])[:, :, 0]
        points += steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True))
        if np.abs(steps).max() < 1e-6:
            break
    slopes = points[:, 0].clip(_FLATTEST)
    return Curves(np.full(len(points), 1 / len(points)), slopes, points[:, 1] - slopes * centre)

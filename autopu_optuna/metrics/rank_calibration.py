"""The share of positives that are labelled, c, from how the labels thin out down a ranking.

A learner's log odds fit the labels already, so a capped sigmoid of them seems to need no cap, and
claims too few hidden positives. Ranks show the cap: where all rows are positive, the labelled
share stops rising. So the head of the ranking is fitted as c sigmoid(a u + b), with u a rank's
normal score. Below the head, the labelled share is only counted.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, ndtri, softmax

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.calibration import BoundedCurves, Curves, fit_sigmoid, with_mean

# A short head errs toward too many hidden positives, and a long one toward too few. So the heads
# that hold these shares of the labels count alike.
_HEAD_SHARES = (0.55, 0.7, 0.85)
_CONVINCING_POSITIVES = 600  # No real ranking follows the curve exactly.
# The grid, with weak priors: c, leaning high; the rise in the log odds of being positive over the
# head's last seven eighths; and those log odds at the head's end.
_RATES, _RATE_PRIOR = expit(np.linspace(-5.5, 5.5, 161)), (2.0, 1.5)
_RISES, _LOG_RISE_PRIOR = np.geomspace(0.3, 20, 14), (np.log(2.5), 0.8)
_ENDS, _END_PRIOR = np.append(np.arange(-9, 1, 0.125), np.geomspace(1, 8, 12)), (1.0, 4.0)
_BINS, _FEWEST_BINS, _TOP_ROWS = 24, 4, 100
_LEAST_SLOPE, _FAR = 0.1, 1e3


@dataclass(frozen=True)
class Link:
    """A rising function of a score, straight between its knots."""

    scores: Floats
    values: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)


@dataclass(frozen=True)
class _Bins:
    """Runs of a ranking, best first: their rows, labels, mean scores and mean normal scores."""

    sizes: Floats
    labels: Floats
    scores: Floats
    normal: Floats

    @classmethod
    def of(cls, scores: Floats, labelled: Flags) -> "_Bins":
        # Rows that tie share their rank and their labels, so the table's order tells nothing.
        distinct, places, counts = np.unique(-scores, return_inverse=True, return_counts=True)
        rows, middles = len(scores), counts.cumsum() - counts / 2
        by_score = (np.bincount(places, labelled) / counts, -distinct, -ndtri(middles / rows))
        by_row = [np.repeat(each, counts) for each in by_score]
        even = np.searchsorted(by_row[0].cumsum(), np.arange(_BINS) / _BINS * labelled.sum())
        edges = np.concatenate([even, np.geomspace(2, rows, 2 * _BINS).round()])
        edges = np.unique(edges.astype(np.intp))
        sizes, (labels, *sums) = np.diff(edges), (np.add.reduceat(c, edges[:-1]) for c in by_row)
        return cls(sizes.astype(float), labels, sums[0] / sizes, sums[1] / sizes)


class _Head:
    """The posterior on a grid, if the curve holds for the bins with `share` of the labels."""

    def __init__(self, bins: _Bins, share: float) -> None:
        self._bins, totals = bins, bins.labels.cumsum()
        self._end = end = max(int(np.searchsorted(totals, share * totals[-1])) + 1, _FEWEST_BINS)
        sizes, labels, normal = bins.sizes[:end], bins.labels[:end], bins.normal[:end]
        early = np.interp(sizes.sum() / 8, sizes.cumsum() - sizes / 2, normal)
        self._places = (normal - normal[-1]) / max(early - normal[-1], 0.1)
        self.grid = rates, rises, ends = _near(labels[-4:].sum(), sizes[-4:].sum())
        chances = rates[:, None] * expit(rises[:, None] * self._places + ends[:, None])
        evidence = np.log(chances + 1e-300) @ labels + np.log1p(-chances) @ (sizes - labels)
        evidence *= min(1, _CONVINCING_POSITIVES / labels.sum())
        evidence += _RATE_PRIOR[0] * np.log(rates) + _RATE_PRIOR[1] * np.log1p(-rates)
        evidence += _log_normal(np.log(rises), *_LOG_RISE_PRIOR) + _log_normal(ends, *_END_PRIOR)
        self.weights = softmax(evidence + np.log(np.interp(ends, _ENDS, np.gradient(_ENDS))))

    def log_odds(self, points: Floats) -> Floats:
        """(points, bins): that a row is positive. `points` are columns of a grid."""
        rates, rises, ends = points[:, :, None]
        head = rises * self._places + ends
        sizes, labels = self._bins.sizes[self._end :], self._bins.labels[self._end :]
        if not len(sizes):
            return head
        shares = (labels + 0.5 / len(sizes)) / sizes
        shares = isotonic_regression(shares, weights=sizes, increasing=False).x
        return np.hstack([head, np.minimum(logit((shares / rates).clip(max=1 - 1e-9)), ends)])


def _near(labels: float, rows: float) -> Floats:
    """(3, points): the grid, where it comes near these counts at the head's end."""
    grid = np.array(np.meshgrid(_RATES, _RISES, _ENDS)).reshape(3, -1)
    gaps = np.abs(logit(grid[0] * expit(grid[2])) - logit((labels + 1) / (rows + 2)))
    return grid[:, gaps < gaps.min() + 0.6 + 3 / np.sqrt(labels + 1)]


def _log_normal(values: Floats, mean: float, spread: float) -> Floats:
    return -(((values - mean) / spread) ** 2) / 2


class RankPosterior:
    """From held-out `scores`, if the labelled positives are a random sample of the positives."""

    def __init__(self, scores: Floats, labelled: Flags) -> None:
        self._bins = _Bins.of(scores, labelled)
        self._heads = [_Head(self._bins, share) for share in _HEAD_SHARES]

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Likely values of c, and for each the bins' log odds of being positive."""
        rates, log_odds = [], []
        for head, own in zip(
            self._heads, np.array_split(range(count), len(self._heads)), strict=True
        ):
            points = head.grid[:, rng.choice(len(head.weights), len(own), p=head.weights)]
            rates.append(points[0])
            log_odds.append(head.log_odds(points))
        return np.concatenate(rates), np.vstack(log_odds)

    def link(self) -> Link:
        """Makes the scores about proportional to the log odds of being positive."""
        bins, values = self._bins, np.median(self._draw(300, np.random.default_rng(0))[1], axis=0)
        centre = np.average(values, weights=bins.sizes)
        spread = np.average((values - centre) ** 2, weights=bins.sizes) ** 0.5
        knots, places = np.unique(bins.scores.round(9), return_inverse=True)
        values = np.bincount(places, (values - centre) / max(spread, 1e-3)) / np.bincount(places)
        # It rises everywhere, also beyond these rows, so that it changes no ranking.
        knots = np.concatenate([knots[:1] - _FAR, knots, knots[-1:] + _FAR])
        values = np.concatenate([values[:1] - _FAR / 2, values, values[-1:] + _FAR / 2])
        return Link(knots, (1 - _LEAST_SLOPE) * values + _LEAST_SLOPE * knots)

    def draw(self, count: int, rng: np.random.Generator) -> Curves:
        """P(positive) of an unlabelled row. The scores should have passed through a `link`.

        Each curve has the count of hidden positives, and the share at the top, of one likely c.
        """
        (rates, log_odds), bins = self._draw(count, rng), self._bins
        # Knowing that a row is unlabelled multiplies its odds by 1 - c.
        chances = expit(log_odds + np.log1p(-rates)[:, None])
        sizes = bins.sizes - bins.labels + 1e-9
        top = np.diff(np.minimum(np.append(0, sizes.cumsum()), _TOP_ROWS))
        # A bin's chance cannot pass 1 to make up for another's bad luck, so c bounds the count too.
        hidden = np.maximum(chances @ sizes, bins.labels.sum() * (1 - rates) / rates)
        means, tops = np.minimum(hidden / sizes.sum(), 0.99), chances @ top / top.sum()
        free = fit_sigmoid(bins.scores, chances, sizes)
        curves = BoundedCurves(free.weights, free.slopes, free.intercepts, *free.bounds())
        for _ in range(4):
            moved = with_mean(curves, bins.scores, means, sizes)
            ceilings = curves.ceilings * tops / (moved.each(bins.scores) @ top / top.sum())
            curves = replace(curves, ceilings=ceilings.clip(means**0.8, 1))
        return with_mean(curves, bins.scores, means, sizes)

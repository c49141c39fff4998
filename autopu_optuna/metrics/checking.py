"""What checked rows say about the unlabelled ones, and which rows to check next.

Labels alone cannot show whether the obvious positives were labelled first. So the curves that
the labels suggest are joined by as many that ignore them, and the checks weigh them all.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.metrics.calibration import BoundedCurves, Curves, with_mean
from autopu_optuna.metrics.intervals import Interval

_OPEN_CURVES = 3_000
_LOG_SLOPE_CHANGE = (0.15, 0.5)  # From the labels' own slope: a mean and a spread.
_ANY_SHARE = 0.2  # The part of the open curves that ignores even the number of labels.
_CONVINCING_CHECKS = 200  # No real score follows a sigmoid exactly.
_WITH_FLOOR, _WITH_CEILING = 0.3, 0.5
_BINS, _BLOCK = 96, 500
# A list is expected to find at least this share of what checking the top would.
_LEAST_YIELD = 0.55
_SIMULATIONS = 60


def rank_bins(rows: int, singles: int, bins: int) -> tuple[Indices, Indices]:
    """Cut a ranking into bins that grow down the list. Returns each one's middle rank and size."""
    growing = np.geomspace(max(min(singles, rows), 1), max(rows, 1), bins).round()
    even = np.linspace(0, rows, bins).round()
    edges = np.unique(np.concatenate([np.arange(singles), growing, even]).clip(max=rows))
    edges = edges.astype(np.intp)
    return (edges[:-1] + edges[1:]) // 2, np.diff(edges)


def open_curves(
    assumed: Curves, ranked: Floats, labelled: int, share: float | None, rng: np.random.Generator
) -> Curves:
    """`assumed`, and as much weight again on curves that assume nothing of the labelling.

    `ranked` has the unlabelled rows' keys, highest first. `labelled` counts the labelled rows of
    the same population, and `share` is the share of positives in `ranked`, if that is known.
    """
    rates = rng.beta(2, 2, _OPEN_CURVES)
    shares = labelled * (1 - rates) / rates / len(ranked)
    shares *= 0.97 / (1 + shares**4) ** 0.25
    is_free = rng.random(_OPEN_CURVES) < (_ANY_SHARE if labelled else 1)
    shares[is_free] = rng.random(is_free.sum()) ** 3
    if share is not None:
        shares[:] = share
    slopes = np.median(assumed.slopes) * rng.lognormal(*_LOG_SLOPE_CHANGE, _OPEN_CURVES)
    # Where the obvious positives are labelled, the top rows left need not be positive. And some
    # positives may look like nothing, which a long list of low scores can hide many of.
    has_floor, has_ceiling = rng.random((2, _OPEN_CURVES)) < [[_WITH_FLOOR], [_WITH_CEILING]]
    floors = has_floor * shares * rng.uniform(0, 0.4, _OPEN_CURVES)
    ceilings = 1 - has_ceiling * (1 - shares) * rng.uniform(0, 0.9, _OPEN_CURVES)
    weights = np.full(_OPEN_CURVES, 1 / _OPEN_CURVES)
    middles, sizes = rank_bins(len(ranked), 0, _BINS // 2)
    free: Curves = BoundedCurves(weights, slopes, np.zeros(_OPEN_CURVES), floors, ceilings)
    free = with_mean(free, ranked[middles], shares, sizes)
    parts = [(c.weights / 2, c.slopes, c.intercepts, *c.bounds()) for c in (assumed, free)]
    return BoundedCurves(*np.concatenate(parts, axis=1))


def weighed(curves: Curves, keys: Floats, results: Flags) -> Curves:
    """The curves, reweighted by how well they foresaw these results."""
    return replace(curves, weights=_weights(curves, keys, results[None])[0])


def _weights(curves: Curves, keys: Floats, results: Flags) -> Floats:
    """(outcomes, curves), for `results` of shape (outcomes, checked rows)."""
    evidence = np.zeros((len(results), len(curves.weights)))
    for start in range(0, len(keys), _BLOCK):
        some = slice(start, start + _BLOCK)
        chances = curves.each(keys[some]).clip(1e-12, 1 - 1e-12).T
        evidence += results[:, some] @ np.log(chances) + ~results[:, some] @ np.log1p(-chances)
    evidence *= min(1, _CONVINCING_CHECKS / max(len(keys), 1))
    with np.errstate(divide="ignore"):
        return softmax(np.log(curves.weights) + evidence, axis=1)


def expected_hits(draws: Curves, keys: Floats, rng: np.random.Generator) -> Interval:
    """The positives among these rows. `draws` weigh the same."""
    chances = draws.each(keys)
    return Interval.of_draws((rng.random(chances.shape) < chances).sum(axis=1)).map(round)


def ranks_to_check(open_chances: Floats, chances: Floats, count: int) -> Indices:
    """Ranks from 0: the first few, and the rest spread down the list where classes are unsure.

    Both arrays have each ranked row's chance of being positive: by the open curves, and as the
    shortlist gives it. The choice depends on ranks alone, so the results are unbiased evidence.
    """
    if count >= len(chances):
        return np.arange(len(chances))
    doubt = open_chances**0.75 * (1 - open_chances) ** 0.5 + 1e-12
    for top in range(count // 10, count, max(1, count // 30)):
        ranks = np.concatenate([np.arange(top), top + _spread(doubt[top:], count - top)])
        if all(c[ranks].sum() >= _LEAST_YIELD * c[:count].sum() for c in (open_chances, chances)):
            return ranks
    return np.arange(count)


def _spread(weights: Floats, count: int) -> Indices:
    """Distinct places, at even steps of the cumulative weight."""
    steps = (np.arange(count) + 0.5) / count * weights.sum()
    order = np.arange(count)
    gaps = np.maximum.accumulate(np.searchsorted(weights.cumsum(), steps) - order)
    return gaps.clip(max=len(weights) - count) + order


def count_ranges(
    curves: Curves, ranked: Floats, ranks: Indices, rng: np.random.Generator
) -> tuple[Interval, int]:
    """The count of hidden positives by these curves, and how wide its interval will be.

    That is once the rows at `ranks` are checked, and it holds three times in four.
    """

    def counts_and_variances(keys: Floats) -> tuple[Floats, Floats]:
        middles, sizes = rank_bins(len(keys), 0, _BINS // 2)
        chances = curves.each(keys[middles])
        return chances @ sizes, (chances * (1 - chances)) @ sizes

    def count(weights: Floats, counts: Floats, variances: Floats) -> Interval:
        drawn = rng.choice(len(weights), 400, p=weights)
        found = rng.normal(counts[drawn], variances[drawn] ** 0.5).clip(0, len(ranked))
        return Interval.of_draws(found, by_mean=True)

    keys, left = ranked[ranks], counts_and_variances(np.delete(ranked, ranks))
    worlds = curves.resampled(_SIMULATIONS, rng).each(keys)
    outcomes = _weights(curves, keys, rng.random(worlds.shape) < worlds)
    widths = [each.high - each.low for each in (count(weights, *left) for weights in outcomes)]
    now = count(curves.weights, *counts_and_variances(ranked)).map(round)
    return now, round(min(now.high - now.low, float(np.quantile(widths, 0.75))))

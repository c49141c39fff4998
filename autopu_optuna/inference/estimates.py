"""What the posterior says of the true classes: counts, the threshold, and how good that is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit, ndtr, ndtri

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.task import Label
from autopu_optuna.inference.aims import GOALS
from autopu_optuna.inference.evidence import rank_edges
from autopu_optuna.inference.posterior import DRAWS, Posterior
from autopu_optuna.metrics.intervals import Interval

# The model averages five folds' models, so its scores scatter about 5% less within a class than
# the held-out ones. The spread also stands for curves that fit their scores badly.
_LOG_SHARPENING = (0.05, 0.1)
_RARE = 1e-9
_EMPTY_COUNT = 0.25  # What a count of 0 may still stand for.


@dataclass(frozen=True)
class Quality:
    """Of the model's predictions for new rows, against their true classes."""

    precision: Interval
    recall: Interval
    f_measure: Interval


def hidden_counts(posterior: Posterior, lengths: list[int]) -> Indices:
    """(draws, lengths + 1): the positives in the shortlist's top so many rows, and in all of it."""
    evidence = posterior.evidence
    listed = posterior.ranked(evidence.unchecked)
    counts = posterior.positives_in(listed, [*lengths, len(listed)], "hidden")
    if (given := evidence.hidden_by_prior) is not None:
        counts[:, -1] = round(given)
    return np.minimum(counts, counts[:, -1:])


def calibration_and_cut(posterior: Posterior) -> tuple[Floats, Floats, float]:
    """Some scores, the log odds that a new row with each is positive, and the cut.

    The cut is the score above which the F-measure of the user's goal is expected to be best.
    """
    evidence = posterior.evidence
    rows = np.flatnonzero(evidence.population & ~np.isnan(evidence.scores))
    rows = rows[np.argsort(-evidence.scores[rows], kind="stable")]
    scores, edges = evidence.scores[rows], rank_edges(len(rows), 150)
    # A cut cannot part equal scores.
    edges = np.unique(np.append(np.searchsorted(-scores, -scores[edges[:-1]]), len(rows)))
    middles = rows[(edges[:-1] + edges[1:] - 1) // 2]
    chances = posterior.chances_of_new_rows(evidence.positions[middles])
    # The curves are for rows that were not confirmed as negative beforehand.
    others = np.add.reduceat(1.0 * (evidence.labels[rows] != Label.NEGATIVE), edges[:-1])
    hits = np.cumsum(chances * others, axis=1)
    called = edges[1:] + GOALS[evidence.aims.goal] ** 2 * hits[:, -1:]
    end = edges[1:][(posterior.weights @ (hits / called)).argmax()]
    cut = (scores[end - 1] + np.append(scores, scores[-1] - 1)[end]) / 2

    shares = posterior.weights @ chances * others / np.diff(edges)
    if others.sum() < len(rows):
        from scipy.optimize import isotonic_regression

        shares = isotonic_regression(shares, weights=np.diff(edges), increasing=False).x
    knots, log_odds = evidence.scores[middles][::-1], logit(shares.clip(1e-7, 1 - 1e-7))[::-1]
    # It rises everywhere, also beyond these rows, so that it changes no ranking.
    knots = np.concatenate([knots[:1] - 20, knots, knots[-1:] + 20])
    log_odds = np.concatenate([log_odds[:1] - 10, log_odds, log_odds[-1:] + 10])
    return knots, log_odds + 1e-3 * knots, float(cut)


def quality(posterior: Posterior, called: Flags) -> Quality:
    """On new rows like the table's. `called` marks the rows whose held-out score passes the cut."""
    evidence, rng = posterior.evidence, posterior.evidence.rng("quality")
    sure = (evidence.labelled | evidence.found) & ~np.isnan(evidence.scores)
    hidden_hits, hidden_misses = (_hidden_among(posterior, side) for side in (called, ~called))
    hidden = hidden_hits + hidden_misses
    positives = evidence.known_positives + hidden
    negatives = evidence.population.sum() - positives
    alarms = (called & ~evidence.labelled & ~evidence.found).sum() - hidden_hits
    sharpening = rng.lognormal(*_LOG_SHARPENING, DRAWS)
    recall = _rate((sure & called).sum() + hidden_hits, sure.sum() + hidden, sharpening, rng)
    found = recall * _redrawn(positives, rng)
    mistaken = _rate(alarms, negatives, sharpening, rng) * _redrawn(negatives, rng)
    return _quality(posterior, found / (found + mistaken), recall)


def later_quality(posterior: Posterior, later: Flags, called: Flags) -> Quality:
    """On a coming period, from the rows that a model of the earlier ones `called` among `later`."""
    evidence, rng = posterior.evidence, posterior.evidence.rng("quality")
    above, below = (
        _hidden_among(posterior, later & side) + (evidence.found & later & side).sum()
        for side in (called, ~called)
    )
    known, population = evidence.labelled & later, evidence.population & later
    hits, total = np.full(DRAWS, (known & called).sum()), np.full(DRAWS, known.sum())
    if len(evidence.checked) or not evidence.aims.random_labels:
        hits, total = hits + above, total + above + below
    positives, calls = (known & population).sum() + above + below, (called & population).sum()
    measured = _rate(hits, total, rng.lognormal(*_LOG_SHARPENING, DRAWS), rng)
    precision = (measured * positives / _redrawn(calls, rng)).clip(_RARE, 1)
    # The coming period has its own luck.
    recall = _rate(measured * known.sum(), known.sum(), 1, rng)
    return _quality(posterior, _rate(precision * calls, calls, 1, rng), recall)


def _hidden_among(posterior: Posterior, rows: Flags) -> Indices:
    """(draws,): how many of these rows are unchecked positives."""
    ranked = posterior.ranked(rows & posterior.evidence.unchecked)
    return posterior.positives_in(ranked, [len(ranked)], f"among {len(ranked)}")[:, 0]


def _quality(posterior: Posterior, precision: Floats, recall: Floats) -> Quality:
    figures = precision, recall, 2 * precision * recall / (precision + recall)
    return Quality(*(Interval.of_draws(each, posterior.weights) for each in figures))


def _redrawn(count: ArrayLike, rng: np.random.Generator) -> Floats:
    """Draws of what a count would be in another sample."""
    return rng.gamma(np.maximum(count, 0) + _EMPTY_COUNT, size=DRAWS)


def _rate(
    count: ArrayLike, total: ArrayLike, sharpening: ArrayLike, rng: np.random.Generator
) -> Floats:
    """Draws of a class's share above the cut, were its scores `sharpening` times as tight."""
    above, below = _redrawn(count, rng), _redrawn(np.subtract(total, count), rng)
    return ndtr(np.multiply(sharpening, ndtri((above / (above + below)).clip(_RARE, 1 - _RARE))))

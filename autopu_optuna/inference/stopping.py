"""How far a review has got, and whether it can stop."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.inference.evidence import Evidence
from autopu_optuna.metrics.intervals import Interval

# The share of the draws that must have reached the target. The advice is looked at after every
# check, so it is judged on whole simulated reviews, in `studies/reviews.toml`.
CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
_MOST_STRETCHES = 300


@dataclass(frozen=True)
class Progress:
    """
    Attributes
    ----------
    checked, found : The rows checked, and the positives among them.
    left : The positives among the unchecked rows, or None where there is no estimate.
    recall : The share of all positives that are known or found, or None likewise.
    p_value : Of the hypergeometric test, whose null hypothesis is a recall under the target.
    can_stop : Whether the recall has very likely reached `target_recall`.
    """

    checked: int
    found: int
    left: Interval | None
    recall: Interval | None
    p_value: float
    can_stop: bool
    target_recall: float


def progress(
    evidence: Evidence, hidden: Indices | None, weights: Floats | None, target: float
) -> Progress:
    """`hidden` has draws of the positives that are left, with their `weights`, or is None."""
    known, unchecked = evidence.known_positives, int(evidence.unchecked.sum())
    checked, found = len(evidence.results), int(evidence.results.sum())
    p_value = hypergeometric_p_value(evidence.results, known - found, unchecked, target)
    if hidden is None:
        return Progress(checked, found, None, None, p_value, p_value < SIGNIFICANCE, target)
    recalls = np.where(hidden > 0, known / np.maximum(known + hidden, 1), 1.0)
    left = Interval.of_draws(hidden, weights).map(round)
    # Only checks can show a kind of positive that is unlike the known ones.
    is_reached = bool(checked and np.mean(recalls >= target) >= CONFIDENCE)
    can_stop = is_reached or not unchecked
    return Progress(
        checked, found, left, Interval.of_draws(recalls, weights), p_value, can_stop, target
    )


def hypergeometric_p_value(results: Flags, known: int, unchecked: int, target: float) -> float:
    """The test of Callaghan and Müller-Hansen (2020), for `results` in the order of checking.

    It takes the last rows checked for a random sample of the rows that were then unread, and gives
    the least p-value over the lengths of that stretch. `known` positives came before any check.
    """
    if not unchecked:
        return 0.0
    # The most positives that may be left at the target, and one more.
    too_many = int(np.floor((known + results.sum()) * (1 / target - 1) + 1e-9)) + 1
    if too_many > unchecked:
        return 0.0
    # A miss only lowers the p-value, so each stretch to try goes back to a hit, or to the start.
    lengths = np.append(np.flatnonzero(results[::-1]), len(results))[:_MOST_STRETCHES]
    least = 1.0
    for hits, length in enumerate(lengths.tolist()):
        least = min(least, _at_most(hits, length, unchecked + length, too_many + hits))
    return least


def _at_most(hits: int, draws: int, rows: int, positives: int) -> float:
    """The hypergeometric distribution function. That of scipy.stats takes a second to import."""
    counts = np.arange(max(0, draws - (rows - positives)), hits + 1)
    ways = _log_ways(positives, counts) + _log_ways(rows - positives, draws - counts)
    return float(np.exp(logsumexp(ways) - _log_ways(rows, np.array(draws))))


def _log_ways(total: int, chosen: Indices) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)

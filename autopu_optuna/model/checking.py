"""The rounds of checking so far, and the next list to check."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.metrics.checking import count_ranges, expected_hits, ranks_to_check
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.model.evidence import Evidence

_EXPECTING, _CHOOSING = range(20, 22)  # Random streams.
_CHOOSING_CURVES = 100


@dataclass(frozen=True)
class RoundResult:
    """`expected` is what the evidence before this round said of its rows."""

    checked: int
    expected: Interval
    found: int


@dataclass(frozen=True)
class NextRound:
    """Checking `rows` more rows would find `hits`, and narrow the count's range to `width_after`.

    `count_if_biased` is that count now, with no assumption on the labelling.
    """

    rows: int
    hits: Interval
    count_if_biased: Interval
    width_after: int


@dataclass(frozen=True)
class Checking:
    """`in_training` is whether the model's learners were fitted on the checked rows' results."""

    rounds: list[RoundResult]
    in_training: bool
    next: NextRound | None
    to_check: Indices


def round_results(evidence: Evidence) -> list[RoundResult]:
    rounds, results = evidence.rounds, []
    for number in range(1, len(rounds) + 1):
        own = rounds.numbers == number
        keys, rng = evidence.keys[rounds.rows[own]], evidence.rng(_EXPECTING, number)
        expected = expected_hits(evidence.draws(number - 1), keys, rng)
        results.append(RoundResult(int(own.sum()), expected, int(rounds.results[own].sum())))
    return results


def next_round(
    evidence: Evidence, probabilities: Floats, count: int
) -> tuple[NextRound | None, Indices]:
    """Also returns the rows to check, best first. `probabilities` are the shortlist's, by row."""
    listed = evidence.ranked(evidence.unchecked)
    if not count or not len(listed):
        return None, np.empty(0, np.intp)
    keys, curves, rng = evidence.keys[listed], evidence.open_curves(), evidence.rng(_CHOOSING)
    open_chances = curves.resampled(_CHOOSING_CURVES, rng)(keys)
    ranks = ranks_to_check(open_chances, probabilities[listed], count)
    hits = expected_hits(evidence.posterior.calibration.draws, keys[ranks], rng)
    return NextRound(len(ranks), hits, *count_ranges(curves, keys, ranks, rng)), listed[ranks]

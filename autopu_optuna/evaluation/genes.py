"""How often each gene value wins, against how often chance would pick it."""

from collections import Counter
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from autopu_optuna.evaluation.cells import Scenario, rows_of
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.search.spaces import SPACES

_MOST_VALUES = 40


class Frequency(NamedTuple):
    """`shares` has, for each value, its share of the `winners` that use the gene."""

    method: str
    gene: str
    winners: int
    shares: dict[Any, float]

    @property
    def chance(self) -> float:
        return 1 / len(self.shares)


def gene_frequencies(*scenarios: Scenario) -> list[Frequency]:
    """Return a frequency for each search and gene, pooling the winners of all the scenarios."""
    found = []
    for method in scenarios[0].methods:
        rows = [row for each in scenarios for row in rows_of(each.complete().get(method.name, {}))]
        if not isinstance(method.learner, Search) or not rows:
            continue
        winners = [row["genes"] or {} for row in rows]
        space = SPACES[method.learner.request.settings.space]
        for gene, distribution in space.distributions.items():
            counts = Counter(winner[gene] for winner in winners if gene in winner)
            if counts and 1 < len(values := _grid(distribution)) <= _MOST_VALUES:
                shares = {value: counts[value] / counts.total() for value in values}
                found.append(Frequency(method.name, gene, counts.total(), shares))
    return found


def _grid(values: BaseDistribution) -> list[Any]:
    """The values that are equally likely by chance. A continuous or log-scaled gene has none."""
    if isinstance(values, CategoricalDistribution):
        return list(values.choices)
    assert isinstance(values, IntDistribution | FloatDistribution)
    if values.log or values.step is None:
        return []
    steps = round((values.high - values.low) / values.step)
    return [round(values.low + at * values.step, 10) for at in range(steps + 1)]

"""How often each gene value wins, against how often chance would pick it."""

from collections import Counter
from typing import Any, NamedTuple

from autopu_optuna.evaluation.cells import Scenario, rows_of
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.genes import OneOf, Range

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
        for gene in method.learner.request.recipe.space.genes:
            counts = Counter(winner[gene.name] for winner in winners if gene.name in winner)
            if counts and 1 < len(values := _grid(gene.values)) <= _MOST_VALUES:
                shares = {value: counts[value] / counts.total() for value in values}
                found.append(Frequency(method.name, gene.name, counts.total(), shares))
    return found


def _grid(values: OneOf | Range) -> list[Any]:
    """The values that are equally likely by chance. A continuous or log-scaled gene has none."""
    if isinstance(values, OneOf):
        return list(values.choices)
    if values.log or not (step := values.step or values.whole):
        return []
    steps = round((values.high - values.low) / step)
    return [values.nearest(values.low + at * step) for at in range(steps + 1)]

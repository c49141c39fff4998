"""A gene is declared once. Its suggestion, mutation and surrogate columns derive from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import BaseTrial

FLAG = CategoricalDistribution((False, True))


@dataclass(frozen=True)
class Gene:
    """`used` sees the values of the genes in use that stand before this one."""

    name: str
    distribution: BaseDistribution
    used: Callable[[Mapping[str, Any]], Any] = lambda genes: True

    def suggest(self, trial: BaseTrial) -> Any:
        values = self.distribution
        if isinstance(values, CategoricalDistribution):
            return trial.suggest_categorical(self.name, values.choices)
        if isinstance(values, IntDistribution):
            return trial.suggest_int(
                self.name, values.low, values.high, step=values.step, log=values.log
            )
        assert isinstance(values, FloatDistribution)
        value = trial.suggest_float(
            self.name, values.low, values.high, step=values.step, log=values.log
        )
        # Forests' probabilities tie with thresholds, so 0.15000000000000002 is not 0.15.
        return value if values.step is None else round(value, 10)


@dataclass(frozen=True)
class Space:
    """`start` lists configurations that a search tries before any random one."""

    genes: Sequence[Gene]
    start: Sequence[Mapping[str, Any]] = ()

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {gene.name: gene.distribution for gene in self.genes}

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        """Suggest the genes in use, and no others."""
        chosen: dict[str, Any] = {}
        for gene in self.genes:
            if gene.used(chosen):
                chosen[gene.name] = gene.suggest(trial)
        return chosen


def when(name: str, *values: Any) -> Callable[[Mapping[str, Any]], bool]:
    """A gene's condition: gene `name` is in use and has one of `values`."""
    return lambda genes: name in genes and genes[name] in values


def within(genes: Sequence[Gene], condition: Callable[[Mapping[str, Any]], Any]) -> list[Gene]:
    """The same genes, used only where `condition` also holds."""

    def narrowed(gene: Gene) -> Gene:
        return Gene(gene.name, gene.distribution, lambda g: condition(g) and gene.used(g))

    return [narrowed(gene) for gene in genes]

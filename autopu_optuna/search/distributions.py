"""Our genes as Optuna's distributions, and back."""

from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import BaseTrial

from autopu_optuna.genes import Gene, OneOf, Range
from autopu_optuna.search.space import Space


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {gene.name: _distribution(gene.values) for gene in space.genes}


def _distribution(values: OneOf | Range) -> BaseDistribution:
    if isinstance(values, OneOf):
        return CategoricalDistribution(values.choices)
    if values.whole:
        return IntDistribution(int(values.low), int(values.high), values.log, int(values.step or 1))
    return FloatDistribution(values.low, values.high, values.log, values.step)


def range_of(distribution: IntDistribution | FloatDistribution) -> Range:
    whole = isinstance(distribution, IntDistribution)
    step = None if whole and distribution.step == 1 else distribution.step
    return Range(distribution.low, distribution.high, step, distribution.log, whole)


def suggest(space: Space, trial: BaseTrial) -> dict[str, Any]:
    """Suggest the genes in use, and no others."""

    def value_of(gene: Gene) -> Any:
        name, values = gene.name, gene.values
        if isinstance(values, OneOf):
            return trial.suggest_categorical(name, values.choices)
        low, high, step, log = values.low, values.high, values.step, values.log
        if values.whole:
            return trial.suggest_int(name, int(low), int(high), step=int(step or 1), log=log)
        value = trial.suggest_float(name, low, high, step=step, log=log)
        # Forests' probabilities tie with thresholds, so 0.15000000000000002 is not 0.15.
        return value if step is None else round(value, 10)

    return space.choose(value_of)

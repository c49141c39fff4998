"""Trials that a user adds with Optuna's `study.enqueue_trial`."""

from typing import Any

import numpy as np

from autopu_optuna.errors import InputError
from autopu_optuna.genes import Gene, OneOf, Params
from autopu_optuna.search.recipe import Recipe


def completed(given: Params, recipe: Recipe, number: int) -> dict[str, Any]:
    """Params for trial `number`: those given, and seeded draws for the other genes in use."""
    genes = {gene.name: gene for gene in recipe.space.genes}
    for name, value in given.items():
        if name not in genes:
            raise InputError(f"unknown gene {name!r}: the genes are {', '.join(genes)}")
        if not genes[name].values.holds(value):
            raise InputError(f"{name} cannot be {value!r}: give one of {genes[name].values}")
    # Giving `svm_c` implies the classifier svm, which implies a family that takes a classifier.
    allowed = {name: [value] for name, value in given.items()}
    for gene in reversed(genes.values()):
        if gene.name in allowed:
            _require_use(gene, genes, allowed)
    rng = np.random.default_rng([recipe.settings.seed, number])

    def value_of(gene: Gene) -> Any:
        if gene.name not in allowed:
            return gene.values.at(rng.random())
        value, values = allowed[gene.name][0], gene.values
        if isinstance(values, OneOf):
            return values.choices[values.choices.index(value)]
        return values.nearest(value)

    params = recipe.space.choose(value_of)
    if unused := [name for name in given if name not in params]:
        raise InputError(f"{unused[0]} is not in use with the other genes given: leave it out")
    return params


def _require_use(gene: Gene, genes: dict[str, Gene], allowed: dict[str, list[Any]]) -> None:
    """Narrow `allowed` to the first of the gene's conditions that can still hold."""
    for condition in gene.when:
        left = {
            name: [v for v in values if genes[name].values.holds(v) and v in allowed.get(name, [v])]
            for name, values in condition.items()
        }
        if all(left.values()):
            allowed |= left
            return

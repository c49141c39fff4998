"""A set of genes. Genomes are the rows of a matrix of codes, with one column for each gene."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from autopu_optuna.arrays import Floats
from autopu_optuna.samplers.genes import gene_for


class Space:
    """Genes in order of name, so that the order of declaration cannot change a search."""

    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self.distributions = {name: distributions[name] for name in sorted(distributions)}
        self.genes = {name: gene_for(name, each) for name, each in self.distributions.items()}

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw genomes, every gene uniformly."""
        genomes = rng.random((count, len(self.genes)))
        for column, gene in enumerate(self.genes.values()):
            genomes[:, column] = gene.draw(genomes[:, column])
        return genomes

    def columns(self, genomes: Floats) -> Floats:
        """Return the genomes as the surrogate sees them."""
        genes = self.genes.values()
        return np.hstack([gene.columns(genomes[:, column]) for column, gene in enumerate(genes)])

    def decode(self, genome: Floats) -> dict[str, Any]:
        pairs = zip(self.genes.items(), genome.tolist(), strict=True)
        return {name: gene.decode(code) for (name, gene), code in pairs}

    def overwrite(self, genome: Floats, params: Mapping[str, Any]) -> None:
        """Write the parameters into the genome, leaving its other genes as they are."""
        for column, (name, gene) in enumerate(self.genes.items()):
            if name in params and not np.isnan(code := gene.encode(params[name])):
                genome[column] = code

    def learn(self, trials: Iterable[FrozenTrial], declared: "Space") -> "Space":
        """Return the space with the trials' new genes and ranges; itself if there are none."""
        news: dict[str, BaseDistribution] = {}
        for trial in trials:
            for name, seen in trial.distributions.items():
                if name in declared.genes:
                    continue
                if not _covers(news.get(name, self.distributions.get(name)), seen):
                    news[name] = seen
        return Space(self.distributions | news) if news else self

    def adopt(self, genomes: Floats, source: "Space", rng: np.random.Generator) -> Floats:
        """Carry genomes over from another space, drawing the genes that they lack."""
        adopted = self.random(len(genomes), rng)
        for new, old in zip(adopted, genomes, strict=True):
            self.overwrite(new, source.decode(old))
        return adopted


def _covers(known: BaseDistribution | None, seen: BaseDistribution) -> bool:
    numbers = (FloatDistribution, IntDistribution)
    if isinstance(known, numbers) and isinstance(seen, numbers):
        return known.step == seen.step and known.low <= seen.low and seen.high <= known.high
    return known == seen

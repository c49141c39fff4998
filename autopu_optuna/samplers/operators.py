"""Tournament selection, uniform crossover and mutation, each on a whole population at once."""

from dataclasses import dataclass

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.samplers.layout import GenomeLayout
from autopu_optuna.validation import share, whole_number


def best_first(scores: Floats) -> Indices:
    """Order rows by falling score, with the earlier of equals first and NaN last."""
    return np.argsort(-scores, kind="stable")


@dataclass(frozen=True, kw_only=True)
class Operators:
    """The genetic operators, with their rates."""

    crossover_rate: float
    swap_rate: float
    mutation_rate: float
    tournament_size: int

    def __post_init__(self) -> None:
        share("crossover_rate", self.crossover_rate)
        share("swap_rate", self.swap_rate)
        share("mutation_rate", self.mutation_rate)
        whole_number("tournament_size", self.tournament_size, low=1)

    def entrants(self, population: int, count: int, rng: np.random.Generator) -> Indices:
        """Draw the rows that meet in each of `count` tournaments, with replacement."""
        return rng.integers(population, size=(count, self.tournament_size))

    def select(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        """Return the winners of `count` tournaments."""
        order = best_first(scores)
        # Entrants are drawn by rank, so that the lowest number wins.
        return order[self.entrants(len(scores), count, rng).min(axis=1)]

    def cross(self, parents: Floats, rng: np.random.Generator) -> Floats:
        """Give each consecutive pair two children. An odd parent out is copied."""
        pairs, genes = len(parents) // 2, parents.shape[1]
        crossed = rng.random((pairs, 1)) < self.crossover_rate
        swapped = crossed & (rng.random((pairs, genes)) < self.swap_rate)
        left, right = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
        children = parents.copy()
        children[left] = np.where(swapped, parents[right], parents[left])
        children[right] = np.where(swapped, parents[left], parents[right])
        return children

    def mutate(self, layout: GenomeLayout, genomes: Floats, rng: np.random.Generator) -> Floats:
        mutants = genomes.copy()
        hits = rng.random(genomes.shape) < self.mutation_rate
        for column, codec in enumerate(layout.codecs.values()):
            rows = hits[:, column]
            mutants[rows, column] = codec.mutate(genomes[rows, column], rng)
        return mutants

    def vary(self, layout: GenomeLayout, parents: Floats, rng: np.random.Generator) -> Floats:
        """Cross, then mutate: one child for each parent."""
        return self.mutate(layout, self.cross(parents, rng), rng)

    def breed(
        self,
        layout: GenomeLayout,
        genomes: Floats,
        scores: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> Floats:
        """Return `count` children of tournament winners."""
        parents = genomes[self.select(scores, whole_pairs(count), rng)]
        return self.vary(layout, parents, rng)[:count]


def whole_pairs(count: int) -> int:
    """Return the number of parents that `count` children need."""
    return count + count % 2

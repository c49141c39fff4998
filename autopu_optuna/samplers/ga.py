"""The genetic algorithm."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.samplers.history import Archive
from autopu_optuna.samplers.lexicographic import champion, fitness_of, read_folds
from autopu_optuna.samplers.operators import Operators, best_first, whole_pairs


class GASampler(BatchSampler):
    """A generational genetic algorithm with one elite.

    Each generation is one batch: first the elite, unchanged, then children of the last
    generation by tournament, uniform crossover and mutation. The published search is
    50 generations, or 5,050 trials.

    Parameters
    ----------
    seed : int, optional
        The same seed, settings and scores give the same trials.
    search_space : mapping of str to BaseDistribution, optional
        The whole genome, with conditional genes. By default it is learnt from the trials.
    population_size : int, default=101
        Trials in a generation.
    crossover_rate : float, default=0.9
        The chance that a pair of parents is crossed.
    swap_rate : float, default=0.5
        The chance that a crossed pair swaps each gene.
    mutation_rate : float, default=0.1
        The chance that each gene of a child mutates.
    tournament_size : int, default=2
        Individuals that compete to be each parent.
    lexicographic : bool, default=False
        Let recall decide between trials whose fold scores differ by a Cohen's d under 0.2.
        The objective must set the user attributes ``fold_scores`` and ``fold_recalls``.
    start : sequence of mappings, default=()
        Configurations, whole or partial, that open the first generation.

    References
    ----------
    Saunders and Freitas, "GA-Auto-PU", GECCO 2022.

    Examples
    --------
    >>> import optuna
    >>> study = optuna.create_study(sampler=GASampler(seed=0, population_size=20))
    >>> study.optimize(lambda trial: abs(trial.suggest_int("x", 0, 30) - 7), n_trials=200)
    >>> study.best_params
    {'x': 7}
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        search_space: Mapping[str, BaseDistribution] | None = None,
        population_size: int = 101,
        crossover_rate: float = 0.9,
        swap_rate: float = 0.5,
        mutation_rate: float = 0.1,
        tournament_size: int = 2,
        lexicographic: bool = False,
        start: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        self._lexicographic = lexicographic
        self._operators = Operators(
            crossover_rate=crossover_rate,
            swap_rate=swap_rate,
            mutation_rate=mutation_rate,
            tournament_size=tournament_size,
        )
        super().__init__(
            seed=seed,
            search_space=search_space,
            population_size=population_size,
            batch_size=population_size,
            start=start,
        )

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Report missing fold results at once, not a generation later."""
        if self._lexicographic and state == TrialState.COMPLETE:
            read_folds(trial)

    def _plan(self, archive: Archive, count: int, rng: np.random.Generator) -> Floats:
        generation = archive.newest
        if np.isnan(archive.scores[generation]).all():
            generation = np.arange(len(archive.scores))
        select = self._select_by_folds if self._lexicographic else self._select_by_score
        elite, parents = select(archive, generation, whole_pairs(count - 1), rng)
        children = self._operators.vary(archive.layout, archive.genomes[parents], rng)
        return np.vstack([archive.genomes[elite], children])[:count]

    def _select_by_score(
        self, archive: Archive, generation: Indices, count: int, rng: np.random.Generator
    ) -> tuple[int, Indices]:
        # Elitism makes the archive's best the generation's best too, and looking in the archive
        # keeps it when its own slot failed or went to an enqueued trial.
        elite = best_first(archive.scores)[0]
        return elite, generation[self._operators.select(archive.scores[generation], count, rng)]

    def _select_by_folds(
        self, archive: Archive, generation: Indices, count: int, rng: np.random.Generator
    ) -> tuple[int, Indices]:
        fitnesses = [fitness_of(archive.trials[row], archive.scores[row]) for row in generation]
        tournaments = self._operators.entrants(len(generation), count, rng).tolist()
        winners = [champion(fitnesses, entrants) for entrants in tournaments]
        return generation[champion(fitnesses, range(len(generation)))], generation[winners]

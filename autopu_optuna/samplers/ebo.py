"""Evolutionary Bayesian optimisation: breeding proposes, and a surrogate chooses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from autopu_optuna.arrays import Floats
from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.samplers.history import Archive
from autopu_optuna.samplers.operators import Operators, best_first
from autopu_optuna.samplers.surrogate import predicted_scores
from autopu_optuna.validation import whole_number


class EBOSampler(BatchSampler):
    """Breed many offspring, and try the few that a random forest points to.

    After a random start, each iteration breeds as many offspring as there are finished trials
    and predicts their scores. Its batch is the best of them, then `n_explorers` children of
    offspring that won tournaments on those predictions. The published search is 50 iterations,
    or 651 trials.

    Parameters
    ----------
    seed : int, optional
        The same seed, settings and scores give the same trials.
    search_space : mapping of str to BaseDistribution, optional
        The whole genome, with conditional genes. By default it is learnt from the trials.
    population_size : int, default=101
        Trials in the random start.
    n_explorers : int, default=10
        Trials in a batch besides the surrogate's favourite; *k* in the thesis.
    crossover_rate, swap_rate, mutation_rate : float, default=0.9, 0.5, 0.1
        As for `GASampler`.
    tournament_size : int, default=2
        As for `GASampler`.
    start : sequence of mappings, default=()
        Configurations, whole or partial, that open the random start.

    References
    ----------
    Saunders, "Automated Machine Learning for Positive-Unlabelled Learning", PhD thesis,
    University of Kent, 2023.

    Examples
    --------
    >>> import optuna
    >>> sampler = EBOSampler(seed=0, population_size=20)
    >>> study = optuna.create_study(sampler=sampler, direction="maximize")
    >>> study.optimize(lambda trial: trial.suggest_int("n", 1, 20) % 13, n_trials=75)
    >>> study.best_params, sampler.batch_bounds(25)
    ({'n': 12}, range(20, 31))
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        search_space: Mapping[str, BaseDistribution] | None = None,
        population_size: int = 101,
        n_explorers: int = 10,
        crossover_rate: float = 0.9,
        swap_rate: float = 0.5,
        mutation_rate: float = 0.1,
        tournament_size: int = 2,
        start: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        super().__init__(
            seed=seed,
            search_space=search_space,
            population_size=population_size,
            batch_size=whole_number("n_explorers", n_explorers, low=0) + 1,
            start=start,
        )
        self._operators = Operators(
            crossover_rate=crossover_rate,
            swap_rate=swap_rate,
            mutation_rate=mutation_rate,
            tournament_size=tournament_size,
        )

    def _plan(self, archive: Archive, count: int, rng: np.random.Generator) -> Floats:
        layout, breed = archive.layout, self._operators.breed
        offspring = breed(layout, archive.genomes, archive.scores, len(archive.genomes), rng)
        predictions = predicted_scores(archive, offspring, rng)
        explorers = breed(layout, offspring, predictions, count - 1, rng)
        return np.vstack([offspring[best_first(predictions)[0]], explorers])

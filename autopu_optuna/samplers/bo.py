"""Bayesian optimisation with a random-forest surrogate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from autopu_optuna.arrays import Floats
from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.samplers.history import Archive
from autopu_optuna.samplers.operators import best_first
from autopu_optuna.samplers.surrogate import expected_improvements, predicted_scores
from autopu_optuna.validation import whole_number


class BOSampler(BatchSampler):
    """Try the random candidates that a random forest expects most of.

    After a random start, each iteration fits the forest on all finished trials and ranks fresh
    random genomes with it. The published search is 50 iterations, or 151 trials.

    Parameters
    ----------
    seed : int, optional
        The same seed, settings and scores give the same trials.
    search_space : mapping of str to BaseDistribution, optional
        The whole genome, with conditional genes. By default it is learnt from the trials.
    population_size : int, default=101
        Trials in the random start.
    batch_size : int, default=1
        Candidates tried in each iteration, and so the number that can run side by side.
    n_candidates : int, default=101
        Random genomes ranked in each iteration; at least `batch_size`.
    expected_improvement : bool, default=False
        Rank by expected improvement in place of the predicted score.
    start : sequence of mappings, default=()
        Configurations, whole or partial, that open the random start.

    References
    ----------
    Saunders, "Automated Machine Learning for Positive-Unlabelled Learning", PhD thesis,
    University of Kent, 2023.

    Examples
    --------
    >>> import optuna
    >>> study = optuna.create_study(sampler=BOSampler(seed=0, population_size=20))
    >>> study.optimize(lambda trial: trial.suggest_float("x", -5, 5) ** 2, n_trials=40)
    >>> study.best_value < 0.1
    True
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        search_space: Mapping[str, BaseDistribution] | None = None,
        population_size: int = 101,
        batch_size: int = 1,
        n_candidates: int = 101,
        expected_improvement: bool = False,
        start: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        super().__init__(
            seed=seed,
            search_space=search_space,
            population_size=population_size,
            batch_size=batch_size,
            start=start,
        )
        self._n_candidates = whole_number("n_candidates", n_candidates, low=batch_size)
        self._acquisition = expected_improvements if expected_improvement else predicted_scores

    def _plan(self, archive: Archive, count: int, rng: np.random.Generator) -> Floats:
        candidates = archive.layout.random(self._n_candidates, rng)
        return candidates[best_first(self._acquisition(archive, candidates, rng))[:count]]

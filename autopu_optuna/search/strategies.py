"""The sampler that a study's settings name, and the batches in which it is asked."""

from collections.abc import Callable
from functools import partial

import numpy as np
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler
from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.search.settings import Settings
from autopu_optuna.search.spaces import SPACES

_OURS: dict[str, Callable[..., BatchSampler]] = {
    "ga": GASampler,
    "ga-lexicographic": partial(GASampler, lexicographic=True),
    "bo": BOSampler,
    "bo-ei": partial(BOSampler, expected_improvement=True),
    "ebo": EBOSampler,
}
_TPE_START = 10  # Optuna's default.
_OPTUNAS: dict[str, Callable[..., BaseSampler]] = {
    "random": RandomSampler,
    "tpe": partial(TPESampler, n_startup_trials=_TPE_START),
}


def own_sampler(settings: Settings) -> BatchSampler:
    space = SPACES[settings.space]
    return _OURS[settings.sampler](
        seed=settings.seed,
        search_space=space.distributions,
        population_size=settings.population,
        start=space.start[: settings.population],
        **({"batch_size": settings.batch_size} if settings.batch_size != 1 else {}),
    )


def planned_trials(settings: Settings) -> int:
    """How many first trials are the space's portfolio or, without one, a random start."""
    portfolio = len(SPACES[settings.space].start) if settings.sampler in _OURS else 0
    random_start = _TPE_START if settings.sampler == "tpe" else settings.population
    return min(portfolio or random_start, settings.population)


class Strategy:
    """Gives the sampler for each batch, such that a batch depends only on the ones before it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._own = own_sampler(settings) if settings.sampler in _OURS else None

    def batch(self, number: int) -> range:
        """The trial numbers of the batch that holds `number`."""
        if self._own:
            return self._own.batch_bounds(number)
        start = number - number % self._settings.batch_size
        return range(start, start + self._settings.batch_size)

    def sampler(self, batch: range) -> BaseSampler:
        if self._own:
            return self._own
        # Optuna's samplers keep their random state to themselves, so each batch gets a new one.
        seed = np.random.SeedSequence([self._settings.seed, batch.start]).generate_state(1)[0]
        return _OPTUNAS[self._settings.sampler](seed=int(seed))

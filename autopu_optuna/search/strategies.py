"""The sampler that a recipe names, and the batches in which it is asked."""

import inspect
from collections.abc import Callable
from functools import partial

import numpy as np
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from autopu_optuna.errors import InputError
from autopu_optuna.genes import Params
from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler
from autopu_optuna.samplers.base import BatchSampler
from autopu_optuna.search.distributions import distributions
from autopu_optuna.search.recipe import TPE_START, Recipe

_OURS: dict[str, Callable[..., BatchSampler]] = {
    "ga": GASampler,
    "ga-lexicographic": partial(GASampler, lexicographic=True),
    "bo": BOSampler,
    "bo-ei": partial(BOSampler, expected_improvement=True),
    "ebo": EBOSampler,
}
_OPTUNAS: dict[str, Callable[..., BaseSampler]] = {
    "random": RandomSampler,
    "tpe": partial(TPESampler, n_startup_trials=TPE_START),
}
# A trial of the `encoded` space uses few genes, so at the usual rate many would only repeat.
_ENCODED_MUTATION = 0.35
# A recipe's `sampler_options` may set these. Its settings decide the other arguments.
SAMPLER_OPTIONS = (
    *("crossover_rate", "swap_rate", "mutation_rate", "tournament_size"),
    *("n_explorers", "n_candidates"),
)


def own_sampler(recipe: Recipe) -> BatchSampler:
    settings = recipe.settings
    options = {"mutation_rate": _ENCODED_MUTATION} if settings.is_encoded else {}
    options = options if settings.sampler == "ebo" else {}
    return _OURS[settings.sampler](
        seed=settings.seed,
        search_space=distributions(recipe.space),
        population_size=settings.population,
        start=recipe.first_params,
        **({"batch_size": settings.batch_size} if settings.batch_size != 1 else {}),
        **{**options, **recipe.sampler_options},
    )


class Strategy:
    """Gives the sampler for each batch, such that a batch depends only on the ones before it."""

    def __init__(self, recipe: Recipe) -> None:
        """Raises an InputError for an option that the sampler does not take."""
        self._recipe, self._settings = recipe, recipe.settings
        name = recipe.settings.sampler
        taken = inspect.signature((_OURS | _OPTUNAS)[name]).parameters
        for option in recipe.sampler_options:
            if option not in taken:
                known = ", ".join(each for each in SAMPLER_OPTIONS if each in taken) or "none"
                raise InputError(f"the {name} sampler has no {option}; its own settings: {known}")
        self._own = own_sampler(recipe) if name in _OURS else None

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

    def params_to_enqueue(self, number: int) -> Params | None:
        """Optuna's samplers take no first params, so those are enqueued for them."""
        first = () if self._own else self._recipe.first_params
        return first[number] if number < len(first) else None

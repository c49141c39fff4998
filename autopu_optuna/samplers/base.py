"""The samplers' base class: it plans whole batches, and gives Optuna one trial at a time."""

import abc
import hashlib
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial

from autopu_optuna.arrays import Floats
from autopu_optuna.errors import InputError
from autopu_optuna.samplers.codec import Codec, codec_for, has_container_choices
from autopu_optuna.samplers.history import Archive, History
from autopu_optuna.samplers.layout import GenomeLayout
from autopu_optuna.validation import whole_number

# Separate random streams, so that no kind of draw can shift another.
_PLANNING, _NEW_GENES, _LONE_DRAWS = range(3)


class BatchSampler(BaseSampler):
    """A sampler that plans trials in batches: a random start, then batches of one size.

    A trial's number fixes its place in a batch, called its slot. A batch is a function of the seed,
    the settings and the finished trials of earlier batches, so only the trials need to be stored.
    A subclass implements ``_plan``.

    Parameters
    ----------
    seed : int or None
        None draws a fresh seed.
    search_space : mapping of str to BaseDistribution, or None
        The whole genome. None learns it from the trials.
    population_size : int
        The size of the random start.
    batch_size : int
        The size of every later batch.
    start : sequence of mappings
        Configurations, whole or partial, for the first slots of the random start.
    """

    def __init__(
        self,
        *,
        seed: int | None,
        search_space: Mapping[str, BaseDistribution] | None,
        population_size: int,
        batch_size: int,
        start: Sequence[Mapping[str, Any]],
    ) -> None:
        if seed is None:
            seed = int(np.random.default_rng().integers(2**63))
        self._seed = whole_number("seed", seed, low=0)
        self._population_size = whole_number("population_size", population_size, low=2)
        self._batch_size = whole_number("batch_size", batch_size, low=1)
        self._declared = GenomeLayout(search_space or {})
        self._start = [dict(configuration) for configuration in start]
        self._check_start()
        self._lock = threading.Lock()
        self._study: weakref.ref[Study] | None = None
        self._history: History | None = None

    @abc.abstractmethod
    def _plan(self, archive: Archive, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` genomes. The archive has at least one gene and one completed trial."""

    def batch_bounds(self, number: int) -> range:
        """Return the trial numbers of the batch that holds trial `number`."""
        if number < self._population_size:
            return range(self._population_size)
        first = number - (number - self._population_size) % self._batch_size
        return range(first, first + self._batch_size)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        layout, _ = self._genome(study, trial.number)
        # Optuna refuses a relative parameter whose choices a storage has changed, so
        # `sample_independent` gives the planned value of those.
        return {
            name: distribution
            for name, distribution in layout.distributions.items()
            if not has_container_choices(distribution)
        }

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        layout, genome = self._genome(study, trial.number)
        planned = layout.decode(genome)
        return {
            name: planned[name]
            if name in planned
            else self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Give a parameter that `sample_relative` did not. With no plan for it, it is random."""
        _check_single_objective(study)
        codec = codec_for(param_name, param_distribution)
        if trial.number < len(self._start) and param_name in self._start[trial.number]:
            return codec.decode(
                _start_code(codec, param_name, self._start[trial.number][param_name])
            )
        if has_container_choices(param_distribution):
            layout, genome = self._genome(study, trial.number)
            planned = layout.decode(genome)
            if param_name in planned and codec.holds(planned[param_name]):
                return codec.decode(codec.encode(planned[param_name]))
        name_key = int.from_bytes(hashlib.sha256(param_name.encode()).digest()[:8])
        rng = self._rng(_LONE_DRAWS, trial.number, name_key)
        return codec.decode(codec.draw(rng.random(1)).item())

    def __getstate__(self) -> dict[str, Any]:
        # The history is only a cache: a copy replays it from the trials.
        return self.__dict__ | {"_lock": None, "_study": None, "_history": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def _genome(self, study: Study, number: int) -> tuple[GenomeLayout, Floats]:
        with self._lock:
            history = self._history_of(study)
            if number >= len(history):
                finished = _finished_trials(study)
                while number >= len(history):
                    history.absorb(finished, self._rng(_NEW_GENES, len(history)))
                    history.add_batch(self._next_batch(history, finished))
            first = self.batch_bounds(number).start
            layout, genomes = history.batch(first)
        return layout, genomes[number - first]

    def _history_of(self, study: Study) -> History:
        if self._history is not None and self._study is not None and self._study() is study:
            return self._history
        _check_single_objective(study)
        finished, maximise = _finished_trials(study), study.direction == StudyDirection.MAXIMIZE
        if self._history is None or not self._history.describes(finished, maximise=maximise):
            self._history = History(self._declared, maximise=maximise)
        self._study = weakref.ref(study)
        return self._history

    def _next_batch(self, history: History, finished: Mapping[int, FrozenTrial]) -> Floats:
        layout, slots = history.layout, self.batch_bounds(len(history))
        rng = self._rng(_PLANNING, slots.start)
        if slots.start == 0:
            genomes = layout.random(len(slots), rng)
            for genome, configuration in zip(genomes, self._start, strict=False):
                layout.overwrite(genome, configuration)
            return genomes
        # Trials that have run and used every gene overwrite all of their plan: skip making it.
        recorded = all(
            slot in finished and finished[slot].params.keys() >= layout.codecs.keys()
            for slot in slots
        )
        if layout.codecs and not recorded:
            archive = history.archive()
            if not np.isnan(archive.scores).all():
                return self._plan(archive, len(slots), rng)
        return layout.random(len(slots), rng)

    def _check_start(self) -> None:
        if len(self._start) > self._population_size:
            raise InputError(
                f"start has {len(self._start)} configurations but population_size is "
                f"{self._population_size}: give fewer, or a larger population."
            )
        codecs = self._declared.codecs
        for configuration in self._start if codecs else ():
            for name, value in configuration.items():
                if name not in codecs:
                    raise InputError(f"start sets {name!r}: remove it, or add it to search_space.")
                _start_code(codecs[name], name, value)


def _start_code(codec: Codec, name: str, value: Any) -> float:
    if not codec.holds(value):
        raise InputError(f"start sets {name!r} to {value!r}: give a value of {codec.distribution}.")
    return codec.encode(value)


def _check_single_objective(study: Study) -> None:
    if len(study.directions) > 1:
        raise InputError(
            f"The study has {len(study.directions)} objectives and this sampler takes one: "
            "give one direction, or use optuna.samplers.NSGAIISampler."
        )


def _finished_trials(study: Study) -> dict[int, FrozenTrial]:
    # HyperbandPruner passes a subclass that shows one bracket, but a batch spans all brackets.
    trials = Study.get_trials(study, deepcopy=False)
    return {trial.number: trial for trial in trials if trial.state.is_finished()}

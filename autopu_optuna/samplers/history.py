"""The whole genomes and the scores of one study, rebuilt batch by batch from its trials."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.samplers.constraints import constrained_scores, violation_of
from autopu_optuna.samplers.layout import GenomeLayout
from autopu_optuna.samplers.lexicographic import FOLD_RECALLS, FOLD_SCORES


@dataclass(frozen=True)
class Archive:
    """The finished trials of earlier batches, in trial order, from which the next is planned."""

    layout: GenomeLayout
    genomes: Floats
    scores: Floats
    """Higher is better, whatever the study's direction. NaN for a failed or pruned trial.

    Once a completed trial is infeasible these are ranks, with every feasible trial above it.
    """
    trials: list[FrozenTrial]
    newest: Indices
    """The rows that finished since the last batch was planned."""


class History:
    """The genome planned for each trial number, overwritten by the parameters the trial used."""

    def __init__(self, declared: GenomeLayout, *, maximise: bool) -> None:
        self.layout = self._declared = declared
        self._maximise = maximise
        self._batches: dict[int, tuple[GenomeLayout, Floats]] = {}
        self._genomes = np.empty((0, len(declared.codecs)))
        self._scores = np.empty(0)
        self._violations = np.empty(0)
        self._finished: dict[int, FrozenTrial] = {}
        self._open: list[int] = []
        self._newest: list[int] = []

    def __len__(self) -> int:
        return len(self._genomes)

    def batch(self, first_slot: int) -> tuple[GenomeLayout, Floats]:
        """Return the layout and genomes that were planned for the batch from `first_slot`."""
        return self._batches[first_slot]

    def add_batch(self, genomes: Floats) -> None:
        self._batches[len(self)] = (self.layout, genomes)
        self._open.extend(range(len(self), len(self) + len(genomes)))
        self._scores = np.concatenate([self._scores, np.full(len(genomes), np.nan)])
        self._violations = np.concatenate([self._violations, np.zeros(len(genomes))])
        self._genomes = np.concatenate([self._genomes, genomes])
        self._newest = []

    def absorb(self, finished: Mapping[int, FrozenTrial], rng: np.random.Generator) -> None:
        """Record the parameters and scores of planned trials that finished since the last call."""
        arrivals = {number: finished[number] for number in self._open if number in finished}
        layout = self.layout.learn(arrivals.values(), self._declared)
        if layout is not self.layout:
            self._genomes = layout.adopt(self._genomes, self.layout, rng)
            self.layout = layout
        for number, trial in arrivals.items():
            layout.overwrite(self._genomes[number], trial.params)
            if trial.state == TrialState.COMPLETE and trial.value is not None:
                self._scores[number] = trial.value if self._maximise else -trial.value
                self._violations[number] = violation_of(trial)
        self._finished |= arrivals
        self._newest = sorted([*self._newest, *arrivals])
        self._open = [number for number in self._open if number not in arrivals]

    def archive(self) -> Archive:
        numbers = np.array(sorted(self._finished), dtype=np.intp)
        return Archive(
            layout=self.layout,
            genomes=self._genomes[numbers],
            scores=constrained_scores(self._scores[numbers], self._violations[numbers]),
            trials=[self._finished[number] for number in numbers.tolist()],
            newest=np.searchsorted(numbers, self._newest),
        )

    def describes(self, finished: Mapping[int, FrozenTrial], *, maximise: bool) -> bool:
        """Tell whether `finished` holds every recorded trial unchanged, so no replay is needed."""
        if not self._finished or maximise != self._maximise:
            return False
        return all(
            number in finished and _outcome(finished[number]) == _outcome(trial)
            for number, trial in self._finished.items()
        )


def _outcome(trial: FrozenTrial) -> tuple[object, ...]:
    """Return the fields of a trial that planning reads, to compare two trials by."""
    folds = [trial.user_attrs.get(key) for key in (FOLD_SCORES, FOLD_RECALLS)]
    lists = [each if isinstance(each, list | tuple) else None for each in folds]
    return trial.state, trial.values, trial.params, trial.distributions, trial.constraints, lists

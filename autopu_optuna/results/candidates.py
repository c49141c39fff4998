"""The trials that may join an ensemble, and their weights in each fold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.errors import AutoPUError
from autopu_optuna.learners.memo import digest
from autopu_optuna.metrics.blending import soft_weights, stretch
from autopu_optuna.search.sample import FOLDS
from autopu_optuna.service.optuna_tables import StoredTrial
from autopu_optuna.service.study import Study

_MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Candidates:
    """`scores` are stretched out-of-fold probabilities, a row for each trial.

    `planned` marks the portfolio or else the random start, which no score helped to choose.
    """

    trials: list[StoredTrial]
    scores: Floats
    planned: Flags

    @classmethod
    def of(cls, study: Study, tried: list[StoredTrial]) -> "Candidates":
        usable = [
            trial
            for trial in tried
            if trial.value is not None and not {"repeat_of", "impossible"} & trial.attrs.keys()
        ]
        if not usable:
            raise AutoPUError(
                "no configuration could be fitted on every fold: run more trials, or label more "
                "positives"
            )
        start = study.planned_trials
        usable.sort(key=lambda trial: (trial.number >= start, -(trial.value or 0)))
        distinct: dict[bytes, tuple[StoredTrial, Floats]] = {}
        for trial in sorted(usable[:_MOST_CANDIDATES], key=lambda trial: trial.number):
            scores = study.scores(trial.number)
            distinct.setdefault(digest(scores), (trial, stretch(scores)))
        trials = [trial for trial, _ in distinct.values()]
        planned = np.array([trial.number < start for trial in trials])
        return cls(trials, np.array([scores for _, scores in distinct.values()]), planned)

    def only(self, kept: Flags) -> "Candidates":
        trials = [trial for trial, keep in zip(self.trials, kept, strict=True) if keep]
        return Candidates(trials, self.scores[kept], self.planned[kept])

    def blend(self, labelled: Flags, folds: NDArray[np.int8], most: int) -> "Blend":
        """Each fold's weights come from the other folds, so that choosing flatters no score."""
        centres, spreads = self.scores.mean(axis=1), _spread(self.scores)
        shares = np.array(
            [
                soft_weights(self.scores[:, rows], labelled[rows], self.planned, most)
                for rows in (folds != fold for fold in range(FOLDS))
            ]
        )
        weights = shares / spreads
        weights /= _spread(weights @ self.scores)[:, None]
        offsets = -weights @ centres
        blended = (weights @ self.scores + offsets[:, None])[folds, np.arange(len(folds))]
        return Blend(shares, weights, offsets, blended)


@dataclass(frozen=True)
class Blend:
    """By fold and candidate: `shares` of the vote, and the `weights` that standardise them too.

    `scores` has each row's blended score, from the fold that held it out.
    """

    shares: Floats
    weights: Floats
    offsets: Floats
    scores: Floats


def _spread(rows: Floats) -> Floats:
    spread = rows.std(axis=1)
    return np.where(spread > 1e-9, spread, 1.0)

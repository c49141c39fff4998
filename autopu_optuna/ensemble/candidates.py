"""The trials that may join an ensemble, and their weights in each fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.digests import digest
from autopu_optuna.ensemble.model import stretch
from autopu_optuna.ensemble.weights import vote_shares
from autopu_optuna.errors import AutoPUError
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.trials import SearchResult, StoredTrial, best_first

_MOST_CANDIDATES = 200
_MOST_PLANNED = 101  # Where places are short. It is the published size of a random start.


def candidate_trials(recipe: Recipe, trials: list[StoredTrial]) -> list[StoredTrial]:
    """The best planned trials and the best found ones, in the order of their numbers."""
    # A trial from Optuna's `add_trial` has a value, but no fold scores and no stored scores.
    own = (trial for trial in best_first(trials) if "fold_scores" in trial.attrs)
    usable = [trial for trial in own if "impossible" not in trial.attrs]
    planned = [trial for trial in usable if _is_planned(recipe, trial)]
    found = [trial for trial in usable if not _is_planned(recipe, trial)]
    planned = planned[: max(_MOST_PLANNED, _MOST_CANDIDATES - len(found))]
    return sorted((planned + found)[:_MOST_CANDIDATES], key=lambda trial: trial.number)


def _is_planned(recipe: Recipe, trial: StoredTrial) -> bool:
    is_planned = trial.number in recipe.planned or trial.number in recipe.planned_start
    return is_planned and "enqueued" not in trial.attrs


@dataclass(frozen=True)
class Candidates:
    """`scores` are stretched out-of-fold probabilities, a row for each trial.

    `planned` marks the portfolio or else the random start, which no score helped to choose.
    """

    trials: list[StoredTrial]
    scores: Floats
    planned: Flags

    @classmethod
    def of(cls, search: SearchResult, held_out: Mapping[int, Floats]) -> "Candidates":
        """`held_out` has the probabilities of the sample's rows, by trial number."""
        if not held_out:
            raise AutoPUError(
                "no learner could be fitted on every fold: run more trials, or label more positives"
            )
        distinct: dict[bytes, tuple[StoredTrial, Floats]] = {}
        for number, scores in held_out.items():
            distinct.setdefault(digest(scores), (search.trials[number], stretch(scores)))
        trials = [trial for trial, _ in distinct.values()]
        planned = np.array([_is_planned(search.recipe, trial) for trial in trials])
        return cls(trials, np.array([scores for _, scores in distinct.values()]), planned)

    def only(self, kept: Flags) -> "Candidates":
        trials = [trial for trial, keep in zip(self.trials, kept, strict=True) if keep]
        return Candidates(trials, self.scores[kept], self.planned[kept])

    def blend(self, labelled: Flags, folds: NDArray[np.int8]) -> "Blend":
        """Each fold's weights come from the other folds, so that weighing flatters no score."""
        centres, spreads = self.scores.mean(axis=1), _spread(self.scores)
        others = (folds != fold for fold in range(FOLDS))
        shares = np.array(
            [vote_shares(self.scores[:, r], labelled[r], self.planned) for r in others]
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

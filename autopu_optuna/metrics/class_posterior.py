"""What calibrated scores say about the true classes. All of it assumes that the labelled
positives are a random sample of the positives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.metrics.calibration import Curves, fit_capped_sigmoid, with_mean
from autopu_optuna.metrics.intervals import Interval

_DRAWS = 400
# The model averages five folds' models, so its scores scatter about 5% less within a class than
# the held-out ones. The spread also stands for calibration curves that fit their scores badly.
_LOG_SHARPENING = (0.05, 0.1)
_RARE = 1e-9
_EMPTY_COUNT = 0.25  # What a count of 0 may still stand for.
# Separate random streams, so that no figure depends on which were asked for before it.
_CURVES, _CLASSES, _NEW_ROWS = range(3)


@dataclass(frozen=True)
class Quality:
    """Of the model's predictions for new rows, against their true classes."""

    precision: Interval
    recall: Interval
    f_measure: Interval


def _redrawn(count: ArrayLike, rng: np.random.Generator) -> Floats:
    """Draws of what a count would be in another sample."""
    return rng.gamma(np.add(count, _EMPTY_COUNT), size=_DRAWS)


def _rate(count: Floats, total: Floats, sharpening: Floats, rng: np.random.Generator) -> Floats:
    """Draws of a class's share above the cut, were its scores `sharpening` times as tight."""
    above, below = _redrawn(count, rng), _redrawn(total - count, rng)
    return ndtr(sharpening * ndtri((above / (above + below)).clip(_RARE, 1 - _RARE)))


@dataclass(frozen=True)
class Census:
    """The whole table's counts. `prior` is a known share of positives."""

    labelled: int
    unlabelled: int
    case_control: bool = False
    prior: float | None = None

    @property
    def known_hidden_share(self) -> float | None:
        """The share of positives in the unlabelled rows that `prior` implies."""
        if self.prior is None or self.case_control:
            return self.prior
        return (self.prior * (self.labelled + self.unlabelled) - self.labelled) / self.unlabelled

    @property
    def counted_labelled(self) -> int:
        """Case-control positives are a sample apart, and no part of the population."""
        return 0 if self.case_control else self.labelled


class ClassPosterior:
    """`scores` are out of fold and standardised, for all of the table or a sample by label."""

    def __init__(self, scores: Floats, labelled: Flags, census: Census, seed: int) -> None:
        self._known, self._others = scores[labelled], scores[~labelled]
        self._census = census
        self._seed = seed
        share, rate = census.known_hidden_share, None
        if share is not None:
            rate = len(self._known) / (len(self._known) + max(share, 0) * len(self._others))
        self._posterior = fit_capped_sigmoid(scores, labelled, rate)
        self.for_unlabelled = self._held_to_prior(self._posterior.curves())

    def _held_to_prior(self, curves: Curves) -> Curves:
        share = self._census.known_hidden_share
        return curves if share is None else with_mean(curves, self._others, share)

    @cached_property
    def for_new_rows(self) -> Curves:
        """P(positive) of a row that could as well have been a labelled one."""
        census, rates = self._census, self._posterior.label_rates
        if census.case_control:
            return self.for_unlabelled
        # Labelled positives for each hidden one: c / (1 - c) in the sample, rescaled to the table.
        sampling = (census.labelled / len(self._known)) / (census.unlabelled / len(self._others))
        return self._posterior.curves().shifted(np.log1p(sampling * rates / (1 - rates)))

    def best_cut(self, beta: float) -> float:
        """The score above which the expected F-beta is greatest."""
        census, scores = self._census, np.concatenate([self._known, self._others])
        counts = [len(self._known), len(self._others)]
        stands_for = np.repeat(
            np.divide([census.counted_labelled, census.unlabelled], counts), counts
        )
        order = np.argsort(-scores, kind="stable")
        scores, stands_for = scores[order], stands_for[order]
        hits = np.cumsum(self.for_new_rows.each(scores) * stands_for, axis=1)
        called = np.cumsum(stands_for) + beta**2 * hits[:, -1:] + 1e-12
        expected = self.for_new_rows.weights @ (hits / called)
        below = np.append(scores[1:], scores[-1] - 1)
        last = np.where(below < scores, expected, -1).argmax()  # A cut cannot part equal scores.
        return float(scores[last] + below[last]) / 2

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])

    @cached_property
    def _draws(self) -> Curves:
        return self._held_to_prior(self._posterior.draw(_DRAWS, self._rng(_CURVES)))

    def _classes(self, scores: Floats) -> Flags:
        """Draws by rows: a guess at the true class of each of these unlabelled rows."""
        return self._rng(_CLASSES).random((_DRAWS, len(scores))) < self._draws.each(scores)

    @cached_property
    def _hidden(self) -> Flags:
        return self._classes(self._others)

    @cached_property
    def _hidden_count(self) -> Floats:
        share = self._census.known_hidden_share
        shares = self._hidden.mean(axis=1) if share is None else np.full(_DRAWS, max(share, 0))
        return shares * self._census.unlabelled

    def without_prior(self) -> "ClassPosterior":
        scores = np.concatenate([self._known, self._others])
        labelled = np.arange(len(scores)) < len(self._known)
        return ClassPosterior(scores, labelled, replace(self._census, prior=None), self._seed)

    def hidden_positives(self) -> Interval:
        return Interval.of_draws(self._hidden_count).map(round)

    def share_of_positives(self) -> Interval:
        known = self._census.counted_labelled
        return Interval.of_draws((known + self._hidden_count) / (known + self._census.unlabelled))

    def hits(self, ranked: Floats, lengths: list[int]) -> list[Interval]:
        """Hidden positives in each length of a list of unlabelled rows' scores."""
        found = self._classes(ranked[: max(lengths)]).cumsum(axis=1)
        # These are other draws than the total's, so hold each quantile to the total's.
        total = self.hidden_positives()
        return [Interval.of_draws(found[:, length - 1]).at_most(total) for length in lengths]

    def quality(self, cut: float) -> Quality:
        """Precision, recall and F-measure on new rows, for those above `cut`."""
        census, called = self._census, self._others > cut
        hidden, hidden_hits = self._hidden.sum(axis=1), self._hidden[:, called].sum(axis=1)
        hits, negatives = (self._known > cut).sum() + hidden_hits, len(self._others) - hidden
        known, rng = len(self._known), self._rng(_NEW_ROWS)
        sharpening = rng.lognormal(*_LOG_SHARPENING, _DRAWS)
        recall = _rate(hits, known + hidden, sharpening, rng)
        false_alarms = _rate(called.sum() - hidden_hits, negatives, sharpening, rng)
        # From the sample's counts to the table's.
        per_known, per_other = census.counted_labelled / known, census.unlabelled / len(called)
        found = recall * (per_known * _redrawn(known, rng) + per_other * _redrawn(hidden, rng))
        mistaken = false_alarms * per_other * _redrawn(negatives, rng)
        precision = found / (found + mistaken)
        f_measure = 2 * precision * recall / (precision + recall)
        return Quality(*map(Interval.of_draws, (precision, recall, f_measure)))

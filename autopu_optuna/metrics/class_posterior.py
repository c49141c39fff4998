"""What calibrated scores say about the true classes: counts, the threshold, and its quality."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.metrics.calibration import Curves, fit_capped_sigmoid, with_mean
from autopu_optuna.metrics.intervals import Interval

DRAWS = 400
# The model averages five folds' models, so its scores scatter about 5% less within a class than
# the held-out ones. The spread also stands for calibration curves that fit their scores badly.
_LOG_SHARPENING = (0.05, 0.1)
_RARE = 1e-9
_EMPTY_COUNT = 0.25  # What a count of 0 may still stand for.
# Separate random streams, so that no figure depends on which were asked for before it.
_CURVES, _CLASSES, _NEW_ROWS, _BINS = range(4)


@dataclass(frozen=True)
class Quality:
    """Of the model's predictions for new rows, against their true classes."""

    precision: Interval
    recall: Interval
    f_measure: Interval

    @classmethod
    def of_draws(cls, precision: Floats, recall: Floats, by_mean: bool = False) -> "Quality":
        f_measure = 2 * precision * recall / (precision + recall)
        return cls(*(Interval.of_draws(each, by_mean) for each in (precision, recall, f_measure)))


@dataclass(frozen=True)
class Census:
    """The whole table's counts. `prior` is a known share of positives.

    `unlabelled` leaves out the rows whose class is confirmed: by a check, or by a negative label.
    """

    labelled: int
    unlabelled: int
    case_control: bool = False
    prior: float | None = None
    confirmed_positive: int = 0
    confirmed_negative: int = 0

    @property
    def counted_labelled(self) -> int:
        """Case-control positives are a sample apart, and no part of the population."""
        return 0 if self.case_control else self.labelled

    @property
    def known_positives(self) -> int:
        return self.counted_labelled + self.confirmed_positive

    @property
    def population(self) -> int:
        return self.known_positives + self.confirmed_negative + self.unlabelled

    @property
    def known_hidden_share(self) -> float | None:
        """The share of positives in the unlabelled rows that `prior` implies."""
        if self.prior is None:
            return None
        hidden = self.prior * self.population - self.known_positives
        return min(max(hidden / max(self.unlabelled, 1), 0), 1)


@dataclass(frozen=True)
class Calibration:
    """
    Attributes
    ----------
    for_unlabelled : From an unlabelled row's key, which the shortlist ranks by, to P(positive).
    draws : Such curves, as likely as the evidence makes them. They weigh the same.
    for_new_rows : From a score to P(positive), for a row that could as well have been labelled.
    has_two_humps : The draws fall into two far-apart groups, so a median would ignore one.
    """

    for_unlabelled: Curves
    draws: Curves
    for_new_rows: Curves
    has_two_humps: bool = False


def calibrate(scores: Floats, labelled: Flags, census: Census, seed: int) -> Calibration:
    """If the labelled positives are a random sample. A row's key is then its score.

    `scores` are out of fold and standardised, for all of the table or a sample by label.
    """
    known, others = int(labelled.sum()), scores[~labelled]
    share, rate = census.known_hidden_share, None
    if share is not None:
        rate = known / (known + share * len(others))
    posterior = fit_capped_sigmoid(scores, labelled, rate)
    mean, drawn = posterior.curves(), posterior.draw(DRAWS, np.random.default_rng([seed, _CURVES]))
    if share is not None:
        mean, drawn = with_mean(mean, others, share), with_mean(drawn, others, share)
    if census.case_control:
        return Calibration(mean, drawn, mean)
    # Labelled positives for each hidden one: c / (1 - c) in the sample, rescaled to the table.
    sampling = (census.labelled / known) / (census.unlabelled / len(others))
    rates = posterior.label_rates
    return Calibration(
        mean, drawn, posterior.curves().shifted(np.log1p(sampling * rates / (1 - rates)))
    )


@dataclass(frozen=True)
class ScoredRows:
    """Held-out scores by what is known of each row. `known` and `others` may be samples.

    Each of `others`, the unlabelled rows, stands for `sizes` like it, and has one of `keys`.
    """

    known: Floats
    others: Floats
    keys: Floats
    sizes: Indices
    confirmed_positive: Floats = field(default_factory=lambda: np.empty(0))
    confirmed_negative: Floats = field(default_factory=lambda: np.empty(0))


class ClassPosterior:
    def __init__(
        self, calibration: Calibration, rows: ScoredRows, census: Census, seed: int
    ) -> None:
        self.calibration = calibration
        self._rows = rows
        self._census = census
        self._seed = seed
        # From the sample's counts to the table's.
        self._per_known = census.counted_labelled / len(rows.known)
        self._per_other = census.unlabelled / max(int(rows.sizes.sum()), 1)

    @classmethod
    def of_sample(
        cls, scores: Floats, labelled: Flags, census: Census, seed: int
    ) -> "ClassPosterior":
        """From the labels alone, as `calibrate` takes them."""
        others = scores[~labelled]
        rows = ScoredRows(scores[labelled], others, others, np.ones(len(others), np.intp))
        return cls(calibrate(scores, labelled, census, seed), rows, census, seed)

    def best_cut(self, beta: float) -> float:
        """The score above which the expected F-beta is greatest."""
        rows, curves = self._rows, self.calibration.for_new_rows
        confirmed = np.concatenate([rows.confirmed_positive, rows.confirmed_negative])
        scores = np.concatenate([rows.known, rows.others, confirmed])
        known = np.full(len(rows.known), self._per_known)
        stands_for = np.concatenate([known, self._per_other * rows.sizes, np.ones(len(confirmed))])
        order = np.argsort(-scores, kind="stable")
        scores, stands_for = scores[order], stands_for[order]
        hits = np.cumsum(curves.each(scores) * stands_for, axis=1)
        called = np.cumsum(stands_for) + beta**2 * hits[:, -1:] + 1e-12
        expected = curves.weights @ (hits / called)
        below = np.append(scores[1:], scores[-1] - 1)
        last = np.where(below < scores, expected, -1).argmax()  # A cut cannot part equal scores.
        return float(scores[last] + below[last]) / 2

    def _interval(self, draws: Floats) -> Interval:
        return Interval.of_draws(draws, self.calibration.has_two_humps)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])

    def _classes(self, keys: Floats) -> Flags:
        """(draws, rows): a guess at the true class of each of these unlabelled rows."""
        return self._rng(_CLASSES).random((DRAWS, len(keys))) < self.calibration.draws.each(keys)

    def hidden_among(self, keys: Floats, sizes: Indices) -> Indices:
        """(draws, rows): the positives among the `sizes` unlabelled rows that each stands for."""
        hidden, many = self._classes(keys).astype(np.intp), sizes > 1
        chances = self.calibration.draws.each(keys[many])
        hidden[:, many] = self._rng(_BINS).binomial(sizes[many], chances)
        return hidden

    @cached_property
    def _hidden(self) -> Indices:
        return self.hidden_among(self._rows.keys, self._rows.sizes)

    @cached_property
    def _hidden_count(self) -> Floats:
        share, rows = self._census.known_hidden_share, max(int(self._rows.sizes.sum()), 1)
        shares = self._hidden.sum(axis=1) / rows if share is None else np.full(DRAWS, share)
        return shares * self._census.unlabelled

    def hidden_positives(self) -> Interval:
        return self._interval(self._hidden_count).map(round)

    def share_of_positives(self) -> Interval:
        census = self._census
        return self._interval((census.known_positives + self._hidden_count) / census.population)

    def hits(self, ranked: Floats, lengths: list[int]) -> list[Interval]:
        """Hidden positives in each length of a list of unlabelled rows' keys."""
        found = self._classes(ranked[: max(lengths)]).cumsum(axis=1)
        # These are other draws than the total's, so hold each quantile to the total's.
        total = self.hidden_positives()
        return [self._interval(found[:, length - 1]).at_most(total) for length in lengths]

    def quality(self, cut: float) -> Quality:
        """On new rows like these, for those above `cut`."""
        rows, rng = self._rows, self._rng(_NEW_ROWS)
        called, known = rows.others > cut, len(rows.known)
        hidden_hits = self._hidden[:, called].sum(axis=1)
        # Confirmed rows are counted with the unlabelled ones, of which they were a part.
        hidden = self._hidden.sum(axis=1) + len(rows.confirmed_positive)
        negatives = rows.sizes.sum() - self._hidden.sum(axis=1) + len(rows.confirmed_negative)
        hits = (rows.known > cut).sum() + (rows.confirmed_positive > cut).sum() + hidden_hits
        alarms = rows.sizes[called].sum() - hidden_hits + (rows.confirmed_negative > cut).sum()
        sharpening = rng.lognormal(*_LOG_SHARPENING, DRAWS)
        recall = _rate(hits, known + hidden, sharpening, rng)
        false_alarms = _rate(alarms, negatives, sharpening, rng)
        per_known, per_other = self._per_known, self._per_other or 1.0
        found = recall * (per_known * _redrawn(known, rng) + per_other * _redrawn(hidden, rng))
        mistaken = false_alarms * per_other * _redrawn(negatives, rng)
        return Quality.of_draws(found / (found + mistaken), recall, self.calibration.has_two_humps)


def later_quality(
    hits: Floats, known: Floats, called: int, positives: Floats, seed: int
) -> Quality:
    """On a coming stretch of rows, from how an earlier model did on the last one.

    There it called `called` rows positive, with `hits` of the `known` positives among them.
    `positives` counts all of that stretch's positives. Each array has draws.
    """
    rng, same = np.random.default_rng([seed, _NEW_ROWS]), np.ones(DRAWS)
    measured = _rate(hits, known, rng.lognormal(*_LOG_SHARPENING, DRAWS), rng)
    recall = _rate(measured * known, known, same, rng)  # The coming one has its own luck.
    precision = (measured * positives / _redrawn(called, rng)).clip(_RARE, 1)
    return Quality.of_draws(_rate(precision * called, called * same, same, rng), recall)


def _redrawn(count: ArrayLike, rng: np.random.Generator) -> Floats:
    """Draws of what a count would be in another sample."""
    return rng.gamma(np.add(count, _EMPTY_COUNT), size=DRAWS)


def _rate(count: Floats, total: Floats, sharpening: Floats, rng: np.random.Generator) -> Floats:
    """Draws of a class's share above the cut, were its scores `sharpening` times as tight."""
    above, below = _redrawn(count, rng), _redrawn(total - count, rng)
    return ndtr(sharpening * ndtri((above / (above + below)).clip(_RARE, 1 - _RARE)))

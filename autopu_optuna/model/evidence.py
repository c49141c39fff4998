"""From held-out scores, labels, bias columns and checks to each row's chance of being positive."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.rounds import Rounds
from autopu_optuna.data.task import Label, Labels, labels_of
from autopu_optuna.features.bias import bias_scores, log_ages
from autopu_optuna.metrics.calibration import Curves, fit_sigmoid, with_mean
from autopu_optuna.metrics.checking import open_curves, rank_bins, weighed
from autopu_optuna.metrics.class_posterior import (
    DRAWS,
    Calibration,
    Census,
    ClassPosterior,
    ScoredRows,
)
from autopu_optuna.metrics.labelling import Covariates, fit_labelling
from autopu_optuna.metrics.rank_calibration import RankPosterior
from autopu_optuna.search.settings import Aims
from autopu_optuna.tables import Dataset

_TELLING_VARIANCE = 2.0  # As of eight checks that could each go either way.
_SINGLE_ROWS, _BINS = 2_000, 1_000  # Beyond so many, unlabelled rows are counted in bins.
_LABELLING, _OPEN, _RESAMPLING, _RANKS = range(10, 14)  # Random streams.


@dataclass(frozen=True, eq=False)
class Evidence:
    """`scores` are held out and standardised, for every row. `sampled` were fitted on.

    With `by_rank`, they have passed through a `Link`, and their ranks calibrate them.
    """

    dataset: Dataset
    scores: Floats
    sampled: Indices
    rounds: Rounds
    aims: Aims
    seed: int
    by_rank: bool = False

    @cached_property
    def labels(self) -> Labels:
        """As the table gives them. A checked row is unlabelled here, so it inflates no rate."""
        return labels_of(self.dataset)

    @cached_property
    def unchecked(self) -> Flags:
        """The rows of the shortlist."""
        rows = self.labels == Label.UNLABELLED
        rows[self.rounds.rows] = False
        return rows

    @property
    def models_labelling(self) -> bool:
        """Background points were never up for labelling, so there only the sample is thinned."""
        return self.dataset.explains_labels and not self.aims.case_control

    @property
    def keys(self) -> Floats:
        """(rows,): what the shortlist ranks by."""
        return self._assumed[0] if self.models_labelling else self.scores

    def ranked(self, rows: Flags) -> Indices:
        chosen = np.flatnonzero(rows)
        return chosen[np.argsort(-self.keys[chosen], kind="stable")]

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    @cached_property
    def _census(self) -> Census:
        """Before any check."""
        negative, unlabelled, labelled = np.bincount(self.labels + 1, minlength=3).tolist()
        return Census(labelled, unlabelled, self.aims.case_control, self.aims.prior, 0, negative)

    @cached_property
    def _counted(self) -> tuple[Floats, Flags]:
        """The sample's scores and labels. Given negatives were chosen by unknown rules."""
        rows = self.sampled[self.labels[self.sampled] != Label.NEGATIVE]
        return self.scores[rows], self.dataset.labelled[rows]

    @cached_property
    def _by_labels_alone(self) -> ClassPosterior:
        return ClassPosterior.of_sample(*self._counted, self._census, self.seed)

    def _by_rank(self) -> Curves:
        curves = RankPosterior(*self._counted).draw(DRAWS, self.rng(_RANKS))
        if (share := self._census.known_hidden_share) is None:
            return curves
        rows, sizes = self.binned(self.labels == Label.UNLABELLED)
        free = Curves(curves.weights, curves.slopes, curves.intercepts)
        return with_mean(free, self.scores[rows], share, sizes)

    @cached_property
    def _assumed(self) -> tuple[Floats, Curves]:
        """The keys, and curves of them as the labels alone suggest."""
        if not self.models_labelling:
            draws = self._by_rank() if self.by_rank else self._by_labels_alone.calibration.draws
            return self.scores, draws
        dataset, counted = self.dataset, self.labels != Label.NEGATIVE
        rows = Covariates(
            self.scores, bias_scores(dataset.bias, dataset.labelled), log_ages(dataset.times)
        )
        labelling = fit_labelling(rows.take(counted), dataset.labelled[counted])
        keys = labelling.hidden_log_odds(rows)
        unlabelled = np.flatnonzero(self.labels == Label.UNLABELLED)
        middles, sizes = rank_bins(len(unlabelled), 0, _BINS // 5)
        some = unlabelled[np.argsort(-keys[unlabelled], kind="stable")][middles]
        drawn, covariates = labelling.draw(DRAWS, self.rng(_LABELLING)), rows.take(some)
        chances = expit([each.hidden_log_odds(covariates) for each in drawn])
        curves = fit_sigmoid(keys[some], chances, sizes)
        share = self._census.known_hidden_share
        return keys, curves if share is None else with_mean(curves, keys[some], share, sizes)

    @cached_property
    def _open(self) -> Curves:
        census, ranked = self._census, self.keys[self.ranked(self.labels == Label.UNLABELLED)]
        share, rng = census.known_hidden_share, self.rng(_OPEN)
        return open_curves(self._assumed[1], ranked, census.counted_labelled, share, rng)

    def open_curves(self, rounds: int | None = None) -> Curves:
        """With no assumption on the labelling, after so many rounds or else all."""
        counted = self.rounds.numbers <= (len(self.rounds) if rounds is None else rounds)
        checked = self.rounds.rows[counted]
        return weighed(self._open, self.keys[checked], self.rounds.results[counted])

    @cached_property
    def checks_tell(self) -> bool:
        """Whether enough rows of unsure class were checked to show how biased the labels are."""
        if not self.rounds:
            return False
        chances = self._open.resampled(DRAWS, self.rng(_RESAMPLING))(self.keys[self.rounds.rows])
        return float(chances @ (1 - chances)) >= _TELLING_VARIANCE

    def draws(self, rounds: int) -> Curves:
        """Curves of the keys that weigh the same, as things stood after so many rounds."""
        curves = self.open_curves(rounds) if rounds else self._assumed[1]
        return curves.resampled(DRAWS, self.rng(_RESAMPLING))

    def binned(self, rows: Flags) -> tuple[Indices, Indices]:
        """Some of these rows, and how many of them each stands for."""
        ranked = self.ranked(rows)
        middles, sizes = rank_bins(len(ranked), _SINGLE_ROWS, _BINS)
        return ranked[middles], sizes

    @cached_property
    def posterior(self) -> ClassPosterior:
        dataset, rounds = self.dataset, self.rounds
        if not (rounds or self.by_rank or dataset.explains_labels) and dataset.negative is None:
            return self._by_labels_alone
        others, sizes = self.binned(self.unchecked)
        refuted = np.union1d(rounds.rows[~rounds.results], np.flatnonzero(self.labels < 0))
        found, known = self.scores[rounds.rows[rounds.results]], self.scores[dataset.labelled]
        rows = ScoredRows(
            known, self.scores[others], self.keys[others], sizes, found, self.scores[refuted]
        )
        census = replace(
            self._census,
            unlabelled=int(sizes.sum()),
            confirmed_positive=len(found),
            confirmed_negative=len(refuted),
        )
        draws = self.draws(len(rounds))
        if (share := census.known_hidden_share) is not None and len(others):
            draws = with_mean(draws, rows.keys, share, sizes)
        is_undecided = bool(rounds) and not self.checks_tell
        calibration = Calibration(draws, draws, _for_new_rows(rows, draws, census), is_undecided)
        return ClassPosterior(calibration, rows, census, self.seed)


def _for_new_rows(rows: ScoredRows, draws: Curves, census: Census) -> Curves:
    """One sigmoid of the score, fitted to every row's class or its chance of being positive."""
    positive = np.concatenate([rows.known[: census.counted_labelled], rows.confirmed_positive])
    sure = np.concatenate([positive, rows.confirmed_negative])
    chances = np.concatenate([np.arange(len(sure)) < len(positive), draws(rows.keys)])
    sizes = np.concatenate([np.ones(len(sure), np.intp), rows.sizes])
    return fit_sigmoid(np.concatenate([sure, rows.others]), np.array([chances], float), sizes)

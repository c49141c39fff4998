"""How likely an unlabelled row is to be positive, given its rank, the labels and the checks.

The labels are fitted as if they were a random sample of the positives. The odds of being positive
rise with a row's position, in straight pieces on the log scale, and a fixed share of the positives
is labelled. Where all rows are positive, the labelled share levels off, which shows that share.

Two things can be wrong with this, and labels can show neither, so only checks weigh them:

- The labelled share may level off below a ceiling, where rows are still not all positive.
- If the obvious positives were labelled first, there are extra ones further down the list.

The priors were set on the development half of `studies/map.toml`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit, ndtr, ndtri, softmax

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.task import Label
from autopu_optuna.inference.evidence import Evidence, rank_edges
from autopu_optuna.inference.sampling import sample_posterior
from autopu_optuna.inference.signal import design_effect

DRAWS = 800
# Where the pieces meet, in standard deviations of the positives' positions from their median.
_KNOTS = np.array([-3.5, -2.25, -1.4, -0.7, 0.0, 0.9])
# Each prior is normal, with this mean and standard deviation.
_HIDDEN_LOG_ODDS = (-0.4, 2.0)  # At the median positive.
_LOG_SLOPE = (1.0, 0.8)  # Of all pieces.
_LOG_SLOPE_CHANGE = 0.4  # Of each piece from the others.
_LOG_FLOOR = (-3.7, 1.3)  # The floor, as a share of the mean rate of positives.
# No real ranking follows the curves exactly, so the labels weigh at most as much as so many.
_MOST_TELLING_LABELS = 300
_WITH_CEILING, _USUALLY_WITH_CEILING, _LOWEST_CEILING = 0.45, 0.25, 0.05
_WITH_EXTRA, _USUALLY_WITH_EXTRA = 0.65, 0.2
_LOG_EXTRA_SLOPE = (1.4, 0.7)
_FEWEST_EXTRA, _MOST_EXTRA, _MOST_EXTRA_IF_RARE, _LARGEST_SHARE = 0.05, 0.7, 4.0, 0.8
_SHARPNESS, _FEW_LABELS = 4, 12
_RATE_PULL, _USUAL_RATE_PULL = 0.05, 1.1
_VAGUE = 2
_PRIOR_ERROR = 0.1  # How closely the curves are held to a given prior, in log odds.
_CELL_BINS, _EXPOSURE_BINS = 14, 6
_PARAMETERS = 8 + len(_KNOTS) + 1


@dataclass(frozen=True)
class _Cells:
    """Rows of like position and exposure. The other arrays count the rows in each cell."""

    positions: Floats
    exposure: Floats
    labelled: Floats
    found: Floats
    refuted: Floats
    unchecked: Floats

    @classmethod
    def of(cls, evidence: Evidence, knots: Floats) -> "_Cells":
        # Confirmed negatives were chosen by unknown rules, so they are no evidence.
        rows = np.flatnonzero((evidence.labels != Label.NEGATIVE) & ~np.isnan(evidence.scores))
        positions, is_positive = (
            evidence.positions[rows],
            (evidence.labelled | evidence.found)[rows],
        )
        cuts = [knots, -np.sort(-positions)[rank_edges(len(rows), _CELL_BINS)[1:-1]]]
        if is_positive.any():
            cuts.append(np.quantile(positions[is_positive], np.linspace(0, 1, _CELL_BINS)))
        cells = np.searchsorted(np.sort(np.concatenate(cuts)), positions)
        exposure = np.ones(len(rows)) if evidence.exposure is None else evidence.exposure[rows]
        cells = cells * (_EXPOSURE_BINS + 1) + (exposure**0.5 * _EXPOSURE_BINS).astype(int)
        sizes = np.bincount(cells)

        def total(values: np.ndarray) -> Floats:
            return np.bincount(cells, values.astype(float))[sizes > 0].astype(float)

        labelled, found, unchecked = (
            total(kind[rows]) for kind in (evidence.labelled, evidence.found, evidence.unchecked)
        )
        size = sizes[sizes > 0]
        refuted = size - labelled - found - unchecked
        return cls(
            total(positions) / size, total(exposure) / size, labelled, found, refuted, unchecked
        )

    @property
    def unlabelled(self) -> Floats:
        return self.found + self.refuted + self.unchecked


class Posterior:
    """Draws of the curves. They weigh the same in a range, and by `weights` in a best guess.

    A range allows for biased labels as the likelier case. A best guess, such as a probability or
    the threshold, leans on random labels until the evidence is against them.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        positives = evidence.positions[evidence.labelled | evidence.found]
        # With two made-up positives, there is a centre and a spread even for none.
        positives = np.append(positives[~np.isnan(positives)], [0.6, 2.2])
        self._few = np.sqrt(1 + _VAGUE / (len(positives) - 1))
        self._centre, self._spread = float(np.median(positives)), float(positives.std())
        self._knots = self._centre + self._spread * _KNOTS
        self._cells = cells = _Cells.of(evidence, self._knots)
        self._sizes = cells.labelled + cells.unlabelled
        near = np.exp(-(((cells.positions - self._centre) / self._spread) ** 2))
        self._labelled_log_odds = np.log(
            (near @ cells.labelled + 0.5) / (near @ cells.unlabelled + 0.5)
        )
        counted = (evidence.labels != Label.NEGATIVE) & ~np.isnan(evidence.scores)
        groups = None if evidence.groups is None else evidence.groups[counted]
        repeats = design_effect(evidence.labelled[counted], evidence.scores[counted], groups)
        self._label_weight = min(1 / repeats, _MOST_TELLING_LABELS / max(cells.labelled.sum(), 1))
        size = (DRAWS, _PARAMETERS)
        self._points = sample_posterior(self._log_likelihood, size, evidence.rng("curves"))

    def _odds(self, points: Floats, positions: Floats) -> tuple[Floats, Floats]:
        """If the labels are random: the odds of a hidden positive against a negative, as (draws,
        positions), and the labelled positives for each hidden one, as (draws, 1).
        """
        at_centre = _HIDDEN_LOG_ODDS[0] + _HIDDEN_LOG_ODDS[1] * self._few * points[:, :1]
        log_slopes = _LOG_SLOPE[0] + _LOG_SLOPE[1] * points[:, 2:3]
        slopes = np.exp(log_slopes + _LOG_SLOPE_CHANGE * points[:, 8:])
        ends = np.concatenate([[-np.inf], self._knots, [np.inf]])[:, None]
        lengths = positions.clip(ends[:-1], ends[1:]) - np.clip(self._centre, ends[:-1], ends[1:])
        # About the share of rows that are hidden positives, were they all like the median one.
        share = expit(at_centre) * 2 * ndtr(-self._centre)
        floors = np.exp(_LOG_FLOOR[0] + _LOG_FLOOR[1] * points[:, 3:4]).clip(max=1) * share
        odds = np.exp((at_centre + slopes @ lengths).clip(-60, 30)) + floors
        return odds, np.exp(self._labelled_log_odds + points[:, 1:2]) / expit(at_centre)

    def _extra_place(self, points: Floats) -> Floats:
        """(draws, 1): from 0 to 1, how many extra positives there are, or below 0 for none."""
        with_extra = 0 if self.evidence.aims.random_labels else _WITH_EXTRA
        return (ndtr(points[:, 5:6]) - 1) / max(with_extra, 1e-12) + 1

    def _extra(self, points: Floats, positions: Floats, ratios: Floats) -> Floats:
        """(draws, positions): that a row is positive though the labels do not suggest it."""
        rates, place = ratios / (1 + ratios), self._extra_place(points)
        known = max(self._cells.labelled.sum(), 1)
        implied = (known / rates / self._sizes.sum()).clip(max=1)
        # Where the top rows are nearly all labelled, the labels bound nothing below them.
        most = (implied * (_MOST_EXTRA + _MOST_EXTRA_IF_RARE * (1 - rates) ** 3)).clip(
            max=_LARGEST_SHARE
        )
        bound = (1 - rates**_SHARPNESS) / (1 + (_FEW_LABELS / known) ** 2)
        most = most**bound * _LARGEST_SHARE ** (1 - bound)
        shares = most * (_FEWEST_EXTRA * implied / most).clip(max=1) ** (1 - place.clip(0) ** 0.5)
        slopes = np.exp(_LOG_EXTRA_SLOPE[0] + _LOG_EXTRA_SLOPE[1] * points[:, 6:7])
        heights = shares + (1 - shares) * (1.6 * ndtr(points[:, 7:8])).clip(max=1)
        # A sigmoid with this middle has about that mean over all rows.
        middles = -ndtri((shares / heights).clip(max=0.999)) * np.sqrt(1 + 2.9 / slopes**2)
        return (place > 0) * heights / (1 + np.exp((slopes * (middles - positions)).clip(max=60)))

    def _chances(
        self, points: Floats, positions: Floats, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """(draws, positions): that a row is labelled, and that it is positive if it is not."""
        odds, ratios = self._odds(points, positions)
        labelled = odds * ratios * exposure
        # A positive that went unseen for lack of exposure is a hidden one.
        total = 1 + odds * (1 + ratios)
        hidden = 1 - 1 / (total - labelled)
        depth = (ndtr(points[:, 4:5]) / _WITH_CEILING).clip(max=1)
        hidden *= _LOWEST_CEILING + (1 - _LOWEST_CEILING) * depth
        if not self.evidence.aims.random_labels:
            hidden += (1 - hidden) * self._extra(points, positions, ratios)
        return labelled / total, hidden.clip(1e-12, 1 - 1e-9)

    def _log_likelihood(self, points: Floats) -> Floats:
        cells = self._cells
        labelled, hidden = self._chances(points, cells.positions, cells.exposure)
        labelled = labelled.clip(1e-300, 1 - 1e-12)
        of_labels = np.log(labelled) @ cells.labelled + np.log1p(-labelled) @ cells.unlabelled
        total = self._label_weight * of_labels
        if len(self.evidence.checked):
            total += np.log(hidden) @ cells.found + np.log1p(-hidden) @ cells.refuted
        if (given := self.evidence.hidden_by_prior) is None:
            return total + _RATE_PULL * self._log_label_rate(points)
        rows = cells.unchecked.sum() + 1
        gaps = logit((hidden @ cells.unchecked + 0.5) / rows) - logit((given + 0.5) / rows)
        return total - (gaps / _PRIOR_ERROR) ** 2 / 2

    def _log_label_rate(self, points: Floats) -> Floats:
        """(draws,). A handful of labels count as more, since they are seldom most of the positives.

        Case-control data have no such rate.
        """
        if self.evidence.aims.case_control:
            return np.zeros(len(points))
        known = self._cells.labelled.sum()
        return -np.log1p(min(known / 30, 1) / self._odds(points, np.empty(0))[1][:, 0])

    @cached_property
    def weights(self) -> Floats:
        """(draws,), which sum to 1."""
        log_weights = _USUAL_RATE_PULL * self._log_label_rate(self._points)
        with_extra = logit(_USUALLY_WITH_EXTRA) - logit(_WITH_EXTRA)
        with_ceiling = logit(_USUALLY_WITH_CEILING) - logit(_WITH_CEILING)
        log_weights += with_ceiling * (ndtr(self._points[:, 4]) < _WITH_CEILING)
        return softmax(log_weights + with_extra * (self._extra_place(self._points)[:, 0] > 0))

    @cached_property
    def _shifts(self) -> Floats:
        """(draws, 1): what each draw's log odds need, to give just the count of a given prior."""
        cells, given = self._cells, self.evidence.hidden_by_prior
        if given is None or not cells.unchecked.any():
            return np.zeros((DRAWS, 1))
        given = np.clip(given, 1e-3, cells.unchecked.sum() - 1e-3)
        log_odds = logit(self._chances(self._points, cells.positions, cells.exposure)[1])

        def excess(shifts: Floats, draws: Indices) -> Floats:
            return expit(log_odds[draws] + shifts[:, None]) @ cells.unchecked - given

        return find_root(excess, (-100.0, 100.0), args=(np.arange(DRAWS),)).x[:, None]

    def chances_at(self, positions: Floats, exposure: Floats) -> Floats:
        """(draws, positions): that an unlabelled row there, with that exposure, is positive."""
        hidden = self._chances(self._points, positions, exposure)[1]
        return hidden if self.evidence.aims.prior is None else expit(logit(hidden) + self._shifts)

    def chances(self, rows: Indices) -> Floats:
        """(draws, rows): that each of these unlabelled rows is positive."""
        exposure = self.evidence.exposure
        own = np.ones(len(rows)) if exposure is None else exposure[rows]
        return self.chances_at(self.evidence.positions[rows], own)

    def chances_of_new_rows(self, positions: Floats) -> Floats:
        """(draws, positions): that a row is positive, if it could as well have been labelled."""
        exposure = np.ones(len(positions))
        hidden = self.chances_at(positions, exposure)
        if self.evidence.aims.case_control:
            return hidden
        return hidden + (1 - hidden) * self._chances(self._points, positions, exposure)[0]

    @cached_property
    def probabilities(self) -> Floats:
        """(rows,): the best guess at each row's chance of being positive, were it unlabelled."""
        evidence = self.evidence
        positions = np.nan_to_num(evidence.positions, nan=self._centre)
        grid = np.union1d(np.linspace(positions.min(), positions.max(), 120), self._knots)

        def at(exposure: float) -> Floats:
            chances = self.weights @ self.chances_at(grid, np.full(len(grid), exposure))
            return np.interp(positions, grid, chances)

        if evidence.exposure is None:
            return at(1.0)
        levels = np.linspace(0, 1, 11)
        nearness = (1 - np.abs(evidence.exposure - level) / levels[1] for level in levels)
        return np.sum(
            [at(level) * own.clip(0) for level, own in zip(levels, nearness, strict=True)], axis=0
        )

    def ranked(self, rows: Flags) -> Indices:
        """These rows, the likeliest positive first."""
        chosen = np.flatnonzero(rows)
        by_score = chosen[np.argsort(-self.evidence.scores[chosen], kind="stable")]
        if self.evidence.exposure is None:
            return by_score
        return by_score[np.argsort(-self.probabilities[by_score], kind="stable")]

    def positives_in(self, ranked: Indices, lengths: list[int], purpose: str) -> Indices:
        """(draws, lengths): the positives among the first so many of these unlabelled rows."""
        edges = np.union1d(rank_edges(len(ranked), 50), lengths)
        chances = self.chances(ranked[(edges[:-1] + edges[1:]) // 2])
        counts = self.evidence.rng(purpose).binomial(np.diff(edges), chances).cumsum(axis=1)
        return np.pad(counts, ((0, 0), (1, 0)))[:, np.searchsorted(edges, lengths)]

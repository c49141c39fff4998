"""How likely an unlabelled row is to be positive, given its rank, the labels and the checks.

A row is a negative, a hidden positive or a labelled positive. Against the negative, the odds of
the other two are curves of the row's position in the ranking:

- The hidden odds rise, in straight pieces on the log scale, from a floor.
- If the labels are a random sample, the labelled odds are a multiple of the hidden odds. The
  labelled share then levels off where all rows are positive, which shows that multiple.
- If the obvious positives were labelled first, the labelled odds rise faster, by a tilt.

Labels alone cannot tell a tilt from a steeper curve, so without checks the priors decide much.
They were set on the development half of `studies/map.toml`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit, ndtr, softmax

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.task import Label
from autopu_optuna.inference.evidence import Evidence, rank_edges
from autopu_optuna.inference.sampling import sample_posterior
from autopu_optuna.inference.signal import design_effect

DRAWS = 800
# Where the pieces meet, in standard deviations of the positives' positions from their median.
_KNOTS = np.array([-3.5, -2.25, -1.4, -0.7, 0.0, 0.9])
# Each prior is normal, with this mean and standard deviation.
_HIDDEN_LOG_ODDS = (-0.7, 2.0)  # At the median positive.
_LOG_SLOPE = (1.0, 0.8)  # Of all pieces.
_LOG_SLOPE_CHANGE = 0.4  # Of each piece from the others.
_TILT = (0.3, 1.5)  # For each standard deviation of position. Below 0 there is none.
_LOG_FLOOR = (-3.7, 1.3)  # The floor, as a share of the mean rate of positives.
# No real ranking follows the curves exactly, so the labels weigh at most as much as so many.
_MOST_TELLING_LABELS = 300
_USUAL_TILTED = 0.1
_RATE_PULL, _USUAL_RATE_PULL = 0.3, 1.0
_PRIOR_ERROR = 0.1  # How closely the curves are held to a given prior, in log odds.
_CELL_BINS, _EXPOSURE_BINS = 14, 6
_PARAMETERS = 6 + len(_KNOTS) + 1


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
        positives = np.append(positives[~np.isnan(positives)], [0.3, 1.7])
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

    def _tilts(self, points: Floats) -> Floats:
        if self.evidence.aims.random_labels:
            return np.zeros(len(points))
        return np.maximum(_TILT[0] + _TILT[1] * points[:, 3], 0)

    def _odds(self, points: Floats, positions: Floats) -> tuple[Floats, Floats]:
        """(draws, positions): the hidden odds and the labelled odds, at full exposure."""
        hidden_at_centre = _HIDDEN_LOG_ODDS[0] + _HIDDEN_LOG_ODDS[1] * points[:, :1]
        labelled_at_centre = self._labelled_log_odds + points[:, 1:2]
        labelled_at_centre += np.logaddexp(0, hidden_at_centre)
        log_slopes = _LOG_SLOPE[0] + _LOG_SLOPE[1] * points[:, 2:3]
        slopes = np.exp(log_slopes + _LOG_SLOPE_CHANGE * points[:, 6:])
        ends = np.concatenate([[-np.inf], self._knots, [np.inf]])[:, None]
        lengths = positions.clip(ends[:-1], ends[1:]) - np.clip(self._centre, ends[:-1], ends[1:])
        rise = np.exp((slopes @ lengths).clip(-60, 30))
        distances = ((positions - self._centre) / self._spread).clip(-3, 2)
        tilt = np.exp(self._tilts(points)[:, None] * distances)

        # About the share of rows that are positive, were they all like the median one.
        hidden_share = expit(hidden_at_centre) * 2 * ndtr(-self._centre)
        floors = np.exp(_LOG_FLOOR[0] + _LOG_FLOOR[1] * points[:, 4:5]).clip(max=1) * hidden_share
        hidden = np.exp(hidden_at_centre) * rise + floors
        return hidden, hidden * tilt * np.exp(labelled_at_centre - hidden_at_centre)

    def _exposed(
        self, points: Floats, positions: Floats, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """As `_odds`. A positive that went unseen for lack of exposure is a hidden one."""
        hidden, labelled = self._odds(points, positions)
        if self.evidence.exposure is None:
            return hidden, labelled
        return hidden + labelled * (1 - exposure), labelled * exposure

    def _log_likelihood(self, points: Floats) -> Floats:
        cells, evidence = self._cells, self.evidence
        hidden, labelled = self._exposed(points, cells.positions, cells.exposure)
        unlabelled = np.log1p(hidden)
        of_labels = np.log(labelled + 1e-300) @ cells.labelled + unlabelled @ cells.unlabelled
        of_labels -= np.log1p(hidden + labelled) @ self._sizes
        of_checks = np.log(hidden) @ cells.found - unlabelled @ (cells.found + cells.refuted)
        left = (hidden / (1 + hidden)) @ cells.unchecked
        if (given := evidence.hidden_by_prior) is not None:
            rows = cells.unchecked.sum() + 1
            gaps = logit((left + 0.5) / rows) - logit((given + 0.5) / rows)
            of_count = -((gaps / _PRIOR_ERROR) ** 2) / 2
        else:
            of_count = _RATE_PULL * self._log_label_rate(left)
        return self._label_weight * of_labels + of_checks + of_count

    def _log_label_rate(self, left: Floats) -> Floats:
        """Of all positives, if `left` are unchecked. Case-control data have no such rate."""
        known = max(self.evidence.labelled.sum(), 30)
        if self.evidence.aims.case_control:
            return np.zeros(len(left))
        return np.log(known / (known + self.evidence.found.sum() + left))

    @cached_property
    def weights(self) -> Floats:
        """(draws,), which sum to 1."""
        cells = self._cells
        hidden = self._exposed(self._points, cells.positions, cells.exposure)[0]
        pull = _USUAL_RATE_PULL * self._log_label_rate((hidden / (1 + hidden)) @ cells.unchecked)
        return softmax(pull + np.where(self._tilts(self._points) > 0, np.log(_USUAL_TILTED), 0))

    @cached_property
    def _factors(self) -> Floats:
        """(draws, 1): what makes each draw's hidden odds give just the count of a given prior."""
        cells, given = self._cells, self.evidence.hidden_by_prior
        if given is None or not cells.unchecked.any():
            return np.ones((DRAWS, 1))
        given = np.clip(given, 1e-3, cells.unchecked.sum() - 1e-3)
        log_odds = np.log(self._exposed(self._points, cells.positions, cells.exposure)[0])

        def excess(shifts: Floats, draws: Indices) -> Floats:
            return expit(log_odds[draws] + shifts[:, None]) @ cells.unchecked - given

        return np.exp(find_root(excess, (-100.0, 100.0), args=(np.arange(DRAWS),)).x)[:, None]

    def chances_at(self, positions: Floats, exposure: Floats) -> Floats:
        """(draws, positions): that an unlabelled row there, with that exposure, is positive."""
        hidden = self._factors * self._exposed(self._points, positions, exposure)[0]
        return hidden / (1 + hidden)

    def chances(self, rows: Indices) -> Floats:
        """(draws, rows): that each of these unlabelled rows is positive."""
        exposure = self.evidence.exposure
        own = np.ones(len(rows)) if exposure is None else exposure[rows]
        return self.chances_at(self.evidence.positions[rows], own)

    def chances_of_new_rows(self, positions: Floats) -> Floats:
        """(draws, positions): that a row is positive, if it could as well have been labelled."""
        hidden, labelled = self._odds(self._points, positions)
        odds = self._factors * hidden + (0 if self.evidence.aims.case_control else labelled)
        return odds / (1 + odds)

    @cached_property
    def probabilities(self) -> Floats:
        """(rows,): the best guess at each row's chance of being positive, were it unlabelled."""
        evidence = self.evidence
        positions = np.nan_to_num(evidence.positions, nan=self._centre)
        grid = np.union1d(np.linspace(positions.min(), positions.max(), 120), self._knots)

        def at(exposure: float) -> Floats:
            chances = self.weights @ self.chances_at(grid, np.full(len(grid), exposure))
            return np.interp(positions, grid, chances / (1 + 1e-12 - chances))

        odds = at(1.0)
        if evidence.exposure is not None:  # The odds are straight in the exposure.
            odds += (at(0.0) - odds) * (1 - evidence.exposure)
        return odds / (1 + odds)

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

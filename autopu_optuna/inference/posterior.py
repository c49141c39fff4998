"""How likely an unlabelled row is to be positive, given its rank, the labels and the checks.

The labels are fitted as if they were a random sample of the positives. The odds of being positive
rise with a row's position, in straight pieces on the log scale, and a fixed share of the positives
is labelled. Where all rows are positive, the labelled share levels off, which shows that share.

Two things can be wrong with this, and labels can show neither, so only checks weigh them:

- The labelled share may level off below a ceiling, where rows are still not all positive.
- If the obvious positives were labelled first, there are extra ones further down the list.

The priors were set on the development parts of `studies/map.toml` and `studies/linked.toml`.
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
_MADE_UP_POSITIVES = (0.6, 2.2)  # Their positions give a centre and a spread even to none.
# Normal priors, each a mean and a standard deviation.
_HIDDEN_LOG_ODDS = (0.0, 2.0)  # Of an unlabelled row that ranks as the median positive does.
_LOG_SLOPE = (1.0, 0.8)  # Of all pieces.
_LOG_SLOPE_CHANGE = 0.6  # Of each piece from the others.
# Those priors miss two extremes: scores that are mere noise, and classes that part cleanly. So the
# log odds are multiplied by a sharpness. These are its quantiles, and its values there.
_SHARPNESS = ((0.08, 0.12, 0.8, 0.85, 1.0), (0.0, 1.0, 1.0, 8.0, 20.0))
_LOG_FLOOR = (-4.0, 1.8)  # Positives that look like nothing, as a share of the others.
_LOG_EXTRA_SLOPE = (1.7, 1.0)
# The chance of a ceiling and of extra positives: in a range, and in a best guess.
_WITH_CEILING, _USUALLY_WITH_CEILING = 0.5, 0.15
_WITH_EXTRA, _USUALLY_WITH_EXTRA = 0.7, 0.2
# Hidden positives may be nowhere commoner than labelled ones, as when rare ones rank poorly. So the
# lowest ceiling is this share of the labelled odds at the median positive, taken as at most 1.
# Its chance is part of `_WITH_CEILING`.
_LOWEST_CEILING, _WITH_LOWEST = 0.3, 0.15
# Extra positives for each that the labels suggest: the fewest, the most if nearly all of those are
# labelled, and the most if hardly any is. They are never over `_LARGEST_SHARE` of the rows.
_FEWEST_EXTRA, _MOST_EXTRA, _MOST_EXTRA_IF_RARE, _LARGEST_SHARE = 0.05, 0.7, 4.7, 0.8
# Extra positives may lie thinly all down the list, where a few checks would miss them, or fill its
# top. These are the quantiles of their height up to which the first holds, and from which the last.
_EXTRA_HEIGHTS = (0.05, 0.75)
_FEW_LABELS = 25  # Under about so many, the labels bound the extra positives hardly at all.
# The prior is this power of the label rate: in a range, and in a best guess.
_RATE_POWER, _USUAL_RATE_POWER = 0.05, 1.35
_HANDFUL = 30  # Fewer labels are seldom most of the positives, so their rate counts as higher.
# No real ranking follows the curves exactly, so the labels weigh at most as much as so many.
_MOST_TELLING_LABELS = 300
# The curves carry the checks over to the other rows, and no real ranking follows them exactly. So
# a check weighs less while most rows are unchecked.
_SHARES_CHECKED, _CHECK_WEIGHTS = (0.15, 0.4), (0.6, 1.0)
# The chance that the hits end abruptly, if the latest so many checks were all hits.
_WITH_END, _LATEST_CHECKS = 0.5, 20
_PRIOR_ERROR = 0.1  # How closely the curves are held to a given prior, in log odds.
_CELL_BINS, _EXPOSURE_BINS = 14, 6


class _Parameters:
    """Draws of the model's parameters, each (draws, 1), from standard normal `points`."""

    COUNT = 9 + len(_KNOTS) + 1

    def __init__(self, points: Floats) -> None:
        columns = points[:, :9].T[:, :, None]
        self.hidden_log_odds, self.labelled_log_odds, slope, floor = columns[:4]
        ceiling, extra, extra_slope, extra_height, sharpness = columns[4:]
        self.sharpness = np.interp(ndtr(sharpness), *_SHARPNESS)
        slopes = np.exp(_normal(_LOG_SLOPE, slope) + _LOG_SLOPE_CHANGE * points[:, 9:])
        self.slopes = self.sharpness * slopes
        self.floors = np.exp(_normal(_LOG_FLOOR, floor)).clip(max=1)
        # From 0 for no ceiling to 1 for the lowest.
        self.ceiling_depths = np.interp(ndtr(ceiling), [_WITH_LOWEST, _WITH_CEILING], [1, 0])
        # From 0 for no extra positives to 1 for the most.
        self.extra = np.interp(ndtr(extra), [1 - _WITH_EXTRA, 1], [0, 1]) ** 0.5
        self.extra_slopes = np.exp(_normal(_LOG_EXTRA_SLOPE, extra_slope))
        self.extra_heights = np.interp(ndtr(extra_height), _EXTRA_HEIGHTS, [0, 1])


def _normal(prior: tuple[float, float], standard: Floats) -> Floats:
    return prior[0] + prior[1] * standard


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

    A range takes biased labels for the likelier case. A best guess, such as a probability or the
    threshold, leans on random labels until the checks are against them.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        positives = evidence.positions[evidence.labelled | evidence.found]
        positives = np.append(positives[~np.isnan(positives)], _MADE_UP_POSITIVES)
        self._centre, self._spread = float(np.median(positives)), float(positives.std())
        # With few positives, their median is itself unsure.
        self._vagueness = np.sqrt(1 + 2 / (len(positives) - 1))
        self._knots = self._centre + self._spread * _KNOTS
        self._cells = cells = _Cells.of(evidence, self._knots)
        near = np.exp(-(((cells.positions - self._centre) / self._spread) ** 2))
        self._labelled_odds = float((near @ cells.labelled + 0.5) / (near @ cells.unlabelled + 0.5))
        counted = (evidence.labels != Label.NEGATIVE) & ~np.isnan(evidence.scores)
        groups = None if evidence.groups is None else evidence.groups[counted]
        repeats = design_effect(evidence.labelled[counted], evidence.scores[counted], groups)
        self._label_weight = min(1 / repeats, _MOST_TELLING_LABELS / max(cells.labelled.sum(), 1))
        share_checked = len(evidence.checked) / max(cells.unlabelled.sum(), 1)
        self.check_weight = float(np.interp(share_checked, _SHARES_CHECKED, _CHECK_WEIGHTS))
        size = (DRAWS, _Parameters.COUNT)
        self._draws = _Parameters(sample_posterior(self._log_density, size, evidence.rng("curves")))

    def _log_odds_at_centre(self, draws: _Parameters) -> Floats:
        log_odds = _normal(_HIDDEN_LOG_ODDS, self._vagueness * draws.hidden_log_odds)
        return np.where(log_odds > 0, draws.sharpness.clip(min=1), 1) * log_odds

    def _ceilings(self, draws: _Parameters) -> Floats:
        """(draws, 1): the most that the labels can suggest for an unlabelled row's chance."""
        return (_LOWEST_CEILING * min(self._labelled_odds, 1)) ** draws.ceiling_depths

    def _labelled_for_each_hidden(self, draws: _Parameters) -> Floats:
        """(draws, 1), if the labels are random. Without a ceiling, the odds of the label rate."""
        labelled_odds = self._labelled_odds * np.exp(draws.labelled_log_odds)
        return labelled_odds / expit(self._log_odds_at_centre(draws))

    def _hidden_odds(self, draws: _Parameters, positions: Floats) -> Floats:
        """(draws, positions): of a hidden positive against a negative, if the labels are random."""
        at_centre = self._log_odds_at_centre(draws)
        ends = np.concatenate([[-np.inf], self._knots, [np.inf]])[:, None]
        lengths = positions.clip(ends[:-1], ends[1:]) - np.clip(self._centre, ends[:-1], ends[1:])
        # About the share of rows that are hidden positives, were they all like the median one.
        share = expit(at_centre) * 2 * ndtr(-self._centre)
        return np.exp((at_centre + draws.slopes @ lengths).clip(-60, 30)) + draws.floors * share

    def _extra_chances(self, draws: _Parameters, positions: Floats) -> Floats:
        """(draws, positions): that a row is positive though the labels do not suggest it."""
        cells = self._cells
        rates = expit(np.log(self._labelled_for_each_hidden(draws) / self._ceilings(draws)))
        known = max(cells.labelled.sum(), 1)
        suggested = (known / rates / (known + cells.unlabelled.sum())).clip(max=1)
        most = suggested * (_MOST_EXTRA + (_MOST_EXTRA_IF_RARE - _MOST_EXTRA) * (1 - rates) ** 3)
        # Few labels bound nothing below them. Nor do labels that fill the top of the ranking.
        bound = (1 - rates**4) / (1 + (_FEW_LABELS / known) ** 2)
        most = most.clip(max=_LARGEST_SHARE) ** bound * _LARGEST_SHARE ** (1 - bound)
        shares = most**draws.extra * (_FEWEST_EXTRA * suggested) ** (1 - draws.extra)
        heights, slopes = shares ** (1 - draws.extra_heights), draws.extra_slopes
        # A sigmoid with this middle has about that share as its mean over all rows.
        middles = -ndtri((shares / heights).clip(max=0.999)) * np.sqrt(1 + 2.9 / slopes**2)
        return (draws.extra > 0) * heights * expit(slopes * (positions - middles))

    def _chances(
        self, draws: _Parameters, positions: Floats, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """(draws, positions): that a row is labelled, and that it is positive if it is not."""
        odds, ratios = self._hidden_odds(draws, positions), self._labelled_for_each_hidden(draws)
        # A positive that went unseen for lack of exposure is a hidden one.
        labelled, total = odds * ratios * exposure, 1 + odds * (1 + ratios)
        hidden = self._ceilings(draws) * (1 - 1 / (total - labelled))
        if not self.evidence.aims.random_labels:
            hidden += (1 - hidden) * self._extra_chances(draws, positions)
        return (labelled / total).clip(1e-300, 1 - 1e-12), hidden.clip(1e-12, 1 - 1e-9)

    def _log_density(self, points: Floats) -> Floats:
        """(draws,): the log likelihood, and the priors that are not normal."""
        cells, draws = self._cells, _Parameters(points)
        labelled, hidden = self._chances(draws, cells.positions, cells.exposure)
        of_labels = np.log(labelled) @ cells.labelled + np.log1p(-labelled) @ cells.unlabelled
        total = self._label_weight * of_labels
        if len(self.evidence.checked):
            of_checks = np.log(hidden) @ cells.found + np.log1p(-hidden) @ cells.refuted
            total += self.check_weight * of_checks
        if (given := self.evidence.hidden_by_prior) is None:
            return total + _RATE_POWER * self._log_label_rates(draws)
        rows = cells.unchecked.sum() + 1
        gaps = logit((hidden @ cells.unchecked + 0.5) / rows) - logit((given + 0.5) / rows)
        return total - (gaps / _PRIOR_ERROR) ** 2 / 2

    def _log_label_rates(self, draws: _Parameters) -> Floats:
        """(draws,). They ignore the ceiling, or their prior would favour the lowest one."""
        if self.evidence.aims.case_control:  # Such data have no label rate.
            return np.zeros(len(draws.slopes))
        allowance = min(self._cells.labelled.sum() / _HANDFUL, 1)
        return -np.log1p(allowance / self._labelled_for_each_hidden(draws)[:, 0])

    @cached_property
    def weights(self) -> Floats:
        """(draws,), which sum to 1."""
        draws = self._draws
        log_weights = (_USUAL_RATE_POWER - _RATE_POWER) * self._log_label_rates(draws)
        has_ceiling, has_extra = draws.ceiling_depths[:, 0] > 0, draws.extra[:, 0] > 0
        log_weights += has_ceiling * (logit(_USUALLY_WITH_CEILING) - logit(_WITH_CEILING))
        if not self.evidence.aims.random_labels:
            log_weights += has_extra * (logit(_USUALLY_WITH_EXTRA) - logit(_WITH_EXTRA))
        return softmax(log_weights)

    @cached_property
    def _shifts(self) -> Floats:
        """(draws, 1): what each draw's log odds need, to give just the count of a given prior."""
        cells, given = self._cells, self.evidence.hidden_by_prior
        if given is None or not cells.unchecked.any():
            return np.zeros((DRAWS, 1))
        given = np.clip(given, 1e-3, cells.unchecked.sum() - 1e-3)
        log_odds = logit(self._chances(self._draws, cells.positions, cells.exposure)[1])

        def excess(shifts: Floats, draws: Indices) -> Floats:
            return expit(log_odds[draws] + shifts[:, None]) @ cells.unchecked - given

        return find_root(excess, (-100.0, 100.0), args=(np.arange(DRAWS),)).x[:, None]

    def chances_at(self, positions: Floats, exposure: Floats) -> Floats:
        """(draws, positions): that an unlabelled row there, with that exposure, is positive."""
        hidden = self._chances(self._draws, positions, exposure)[1]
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
        return hidden + (1 - hidden) * self._chances(self._draws, positions, exposure)[0]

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
        total = np.zeros(len(positions))
        for level in levels:  # Each row lies between two levels.
            total += at(level) * (1 - np.abs(evidence.exposure - level) / levels[1]).clip(0)
        return total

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
        middles = ranked[(edges[:-1] + edges[1:]) // 2]
        counts = self.evidence.rng(purpose).binomial(np.diff(edges), self.chances(middles))
        totals = self._running_totals(counts, middles)
        return np.pad(totals, ((0, 0), (1, 0)))[:, np.searchsorted(edges, lengths)]

    def _running_totals(self, counts: Indices, middles: Indices) -> Indices:
        """Of `counts` (draws, stretches of the list). `middles` has a row from each stretch.

        The curves carry a run of hits on down the list, but it may end at any row. So some draws
        limit the positives below the latest hits: they take the share of all positives that is
        known by now to be anywhere from 0 to 1.
        """
        evidence = self.evidence
        hits = evidence.checked[-_LATEST_CHECKS:][evidence.results[-_LATEST_CHECKS:]]
        if not len(hits) or evidence.aims.prior is not None:
            return counts.cumsum(axis=1)
        rng, rows = evidence.rng("end"), len(evidence.labels)
        ends = rng.random(DRAWS) < _WITH_END * len(hits) / _LATEST_CHECKS
        left = evidence.known_positives * (1 / (1 - rng.random(DRAWS)) - 1)
        limits = np.where(ends, left.clip(max=rows), rows).astype(np.intp)
        lowest_hit = np.fmin.reduce(evidence.positions[hits], initial=np.inf)
        is_below = evidence.positions[middles] < lowest_hit
        below = np.minimum((counts * is_below).cumsum(axis=1), limits[:, None])
        return (counts * ~is_below).cumsum(axis=1) + below

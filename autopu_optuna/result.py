"""What a study comes to, given the checks. Each part is worked out when it is first needed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.markers import marker_columns
from autopu_optuna.data.task import Label, Labels, with_labels
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.ensemble import Ensemble
from autopu_optuna.ensemble.model import Branch, Calibration, Model
from autopu_optuna.ensemble.reranking import Reranked, Reranker
from autopu_optuna.explain.probe import Probe
from autopu_optuna.explain.rank_ranges import rank_ranges
from autopu_optuna.explain.reasons import Reasons, affordable_scorings, reasons_within
from autopu_optuna.inference import estimates, proposals, stopping
from autopu_optuna.inference.aims import Aims
from autopu_optuna.inference.evidence import Evidence, as_proposed
from autopu_optuna.inference.posterior import Posterior
from autopu_optuna.inference.signal import has_signal
from autopu_optuna.metrics.intervals import Interval
from autopu_optuna.search.trials import SearchResult, StoredTrial
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.check_history import Check, CheckHistory
from autopu_optuna.tables.row_keys import TableRows, places_of

_LENGTHS = (5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
# A round comes from the top if its middle row ranks within about so many times the rows checked.
_TOP_REACH, _TOP_SLACK = 1.2, 10
_SMALLEST_SAMPLE = 10  # Fewer known positives miss whole kinds, even if they were drawn at random.


@dataclass(eq=False)
class FittedStudy:
    """A study once its ensemble is built. No check changes any of it.

    `branches` are the ensemble's fitted learners, or a function that reads them from the storage:
    ranking needs only their stored scores.
    """

    table: Dataset
    rows: TableRows
    search: SearchResult
    ensemble: Ensemble
    branches: tuple[Branch, ...] | Callable[[], tuple[Branch, ...]]

    def loaded_branches(self) -> tuple[Branch, ...]:
        if callable(self.branches):
            self.branches = self.branches()
        return self.branches

    def places(self, keys: Sequence[int]) -> Indices:
        """The row from 0 that has each of these different keys, or -1."""
        return places_of(self.rows.keys, keys)

    @cached_property
    def reranker(self) -> Reranker:
        search = self.search
        return Reranker(self.table, search.final_sample, search.recipe.settings.seed)


@dataclass(frozen=True, eq=False)
class FitResult:
    """`round_size` is the number of rows to propose for checking."""

    study: FittedStudy
    history: CheckHistory
    aims: Aims
    round_size: int

    @property
    def search(self) -> SearchResult:
        return self.study.search

    @property
    def ensemble(self) -> Ensemble:
        return self.study.ensemble

    @property
    def has_estimates(self) -> bool:
        """The published final models give none, and learn nothing from checks."""
        return self.search.recipe.settings.has_estimates

    @property
    def best(self) -> StoredTrial | None:
        return None if self.ensemble.best is None else self.search.trials[self.ensemble.best]

    @cached_property
    def checks(self) -> dict[int, Check]:
        """By row from 0, the checks in force, in their order, but for those of rows now gone."""
        current = self.history.current
        rows = self.study.places(list(current)).tolist()
        return {row: check for row, check in zip(rows, current.values(), strict=True) if row >= 0}

    @cached_property
    def labels(self) -> Labels:
        """(rows,). A checked row is unlabelled here, even if the table now has it labelled."""
        labels = self.study.rows.labels.copy()
        labels[list(self.checks)] = Label.UNLABELLED
        return labels

    @cached_property
    def dataset(self) -> Dataset:
        return with_labels(self.study.table, self.labels)

    @cached_property
    def status(self) -> NDArray[np.object_]:
        """(rows,): what is known of each row, in words."""
        status = np.array(["unlabelled", "labelled", "confirmed negative"], dtype=object)[
            self.labels
        ]
        for row, check in self.checks.items():
            status[row] = "checked positive" if check.result else "checked negative"
        return status

    @cached_property
    def reranked(self) -> Reranked | None:
        """None where the ensemble's own scores stand."""
        if not self.has_estimates:
            return None
        results = {row: bool(check.result) for row, check in self.checks.items()}
        recipe = self.search.recipe
        # A user who chose the learners gets just those, until there are checks to learn from.
        alone = bool(recipe.only or recipe.plugins) or recipe.settings.final_model == "calibrated"
        return self.study.reranker.rerank(self.ensemble.scores, self.labels, results, alone)

    @property
    def scores(self) -> Floats:
        """(rows,): held out, but for the published winner's."""
        scores = self.ensemble.scores if self.reranked is None else self.reranked.scores
        assert scores is not None
        return scores

    @cached_property
    def marker_columns(self) -> dict[str, Indices]:
        """By name, each column that gives labels away, with the known positives that it marks."""
        return marker_columns(self.dataset) if self.has_estimates else {}

    @cached_property
    def evidence(self) -> Evidence:
        # A column that gives a positive's label away says nothing of where hidden ones rank.
        scores = self.scores.copy()
        for rows in self.marker_columns.values():
            scores[rows] = np.nan
        if self.has_estimates and (places := self._places_of_checks()):
            rows = np.array(list(places))
            # The only positive has no held-out score, but it does have its place.
            scores[rows] = np.nan_to_num(scores[rows], nan=np.nanmax(scores))
            unlabelled = np.flatnonzero((self.labels == Label.UNLABELLED) & ~np.isnan(scores))
            scores = as_proposed(scores, unlabelled, rows, np.array(list(places.values())))
        is_sample = (self.labels == Label.POSITIVE).sum() >= _SMALLEST_SAMPLE
        is_sample &= not self.marker_columns
        return Evidence(
            scores,
            self.labels,
            np.array(list(self.checks), np.intp),
            np.array([check.result for check in self.checks.values()], bool),
            self.aims if is_sample else replace(self.aims, random_labels=False),
            self.ensemble.exposure,
            self.dataset.groups,
            self.search.recipe.settings.seed,
        )

    def _places_of_checks(self) -> dict[int, int]:
        """By row, for the rounds that worked down the list.

        A place holds only among the rows that it was won against. Rows that were spread over the
        list were not chosen for their scores, so their held-out scores are the better evidence.
        """
        outdated = self.study.rows.outdated_checks
        places = {row: c.place for row, c in self.checks.items() if c.number > outdated}
        known = {row: place for row, place in places.items() if place is not None}
        if unranked := [row for row in places if row not in known]:  # Given before any model.
            known |= zip(unranked, self.before_checks._places(np.array(unranked)), strict=True)
        by_round: dict[int, list[int]] = defaultdict(list)
        for row in known:
            by_round[self.checks[row].round].append(row)
        kept: dict[int, int] = {}
        checked = len(self.checks) - len(known)
        for rows in by_round.values():
            checked += len(rows)
            if median(known[row] for row in rows) <= _TOP_REACH * checked + _TOP_SLACK:
                kept |= {row: known[row] for row in rows}
        return kept

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.evidence)

    @cached_property
    def signal(self) -> bool | None:
        return has_signal(self.evidence, self.ensemble.planned_signal)

    @property
    def has_count(self) -> bool:
        """Whether anything can be said of the true classes."""
        return self.has_estimates and self.signal is not False

    @property
    def probabilities(self) -> Floats:
        """(rows,): what the shortlist gives, which may round to a tie."""
        return self.posterior.probabilities if self.has_estimates else self.scores

    @property
    def sort_values(self) -> Floats:
        """(rows,): what the shortlist ranks by: the score, moved by any bias and time columns."""
        if self.ensemble.exposure is None:
            return self.scores
        return logit(self.probabilities.clip(1e-15, 1 - 1e-15))

    @cached_property
    def shortlist(self) -> Indices:
        """The rows that are still unlabelled and unchecked, best first."""
        rows = np.flatnonzero(self.status == "unlabelled")
        for values in (self.ensemble.tie_breaks, self.scores, self.sort_values):
            if values is not None:
                rows = rows[np.argsort(-values[rows], kind="stable")]
        return rows

    def listed_without(self, keys: Sequence[int]) -> Indices:
        return self.shortlist[~np.isin(self.shortlist, self.study.places(keys))]

    @property
    def lengths(self) -> list[int]:
        """Of the tops of the shortlist that have figures."""
        listed = len(self.shortlist)
        return [length for length in _LENGTHS if length <= listed / 2] or [1][:listed]

    @cached_property
    def hidden_counts(self) -> Indices:
        """(draws, lengths + 1): the positives in each top, and in the whole shortlist."""
        return estimates.hidden_counts(self.posterior, self.lengths)

    def interval_of(self, draws: np.ndarray) -> Interval:
        return Interval.of_draws(draws, self.posterior.weights)

    def progress(self, target_recall: float) -> stopping.Progress:
        if not self.has_count:
            return stopping.progress(self.evidence, None, None, target_recall)
        hidden, weights = self.hidden_counts[:, -1], self.posterior.weights
        return stopping.progress(self.evidence, hidden, weights, target_recall)

    @cached_property
    def check_for(self) -> str:
        """What the proposed rows are for: "count" until that is pinned, and then "hits"."""
        if not self.has_estimates:
            return "hits"
        if self.aims.check_for is not None:
            return self.aims.check_for
        hidden = self.interval_of(self.hidden_counts[:, -1])
        return "hits" if proposals.is_pinned(hidden, self.evidence.known_positives) else "count"

    def proposed(self, count: int, check_for: str, listed: Indices | None = None) -> Indices:
        """Rows to check, best first, out of `listed` or else the shortlist."""
        listed = self.shortlist if listed is None else listed
        if check_for == "hits" or not self.has_estimates or not count:
            return listed[:count]
        return listed[proposals.ranks_for_count(self.posterior, listed, count)]

    @cached_property
    def to_check(self) -> Indices:
        """The rows of to_check.csv."""
        return self.proposed(self.round_size if self.has_estimates else 0, self.check_for)

    def forecasts(self, rows: Indices) -> list[tuple[float, float]]:
        """For each row, its probability and the standard error of that."""
        errors = self.posterior.chances(rows).std(axis=0) if self.has_estimates else 0 * rows
        return list(zip(self.probabilities[rows].tolist(), errors.tolist(), strict=True))

    def blank_checks(self, rows: Indices, source: str) -> list[Check]:
        """A check without a result for each of these rows, as it is proposed now."""
        keys, table = self.study.rows.keys[rows].tolist(), self.study.table
        checks = []
        for row, key, (score, error), place in zip(
            rows.tolist(), keys, self.forecasts(rows), self._places(rows), strict=True
        ):
            name = str(table.name_of(row))
            checks.append(
                Check(key, name, None, source, score=score, score_error=error, place=place)
            )
        return checks

    def _places(self, rows: Indices) -> list[int]:
        """Where each of these rows ranks, from 0, among the unlabelled and the checked rows."""
        return np.searchsorted(self._falling_scores, -self.evidence.scores[rows]).tolist()

    @cached_property
    def _falling_scores(self) -> Floats:
        return np.sort(-self.evidence.scores[self.labels == Label.UNLABELLED])

    def with_results(self, rows: Indices, results: Flags) -> "FitResult":
        """After a round of checks that is not stored, as in a simulation."""
        keys = self.study.rows.keys[rows].tolist()
        given = (
            Check(key, "", result, "simulation", place=place)
            for key, result, place in zip(keys, results.tolist(), self._places(rows), strict=True)
        )
        return replace(self, history=self.history.with_round(given))

    def with_aims(self, aims: Aims) -> "FitResult":
        other = replace(self, aims=aims)
        vars(other)["reranked"] = self.reranked  # No aim changes it.
        return other

    @cached_property
    def before_checks(self) -> "FitResult":
        return replace(self, history=CheckHistory()) if self.history.entries else self

    @cached_property
    def calibration_and_cut(self) -> tuple[Calibration, float]:
        knots, log_odds, cut = estimates.calibration_and_cut(self.posterior)
        return Calibration(knots, log_odds), cut

    @property
    def threshold(self) -> float:
        if not self.has_estimates:
            return 0.5
        calibration, cut = self.calibration_and_cut
        return float(calibration(np.array([cut]))[0])

    @cached_property
    def model(self) -> Model:
        branches = self.study.loaded_branches()
        if self.reranked is not None:
            branches = self.reranked.joined_with(branches)
        calibration = self.calibration_and_cut[0] if self.has_estimates else None
        stats = ColumnStats.of(self.dataset, [row for row, c in self.checks.items() if c.result])
        return Model(self.dataset.schema, branches, self.threshold, calibration, stats)

    @property
    def probe(self) -> Probe:
        return Probe.for_fitted_rows(self.model, self.dataset, self.search.final_sample)

    @property
    def affordable_scorings(self) -> int:
        """How many changed rows may be scored to find the reasons."""
        trials = sum(trial.state.is_finished() for trial in self.search.trials)
        width = self.dataset.values.shape[1]
        return affordable_scorings(trials, len(self.search.sample.rows), width)

    @cached_property
    def reasons(self) -> Reasons:
        others = np.flatnonzero(~self.evidence.unchecked)
        others = others[np.argsort(-self.scores[others], kind="stable")]
        return reasons_within(self.probe, self.shortlist, others, self.affordable_scorings)

    @cached_property
    def rank_ranges(self) -> Floats:
        """(2, rows): the best and the worst rank that another run might give."""
        scores = np.nan_to_num(self.scores, nan=np.nanmax(self.scores))
        values = scores if self.ensemble.exposure is None else self.sort_values
        return rank_ranges(self.probe, self.shortlist, scores, values)

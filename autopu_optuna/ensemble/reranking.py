"""Quick learners on top of the ensemble's scores. They learn from every check at once.

They also rank alone where too few positives are known for a search. Like the ensemble, they are
fitted in each fold, so that every labelled or checked row has a score that is held out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.sample import FOLDS, Sample, held_out_folds
from autopu_optuna.data.task import Label, Labels, Task
from autopu_optuna.ensemble.model import Branch, stretch
from autopu_optuna.ensemble.quick_learners import QuickLearners, QuickMember, TrainingRows
from autopu_optuna.features.shape import Shape
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.metrics.scores import placements
from autopu_optuna.tables import Dataset

# These were set on the development halves of `studies/map.toml` and of the review studies.
# The ensemble and the quick learners have an equal say at so many known positives.
_EVEN_POSITIVES, _EVEN_POSITIVES_OF_TEXT = 15, 120
_FOUND_WEIGHT = 3  # The ensemble has seen no check, so each find takes this much from its say.
_LEAD_WEIGHT = 0.6  # In the log odds of its say, for each standard error by which it ranks better.
_ENOUGH_SAY = 0.85  # From here on, and without checks, the ensemble stands alone.
_MOST_POSITIVES, _MOST_NEGATIVES, _UNLABELLED_ROWS = 1_000, 1_500, 600  # To fit on.
_UNLABELLED_WEIGHT = 40  # Together they weigh as much as so many checked negatives.
_ENCODING_ROWS = 50_000
# Set on the development part of `studies/linked.toml`. Each view starts with the merit of so many
# well-ranked positives, and its say grows with this power of its lead over chance.
_DOUBT, _VIEW_SHARPNESS = 3, 3
_FEWEST_NEGATIVES = 20


class Scored(NamedTuple):
    """`scores` are the branch's, for all the table's rows."""

    branch: Branch
    scores: Floats


@dataclass(frozen=True)
class Reranked:
    """`scores` is (rows,). The ensemble has `say` in them, and the quick `branches` the rest."""

    scores: Floats
    say: float
    branches: tuple[Branch, ...]

    def joined_with(self, ensemble: tuple[Branch, ...]) -> tuple[Branch, ...]:
        """Branches that score a new row as `scores` do."""
        if not ensemble:
            return self.branches
        pairs = zip(ensemble, self.branches, strict=True)
        return tuple(Branch.sum_of(pair, (self.say, 1 - self.say)) for pair in pairs)


class Reranker:
    """It encodes the table once, without its labels, so that each reranking is quick."""

    def __init__(self, table: Dataset, sample: Sample, seed: int) -> None:
        self._table, self._sample, self._seed = table, sample, seed

    def rerank(
        self, ensemble: Floats | None, labels: Labels, results: Mapping[int, bool], alone: bool
    ) -> Reranked | None:
        """None if the `ensemble` scores stand. With `alone`, they do until a row is checked.

        `results` has, by row, whether each checked row is positive.
        """
        known, found = (labels == Label.POSITIVE).sum(), sum(results.values())
        is_text = all(column.is_content for column in self._table.schema.columns)
        is_text &= not self._table.schema.sparse_width
        even = _EVEN_POSITIVES_OF_TEXT if is_text else _EVEN_POSITIVES
        say = 0.0 if ensemble is None else known / (known + even + _FOUND_WEIGHT * found)
        if ensemble is not None and not results and (alone or say >= _ENOUGH_SAY):
            return None
        classes = labels.copy()
        classes[list(results)] = np.where(list(results.values()), Label.POSITIVE, Label.NEGATIVE)
        # The only positive cannot be held out.
        folds = [f for f in range(FOLDS) if (classes[self._folds != f] == Label.POSITIVE).any()]
        with one_blas_thread():
            fits = self._fit(classes, folds)
        by_fold = {fold: scores for fold, (_, scores) in fits.items()}
        if ensemble is not None:
            say = self._earned(say, ensemble, by_fold, classes)
            by_fold = {fold: say * ensemble + (1 - say) * own for fold, own in by_fold.items()}
        branches = tuple(fits.get(fold, fits[folds[0]])[0] for fold in range(FOLDS))
        return Reranked(self._held_out(by_fold, classes), say, branches)

    def _earned(
        self, say: float, ensemble: Floats, by_fold: dict[int, Floats], classes: Labels
    ) -> float:
        """The ensemble's say, moved by how far it ranks the positives better, or worse."""
        quick, known = ensemble.copy(), classes == Label.POSITIVE
        for fold, own in by_fold.items():
            quick[self._folds == fold] = own[self._folds == fold]
        rows = known | self._is_background
        gains = placements(known[rows], ensemble[rows]) - placements(known[rows], quick[rows])
        lead = gains.mean() / (gains.std() / len(gains) ** 0.5 + 1e-3)
        return float(expit(logit(say) + _LEAD_WEIGHT * np.clip(lead, -3, 3)))

    def _held_out(self, by_fold: dict[int, Floats], classes: Labels) -> Floats:
        """(rows,). A row of unknown class gets the mean of all folds' scores, which ranks best.

        Any other, and any row in its group, has one fair score: from the fold that held it out.
        It takes the place among the mean scores that it has among that fold's own rows.
        """
        is_known, groups = classes != Label.UNLABELLED, self._table.groups
        if groups is not None:
            is_known = np.isin(groups, groups[is_known])
        scores = np.mean(list(by_fold.values()), axis=0)
        means = np.sort(scores[~is_known])
        scores[classes == Label.POSITIVE] = np.nan
        for fold, own in by_fold.items():
            rows, peers = (side & (self._folds == fold) for side in (is_known, ~is_known))
            scores[rows] = own[rows]
            if count := int(peers.sum()):
                theirs = np.sort(own[peers])
                matching = means[(2 * np.arange(count) + 1) * len(means) // (2 * count)]
                scores[rows] += np.interp(own[rows], theirs, matching - theirs)
        return scores

    def _fit(self, classes: Labels, folds: list[int]) -> dict[int, Scored]:
        """By fold: the quick learners without its rows, and their standardised scores."""
        by_view: list[dict[int, Scored]] = []
        training = {fold: self._training_rows(classes, fold) for fold in folds}
        for learners in self._learners:
            members = {fold: learners.fit(training[fold], fold) for fold in folds}
            if members[folds[0]]:
                by_view.append({fold: _mean_of(own) for fold, own in members.items()})
        if len(by_view) == 1:
            return by_view[0]
        # Each positive's place among the other rows, by each view's fit that held it out. Every
        # view ranks the checked rows high, as it helped to choose them, so those are its fair test.
        is_positive = classes == Label.POSITIVE
        is_compared = classes != Label.UNLABELLED
        if (classes == Label.NEGATIVE).sum() < _FEWEST_NEGATIVES:
            is_compared |= self._is_background
        ranks = np.full((len(by_view), is_positive.sum()), np.nan)
        for ranked, fits in zip(ranks, by_view, strict=True):
            for fold, (_, scores) in fits.items():
                is_own = is_compared & (self._folds == fold)
                if is_own[~is_positive].any():
                    ranked[is_own[is_positive]] = placements(is_positive[is_own], scores[is_own])
        others = {fold: ranks[:, self._folds[is_positive] != fold] for fold in folds}
        return {
            fold: _blend([fits[fold] for fits in by_view], _view_says(others[fold]))
            for fold in folds
        }

    def _training_rows(self, classes: Labels, fold: int) -> TrainingRows:
        """Unlabelled rows pass for negatives."""
        is_used = (self._folds != fold) & (self._is_background | (classes != Label.UNLABELLED))
        in_order = self._shuffled[is_used[self._shuffled]]
        in_order = np.roll(in_order, fold * len(in_order) // FOLDS)  # Each fold draws its own.
        positives, negatives, unlabelled = (
            in_order[classes[in_order] == label][:most]
            for label, most in (
                (Label.POSITIVE, _MOST_POSITIVES),
                (Label.NEGATIVE, _MOST_NEGATIVES),
                (Label.UNLABELLED, _UNLABELLED_ROWS),
            )
        )
        if not len(negatives) + len(unlabelled):
            negatives = np.flatnonzero(classes != Label.POSITIVE)
        each = min(_UNLABELLED_WEIGHT / max(len(unlabelled), 1), 0.5)
        others = np.concatenate([np.ones(len(negatives)), np.full(len(unlabelled), each)])
        weights = np.append(np.full(len(positives), others.sum() / len(positives)), others)
        weights *= (len(positives) + others.sum()) / weights.sum()
        rows = np.concatenate([positives, negatives, unlabelled])
        is_positive = np.arange(len(rows)) < len(positives)
        all_unlabelled = in_order[classes[in_order] == Label.UNLABELLED]
        return TrainingRows(rows, is_positive, weights, len(negatives), all_unlabelled)

    @cached_property
    def _is_background(self) -> Flags:
        """(rows,): the ensemble's sample. It leaves out the rows that nobody has looked at."""
        rows = np.zeros(len(self._table.labelled), bool)
        rows[self._sample.rows] = True
        return rows

    @cached_property
    def _shuffled(self) -> Indices:
        return np.random.default_rng(self._seed).permutation(len(self._table.labelled))

    @cached_property
    def _folds(self) -> Indices:
        """The ensemble's own, so that a row is held out of both."""
        folds = held_out_folds(self._table, self._sample)
        groups = self._shuffled if self._table.groups is None else self._table.groups
        return np.where(folds < 0, groups % FOLDS, folds)

    @cached_property
    def _learners(self) -> list[QuickLearners]:
        # Encoders choose among many columns by the labels, which would leak into the folds.
        task = Task.of(self._table).take(self._shuffled[:_ENCODING_ROWS]).without_labels()
        views = Shape.of(self._table).views
        background = self._is_background / self._is_background.sum()
        return [QuickLearners(self._table, task, background, view, self._seed) for view in views]


def _mean_of(members: list[QuickMember]) -> Scored:
    each = [Scored(Branch((m.encoder,), (m.predictor,)), stretch(m.probabilities)) for m in members]
    return _blend(each, np.array([member.say for member in members]))


def _blend(parts: list[Scored], says: Floats) -> Scored:
    """The standardised sum of the parts, each standardised first and then given its say."""
    scores = np.array([part.scores for part in parts])
    spreads = scores.std(axis=1)
    shares = np.where(spreads > 1e-6, says / np.maximum(spreads, 1e-6), 0)
    shares /= max((shares @ scores).std(), 1e-6)
    offset = -float(shares @ scores.mean(axis=1))
    branch = Branch.sum_of([part.branch for part in parts], shares.tolist(), offset)
    return Scored(branch, shares @ scores + offset)


def _view_says(ranks: Floats) -> Floats:
    """`ranks` is (views, positives), from 0 to 1. With few positives the says stay nearly even."""
    ranks = ranks[:, ~np.isnan(ranks[0])]
    heights = -np.log(1 - 0.99 * ranks)  # The top of the list matters most. Chance gives about 1.
    leads = (heights.sum(axis=1) + 2 * _DOUBT) / (ranks.shape[1] + _DOUBT) - 1
    return np.maximum(leads, 0.05) ** _VIEW_SHARPNESS

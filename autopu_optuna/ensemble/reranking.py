"""Quick learners on top of the ensemble's scores. They learn from every check at once.

They also rank alone where too few positives are known for a search. Like the ensemble, they are
fitted in each fold, so that every labelled or checked row has a score that is held out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers import Predictor, fit_classifier
from autopu_optuna.data.sample import FOLDS, Sample, held_out_folds
from autopu_optuna.data.task import Label, Labels, Task
from autopu_optuna.ensemble.model import Branch, stretch
from autopu_optuna.features.encoders import Encoder, Encoding, fit_encoder
from autopu_optuna.features.factored import Factored
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.learners.linear import SparseLinear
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
_PENALTY, _POSITIVES_WEIGHT = 0.2, 3.0  # The SVM's C; the positives' weight against the others'.
_SIMILARITY_SAY = 1.5  # Beside the SVM's 1, with one positive. It falls with their root.
_TREES = 24
_ENCODING_ROWS, _MOST_CELLS, _MOST_WITH_STEPS, _MOST_FOR_TREES = 50_000, 50_000_000, 100, 1_000
_RANGE = 3.0  # The log odds that a linear learner gives to the farthest row it is fitted on.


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
        say, rest = self.say, 1 - self.say
        return tuple(
            Branch(
                old.encoders + new.encoders,
                old.predictors + new.predictors,
                (*(say * each for each in old.weights), *(rest * each for each in new.weights)),
                say * old.offset + rest * new.offset,
            )
            for old, new in zip(ensemble, self.branches, strict=True)
        )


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
        is_text = all(column.kind == "text" for column in self._table.schema.columns)
        even = _EVEN_POSITIVES_OF_TEXT if is_text else _EVEN_POSITIVES
        say = 0.0 if ensemble is None else known / (known + even + _FOUND_WEIGHT * found)
        if ensemble is not None and not results and (alone or say >= _ENOUGH_SAY):
            return None
        classes = labels.copy()
        classes[list(results)] = np.where(list(results.values()), Label.POSITIVE, Label.NEGATIVE)
        # The only positive cannot be held out.
        folds = [f for f in range(FOLDS) if (classes[self._folds != f] == Label.POSITIVE).any()]
        with one_blas_thread():
            fits = {fold: self._fit(classes, fold) for fold in folds}
        by_fold = {fold: scores for fold, (_, scores) in fits.items()}
        if ensemble is not None:
            say = self._earned(say, ensemble, by_fold, labels)
            by_fold = {fold: say * ensemble + (1 - say) * own for fold, own in by_fold.items()}
        branches = tuple(fits.get(fold, fits[folds[0]])[0] for fold in range(FOLDS))
        return Reranked(self._held_out(by_fold, classes), say, branches)

    def _earned(
        self, say: float, ensemble: Floats, by_fold: dict[int, Floats], labels: Labels
    ) -> float:
        """The ensemble's say, moved by how far it ranks the known positives better, or worse."""
        quick, known = ensemble.copy(), labels == Label.POSITIVE
        for fold, own in by_fold.items():
            quick[self._folds == fold] = own[self._folds == fold]
        gains = placements(known, ensemble) - placements(known, quick)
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

    def _fit(self, classes: Labels, fold: int) -> tuple[Branch, Floats]:
        """The quick learners without that fold's rows, and their standardised scores for all rows."""
        rows, is_positive, weights = self._training_rows(classes, fold)
        encoder, X, _ = self._sparse
        linear = self._linear(rows, is_positive, weights)
        members: list[tuple[Encoder, Predictor, Floats]]
        members = [(encoder, linear, linear.probability(X))]
        if self._dense is not None:
            encoder, Z = self._dense
            forest = _forest(Z[rows], is_positive, weights, self._seed + fold)
            members.append((encoder, forest, forest.probability(Z)))
        encoders, predictors, probabilities = zip(*members, strict=True)
        own = stretch(np.array(probabilities))
        shares = 1 / (own.std(axis=1) + 1e-9)
        total = shares @ own
        shares /= total.std() + 1e-9
        offset = -float(shares @ own.mean(axis=1))
        return Branch(encoders, predictors, tuple(shares.tolist()), offset), shares @ own + offset

    def _linear(self, rows: Indices, is_positive: Flags, weights: Floats) -> SparseLinear:
        """A linear SVM, plus the similarity to the positives' mean while those are few."""
        from sklearn.svm import LinearSVC

        _, X, (scales, centre) = self._sparse
        blocks = [m if cells is None else m[cells] for cells, m in X[rows].blocks]
        own = csr_array(hstack([*map(csr_array, blocks)]) * scales)
        own.indices, own.indptr = own.indices.astype(np.int32), own.indptr.astype(np.int32)
        favour = np.where(is_positive, 2 * _POSITIVES_WEIGHT, 2) / (1 + _POSITIVES_WEIGHT)
        svm = LinearSVC(C=_PENALTY, dual=True, tol=0.03, max_iter=10_000, random_state=self._seed)
        svm.fit(own, is_positive, sample_weight=weights * favour)

        def standardised(slopes: Floats) -> Floats:
            return slopes / ((own @ slopes)[~is_positive].std() + 1e-9)

        similarity = standardised(own[is_positive].mean(axis=0) - centre)
        slopes = (
            standardised(svm.coef_[0]) + _SIMILARITY_SAY / is_positive.sum() ** 0.5 * similarity
        )
        values = own @ slopes
        size = _RANGE / (np.ptp(values) / 2 + 1e-9)
        return SparseLinear(size * slopes * scales, -size * float(values.max() + values.min()) / 2)

    def _training_rows(self, classes: Labels, fold: int) -> tuple[Indices, Flags, Floats]:
        """With whether each is positive, and its weight. Unlabelled rows pass for negatives."""
        in_order = self._shuffled[self._folds[self._shuffled] != fold]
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
        return rows, np.arange(len(rows)) < len(positives), weights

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
    def _unlabelled_task(self) -> Task:
        """Encoders choose among many columns by the labels, which would leak into the folds."""
        task = Task.of(self._table).take(self._shuffled[:_ENCODING_ROWS])
        return replace(task, labels=(np.arange(len(task.labels)) % 2).astype(np.int8))

    @cached_property
    def _most_numbers(self) -> int:
        return max(_MOST_CELLS // len(self._table.labelled), 1)

    @cached_property
    def _sparse(self) -> tuple[Encoder, Factored, tuple[Floats, Floats]]:
        """The encoder, all rows' inputs, and for each input its scale and its scaled centre."""
        table = self._table
        encoding = Encoding(sparse=True, steps=table.values.shape[1] <= _MOST_WITH_STEPS)
        encoder = fit_encoder(self._unlabelled_task, encoding, self._most_numbers, self._seed)[0]
        X = encoder.encode(table.values, table.contents)
        # Each text has length 1, but a short one such as a title says less than a long one.
        lengths = [0 if c is None else m.nnz / max(m.shape[0], 1) for c, m in X.blocks]
        widths = [matrix.shape[1] for _, matrix in X.blocks]
        scales = np.repeat([(n / max(lengths)) ** 0.3 if n else 1.0 for n in lengths], widths)
        shares = np.full(len(X), 1 / len(X))
        means, squares = scales * X.sums(shares), scales**2 * X.squared().sums(shares)
        spread = max((squares - means**2).sum(), 1e-9) ** 0.5
        # Texts are compared by their cosine, and all else by how it departs from the mean.
        is_text = np.repeat(lengths, widths).astype(bool) & table.schema.is_content.any()
        return encoder, X, (scales / spread, np.where(is_text, 0, means) / spread)

    @cached_property
    def _dense(self) -> tuple[Encoder, Floats] | None:
        """None where trees would miss the text, or be lost among the columns."""
        task = self._unlabelled_task
        if task.schema.is_content.any() or task.values.shape[1] > _MOST_FOR_TREES:
            return None
        most = min(self._most_numbers, _MOST_FOR_TREES)
        preparer = Preparer.fit(task.schema, task.values, task.labelled, max_features=most)
        return preparer, preparer.transform(self._table.values)


def _forest(X: Floats, is_positive: Flags, weights: Floats, seed: int) -> Predictor:
    """Extremely randomised trees, for what no straight line separates."""
    breadth = min(1.0, 1.5 / X.shape[1] ** 0.5)
    settings = {"n_estimators": _TREES, "min_samples_leaf": 4, "max_features": breadth}
    return fit_classifier(
        "extra_trees", X, is_positive, seed=seed % 2**32, settings=settings, weights=weights
    )

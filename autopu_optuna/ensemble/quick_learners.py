"""Learners that fit in milliseconds, each on one view of a table that was encoded once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers import Predictor, fit_classifier
from autopu_optuna.classifiers.linear import Linear
from autopu_optuna.data.task import Task
from autopu_optuna.ensemble.model import stretch
from autopu_optuna.features.encoders import Encoder, Encoding, TableEncoder, fit_encoder
from autopu_optuna.features.factored import Factored
from autopu_optuna.features.links import Walk
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.features.vectors import Vectors
from autopu_optuna.learners.linear import SparseLinear
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.contents import places

# These were set on the development halves of `studies/map.toml` and of the review studies.
# The SVM's C, and the positives' weight against the others'. Many terms need more holding back.
_SVM_FOR_TERMS, _SVM_FOR_COLUMNS = (0.2, 3.0), (1.0, 1.5)
# Beside the SVM's 1, with one positive: the say of the similarity to the positives, and of that to
# the top of the list. Both fall with the root of the number of positives.
_POSITIVES_SAY, _TOP_SAY = 1.5, 5.0
_EVEN_NEGATIVES = 20  # Known negatives tell more than the top does: so many halve its say.
_ENOUGH_UNLABELLED = 80  # The top of fewer rows may hold no positive, so its say shrinks with them.
_LEAST_SAY = 0.1  # Under this, the top is not worth its time.
_TOP_ROWS, _TOP_SHARE = 30, 0.15  # The top is about so many rows, or this share of a short list.
_VIEWS_WITH_TOP = ("columns", "vectors")  # On sets and neighbours it made gene rankings worse.
_TREES, _FOREST_SAY = 24, 0.6
_MOST_CELLS, _MOST_WITH_STEPS, _MOST_FOR_TREES = 50_000_000, 100, 1_000
_RANGE = 3.0  # The log odds that a linear learner gives to the table's farthest row.


class TrainingRows(NamedTuple):
    """Some `rows` to fit on, and all the `unlabelled` ones. None is in the held-out fold."""

    rows: Indices
    is_positive: Flags
    weights: Floats
    negative_count: int
    unlabelled: Indices


class QuickMember(NamedTuple):
    """`probabilities` is for all the table's rows."""

    encoder: Encoder
    predictor: Predictor
    probabilities: Floats
    say: float = 1.0

    @property
    def vote(self) -> Floats:
        scores = stretch(self.probabilities)
        return self.say * scores / (scores.std() + 1e-6)


@dataclass(frozen=True, eq=False)
class _Inputs:
    """All rows' inputs, each with its mean and a scale. `linear` is the predictor for them."""

    encoder: Encoder
    X: Factored
    means: Floats
    scales: Floats
    is_text: Flags
    linear: type[Linear | SparseLinear]

    def along(self, direction: Floats) -> QuickMember:
        """It scores a row by how far its scaled inputs reach in that direction."""
        slopes = direction * self.scales
        values = self.X.times(slopes)
        size = _RANGE / (np.ptp(values) / 2 + 1e-9)
        intercept = -size * float(values.max() + values.min()) / 2
        predictor = self.linear(size * slopes, intercept)
        return QuickMember(self.encoder, predictor, expit(size * values + intercept))

    def like_positives(self, rows: Indices) -> QuickMember:
        """Texts are compared by their cosine, and all else by how it departs from the mean."""
        origin = np.where(self.is_text, 0, self.means)
        return self.along(
            self.scales * (self.X[rows].sums(np.ones(len(rows))) / len(rows) - origin)
        )

    def like_top(self, rows: Indices, scores: Floats) -> QuickMember:
        """Like the best of these rows, whose weights fade down the list. `scores` is (rows,)."""
        top = rows[np.argsort(-scores[rows], kind="stable")[: 5 * _TOP_ROWS]]
        weights = softmax(-np.arange(len(top)) / min(_TOP_ROWS, _TOP_SHARE * len(rows)))
        return self.along(self.scales * (self.X[top].sums(weights) - self.means))


@dataclass(frozen=True, eq=False)
class QuickLearners:
    """`task` has some of the table's rows without their labels, for the encoders to learn from.

    `background` is (rows,): each row's weight in the mean that the positives are compared with.
    """

    table: Dataset
    task: Task
    background: Floats
    view: str
    seed: int

    def fit(self, training: TrainingRows, fold: int) -> list[QuickMember]:
        if self.view == "walk":
            return [self._walk(at, training) for at in self.table.schema.of_kind("links")]
        if not self._sparse.X.shape[1]:
            return []
        positives = training.rows[training.is_positive]
        doubt = len(positives) ** -0.5
        similarity = self._sparse.like_positives(positives)
        members = [self._svm(training), similarity._replace(say=_POSITIVES_SAY * doubt)]
        if self._dense is not None:
            members.append(_forest(self._dense, training, self.seed + fold))
        # Known positives show their own quirks beside what all positives share. The rows that
        # rank highest by them show it better. In search engines this is pseudo-relevance feedback.
        top_say = _TOP_SAY * doubt / (1 + training.negative_count / _EVEN_NEGATIVES)
        top_say *= min(len(training.unlabelled) / _ENOUGH_UNLABELLED, 1)
        if top_say >= _LEAST_SAY and self.view in _VIEWS_WITH_TOP:
            votes = np.sum([member.vote for member in members], axis=0)
            # Numbers compare best by their sizes, which only the dense inputs keep. But the
            # length of a vector says nothing.
            inputs = self._sparse if self._dense is None or self._has_vectors else self._dense
            similarity = inputs.like_top(training.unlabelled, votes)
            members.append(similarity._replace(say=top_say))
        return members

    def _walk(self, source: int, training: TrainingRows) -> QuickMember:
        """From the positives, those that checks found too. It has nothing to learn."""
        table = self.table
        starts = places(table.values[training.rows[training.is_positive], source])
        walk = Walk.of(source, table.contents[source], starts)
        encoder = TableEncoder(table.schema, {"walk0": walk}, True, np.empty(0), np.empty(0))
        linear = SparseLinear(np.array([0.5, 0.5, 0]), -2.0)
        X = encoder.encode(table.values, table.contents)
        return QuickMember(encoder, linear, linear.probability(X))

    def _svm(self, training: TrainingRows) -> QuickMember:
        from sklearn.svm import LinearSVC

        inputs = self._sparse
        own = csr_array(inputs.X[training.rows].to_csr() * inputs.scales)
        own.indices, own.indptr = own.indices.astype(np.int32), own.indptr.astype(np.int32)
        penalty, weight = _SVM_FOR_TERMS if self._dense is None else _SVM_FOR_COLUMNS
        favour = np.where(training.is_positive, 2 * weight, 2) / (1 + weight)
        svm = LinearSVC(C=penalty, dual=True, tol=0.03, max_iter=10_000, random_state=self.seed)
        svm.fit(own, training.is_positive, sample_weight=training.weights * favour)
        return inputs.along(svm.coef_[0])

    @cached_property
    def _has_vectors(self) -> bool:
        return Vectors.count(self.table)["vectors"] > 0

    @cached_property
    def _most_numbers(self) -> int:
        return max(_MOST_CELLS // len(self.table.labelled), 1)

    @cached_property
    def _sparse(self) -> _Inputs:
        table = self.table
        has_steps = table.values.shape[1] <= _MOST_WITH_STEPS
        encoding = Encoding(sparse=True, steps=has_steps, sees=self.view)
        encoder = fit_encoder(self.task, encoding, self._most_numbers, self.seed)[0]
        X = encoder.encode(table.values, table.contents)
        assert isinstance(X, Factored)
        # Each text has length 1, but a short one such as a title says less than a long one.
        lengths = [0 if c is None else m.nnz / max(m.shape[0], 1) for c, m in X.blocks]
        widths = [matrix.shape[1] for _, matrix in X.blocks]
        scales = np.repeat([(n / max(lengths)) ** 0.3 if n else 1.0 for n in lengths], widths)
        means, squares = X.sums(self.background), X.squared().sums(self.background)
        spread = max(scales**2 @ (squares - means**2), 1e-9) ** 0.5
        is_text = np.repeat(lengths, widths).astype(bool) & table.schema.is_content.any()
        return _Inputs(encoder, X, means, scales / spread, is_text, SparseLinear)

    @cached_property
    def _dense(self) -> _Inputs | None:
        """None where trees would miss the text, or be lost among the columns."""
        task = self.task
        has_text = task.schema.of_kind("text") or task.schema.sparse_width
        if self.view != "columns" or has_text or task.values.shape[1] > _MOST_FOR_TREES:
            return None
        most = min(self._most_numbers, _MOST_FOR_TREES)
        preparer = Preparer.fit(task.schema, task.values, task.labelled, max_features=most)
        X = Factored(((None, preparer.transform(self.table.values)),))
        scales, is_text = np.ones(preparer.width), np.zeros(preparer.width, bool)
        return _Inputs(preparer, X, X.sums(self.background), scales, is_text, Linear)


def _forest(dense: _Inputs, training: TrainingRows, seed: int) -> QuickMember:
    """Extremely randomised trees, for what no straight line separates."""
    [(_, X)] = dense.X.blocks
    breadth = min(1.0, 1.5 / X.shape[1] ** 0.5)
    forest = fit_classifier(
        "extra_trees",
        X[training.rows],
        training.is_positive,
        seed=seed % 2**32,
        settings={"n_estimators": _TREES, "min_samples_leaf": 4, "max_features": breadth},
        weights=training.weights,
    )
    return QuickMember(dense.encoder, forest, forest.probability(X), _FOREST_SAY)

"""Learners that fit in milliseconds, each on one view of a table that was encoded once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.classifiers import Predictor, fit_classifier
from autopu_optuna.data.task import Task
from autopu_optuna.features.encoders import Encoder, Encoding, TableEncoder, fit_encoder
from autopu_optuna.features.factored import Factored
from autopu_optuna.features.links import Walk
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.learners.linear import SparseLinear
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.contents import places

# These were set on the development halves of `studies/map.toml` and of the review studies.
# The SVM's C, and the positives' weight against the others'. Many terms need more holding back.
_SVM_FOR_TERMS, _SVM_FOR_COLUMNS = (0.2, 3.0), (1.0, 1.5)
_SIMILARITY_SAY = 1.5  # Beside the SVM's 1, with one positive. It falls with their root.
_TREES, _FOREST_SAY = 24, 0.6
_MOST_CELLS, _MOST_WITH_STEPS, _MOST_FOR_TREES = 50_000_000, 100, 1_000
_RANGE = 3.0  # The log odds that a linear learner gives to the farthest row it is fitted on.


class TrainingRows(NamedTuple):
    rows: Indices
    is_positive: Flags
    weights: Floats


class QuickMember(NamedTuple):
    """`probabilities` is for all the table's rows."""

    encoder: Encoder
    predictor: Predictor
    probabilities: Floats
    say: float = 1.0


@dataclass(frozen=True, eq=False)
class QuickLearners:
    """`task` has some of the table's rows without their labels, for the encoders to learn from."""

    table: Dataset
    task: Task
    view: str
    seed: int

    def fit(self, training: TrainingRows, fold: int) -> list[QuickMember]:
        if self.view == "walk":
            return [self._walk(at, training) for at in self.table.schema.of_kind("links")]
        encoder, X, _ = self._sparse
        if not X.shape[1]:
            return []
        linear = self._linear(*training)
        members = [QuickMember(encoder, linear, linear.probability(X))]
        if self._dense is not None:
            encoder, Z = self._dense
            forest = _forest(Z[training.rows], *training[1:], self.seed + fold)
            members.append(QuickMember(encoder, forest, forest.probability(Z), _FOREST_SAY))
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

    def _linear(self, rows: Indices, is_positive: Flags, weights: Floats) -> SparseLinear:
        """A linear SVM, plus the similarity to the positives' mean while those are few."""
        from sklearn.svm import LinearSVC

        _, X, (scales, centre) = self._sparse
        own = csr_array(X[rows].to_csr() * scales)
        own.indices, own.indptr = own.indices.astype(np.int32), own.indptr.astype(np.int32)
        penalty, weight = _SVM_FOR_TERMS if self._dense is None else _SVM_FOR_COLUMNS
        favour = np.where(is_positive, 2 * weight, 2) / (1 + weight)
        svm = LinearSVC(C=penalty, dual=True, tol=0.03, max_iter=10_000, random_state=self.seed)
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

    @cached_property
    def _most_numbers(self) -> int:
        return max(_MOST_CELLS // len(self.table.labelled), 1)

    @cached_property
    def _sparse(self) -> tuple[Encoder, Factored, tuple[Floats, Floats]]:
        """The encoder, all rows' inputs, and for each input its scale and its scaled centre."""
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
        shares = np.full(len(X), 1 / len(X))
        means, squares = scales * X.sums(shares), scales**2 * X.squared().sums(shares)
        spread = max((squares - means**2).sum(), 1e-9) ** 0.5
        # Texts are compared by their cosine, and all else by how it departs from the mean.
        is_text = np.repeat(lengths, widths).astype(bool) & table.schema.is_content.any()
        return encoder, X, (scales / spread, np.where(is_text, 0, means) / spread)

    @cached_property
    def _dense(self) -> tuple[Encoder, Floats] | None:
        """None where trees would miss the text, or be lost among the columns."""
        task = self.task
        has_text = task.schema.of_kind("text") or task.schema.sparse_width
        if self.view != "columns" or has_text or task.values.shape[1] > _MOST_FOR_TREES:
            return None
        most = min(self._most_numbers, _MOST_FOR_TREES)
        preparer = Preparer.fit(task.schema, task.values, task.labelled, max_features=most)
        return preparer, preparer.transform(self.table.values)


def _forest(X: Floats, is_positive: Flags, weights: Floats, seed: int) -> Predictor:
    """Extremely randomised trees, for what no straight line separates."""
    breadth = min(1.0, 1.5 / X.shape[1] ** 0.5)
    settings = {"n_estimators": _TREES, "min_samples_leaf": 4, "max_features": breadth}
    return fit_classifier(
        "extra_trees", X, is_positive, seed=seed % 2**32, settings=settings, weights=weights
    )

"""The cascade forest of Zhou and Feng (2017), with the `deep-forest` package's default settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers import forests
from autopu_optuna.classifiers.binning import binned_columns, midpoint_edges
from autopu_optuna.classifiers.kernels.tree_bins import MAX_BINS
from autopu_optuna.classifiers.kernels.tree_nodes import Array
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock import fit_stock
from autopu_optuna.classifiers.stock_trees import from_forest
from autopu_optuna.classifiers.tree_inputs import tree_limits
from autopu_optuna.classifiers.trees import require

_IS_EXTRA = (False, True, False, True)
_WIDTH = len(_IS_EXTRA)
_TREES = 100
_MAX_LAYERS = 20
_PATIENCE = 2
_MIN_GAIN = 1e-5
_CHUNK_CELLS = 1 << 21

# Each of a layer's forests, with its out-of-bag probabilities.
Layer: TypeAlias = list[tuple[Predictor, Floats]]


@dataclass(frozen=True, eq=False)
class Cascade(Predictor):
    """Four `forests` a layer, on binned features.

    `edges` bins the table's columns, and then the eight class probabilities that each layer but
    the last hands to the next.
    """

    kind: ClassVar[str] = "cascade"

    edges: Floats
    forests: tuple[Predictor, ...]

    def probability(self, X: Floats) -> Floats:
        result, size = np.empty(len(X)), max(512, _CHUNK_CELLS // X.shape[1])
        for start in range(0, len(X), size):
            result[start : start + size] = self._chunk_probability(X[start : start + size])
        return result

    def _chunk_probability(self, X: Floats) -> Floats:
        n_features = X.shape[1]
        bins = columns = binned_columns(X, self.edges[:n_features])
        for first in range(0, len(self.forests), _WIDTH):
            inputs = np.array(columns.T, float, order="C")
            votes = [forest.probability(inputs) for forest in self.forests[first : first + _WIDTH]]
            edges = self.edges[n_features + 2 * first :][: 2 * _WIDTH]
            if len(edges):
                columns = np.vstack([bins, binned_columns(_class_columns(votes), edges)])
        return np.mean(votes, axis=0)

    def check(self, n_features: int) -> None:
        members, edges = self.forests, self.edges
        require(isinstance(members, tuple) and members, "a cascade has no forests")
        require(len(members) % _WIDTH == 0, "a cascade's layer is incomplete")
        shape = (n_features + 2 * (len(members) - _WIDTH), MAX_BINS)
        fits = isinstance(edges, np.ndarray) and edges.dtype == float and edges.shape == shape
        require(fits and not np.isnan(edges).any(), "a cascade's bin edges do not fit it")
        for index, forest in enumerate(members):
            require(isinstance(forest, Predictor), "a cascade holds something that is no forest")
            forest.check(n_features + (2 * _WIDTH if index >= _WIDTH else 0))

    def plain(self) -> Predictor:
        return Cascade(self.edges, tuple(forest.plain() for forest in self.forests))


def _class_columns(votes: Sequence[Floats]) -> Floats:
    return np.column_stack([column for vote in votes for column in (1 - vote, vote)])


def _fast_layer(bins: Array, y: Flags, seeds: list[int]) -> Layer:
    columns = bins.astype(np.float32)
    ranks = forests.rank(columns, np.argsort(bins, axis=1, kind="stable"))  # A radix sort.
    rows = forests.sampling(y, None, bootstrap=True)
    limits = tree_limits(len(columns), "sqrt", 1, None)
    layer: Layer = []
    for extra, seed in zip(_IS_EXTRA, seeds, strict=True):
        sums = np.zeros((2, len(y)))
        forest = forests.grow(columns, None if extra else ranks, rows, limits, _TREES, seed, sums)
        layer.append((forest, sums[0] / np.maximum(sums[1], 1)))
    return layer


def _stock_layer(bins: Array, y: Flags, seeds: list[int]) -> Layer:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    layer: Layer = []
    for extra, seed in zip(_IS_EXTRA, seeds, strict=True):
        kind = ExtraTreesClassifier if extra else RandomForestClassifier
        estimator = kind(_TREES, bootstrap=True, oob_score=True, random_state=seed)
        forest = fit_stock(estimator, np.array(bins.T, float), y, None, from_forest)
        layer.append((forest, estimator.oob_decision_function_[:, 1]))
    return layer


def _fit(
    fit_layer: Callable[[Array, Flags, list[int]], Layer],
    X: Floats,
    y: Flags,
    seed: int,
    weights: Floats | None,
) -> Cascade:
    edges = [midpoint_edges(X)]
    bins = columns = binned_columns(X, edges[0])
    seeds = np.random.SeedSequence(seed).generate_state(_MAX_LAYERS * _WIDTH).reshape(-1, _WIDTH)
    members: list[Predictor] = []
    best_accuracy, best_depth = -1.0, 0
    for depth, layer_seeds in enumerate(seeds.tolist(), start=1):
        layer, votes = zip(*fit_layer(columns, y, layer_seeds), strict=True)
        members += layer
        accuracy = float(np.mean((np.mean(votes, axis=0) > 0.5) == y))
        if accuracy >= best_accuracy + _MIN_GAIN:
            best_accuracy, best_depth = accuracy, depth
        # No layer can beat a perfect one, so stopping there changes nothing.
        if depth - best_depth == _PATIENCE or best_accuracy == 1:
            break
        handed_on = _class_columns(votes)
        edges.append(midpoint_edges(handed_on))
        columns = np.vstack([bins, binned_columns(handed_on, edges[-1])])
    return Cascade(np.vstack(edges[:best_depth]), tuple(members[: best_depth * _WIDTH]))


DEEP_FOREST = ClassifierSpec(
    "a cascade of forests",
    partial(_fit, _fast_layer),
    partial(_fit, _stock_layer),
    in_auto=False,
    takes_weights=False,
)

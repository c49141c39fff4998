"""Boosted trees that expect positives among the unlabelled rows.

They model the chance of being labelled as `label_rate` times that of being positive. So they do
not spend their splits on telling labelled positives from hidden ones, which look the same.
"""

import numpy as np
from scipy.special import expit, logit

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers import Predictor, trees
from autopu_optuna.classifiers.binning import binned_columns, inverted_cdf_edges
from autopu_optuna.classifiers.kernels.tree_histograms import BoostingRules, boost_once, new_binned
from autopu_optuna.classifiers.kernels.tree_nodes import empty_nodes
from autopu_optuna.genes import Gene, Params, Range
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Training

_TREES, _PENALTY, _MOST_COLUMNS, _BINNING_ROWS = 160, 10.0, 24, 10_000
# Beyond both, the few positives limit what can be learned, and more rows only cost time.
_ENOUGH_UNLABELLED, _ENOUGH_RATIO = 30_000, 80
_AVERAGE_ROW = logit(0.2)  # Scores are centred here, so that rare positives' are not all near 0.


def _columns(params: Params, width: float) -> int:
    return int(np.clip(round(params["tree_columns"] * width), 1, _MOST_COLUMNS))


def _weighted_rows(training: Training) -> tuple[Indices, Floats]:
    """The rows to fit on, and how many rows each stands for."""
    unlabelled, weights = training.unlabelled, np.ones(len(training.X))
    most = max(_ENOUGH_UNLABELLED, _ENOUGH_RATIO * len(training.positives))
    if len(unlabelled) > most:
        weights[unlabelled] = 0
        weights[training.rng("rows").choice(unlabelled, most, False)] = len(unlabelled) / most
    return np.flatnonzero(weights), weights[weights > 0]


def _boost(training: Training, params: Params) -> Predictor:
    (rows, weights), rng = _weighted_rows(training), training.rng("boosted")
    X = training.X[rows] if len(rows) < len(training.X) else training.X
    share = training.labelled.mean()
    positives, negatives = map(rows.searchsorted, (training.positives, training.negatives))
    edges = inverted_cdf_edges(X[:: len(X) // _BINNING_ROWS + 1], None)
    bins = binned_columns(X, edges)
    count = _columns(params, X.shape[1])
    leaves = params["tree_leaves"]
    data = new_binned(bins[:count], edges[:count], leaves)
    fewest = int(np.clip(len(X) // 200, 5, 40))
    rules = BoostingRules(float(params["tree_rate"]), fewest, _PENALTY * fewest / 40)
    # Fewer than all rows can be positive, whatever the gene says.
    rate = max(params["label_rate"], min(1.25 * share, 0.999))
    raw = np.full(len(X), logit(min(share / rate, 0.8)))
    nodes, roots, used = empty_nodes(2 * leaves * _TREES), np.empty(_TREES, np.uint32), 0
    for tree in range(_TREES):
        if tree % 4 == 0:  # Each row's chance of being positive moves slowly.
            targets = expit(raw + np.log1p(-rate))
            targets[positives], targets[negatives] = 1, 0
        columns, roots[tree] = np.sort(rng.choice(len(bins), count, replace=False)), used
        some = data._replace(bins=bins[columns], edges=edges[columns])
        used = boost_once(some, targets, weights, raw, rules, nodes, used)
        nodes.feature[roots[tree] : used] = columns[nodes.feature[roots[tree] : used]]
    grown = trees.first_nodes(nodes, used), roots
    return trees.join([grown], link="logistic", offset=float(_AVERAGE_ROW), precision=64)


def _fit(training: Training, params: Params) -> Learned:
    return Learned(training.defer(lambda: _boost(training, params), None))


def _describe(params: Params) -> str:
    return (
        f"boosted trees ({params['tree_leaves']} leaves) that take {params['label_rate']:.0%} of "
        "the positives to be labelled"
    )


def _cost(params: Params, size: Size) -> float:
    columns, leaves = _columns(params, size.width), params["tree_leaves"]
    by_row = 10 + columns + np.log2(leaves) * (1 + 0.25 * columns)
    return float(_TREES * (size.rows * by_row + 500 * columns * leaves + 60_000) * 1e-9)


BOOSTED = LearnerSpec(
    _fit,
    _describe,
    (
        Gene("tree_leaves", Range(4, 40, log=True, whole=True)),
        Gene("tree_rate", Range(0.03, 0.3, log=True)),
        Gene("tree_columns", Range(0.1, 0.8, log=True)),
        Gene("label_rate", Range(0.25, 0.95)),
    ),
    encodes="dense",
    cost=_cost,
)

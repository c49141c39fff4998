"""A forest whose trees each set the positives against a sample of the other rows."""

import math

from autopu_optuna.genes import Gene, OneOf, Params, Range
from autopu_optuna.learners.mean import Mean
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Choice, Training

_BAGS, _MOST_ROWS = 8, 30_000
_CLASSIFIERS = {"random": "extra_trees", "best": "random_forest"}


def _trees_in_a_bag(positives: float) -> int:
    """On few positives, trees are noisy and cheap."""
    return 20 if positives < 300 else 8


def _fit(training: Training, params: Params) -> Learned:
    members, width = [], training.X.shape[1]
    for bag in range(_BAGS):
        positives, others = training.some_rows(params["forest_ratio"], _MOST_ROWS, bag)
        settings = {
            "n_estimators": _trees_in_a_bag(len(positives)),
            # Larger leaves for more positives bound the model's size.
            "min_samples_leaf": round(params["forest_leaf"] * max(1, len(positives) / 1_000)),
            "max_features": min(1.0, 1.3 / width**0.5),
        }
        choice = Choice(_CLASSIFIERS[params["forest_cuts"]], settings)
        members.append(training.fit(choice, positives, others, "forest", bag))
    return Learned(Mean(tuple(members)))


def _describe(params: Params) -> str:
    kind = (
        "a forest of randomised trees" if params["forest_cuts"] == "random" else "a random forest"
    )
    return f"{kind}, on {params['forest_ratio']:.2g} unlabelled rows for every positive"


def _cost(params: Params, size: Size) -> float:
    rows = min(size.rows, _MOST_ROWS, size.positives * (1 + params["forest_ratio"]))
    by_row = math.sqrt(size.width) * (5 if params["forest_cuts"] == "random" else 18)
    trees = _BAGS * _trees_in_a_bag(size.positives)
    return (trees * (rows * by_row + 4 * size.rows) + _BAGS * 8 * rows * size.width) * 1e-9


FOREST = LearnerSpec(
    _fit,
    _describe,
    (
        Gene("forest_cuts", OneOf(tuple(_CLASSIFIERS))),
        Gene("forest_ratio", Range(1, 30, log=True)),
        Gene("forest_leaf", Range(1, 12, log=True, whole=True)),
    ),
    encodes="dense",
    cost=_cost,
)

"""A small neural network, trained for a fixed amount of work on a sample of the rows."""

from dataclasses import replace

import numpy as np

from autopu_optuna.genes import Gene, OneOf, Params, Range
from autopu_optuna.learners.features import Compressed
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Choice, Training
from autopu_optuna.learners.tuning import lightened

_RATIO, _MOST_ROWS, _ROW_VISITS = 12, 200_000, 200_000
_FEWEST_PASSES, _MOST_PASSES = 5, 60


def _passes(rows: float) -> int:
    return int(np.clip(_ROW_VISITS / rows, _FEWEST_PASSES, _MOST_PASSES))


def _fit(training: Training, params: Params) -> Learned:
    positives, others = training.some_rows(_RATIO, _MOST_ROWS)
    X = training.X[np.concatenate([positives, others])]
    view, places = Compressed.fit(X[:: len(X) // 4_000 + 1]), np.arange(len(X))
    settings = {
        "hidden_layer_sizes": (params["units"],) * params.get("layers", 1),
        "alpha": params["decay"],
        "learning_rate_init": 0.004,
        "max_iter": _passes(len(X)),
    }
    network = training.with_features(view.view(X)).fit(
        Choice("mlp", settings),
        *np.split(places, [len(positives)]),
        "network",
        weights=lightened(len(positives), len(others)),
    )
    return Learned(replace(view, inner=network))


def _cost(params: Params, size: Size) -> float:
    rows = min(size.rows, _MOST_ROWS, size.positives * (1 + _RATIO))
    visit = 20 + 0.05 * params["units"] * (
        size.width + 8 + params["units"] * (params.get("layers", 1) - 1)
    )
    return (rows * _passes(rows) * visit + 12 * size.width * (rows + size.rows / 4)) * 1e-9


def _describe(params: Params) -> str:
    layers = "two hidden layers" if params.get("layers") == 2 else "one hidden layer"
    return f"a neural network with {layers} of {params['units']} units"


NETWORK = LearnerSpec(
    _fit,
    _describe,
    (
        Gene("units", Range(16, 64, log=True, whole=True)),
        Gene("decay", Range(0.003, 3, log=True)),
        Gene("layers", OneOf((1, 2))),
    ),
    encodes="dense",
    cost=_cost,
)

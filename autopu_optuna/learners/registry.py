"""The learner families by name: from a trial's params to a fitted learner, or to a sentence."""

from dataclasses import replace
from importlib import import_module

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.features.encoders import Encoding
from autopu_optuna.features.shape import Shape
from autopu_optuna.genes import Params
from autopu_optuna.learners.encoding import chosen_encoding, describe_encoding
from autopu_optuna.learners.features import describe_views, fit_views
from autopu_optuna.learners.spec import Learned, LearnerSpec, Size
from autopu_optuna.learners.training import Training

# Each is a module of this package, which declares it under the same name in upper case.
_NAMES = (
    "weighted",
    "bagging",
    "elkan_noto",
    "nnpu",
    "mixture",
    "two_step",
    "linear",
    "boosted",
    "forest",
    "network",
)
FAMILIES: dict[str, LearnerSpec] = {
    name: getattr(import_module(f"{__package__}.{name}"), name.upper()) for name in _NAMES
}
_TRAINING_SHARE = 1 - 1 / FOLDS
_UNKNOWN_COST = 1e-6  # Seconds a cell, for a family that declares none.


def _family(params: Params) -> LearnerSpec:
    """The published spaces have no `family` gene: all their learners are two-step."""
    return FAMILIES[params.get("family", "two_step")]


def learn(training: Training, params: Params) -> Learned:
    training, views = fit_views(training, params)
    learned = _family(params).fit(training, params)
    for view in reversed(views):
        learned = replace(learned, predictor=replace(view, inner=learned.predictor))
    return learned


def encoding_of(params: Params) -> Encoding:
    """For a trial of the `encoded` space."""
    return chosen_encoding(params, sparse=_family(params).encodes == "sparse")


def predicted_seconds(params: Params, shape: Shape, rows: int, positives: int) -> float:
    """Of encoding and fitting on all folds of so many rows, on a typical core. No clock is read."""
    cost, family = shape.cost(encoding_of(params)), _family(params)
    size = Size(_TRAINING_SHARE * rows, _TRAINING_SHARE * positives, cost.width)
    encoding_seconds = rows * cost.nanoseconds * 1e-9
    fitting = family.cost(params, size) if family.cost else size.rows * size.width * _UNKNOWN_COST
    return FOLDS * (encoding_seconds + fitting)


def describe(params: Params) -> str:
    text = _family(params).describe(params)
    if views := [*filter(None, [describe_views(params)]), *describe_encoding(params)]:
        text += f"; it sees {', '.join(views)}"
    return f"{text[0].upper()}{text[1:]}."

"""The learner families by name: from a trial's params to a fitted learner, or to a sentence."""

from dataclasses import replace
from importlib import import_module

from autopu_optuna.genes import Params
from autopu_optuna.learners.features import describe_views, fit_views
from autopu_optuna.learners.spec import Learned, LearnerSpec
from autopu_optuna.learners.training import Training

# Each is a module of this package, which declares it under the same name in upper case.
_NAMES = (
    "weighted",
    "bagging",
    "elkan_noto",
    "nnpu",
    "mixture",
    "two_step",
)
FAMILIES: dict[str, LearnerSpec] = {
    name: getattr(import_module(f"{__package__}.{name}"), name.upper()) for name in _NAMES
}


def _family(params: Params) -> LearnerSpec:
    """The published spaces have no `family` gene: all their learners are two-step."""
    return FAMILIES[params.get("family", "two_step")]


def learn(training: Training, params: Params) -> Learned:
    training, views = fit_views(training, params)
    learned = _family(params).fit(training, params)
    for view in reversed(views):
        learned = replace(learned, predictor=replace(view, inner=learned.predictor))
    return learned


def describe(params: Params) -> str:
    text = _family(params).describe(params)
    if views := describe_views(params):
        text += f"; it sees {views}"
    return f"{text[0].upper()}{text[1:]}."

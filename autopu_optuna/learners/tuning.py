"""The gene `classifier`, for the families that take one."""

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import CLASSIFIER_NAMES, classifier_spec
from autopu_optuna.classifiers.plugin import own_settings
from autopu_optuna.classifiers.spec import TREES, FitSize
from autopu_optuna.genes import Params
from autopu_optuna.learners.training import Choice, Training


def tuned_choice(params: Params, training: Training, rows: int, trees: int = TREES) -> Choice:
    """The classifier with its settings, for a fit on about `rows` rows."""
    name, size = params["classifier"], FitSize(rows, len(training.X), training.X.shape[1], trees)
    return Choice(name, training.spec(name).settings(params, size))


def balanced(positives: Floats, negatives: Floats) -> Floats:
    """These weights, scaled so that the classes weigh the same and a row weighs 1 on average."""
    half = (len(positives) + len(negatives)) / 2
    return np.concatenate([side * (half / side.sum()) for side in (positives, negatives)])


def lightened(positives: int, others: int) -> Floats:
    """Weights of 1 for the positives, then for the others such that they weigh at most 3 to 1."""
    return np.repeat([1, min(1, 3 * positives / others)], [positives, others]).astype(float)


def describe_classifier(name: str, params: Params) -> str:
    """Such as "logistic regression (C = 0.3)". A name that is not built in is a plugin's."""
    if name in CLASSIFIER_NAMES:
        spec = classifier_spec(name)
        shown = [form.format(params[gene]) for gene, form in spec.shown.items() if params.get(gene)]
        title = spec.title
    else:
        title = f"the classifier {name}"
        shown = [
            f"{setting} = {value:.3g}" if isinstance(value, float) else f"{setting} = {value}"
            for setting, value in own_settings(name, params).items()
        ]
    return f"{title} ({', '.join(shown)})" if shown else title

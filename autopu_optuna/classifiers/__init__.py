"""The base classifiers behind one protocol and one registry."""

from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.registry import (
    CLASSIFIER_NAMES,
    ENGINES,
    classifier_spec,
    fit_classifier,
)

__all__ = ["CLASSIFIER_NAMES", "ENGINES", "Predictor", "classifier_spec", "fit_classifier"]

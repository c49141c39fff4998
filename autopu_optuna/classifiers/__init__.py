"""The base classifiers behind one protocol and one registry."""

from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.registry import CLASSIFIER_NAMES, ENGINES, fit_classifier

__all__ = ["CLASSIFIER_NAMES", "ENGINES", "Predictor", "fit_classifier"]

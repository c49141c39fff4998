"""A scikit-learn estimator as a method: a baseline of ours, or one that the user names."""

import logging
import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from autopu_optuna.checks import check_choice
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.evaluation.entries import check_keys, typed
from autopu_optuna.evaluation.splits import Answer, Task

log = logging.getLogger(__name__)

_BASELINES = {"s-em": "autopu_optuna.SEMClassifier", "df-pu": "autopu_optuna.DFPUClassifier"}


@dataclass(frozen=True)
class Estimator:
    path: str
    params: dict[str, Any]

    @classmethod
    def of(cls, entry: dict[str, Any]) -> "Estimator":
        check_keys(entry, ("baseline", "estimator", "params"))
        if "baseline" in entry:
            check_choice("baseline", entry["baseline"], _BASELINES)
        path = _BASELINES[entry["baseline"]] if "baseline" in entry else entry["estimator"]
        method = cls(typed("estimator", path, str), typed("params", entry.get("params", {}), dict))
        method._build(seed=0)
        return method

    @property
    def definition(self) -> dict[str, Any]:
        return {"estimator": self.path, "params": self.params}

    @property
    def is_ours(self) -> bool:
        return self.path.startswith("autopu_optuna.")

    def answer(self, task: Task) -> Answer:
        model, (X, X_test) = self._build(task.seed), task.standardised()
        with threadpool_limits(1):
            start = time.process_time()
            try:
                model.fit(X, task.training.labelled.astype(int))
            except ImpossibleFit as reason:  # As in a search, such a fold scores 0.
                log.warning("%s finds nothing in a fold: %s", type(model).__name__, reason)
                nothing = np.zeros(len(X_test))
                return Answer(nothing, nothing > 0, time.process_time() - start)
            scores = predicted = np.asarray(model.predict(X_test)) == 1
            if hasattr(model, "predict_proba"):
                scores = model.predict_proba(X_test)[:, -1]
            elif hasattr(model, "decision_function"):
                scores = model.decision_function(X_test)
            return Answer(np.asarray(scores, float), predicted, time.process_time() - start)

    def _build(self, seed: int) -> Any:
        module, _, name = self.path.rpartition(".")
        try:
            kind = getattr(import_module(module), name)
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"cannot import {self.path!r} ({error}): give an installed class, such as "
                "sklearn.svm.SVC"
            ) from None
        if not isinstance(kind, type) or not all(hasattr(kind, a) for a in ("fit", "get_params")):
            raise InputError(f"{self.path} is no scikit-learn estimator: name a classifier's class")
        try:
            model = kind(**self.params)
        except TypeError as error:
            raise InputError(f"correct its params: {error}") from None
        if not hasattr(model, "predict"):
            raise InputError(f"{self.path} cannot predict: name a classifier's class")
        if "random_state" in model.get_params() and "random_state" not in self.params:
            model.set_params(random_state=seed)
        return model

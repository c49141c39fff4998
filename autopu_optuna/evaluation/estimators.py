"""A scikit-learn estimator as a method: a baseline of ours, or one that the user names."""

import logging
import sys
import time
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from threadpoolctl import threadpool_limits

from autopu_optuna.arrays import Flags
from autopu_optuna.classifiers import CLASSIFIER_NAMES
from autopu_optuna.errors import AutoPUError, ImpossibleFit, InputError
from autopu_optuna.evaluation.entries import check_keys, content_key, typed
from autopu_optuna.evaluation.run_options import RunOptions
from autopu_optuna.evaluation.splits import Exercise, Predictions
from autopu_optuna.search.recipe import current_version
from autopu_optuna.validation import check_choice

log = logging.getLogger(__name__)

_BASELINES = {"s-em": "autopu_optuna.SEMClassifier", "df-pu": "autopu_optuna.DFPUClassifier"}


def _as_flags(classes: Any) -> Flags:
    if not np.isin(classes, (-1, 0, 1)).all():
        raise AutoPUError("predict must give 1 for positive, and 0 or -1 for negative")
    return np.ravel(classes) == 1


@dataclass(frozen=True)
class Estimator:
    path: str
    params: dict[str, Any]
    folder: Path | None = None  # The experiment's, where a user's own module may lie.
    makes_shortlist: ClassVar[bool] = False

    @classmethod
    def of(cls, entry: dict[str, Any], folder: Path) -> "Estimator":
        check_keys(entry, ("baseline", "estimator", "params"))
        params = typed("params", entry.get("params", {}), dict)
        if "baseline" not in entry:
            return cls(typed("estimator", entry["estimator"], str), params, folder.absolute())
        check_choice("baseline", entry["baseline"], _BASELINES)
        return cls(_BASELINES[entry["baseline"]], params)

    @property
    def definition(self) -> dict[str, Any]:
        """With the user's own source or our parts' versions, so that a changed one runs again."""
        source = [file.read_text("utf-8", "replace") for file in self._own_files()]
        named = {"estimator": self.path, "params": self.params}
        if self.is_ours:
            parts = (
                "preparation",
                "family two_step",
                *(f"classifier {n}" for n in CLASSIFIER_NAMES),
            )
            raised = {part: version for part in parts if (version := current_version(part)) != 1}
            return named | raised
        return named | {"source": content_key(source)} if source else named

    def _own_files(self) -> list[Path]:
        top = self.path.partition(".")[0]
        if self.folder is None or not top.isidentifier():
            return []
        return sorted([*self.folder.glob(f"{top}.py"), *self.folder.glob(f"{top}/**/*.py")])

    def check(self, options: RunOptions) -> None:
        """Our estimators and scikit-learn's check their params before they refuse empty data."""
        model = self._build(seed=0)
        if self.params and (self.is_ours or self.path.startswith("sklearn.")):
            try:
                with warnings.catch_warnings(action="ignore"):  # The folds give them again.
                    model.fit(np.empty((0, 1)), np.empty(0))
            except Exception as error:  # noqa: BLE001 - any other is for the folds to meet
                # scikit-learn's error for a bad param is a TypeError; that for no rows is not.
                if isinstance(error, InputError | TypeError):
                    raise InputError(f"correct its params: {error}") from None

    @property
    def is_ours(self) -> bool:
        return self.path.startswith("autopu_optuna.")

    def predict(self, exercise: Exercise, options: RunOptions) -> Predictions:
        model, (X, X_test) = self._build(exercise.seed), exercise.standardised()
        with threadpool_limits(1):
            start = time.process_time()
            try:
                model.fit(X, exercise.training.labelled.astype(int))
            except ImpossibleFit as reason:  # As in a search, such a fold scores 0.
                log.warning("%s finds nothing in a fold: %s", type(model).__name__, reason)
                nothing = np.zeros(len(X_test))
                return Predictions(nothing, nothing > 0, time.process_time() - start)
            scores = predicted = _as_flags(model.predict(X_test))
            if hasattr(model, "predict_proba"):
                scores = model.predict_proba(X_test)[:, -1]
            elif hasattr(model, "decision_function"):
                scores = model.decision_function(X_test)
            return Predictions(
                np.ravel(scores).astype(float), predicted, time.process_time() - start
            )

    def _build(self, seed: int) -> Any:
        module, _, name = self.path.rpartition(".")
        if self._own_files() and str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))  # Last, so that it shadows no library.
        try:
            kind = getattr(import_module(module), name)
        except Exception as error:  # noqa: BLE001 - a user's module may raise anything
            raise InputError(
                f"cannot import {self.path!r} ({error}): give an installed class, such as "
                "sklearn.svm.SVC, or one in a module beside the experiment's file"
            ) from None
        if not isinstance(kind, type) or not all(hasattr(kind, a) for a in ("fit", "get_params")):
            raise InputError(f"{self.path} is no scikit-learn estimator: name a classifier's class")
        try:
            model = kind(**self.params)
        except TypeError as error:
            raise InputError(f"correct its params: {error}") from None
        if not hasattr(model, "predict") or isinstance(model, RegressorMixin):
            raise InputError(
                f"{self.path} cannot predict classes: name a classifier's class. Build one that "
                "holds other estimators in a module beside the experiment's file"
            )
        if "random_state" in model.get_params() and "random_state" not in self.params:
            model.set_params(random_state=seed)
        return model

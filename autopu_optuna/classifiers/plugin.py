"""A user's own scikit-learn classifier, and how a fitted one is stored without a pickle."""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, Params

# Fitted estimators hold these plain containers, which skops does not trust unasked.
_CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")


def own_settings(name: str, params: Params) -> dict[str, Any]:
    """A plugin's genes are named `NAME.SETTING`. Returns their values by setting."""
    return {k.removeprefix(f"{name}."): v for k, v in params.items() if k.startswith(f"{name}.")}


def spelled(value: Any) -> str:
    """An estimator or a setting as text that is the same in every process."""
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return f"{getattr(value, '__module__', None)}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        return f"{spelled(type(value))}({spelled(value.get_params(deep=False))})"
    if isinstance(value, Mapping):
        return ", ".join(sorted(f"{key}={spelled(item)}" for key, item in value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(spelled, value))}]"
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", repr(value))


@dataclass(frozen=True, eq=False)
class Plugin:
    """`objects` has, by setting and label, the choices that a study cannot store as they are."""

    name: str
    estimator: Any
    genes: tuple[Gene, ...]
    objects: Mapping[str, Mapping[str, Any]]

    @property
    def spec(self) -> ClassifierSpec:
        return ClassifierSpec(
            self.name,
            self._fit,
            self._fit,
            self.genes,
            lambda params, size: own_settings(self.name, params),
            takes_weights=self._weight_argument is not None,
        )

    @cached_property
    def digest(self) -> str:
        """Of the estimator's classes and settings and of its genes, but not of any code."""
        content = spelled([self.estimator, self.objects, self.genes])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def packages(self) -> set[str]:
        return {type(part).__module__.partition(".")[0] for part in self._estimators()}

    def _estimators(self) -> Iterator[Any]:
        for top in (self.estimator, *self._choices()):
            if hasattr(top, "get_params"):
                yield top
                yield from (v for v in top.get_params().values() if hasattr(v, "get_params"))

    def _choices(self) -> list[Any]:
        return [choice for labelled in self.objects.values() for choice in labelled.values()]

    @cached_property
    def _weight_argument(self) -> str | None:
        from sklearn.pipeline import Pipeline
        from sklearn.utils.validation import has_fit_parameter

        prefix, last = "", self.estimator
        while isinstance(last, Pipeline):
            step, last = last.steps[-1]
            prefix += f"{step}__"
        return f"{prefix}sample_weight" if has_fit_parameter(last, "sample_weight") else None

    def build(self, settings: Mapping[str, Any], seed: int) -> Any:
        """An unfitted copy. What the user left open is seeded, and runs on one thread."""
        from sklearn.base import clone

        chosen = {k: self.objects.get(k, {}).get(v, v) for k, v in settings.items()}
        model = clone(self.estimator).set_params(**clone(chosen, safe=False))
        fills = {"random_state": seed % 2**31}
        if self.packages != {"sklearn"}:  # There None means 1, but elsewhere often every core.
            fills["n_jobs"] = 1
        unset = (key for key, value in model.get_params().items() if value is None)
        return model.set_params(
            **{key: fills[last] for key in unset if (last := key.rpartition("__")[2]) in fills}
        )

    def _fit(
        self, X: Floats, y: Flags, seed: int, weights: Floats | None, **settings: Any
    ) -> Predictor:
        extra = {} if weights is None else {str(self._weight_argument): weights}
        try:
            model = self.build(settings, seed)
            model.fit(X, y.astype(int), **extra)
        except MemoryError:
            raise
        except Exception as error:  # Such as two settings that do not go together.
            raise ImpossibleFit(f"{self.name} failed: {type(error).__name__}: {error}") from error
        return FittedPlugin(self.name, model)

    def restore(self, content: bytes) -> "FittedPlugin":
        """Read `FittedPlugin.to_bytes`. Raises ValueError for any type that is not this plugin's.

        Those are what the unfitted estimator holds, and the classes of its packages.
        """
        from skops import io

        unfitted = io.get_untrusted_types(data=io.dumps([self.estimator, *self._choices()]))
        needed = io.get_untrusted_types(data=content)
        for name in needed:
            module, _, attribute = name.rpartition(".")
            is_class = isinstance(getattr(sys.modules.get(module), attribute, None), type)
            is_own = is_class and module.partition(".")[0] in {"sklearn", *self.packages}
            if not is_own and name not in (*unfitted, *_CONTAINERS):
                raise ValueError(f"it holds {name}, which is no part of {self.name!r}")
        return FittedPlugin(self.name, io.loads(content, trusted=needed))

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way to a runner, which lacks a notebook's classes and a plugin's folder."""
        import cloudpickle

        fields = cloudpickle.dumps((self.name, self.estimator, self.genes, self.objects))
        return _rebuilt, (list(sys.path), fields)


def _rebuilt(paths: list[str], fields: bytes) -> Plugin:
    import cloudpickle

    sys.path += [path for path in paths if path not in sys.path]
    return Plugin(*cloudpickle.loads(fields))


Plugins: TypeAlias = Mapping[str, Plugin]
NO_PLUGINS: Plugins = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class FittedPlugin(Predictor):
    name: str
    estimator: Any

    def probability(self, X: Floats) -> Floats:
        from scipy.special import expit

        if not len(X):
            return np.empty(0)
        try:
            if hasattr(self.estimator, "predict_proba"):
                scores = self.estimator.predict_proba(X)[:, 1]
            else:
                scores = expit(self.estimator.decision_function(X))
        except ValueError as error:  # Such as fewer rows than neighbours.
            raise ImpossibleFit(f"{self.name} cannot score rows: {error}") from error
        scores = np.array(scores, dtype=np.float64)
        if scores.shape != (len(X),) or not np.isfinite(scores).all():
            raise ImpossibleFit(f"{self.name} gave no finite score for each row")
        return scores.clip(0, 1)

    def check(self, n_features: int) -> None:
        self.probability(np.zeros((1, n_features)))

    def to_bytes(self) -> bytes:
        from skops import io

        return io.dumps(self.estimator)

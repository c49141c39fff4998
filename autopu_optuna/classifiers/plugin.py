"""A user's own scikit-learn classifier: how it is built, fitted and safely read back."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.fitted_plugin import FittedPlugin, failing_the_fold
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.spelling import spelled
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, OneOf, Params

# Fitted estimators hold these plain containers, which skops does not trust unasked.
_CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")
_MADE_UP_SHAPE = (200, 32)


def own_settings(name: str, params: Params) -> dict[str, Any]:
    """A plugin's genes are named `NAME.SETTING`. Returns their values by setting."""
    return {k.removeprefix(f"{name}."): v for k, v in params.items() if k.startswith(f"{name}.")}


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
            takes_weights=_weight_argument(self.estimator) is not None,
        )

    @cached_property
    def digest(self) -> str:
        """Of the estimator's classes and settings and of its genes, but not of any code."""
        content = spelled([self.estimator, self.objects, self.genes])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def packages(self) -> set[str]:
        return set(map(_package, self._estimators()))

    def _estimators(self) -> Iterator[Any]:
        for top in (self.estimator, *self._choices()):
            if hasattr(top, "get_params"):
                yield top
                yield from (v for v in top.get_params().values() if hasattr(v, "get_params"))

    def _choices(self) -> list[Any]:
        return [choice for labelled in self.objects.values() for choice in labelled.values()]

    def build(self, settings: Mapping[str, Any], seed: int) -> Any:
        """An unfitted copy. What the user left open is seeded, and runs on one thread."""
        from sklearn.base import clone

        chosen = {k: self.objects.get(k, {}).get(v, v) for k, v in settings.items()}
        model = clone(self.estimator).set_params(**clone(chosen, safe=False))
        fills, params = {}, model.get_params()
        for key in (key for key, value in params.items() if value is None):
            owner, _, setting = key.rpartition("__")
            if setting == "random_state":
                fills[key] = seed % 2**31
            # In scikit-learn None means one thread, but elsewhere often every core.
            elif setting == "n_jobs" and _package(params.get(owner, model)) != "sklearn":
                fills[key] = 1
        return model.set_params(**fills)

    def _fit(
        self, X: Floats, y: Flags, seed: int, weights: Floats | None, **settings: Any
    ) -> FittedPlugin:
        with failing_the_fold(self.name):
            model, extra = self.build(settings, seed), {}
            if weights is not None and (argument := _weight_argument(model)):
                extra = {argument: weights}
            elif weights is not None:  # A searched step takes none, so rows are drawn by weight.
                drawn = np.random.default_rng(seed).choice(
                    len(y), len(y), p=weights / weights.sum()
                )
                X, y = X[drawn], y[drawn]
            model.fit(X, y.astype(int), **extra)
        return FittedPlugin(self.name, model)

    def restore(self, content: bytes) -> FittedPlugin:
        """Read `FittedPlugin.to_bytes`. Raises ValueError for any type that is not this plugin's.

        Those are the classes of scikit-learn and of its own packages, and what it holds here,
        unfitted or fitted.
        """
        from skops import io

        needed = io.get_untrusted_types(data=content)
        for name in needed:
            module, _, attribute = name.rpartition(".")
            found = getattr(sys.modules.get(module), attribute, None)
            # Where it was defined counts, and not a module that has only imported it.
            is_own = isinstance(found, type) and _package(found) in {"sklearn", *self.packages}
            if not is_own and name not in _CONTAINERS and name not in self._held_types:
                where = ", and can be read only by that script" if module == "__main__" else ""
                raise ValueError(f"it holds {name}, which is no part of {self.name!r}{where}")
        return FittedPlugin(self.name, io.loads(content, trusted=needed))

    @cached_property
    def _held_types(self) -> set[str]:
        """Found by fitting it on made-up rows, once for each value of each of its choices."""
        from skops import io

        X = np.random.default_rng(0).normal(size=_MADE_UP_SHAPE)
        choices = {g.name: g.values.choices for g in self.genes if isinstance(g.values, OneOf)}
        variants = [{gene: choice} for gene, own in choices.items() for choice in own]
        held = [self.estimator, *self._choices()]
        for params in ({}, *variants):
            # One that cannot be fitted adds no type, and `restore` then names what is missing.
            with suppress(ImpossibleFit):
                fitted = self._fit(X, X[:, 0] > 0, 0, None, **own_settings(self.name, params))
                held.append(fitted.estimator)
        return set(io.get_untrusted_types(data=io.dumps(held)))

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way to a runner, which lacks a notebook's classes and a plugin's folder."""
        import cloudpickle

        fields = cloudpickle.dumps((self.name, self.estimator, self.genes, self.objects))
        return _rebuilt, (list(sys.path), fields)


def _package(value: Any) -> str:
    return (value if isinstance(value, type) else type(value)).__module__.partition(".")[0]


def _weight_argument(estimator: Any) -> str | None:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    prefix = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        prefix += f"{step}__"
    return f"{prefix}sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _rebuilt(paths: list[str], fields: bytes) -> Plugin:
    import cloudpickle

    sys.path += [path for path in paths if path not in sys.path]
    return Plugin(*cloudpickle.loads(fields))


Plugins: TypeAlias = Mapping[str, Plugin]
NO_PLUGINS: Plugins = MappingProxyType({})

"""A user's own scikit-learn classifier: how it is built, fitted and safely read back."""

import hashlib
import io
import json
import logging
import sys
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.fitted_plugin import FittedPlugin, failing_the_fold, skops_bytes
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.spelling import spelled
from autopu_optuna.errors import ImpossibleFit
from autopu_optuna.genes import Gene, OneOf, Params

log = logging.getLogger(__name__)

# Fitted estimators hold these plain containers, which skops does not trust unasked.
_CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")
_FEW_ROWS, _MANY_ROWS = 200, 2000
# A search for neighbours picks among these by the rows, the columns and several settings.
_NEIGHBOUR_SEARCH = (
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._dist_metrics.",
)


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
    _held_types: set[str] = field(default_factory=set, init=False, repr=False)  # Found so far.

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
        from sklearn import config_context
        from sklearn.pipeline import Pipeline

        with failing_the_fold(self.name):
            model, extra = self.build(settings, seed), {}
            if weights is not None and (argument := _weight_argument(model)):
                extra = {argument: weights}
            elif weights is not None:  # A searched step takes none, so rows are drawn by weight.
                drawn = np.random.default_rng(seed).choice(
                    len(y), len(y), p=weights / weights.sum()
                )
                X, y = X[drawn], y[drawn]
            # With routing on, scikit-learn's composites refuse weights that no step has requested.
            # A runner does not share the caller's setting, and both must fit the same model.
            is_stock = isinstance(model, Pipeline) or _package(model) == "sklearn"
            unrouted = config_context(enable_metadata_routing=False)
            with unrouted if extra and is_stock else nullcontext():
                model.fit(X, y.astype(int), **extra)
        return FittedPlugin(self.name, model)

    def restore(self, content: bytes, n_features: int) -> FittedPlugin:
        """Read `FittedPlugin.to_bytes`, of a classifier that was fitted on `n_features` columns.

        Raises ValueError if it is damaged, or holds a type that this plugin does not need.
        """
        import skops.io

        from autopu_optuna.classifiers.plugin_arrays import check_arrays

        try:
            named = _types_in(content)
            self._check_types(named, n_features)
            estimator = skops.io.loads(content, trusted=sorted(named))
            if type(estimator).__name__ != type(self.estimator).__name__:
                raise ValueError(f"it holds a {type(estimator).__name__} as {self.name!r}")
            check_arrays(estimator)
        except (ValueError, MemoryError):
            raise
        except Exception as error:  # skops raises whatever the damaged objects do.
            raise ValueError(
                f"its {self.name!r} cannot be read: {type(error).__name__}: {error}"
            ) from error
        return FittedPlugin(self.name, estimator)

    def _check_types(self, named: set[str], n_features: int) -> None:
        """Fit examples only until they account for every type, which one usually does."""
        examples = self._examples(n_features)
        while foreign := sorted(name for name in named if not self._needs(name)):
            if (example := next(examples, None)) is None:
                is_script = foreign[0].startswith("__main__.")
                where = ", and can be read only by that script" if is_script else ""
                raise ValueError(f"it holds {foreign[0]}, which is no part of {self.name!r}{where}")
            self._held_types.update(_types_in(skops_bytes(example)))

    def _needs(self, name: str) -> bool:
        if name in self._held_types or name in _CONTAINERS:
            return True
        module, _, attribute = name.rpartition(".")
        found = getattr(sys.modules.get(module), attribute, None)
        # Where it was defined counts, and not a module that has only imported it.
        if not isinstance(found, type) or found.__module__ != module:
            return False
        if name.startswith(_NEIGHBOUR_SEARCH):
            return any(held.startswith("sklearn.neighbors.") for held in self._held_types)
        # A user's own class may use its neighbours in the module only on some tables.
        own_modules = {type(each).__module__ for each in self._estimators()}
        return _package(found) != "sklearn" and module in own_modules

    def _examples(self, n_features: int) -> Iterator[Any]:
        """Its unfitted parts, then fits on made-up rows with each choice and each range's ends."""
        yield [self.estimator, *self._choices()]
        variants: list[Params] = [{}]
        for gene in self.genes:
            own = gene.values
            values = own.choices if isinstance(own, OneOf) else (own.low, own.high)
            variants += [{gene.name: value} for value in values]
        # Some settings cannot be fitted on few rows, or then take another course.
        for rows, params in [*((_FEW_ROWS, each) for each in variants), (_MANY_ROWS, {})]:
            X = np.random.default_rng(0).normal(size=(rows, n_features))
            try:
                with warnings.catch_warnings(action="ignore"):  # They are not about a user's rows.
                    fitted = self._fit(X, X[:, 0] > 0, 0, None, **own_settings(self.name, params))
            except ImpossibleFit as reason:
                log.debug("An example adds no trusted type: %s", reason)
            else:
                yield fitted.estimator

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way to a runner, which lacks a notebook's classes and a plugin's folder."""
        import cloudpickle

        fields = cloudpickle.dumps((self.name, self.estimator, self.genes, self.objects))
        return _rebuilt, (list(sys.path), fields)


def _types_in(content: bytes) -> set[str]:
    """What a skops file names that skops does not trust, and all that it names of scikit-learn.

    skops trusts every scikit-learn estimator, so those are read from the file's description.
    """
    import skops.io

    names = set(skops.io.get_untrusted_types(data=content))

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if str(node.get("__module__")).startswith("sklearn."):
            names.add(f"{node['__module__']}.{node['__class__']}")
        return node

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        json.loads(archive.read("schema.json"), object_hook=note)
    return names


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

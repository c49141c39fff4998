"""Read a user's classifiers, and try each before any trial does."""

import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.classifiers import CLASSIFIER_NAMES
from autopu_optuna.classifiers.fitted_plugin import FittedPlugin
from autopu_optuna.classifiers.plugin import Plugin, Plugins, own_settings
from autopu_optuna.classifiers.spelling import spelled
from autopu_optuna.data.task import Task
from autopu_optuna.errors import ImpossibleFit, InputError
from autopu_optuna.features.encoders import Encoding, fit_encoder
from autopu_optuna.features.numbers import MOST_NUMBERS
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.genes import Gene, OneOf, Range
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.search.spaces import first_params

_FORM = '{"name": (estimator, {"setting": an Optuna distribution})}'
_SCORING_METHODS = ("predict_proba", "decision_function")
_TRIED_ROWS = 250  # Of each class.


def load_plugins(modules: Iterable[str]) -> Plugins:
    """Each is a module's name or the path of a .py file, and has a dict `CLASSIFIERS`."""
    found: dict[str, Plugin] = {}
    for module in dict.fromkeys(modules):
        classifiers = getattr(_imported(module), "CLASSIFIERS", None)
        if not classifiers:
            raise InputError(f"plugin {module!r} has no classifiers: set CLASSIFIERS = {_FORM}")
        for name, plugin in plugins_of(classifiers).items():
            if found.setdefault(name, plugin).digest != plugin.digest:
                raise InputError(f"two plugins have a classifier named {name!r}: rename one")
    return found


def _imported(module: str) -> Any:
    file = Path(module).absolute() if module.endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"there is no plugin {module}: name a .py file or an installed module")
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)  # Last, so that it shadows no library.
    try:
        imported = import_module(file.stem if file else module)
    except Exception as error:  # noqa: BLE001 - a user's module may raise anything
        raise InputError(
            f"cannot import plugin {module!r} ({type(error).__name__}: {error}): name a working "
            ".py file or an installed module"
        ) from None
    if file and Path(imported.__file__ or "").resolve() != file.resolve():
        raise InputError(f"another module is named {file.stem!r} too: rename {module}")
    return imported


def plugins_of(classifiers: Any) -> Plugins:
    """From the estimator's `classifiers`, or a module's `CLASSIFIERS`."""
    if not isinstance(classifiers, Mapping | None):
        raise InputError(f"classifiers is a {type(classifiers).__name__}: give {_FORM}")
    return {name: _plugin(name, entry) for name, entry in (classifiers or {}).items()}


def _plugin(name: Any, entry: Any) -> Plugin:
    from sklearn.base import is_classifier

    if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
        raise InputError(f"a classifier is named {name!r}: use letters, digits, _ and -")
    if name in CLASSIFIER_NAMES:
        raise InputError(f"a built-in classifier is named {name!r} too: choose another name")
    estimator, settings = (
        entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, {})
    )
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not is_estimator or not is_classifier(estimator) or not isinstance(settings, Mapping):
        raise InputError(f"{name!r} is no scikit-learn classifier with settings: give {_FORM}")
    genes, objects, known = [], {}, estimator.get_params()
    for setting, distribution in settings.items():
        if setting not in known:
            raise InputError(
                f"classifier {name!r} has no setting {setting!r}: choose from {', '.join(known)}"
            )
        values, objects[setting] = _values(f"{name}.{setting}", distribution)
        genes.append(Gene(f"{name}.{setting}", values))
    return Plugin(name, estimator, tuple(genes), objects)


def _values(gene: str, distribution: Any) -> tuple[OneOf | Range, dict[str, Any]]:
    """A study holds only plain choices, so any other goes by a label. Those are returned too."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    from autopu_optuna.search.distributions import range_of

    if isinstance(distribution, IntDistribution | FloatDistribution):
        return range_of(distribution), {}
    if not isinstance(distribution, CategoricalDistribution):
        raise InputError(
            f"{gene} is {distribution!r}: give Optuna's CategoricalDistribution, IntDistribution "
            "or FloatDistribution"
        )
    choices = [c.item() if isinstance(c, np.generic) else c for c in distribution.choices]
    labels = [c if _is_plain(c, choices) else spelled(c) for c in choices]
    objects = {str(label): c for label, c in zip(labels, choices, strict=True) if label is not c}
    return OneOf(tuple(labels)), objects


def _is_plain(choice: Any, choices: list[Any]) -> bool:
    """Optuna takes 1, 1.0 and True for one choice, but `max_features`, for one, does not."""
    if not isinstance(choice, int | float):
        return isinstance(choice, str | None)
    numbers = (other for other in choices if isinstance(other, int | float))
    return all(type(other) is type(choice) for other in numbers if other == choice)


def try_plugins(plugins: Plugins, task: Task) -> None:
    """Raise an InputError unless each fits, scores, and comes back from a model file."""
    if not plugins:
        return
    sides = (np.flatnonzero(side) for side in (task.labelled, ~task.labelled))
    some = task.take(np.concatenate([rows[:: len(rows) // _TRIED_ROWS + 1] for rows in sides]))
    if some.schema.is_content.any():
        _, X = fit_encoder(some, Encoding(), MOST_NUMBERS, seed=0)
    else:
        X = Preparer.fit(some.schema, some.values, some.labelled).transform(some.values)
    for name, plugin in plugins.items():
        settings = own_settings(name, first_params(plugin))
        try:
            with one_blas_thread():
                fitted = plugin.spec.fast(X, some.labelled, 0, None, **settings)
                assert isinstance(fitted, FittedPlugin)
                if not any(hasattr(fitted.estimator, method) for method in _SCORING_METHODS):
                    raise InputError(
                        f"classifier {name!r} gives no scores, so it cannot rank rows: use one "
                        f"with {' or '.join(_SCORING_METHODS)}"
                    )
                fitted.probability(X)
        except ImpossibleFit as error:
            raise InputError(f"{error}; correct the classifier or its settings") from None
        try:
            plugin.restore(fitted.to_bytes(), X.shape[1]).probability(X)
        except Exception as error:  # noqa: BLE001 - skops raises whatever the estimator does
            raise InputError(
                f"classifier {name!r} cannot be stored without a pickle ({error}): use classes "
                "and functions that can be imported, and no lambda"
            ) from None

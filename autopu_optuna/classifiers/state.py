"""A predictor as JSON and arrays, and back. Only a named plugin's types are ever imported."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from autopu_optuna.classifiers.fitted_plugin import FittedPlugin
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.classifiers.predictor import KINDS, Predictor
from autopu_optuna.classifiers.registry import load_kind

_NUMERIC = "biuf"


def to_state(predictor: Predictor) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A description that JSON can hold, and the arrays that it names."""
    arrays: dict[str, np.ndarray] = {}
    return _encode(predictor, arrays), arrays


def from_state(
    description: Any,
    arrays: Mapping[str, np.ndarray],
    n_features: int,
    plugins: Plugins = NO_PLUGINS,
) -> Predictor:
    """Rebuild and check a predictor. Raises ValueError if the state is damaged.

    A kind that another package defines is known once its module has been imported. A predictor
    checks those that it holds, because only it knows how many features they see.
    """
    try:
        predictor = _decode(description, arrays, plugins, n_features)
        if not isinstance(predictor, Predictor):
            raise ValueError("the state holds no predictor")
        predictor.check(n_features)
    except (TypeError, AttributeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"a field has the wrong form ({error})") from error
    return predictor


def plugin_names(description: Any) -> set[str]:
    """The plugins that reading this description needs."""
    if isinstance(description, dict) and description.keys() == {"plugin", "array"}:
        return {description["plugin"]}
    if isinstance(description, dict):
        description = list(description.values())
    return set().union(*map(plugin_names, description)) if isinstance(description, list) else set()


def _field_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.init]


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, Predictor):
        plain = value.plain()
        if isinstance(plain, FittedPlugin):
            content = np.frombuffer(plain.to_bytes(), np.uint8)
            return {"plugin": plain.name, **_encode(content, arrays)}
        if not is_dataclass(plain) or KINDS.get(getattr(plain, "kind", "")) is not type(plain):
            raise TypeError(f"{type(plain).__name__} is not a dataclass with a kind of its own")
        encoded = {name: _encode(getattr(plain, name), arrays) for name in _field_names(plain)}
        return {"kind": plain.kind, "fields": encoded}
    if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC:
        name = f"a{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"a predictor's field cannot hold this {type(value).__name__}")


def _decode(value: Any, arrays: Mapping[str, np.ndarray], plugins: Plugins, width: int) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays, plugins, width) for item in value)
    if not isinstance(value, dict):
        return value
    if value.keys() == {"array"}:
        return _array(value["array"], arrays)
    if value.keys() == {"plugin", "array"}:
        return plugins[value["plugin"]].restore(_array(value["array"], arrays).tobytes(), width)
    if value.keys() != {"kind", "fields"}:
        raise ValueError("an entry is neither a predictor nor an array")
    load_kind(value["kind"])
    if value["kind"] not in KINDS:
        raise ValueError(f"unknown kind of predictor {value['kind']!r}")
    kind = KINDS[value["kind"]]
    if value["fields"].keys() != set(_field_names(kind)):
        raise ValueError(f"{kind.kind} needs the fields {', '.join(_field_names(kind))}")
    return kind(
        **{name: _decode(item, arrays, plugins, width) for name, item in value["fields"].items()}
    )


def _array(name: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"array {name!r} is missing")
    array = arrays[name]
    if array.dtype.kind not in _NUMERIC:
        raise ValueError(f"array {name!r} does not hold numbers")
    # Kernels are compiled for native, C-ordered, writable arrays only.
    return np.require(array, array.dtype.newbyteorder("="), ("C", "ALIGNED", "WRITEABLE", "E"))

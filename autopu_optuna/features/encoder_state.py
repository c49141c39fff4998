"""An encoder as named plain arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autopu_optuna.features.encoders import Encoder, TableEncoder
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.features.registry import COLUMN_ENCODERS
from autopu_optuna.tables import Schema


def encoder_to_state(encoder: Encoder) -> dict[str, np.ndarray]:
    if isinstance(encoder, Preparer):
        return encoder.to_state()
    parts = {name: each.to_state() for name, each in encoder.columns.items()}
    parts["table"] = {name: getattr(encoder, name) for name in ("is_sparse", "means", "scales")}
    return {f"{part}/{k}": np.asarray(v) for part, own in parts.items() for k, v in own.items()}


def encoder_from_state(arrays: Mapping[str, np.ndarray], schema: Schema) -> Encoder:
    """Raises ValueError, LookupError or TypeError if the arrays are damaged."""
    if not any("/" in name for name in arrays):
        return Preparer.from_state(arrays, schema)
    parts: dict[str, dict[str, Any]] = {}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or np.isnan(array).any():
            raise ValueError(f"{name} does not hold numbers")
        part, _, field = name.partition("/")
        parts.setdefault(part, {})[field] = array if array.ndim else array.item()
    columns = {}
    for name, kind in COLUMN_ENCODERS.items():
        at = 0
        while (part := f"{name}{at}") in parts:
            columns[part] = kind.from_state(parts.pop(part))
            at += 1
    encoder = TableEncoder(schema, columns, **parts.pop("table"))
    # The width comes from encoding a blank row, which tries all the arrays together.
    if parts or not encoder.width:
        raise ValueError("an encoder has unknown parts, or no inputs")
    return encoder

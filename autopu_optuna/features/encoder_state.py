"""An encoder as named plain arrays, and back."""

from collections.abc import Mapping
from dataclasses import fields
from itertools import count, takewhile
from typing import Any

import numpy as np

from autopu_optuna.features.encoders import DenseEncoder, Encoder, SparseEncoder
from autopu_optuna.features.levels import Levels
from autopu_optuna.features.numbers import Numbers, schema_of_numbers
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.features.terms import Terms
from autopu_optuna.tables import Schema
from autopu_optuna.tables.sparse import sparse_values

Arrays = Mapping[str, np.ndarray]


def encoder_to_state(encoder: Encoder) -> dict[str, np.ndarray]:
    if isinstance(encoder, Preparer):
        return encoder.to_state()
    assert isinstance(encoder, DenseEncoder | SparseEncoder)
    parts: dict[str, Mapping[str, Any]] = {encoder.kind: _own_fields(encoder)}
    if encoder.numbers:
        parts["numbers"] = _own_fields(encoder.numbers)
        parts["preparer"] = encoder.numbers.preparer.to_state()
    parts |= {f"levels{at}": _own_fields(each) for at, each in enumerate(encoder.levels)}
    parts |= {f"terms{at}": _own_fields(each) for at, each in enumerate(encoder.terms)}
    return {f"{part}/{k}": np.asarray(v) for part, own in parts.items() for k, v in own.items()}


def encoder_from_state(arrays: Arrays, schema: Schema) -> Encoder:
    """Raises ValueError, LookupError or TypeError if the arrays are damaged."""
    parts: dict[str, dict[str, Any]] = {}
    for name, array in arrays.items():
        part, _, field = name.rpartition("/")
        if array.dtype.kind not in "biuf" or (part != "" and np.isnan(array).any()):
            raise ValueError(f"{name} does not hold numbers")
        parts.setdefault(part, {})[field] = array.item() if part and not array.ndim else array
    if "" in parts:
        return Preparer.from_state(arrays, schema)

    def numbered(kind: Any, name: str) -> tuple[Any, ...]:
        found = takewhile(bool, (parts.get(f"{name}{at}") for at in count()))
        return tuple(kind(**own) for own in found if own)

    numbers = None
    if own := parts.get("numbers"):
        preparer = Preparer.from_state(parts["preparer"], schema_of_numbers(len(own["sources"])))
        numbers = Numbers(**own, preparer=preparer)
    kind = DenseEncoder if DenseEncoder.kind in parts else SparseEncoder
    levels, terms = numbered(Levels, "levels"), numbered(Terms, "terms")
    encoder = kind(schema, numbers, levels, terms, **parts[kind.kind])
    _check(encoder, schema)
    return encoder


def _own_fields(part: Any) -> dict[str, Any]:
    found = {field.name: getattr(part, field.name) for field in fields(part)}
    return {k: v for k, v in found.items() if isinstance(v, np.ndarray | int | float)}


def _check(encoder: DenseEncoder | SparseEncoder, schema: Schema) -> None:
    """Trees trust the number of their inputs, so a blank row must give as many as are claimed."""
    sizes = [{len(e.keys), len(e.rows), len(e.positives)} for e in encoder.levels]
    sizes += [{len(e.kept), len(e.scales), len(e.leanings)} for e in encoder.terms]
    blank: Any = np.full((1, len(schema.columns)), np.nan), {}
    if width := schema.sparse_width:
        blank = sparse_values(np.zeros((1, width)), width)
    if any(len(each) > 1 for each in sizes) or encoder.encode(*blank).shape != (1, encoder.width):
        raise ValueError("an encoder's arrays differ in length")

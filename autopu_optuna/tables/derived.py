"""Features that are made from other files or from a column of vectors, and are no column."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from autopu_optuna.arrays import Floats
from autopu_optuna.tables.schema import Column


class Derived(NamedTuple):
    """`values` is (rows,). `content` is what they refer to, if they are references."""

    column: Column
    values: Floats
    content: Any = None


def with_own_names(features: Sequence[Derived], taken: Collection[str]) -> list[Derived]:
    """A name that is taken gets a number, as in "sum of amount (2)"."""
    names, renamed = set(taken), []
    for feature in features:
        name, copy = feature.column.name, 1
        while name in names:
            name = f"{feature.column.name} ({(copy := copy + 1)})"
        names.add(name)
        renamed.append(feature._replace(column=replace(feature.column, name=name)))
    return renamed

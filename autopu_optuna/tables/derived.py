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
    """A name that several files give gets its file's, as in "term in go.csv", or else a number."""
    files: dict[str, set[str]] = {}
    for column, _, _ in features:
        files.setdefault(column.name, set()).add(_file_of(column))
    names, renamed = set(taken), []
    for feature in features:
        stem, file = feature.column.name, _file_of(feature.column)
        if file and len(files[stem]) > 1:
            stem += f" in {file}"
        name, copy = stem, 1
        while name in names:
            name = f"{stem} ({(copy := copy + 1)})"
        names.add(name)
        renamed.append(feature._replace(column=replace(feature.column, name=name)))
    return renamed


def _file_of(column: Column) -> str:
    return column.derivation.file if column.derivation else ""

"""Cells that are no number and no known category: texts, sets, sparse rows and nodes.

A table's values stay one matrix of numbers. There, such a cell is a reference to its content:
-2 for its column's first, -3 for the second, and so on.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.tables.network import Network

# By a column's position in the schema: a tuple of texts or of sets, a CSR matrix or a `Network`.
Contents: TypeAlias = Mapping[int, Any]
NO_CONTENTS: Contents = MappingProxyType({})
TERM_SEPARATOR = ";"  # A set is one string: its terms in order, with this between them.
_FIRST = -2


def references(places: Indices) -> Floats:
    """The values that refer to these places in a column's contents."""
    return (_FIRST - places).astype(np.float64)


def places(values: Floats) -> Indices:
    """The place that each value refers to, or -1 if it is no reference."""
    return np.where(values <= _FIRST, _FIRST - values, -1).astype(np.intp)


def compacted(values: Floats, contents: Contents) -> tuple[Floats, Contents]:
    """The same rows, without the contents that none of them refers to."""
    values, kept = values.copy() if contents else values, dict[int, Any]()
    for at, own in contents.items():
        if isinstance(own, Network):  # Paths lead through the other rows too.
            kept[at] = own
            continue
        rows = np.flatnonzero(values[:, at] <= _FIRST)
        used, new_places = np.unique(places(values[rows, at]), return_inverse=True)
        values[rows, at] = references(new_places)
        kept[at] = tuple(own[place] for place in used) if isinstance(own, tuple) else own[used]
    return values, kept

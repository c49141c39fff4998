"""The network behind a column of links, and its stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autopu_optuna.arrays import Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Its nodes are the table's linked rows, and any other ids that a path leads through.

    Attributes
    ----------
    names : Each node's id.
    keys : (nodes,): the hashes of those, rising. A model knows a node by its key.
    links : A symmetric CSR matrix (nodes, nodes) with an empty diagonal. Fitted weights reach 1.
    profiles : (nodes, any): the features around each node. A study adds them, without labels.
    """

    names: Sequence[str] = field(repr=False)
    keys: NDArray[np.uint64]
    links: Any
    profiles: NDArray[np.float32] | None = None

    @cached_property
    def strengths(self) -> Floats:
        """(nodes,): the sum of each node's weights."""
        return np.asarray(self.links.sum(axis=1), np.float64)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the names and the profiles, with the same bytes on every machine."""
        return {
            "keys": np.asarray(self.keys, "<u8"),
            "indptr": np.asarray(self.links.indptr, "<i4"),
            "indices": np.asarray(self.links.indices, "<i4"),
            "weights": np.asarray(self.links.data, "<f4"),
        }

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Mapping[str, np.ndarray]) -> "Network":
        """Raises ValueError or KeyError if they make no network."""
        from scipy.sparse import csr_array

        parts = arrays["weights"], arrays["indices"], arrays["indptr"]
        links = csr_array(parts, shape=(len(names), len(arrays["keys"])))
        links.check_format()
        return cls(names, arrays["keys"], links, arrays.get("profiles"))

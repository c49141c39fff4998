"""Part of the model loader: the arrays of an encoder of format 2, under today's names."""

import re
from collections.abc import Mapping

import numpy as np

_NEW_PREFIXES = {
    "levels": "categories",
    "numbers/": "numbers0/",
    "preparer/": "numbers0/preparer_",
    "dense/": "table/",
    "sparse/": "numbers0/",
}


def convert_encoder(arrays: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """The arrays of any other format are returned as they are."""
    is_sparse, empty = "sparse/steps" in arrays, np.empty(0)
    if not is_sparse and "dense/share" not in arrays:
        return arrays
    new = {"table/is_sparse": np.array(is_sparse), "table/means": empty, "table/scales": empty}
    new |= {"numbers0/steps": np.array(False), "numbers0/knots": empty, "numbers0/trends": empty}
    for name, array in arrays.items():
        new[re.sub(f"^({'|'.join(_NEW_PREFIXES)})", lambda m: _NEW_PREFIXES[m[0]], name)] = array
    share = new.pop("table/share", np.array(0.0))  # Sparse inputs do not use it.
    new |= {name.replace("/keys", "/share"): share for name in new if name.endswith("/keys")}
    if "numbers/sources" in arrays:
        return new
    return {name: array for name, array in new.items() if not name.startswith("numbers0/")}

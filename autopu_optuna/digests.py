"""Content hashes, for cache keys, seeds and study names."""

import hashlib

import numpy as np


def digest(*parts: object) -> bytes:
    """A content hash of arrays and of values with a stable `repr`. Seeds depend on it."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(repr(part).encode())
        state.update(b"\0")
    return state.digest()[:16]

"""Content hashes, for cache keys, seeds and study names."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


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


def text_hashes(texts: Iterable[str]) -> NDArray[np.uint64]:
    """One for each text. Stored tables hold these, so they never change."""
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded)
    return np.frombuffer(digests, "<u8").astype(np.uint64)

"""Compile a kernel once for each version of the kernels' source."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

log = logging.getLogger(__name__)

_SOURCE = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:8]


def cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` with a cache that a change to any file of this package outdates.

    Numba watches only the kernel's own file, and an upgrade leaves its cache in place, so a
    changed helper would go unused. It names cache files after the function.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_VERSION}"
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Numba may write to none of its folders.
            _warn_once()
            return njit(**options)(function)

    return compile_lazily


@cache
def _warn_once() -> None:
    log.warning(
        "No folder for compiled code is writable, so every run compiles anew, for up to a few "
        "minutes: set NUMBA_CACHE_DIR to a folder that you can write to"
    )

"""Compile a kernel once for each version of the kernels' source."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_SOURCE = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:8]


def cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` with a cache that a change to any file of this package outdates.

    Numba watches only the kernel's own file, and an upgrade leaves its cache in place, so a
    changed helper would go unused. It names cache files after the function.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_VERSION}"
        return njit(cache=True, **options)(function)

    return compile_lazily

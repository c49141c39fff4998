"""The time and the threads that one invocation may use."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Effort:
    threads: int = 1
    budget: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def remaining(self) -> float:
        return self.start + self.budget - time.monotonic()

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Kernels release the GIL. With one BLAS thread, the thread count changes no result."""
        import scipy.linalg  # noqa: F401 - its BLAS must be loaded for the limit to reach it

        with threadpool_limits(1):
            if self.threads == 1:
                return [function(item) for item in items]
            executor = ThreadPoolExecutor(self.threads)
            try:
                return list(executor.map(function, items))
            finally:
                executor.shutdown(wait=False, cancel_futures=True)

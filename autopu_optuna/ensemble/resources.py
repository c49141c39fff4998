"""The time and the threads that one invocation may use."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from autopu_optuna.learners.threads import one_blas_thread

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Resources:
    threads: int = 1
    budget: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def has_budget(self) -> bool:
        return self.budget < math.inf

    @property
    def remaining(self) -> float:
        return self.start + self.budget - time.monotonic()

    @property
    def allowance(self) -> float:
        """Seconds for the final model. A good one is worth overshooting the budget by a little."""
        return max(self.remaining, 0.1 * self.budget, 1.0)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """In threads, because kernels release the GIL."""
        with one_blas_thread():
            if self.threads == 1:
                return [function(item) for item in items]
            executor = ThreadPoolExecutor(self.threads)
            try:
                return list(executor.map(function, items))
            finally:
                executor.shutdown(wait=False, cancel_futures=True)

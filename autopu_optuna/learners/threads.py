"""The limit on BLAS threads."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded for the limit to reach it

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """As in the runners, so that sums round the same way whatever the number of cores."""
    return _libraries().limit(limits=1)

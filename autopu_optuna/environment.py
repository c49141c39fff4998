"""What a score depends on, besides the data and the recipe."""

import platform
from functools import cache
from importlib.metadata import version

_LIBRARIES = ("numba", "numpy", "optuna", "scikit-learn", "scipy")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def cpu_type() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"

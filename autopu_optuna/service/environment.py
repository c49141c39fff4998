"""What, besides data, settings and seed, a score depends on."""

import platform
from functools import cache
from importlib.metadata import version

# Raise this with any change of ours that alters a score or a sampler's choice, so that old and
# new workers never share a study.
SCORING_REVISION = 1
_LIBRARIES = ("numba", "numpy", "optuna", "scikit-learn", "scipy")


@cache
def versions() -> dict[str, str]:
    return {"autopu scoring": str(SCORING_REVISION)} | {name: version(name) for name in _LIBRARIES}


@cache
def cpu_type() -> str:
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"

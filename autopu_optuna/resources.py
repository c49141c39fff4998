"""The cores and the memory that this process may use, in a container or a cluster's job too."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The least of the CPU affinity, the container's quota and the Slurm job's share."""
    from joblib import cpu_count

    granted = _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE")
    return min(cpu_count(), granted or cpu_count())


def usable_memory() -> int | None:
    """Bytes: the least of the machine's, any control group's and the Slurm job's, if known."""
    limits = [*_group_limits(), 2**20 * _variable("SLURM_MEM_PER_NODE")]
    limits.append(2**20 * _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE"))
    if "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min((limit for limit in limits if limit > 0), default=None)


def _variable(name: str) -> int:
    """The whole number in an environment variable, or 0."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _group_limits() -> Iterator[int]:
    """The memory limits of this process's control group and of those around it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else ():
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):  # Version 2 names none, and version 1 names each.
            continue
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            file = _GROUPS / controllers / group
            file /= "memory.limit_in_bytes" if controllers else "memory.max"
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield int(limit)

"""The memory and the cores that this process may use, which in a container are fewer than the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_mib() -> int:
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([machine, *(limit for (limit,) in _cgroup_limits("memory.max"))]) // 2**20


def cores() -> int:
    machine = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([machine, *(math.ceil(quota / period) for quota, period in _cgroup_limits("cpu.max"))])


def default_model_memory(workers: int = 1) -> int:
    return memory_mib() // 4 // workers


def _cgroup_limits(name: str) -> Iterator[list[int]]:
    """Those of this process's control group and of each one above it. No limit is written as `max`."""
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield [int(word) for word in Path("/sys/fs/cgroup", folder, name).read_text().split()]

"""Reads the CPU layout and flags and the glibc version, to place workers and check builds."""

import functools
import os
import re
from typing import Dict, FrozenSet, List, Optional, Set, Tuple

from ..common.wire import Json
from ..machine import Machine

FLAGS = {"sse4_2", "avx", "avx2", "fma", "f16c", "avx512f"}


def read_cpu(machine: Machine) -> Json:
    return _read_cpu(machine, frozenset(machine.usable_cpus()))


@functools.lru_cache(maxsize=1)
def _read_cpu(machine: Machine, usable: FrozenSet[int]) -> Json:
    """Cached, since it reads a file for each CPU and changes only with the usable CPUs."""
    flags = re.search(r"^flags\s*:(.*)", machine.read("/proc/cpuinfo"), re.MULTILINE)
    return {
        "numa_nodes": numa_nodes(machine),
        "cpu_flags": sorted(FLAGS.intersection(flags.group(1).split())) if flags else [],
        "architecture": os.uname().machine,
        "glibc": _glibc(),
    }


def numa_nodes(machine: Machine) -> List[List[Tuple[int, ...]]]:
    """Group the CPUs that this login may use by NUMA node, then by physical core."""
    usable = machine.usable_cpus()
    lists = machine.glob("/sys/devices/system/node/node*/cpulist")
    nodes = [_cpu_list(machine.read(path)) & usable for path in lists] or [usable]
    return [_cores(machine, cpus) for cpus in sorted(filter(None, nodes), key=min)]


def _cores(machine: Machine, cpus: Set[int]) -> List[Tuple[int, ...]]:
    cores: Dict[Tuple[int, ...], None] = {}
    for cpu in sorted(cpus):
        path = f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        cores[tuple(sorted(_cpu_list(machine.read(path)) & cpus | {cpu}))] = None
    return list(cores)


def _cpu_list(text: str) -> Set[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def _glibc() -> Optional[str]:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):
        return None
